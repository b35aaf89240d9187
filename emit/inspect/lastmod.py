"""Moves a page's lastmod when its own content changes. first_dates.py gives the first. Pure."""

from collections.abc import Container
from typing import NamedTuple

from emit.core.dates import DATE_LASTS_SEC, EARLIEST_CREDIBLE, parse_date
from emit.inspect.fetch import PageResponse
from emit.inspect.model.compare import (
    Comparison,
    compare,
    find_edits,
    is_emptied,
    is_replaced,
    main_slot,
    own_features,
    worth_storing,
)
from emit.inspect.model.learn import describe_edit
from emit.inspect.model.site import SiteModel
from emit.inspect.parse.content import ParseOptions
from emit.inspect.parse.excerpts import edited_text
from emit.inspect.parse.fingerprint import (
    DATE_KEY,
    VERSION,
    Fingerprint,
    digest,
    have_same_extent,
    pack,
    slot_of,
    unpack,
)
from emit.inspect.parse.page import Page
from emit.store.inspections import PageRecord
from logpipe.ring.rows import DAY_SEC

DECLARED, PRINTED, FILE_TIME = "declared by the page", "printed on the page", "file time"
HEADER, OBSERVED = "Last-Modified", "change observed"
OWN_SITEMAP, PUBLISHED = "the site's own sitemap or feed", "date of publication"
# A date this close to the request is just the time of the request.
_JUST_NOW_SEC = 60
# The same for a declared date that has advanced. A second fetch has shown that it is stable.
_JUST_ADVANCED_SEC = 2
# An unsteady feature counts again after this many fetches without a change.
_STEADY_FETCHES = 3
# An edit that is reverted within this time gets its old lastmod back.
UNDO_SEC = 3 * DAY_SEC
# A wholly different page at a URL is taken for an error page for this long.
_REPLACED_SEC = 3600


def method_stamp(options: ParseOptions, *, by_origin: bool) -> str:
    """Return the prefix of a signature, which says how the page was measured.

    Signatures with different prefixes are not compared. A file and the origin have different ones,
    since a server may add to a file.
    """
    selectors = (options.content, options.ignored)
    chosen = f"-{digest(ascii(selectors).encode())[:8]}" if any(selectors) else ""
    return f"{'o' if by_origin else 'f'}{VERSION}{chosen}:"


def without_last_edit(known: PageRecord) -> PageRecord:
    return known._replace(
        lastmod=known.previous_lastmod,
        evidence=known.previous_evidence,
        changed_at=known.previous_changed_at,
        edits=(known.edits or 1) - 1,
        previous_content=None,
        last_edit=None,
        edit_place=None,
        edit_text=None,
    )


class _Dates(NamedTuple):
    """The credible dates that one response gives. They are fields of PageRecord too."""

    declared_at: int | None
    printed_at: int | None
    file_at: int | None
    header_at: int | None
    published_at: int | None


class LastmodTracker:
    """Compares pages with their stored fingerprints, and sets their lastmod."""

    def __init__(self, model: SiteModel, stamp: str, *, now: int, observed_at: int | None):
        """`observed_at` replaces the real time of a fetch, if the operator has set the clock."""
        self.stamp = stamp
        self._model, self._now, self._observed_at = model, now, observed_at

    def can_compare(self, known: PageRecord) -> bool:
        return bool(known.fingerprint and (known.signature or "").startswith(self.stamp))

    def comparison(self, known: PageRecord, page: Page) -> Comparison | None:
        if not self.can_compare(known):
            return None
        if not have_same_extent(known.signature or "", page.signature):
            return None
        before = unpack(known.fingerprint or "")
        return compare(before, page.fingerprint, known.epoch or 0, self._model)

    def is_edit(self, known: PageRecord, response: PageResponse, page: Comparison) -> bool:
        """Whether the page has a change that the site model can't explain."""
        keys = {one.key for one in find_edits(page, self._model, self._now)}
        if not self._has_advanced(known, response):
            keys.discard(DATE_KEY)
        return bool(keys) and not self.is_blank(known, response, page)

    def is_blank(self, known: PageRecord, response: PageResponse, page: Comparison) -> bool:
        """Whether the page's content is gone, or an error page has replaced it."""
        if response.is_error_page or (
            response.page and response.page.signature == known.error_signature
        ):
            return True
        if response.page and response.page.similarity and response.page.similarity.is_error:
            return True
        is_recent = self._now - (known.bad_since or self._now) < _REPLACED_SEC
        return is_emptied(page, self._model) or (is_recent and is_replaced(page, self._model))

    def with_lastmod(self, known: PageRecord, response: PageResponse, page: Page) -> PageRecord:
        """Return the record with its lastmod, and the fingerprint for the next comparison."""
        if known.signature is None:
            known = known._replace(
                lastmod=None, evidence=None, awaits_date=True, watched_from=self._now
            )
        given = self._dates(response, page)
        if (compared := self.comparison(known, page)) is None:
            known = known._replace(unsteady_fetches=0, **given._asdict())
            return self._with_fingerprint(known, page, page.fingerprint)
        if self.is_blank(known, response, compared):
            return known
        if self.is_edit(known, response, compared):
            known = self._edited(known, response, page, compared)
        before, after = compared.before, compared.after
        is_unsteady = after.unsteady or any(
            before.values.get(key, 0) != after.values.get(key, 0) for key in before.unsteady
        )
        unsteady_fetches = _STEADY_FETCHES if is_unsteady else max(0, known.unsteady_fetches - 1)
        fingerprint = (
            after._replace(unsteady=after.unsteady | before.unsteady) if unsteady_fetches else after
        )
        known = known._replace(unsteady_fetches=unsteady_fetches, **given._asdict())
        return self._with_fingerprint(known, page, fingerprint)

    def is_all_template(self, page: Page, slots: Container[int] | None = None) -> bool:
        """Whether the page shows only the site's template, or does so in these slots."""
        values = page.fingerprint.values
        keys = (k for k in values if k != DATE_KEY and (slots is None or slot_of(k) in slots))
        return bool(values) and all(self._model.is_template(key, values[key]) for key in keys)

    def next_change_time(self, known: PageRecord) -> int:
        return max(self._now, (known.changed_at or 0) + 1)

    def _with_fingerprint(
        self, known: PageRecord, page: Page, fingerprint: Fingerprint
    ) -> PageRecord:
        return known._replace(
            signature=self.stamp + page.signature,
            fingerprint=pack(worth_storing(fingerprint, self._model)),
            body_key=page.body_key,
            layout=main_slot(fingerprint, self._model) or 0,
            epoch=self._model.epoch,
            is_partial=page.is_partial or None,
            block_hashes=page.excerpts.stored(),
        )

    def _edited(
        self, known: PageRecord, response: PageResponse, page: Page, compared: Comparison
    ) -> PageRecord:
        is_recent = self._now - (known.changed_at or 0) < UNDO_SEC
        if is_recent and known.previous_content == self._own_digest(compared.after):
            return without_last_edit(known)  # It is back to what it was.
        given = self._dates(response, page)
        has_advanced = self._has_advanced(known, response) and not self._is_build_date()
        dates = (
            (page.declared_at if has_advanced else None, known.declared_at, DECLARED),
            (given.file_at, known.file_at, FILE_TIME),
            (given.header_at, known.header_at, HEADER),
        )
        # A date that stood still says nothing of when the page changed.
        newer = (
            (at, why) for at, old, why in dates if at and at != old and at > (known.lastmod or 0)
        )
        lastmod, evidence = next(newer, (self._observed(known, response), OBSERVED))
        edits = find_edits(compared, self._model, self._now)
        slots = dict.fromkeys(slot_of(one.key) for one in edits)
        place, text = edited_text(page.excerpts, known.block_hashes, slots)
        return known._replace(
            awaits_date=None,
            edit_place=place,
            edit_text=text,
            lastmod=lastmod,
            evidence=evidence,
            changed_at=self.next_change_time(known),
            edits=(known.edits or 0) + 1,
            previous_content=self._own_digest(compared.before),
            last_edit=describe_edit(edits),
            previous_lastmod=known.lastmod,
            previous_evidence=known.evidence,
            previous_changed_at=known.changed_at,
        )

    def _own_digest(self, fingerprint: Fingerprint) -> str:
        """Hash the page's own content without noise, so that a reverted edit can be recognised."""
        keys = sorted(own_features(fingerprint, self._model))
        quiet = [(k, fingerprint.values[k]) for k in keys if not self._model.is_noisy(k, self._now)]
        return digest(ascii(quiet).encode())[:12]

    def _observed(self, known: PageRecord, response: PageResponse) -> int:
        """Return when the edit was observed. A clock that was set back never lowers a lastmod."""
        at = self._observed_at
        return at if at and at > (known.lastmod or 0) else response.at

    def _is_build_date(self) -> bool:
        return self._model.is_noisy(DATE_KEY, self._now)

    def _has_advanced(self, known: PageRecord, response: PageResponse) -> bool:
        """Whether the page declares a credible date that is later than its lastmod and the last."""
        declared_at = response.page and response.page.declared_at
        earliest = max(EARLIEST_CREDIBLE, (known.lastmod or 0) + 1, (known.declared_at or 0) + 1)
        return earliest <= (declared_at or 0) <= _asked_at(response) - _JUST_ADVANCED_SEC

    def _dates(self, response: PageResponse, page: Page) -> _Dates:
        def credible(at: int | None) -> int | None:
            # Some pages give today's date, or the time of the request.
            lasts_sec = _JUST_NOW_SEC if (at or 0) % DAY_SEC else DATE_LASTS_SEC
            return at if EARLIEST_CREDIBLE <= (at or 0) <= _asked_at(response) - lasts_sec else None

        file_at = response.file_time
        return _Dates(
            None if self._is_build_date() else credible(page.declared_at),
            credible(page.printed_at),
            file_at if EARLIEST_CREDIBLE <= (file_at or 0) <= response.at + 1 else None,
            credible(parse_date(response.last_modified)),
            credible(page.published_at),
        )


def _asked_at(response: PageResponse) -> int:
    """Return the time of the request, by this machine's clock or the origin's if that is behind."""
    return min(response.at, response.served_at or response.at)
