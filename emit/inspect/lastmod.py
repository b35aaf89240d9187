"""Gives a page its lastmod: from evidence at first, and then when its own content changes. Pure."""

from emit.core.dates import parse_date
from emit.inspect.model.compare import (
    Comparison,
    compare,
    find_edits,
    is_emptied,
    is_replaced,
    main_slot,
    own_marks,
    worth_storing,
)
from emit.inspect.model.learn import describe_edit
from emit.inspect.model.site import SiteModel
from emit.inspect.parse import fingerprint as marks
from emit.inspect.parse.content import Reading
from emit.inspect.parse.fingerprint import DATE_KEY, Outline, digest
from emit.inspect.parse.page import Page
from emit.inspect.record import Sighting
from emit.store.inspections import PageRecord
from logpipe.ring.rows import DAY_SEC

DECLARED, PRINTED, FILE_TIME = "declared by the page", "printed on the page", "file time"
HEADER, OBSERVED = "Last-Modified", "change observed"
# Build tools stamp files with 1970, 1980 or 1985 to make them reproducible.
EARLIEST_CREDIBLE = 788_918_400
# A date this close to the request is just the time of the request.
_JUST_NOW_SEC = 60
# One that has advanced needs less of a margin, since a second fetch has shown it standing still.
_JUST_ADVANCED_SEC = 2
# Some pages print today's date, and a day lasts this long in one time zone or another.
_TODAY_SEC = 36 * 3600
# Steady looks that it takes to trust an unsteady part of a page again.
_STEADY_LOOKS = 3
UNDO_SEC = 3 * DAY_SEC
_REPLACED_SEC = 3600


def method_stamp(reading: Reading, *, by_origin: bool) -> str:
    """Return how a signature begins. Pages that were measured differently are not compared.

    That holds for a file and the origin too, since a server may add to a file.
    """
    selectors = (reading.content, reading.ignored)
    chosen = f"-{digest(ascii(selectors).encode())[:8]}" if any(selectors) else ""
    return f"{'o' if by_origin else 'f'}{marks.VERSION}{chosen}:"


def without_last_edit(known: PageRecord) -> PageRecord:
    return known._replace(
        lastmod=known.previous_lastmod,
        evidence=known.previous_evidence,
        changed_at=known.previous_changed_at,
        edits=(known.edits or 1) - 1,
        previous_content=None,
        last_edit=None,
    )


class Dater:
    def __init__(self, model: SiteModel, stamp: str, *, now: int, observed_at: int | None):
        """`observed_at` replaces the real time of a look, when the operator has set the clock."""
        self.stamp = stamp
        self._model, self._now, self._observed_at = model, now, observed_at

    def can_compare(self, known: PageRecord) -> bool:
        return bool(known.outline and (known.signature or "").startswith(self.stamp))

    def comparison(self, known: PageRecord, page: Page) -> Comparison | None:
        if not self.can_compare(known):
            return None
        if not marks.have_same_extent(known.signature or "", page.signature):
            return None
        before = marks.unpack(known.outline or "")
        return compare(before, page.outline, known.epoch or 0, self._model)

    def is_edit(self, known: PageRecord, seen: Sighting, page: Comparison) -> bool:
        """Whether it is one by all that the model knows so far."""
        keys = {one.key for one in find_edits(page, self._model, self._now)}
        if not self._has_advanced(known, seen):
            keys.discard(DATE_KEY)
        return bool(keys) and not self.is_blank(known, seen, page)

    def is_blank(self, known: PageRecord, seen: Sighting, page: Comparison) -> bool:
        """Whether the page's content is gone. Another in its place is an error page, at first."""
        if seen.is_stand_in or (seen.page and seen.page.signature == known.stand_in):
            return True
        if seen.page and seen.page.likeness and seen.page.likeness.is_error:
            return True
        is_recent = self._now - (known.bad_since or self._now) < _REPLACED_SEC
        return is_emptied(page, self._model) or (is_recent and is_replaced(page, self._model))

    def dated(self, known: PageRecord, seen: Sighting, page: Page) -> PageRecord:
        """Return the record with its lastmod, and the outline for the next look to compare with."""
        if known.signature is None:
            lastmod, evidence = next(iter(self._dates(known, seen, page)), (None, None))
            known = known._replace(lastmod=lastmod, evidence=evidence, watched_from=self._now)
        if (compared := self.comparison(known, page)) is None:
            return self._with_outline(known._replace(doubt=0), page, page.outline)
        if self.is_blank(known, seen, compared):
            return known
        if self.is_edit(known, seen, compared):
            known = self._edited(known, seen, page, compared)
        before, after = compared.before, compared.after
        is_restless = after.unsteady or any(
            before.values.get(key, 0) != after.values.get(key, 0) for key in before.unsteady
        )
        doubt = _STEADY_LOOKS if is_restless else max(0, known.doubt - 1)
        outline = after._replace(unsteady=after.unsteady | before.unsteady) if doubt else after
        return self._with_outline(known._replace(doubt=doubt), page, outline)

    def is_all_template(self, page: Page) -> bool:
        found = page.outline.values.items()
        return bool(found) and all(self._model.is_template(*m) for m in found if m[0] != DATE_KEY)

    def next_change_time(self, known: PageRecord) -> int:
        return max(self._now, (known.changed_at or 0) + 1)

    def _with_outline(self, known: PageRecord, page: Page, outline: Outline) -> PageRecord:
        return known._replace(
            signature=self.stamp + page.signature,
            outline=marks.pack(worth_storing(outline, self._model)),
            layout=main_slot(outline, self._model) or 0,
            epoch=self._model.epoch,
            is_partial=page.is_partial or None,
        )

    def _edited(
        self, known: PageRecord, seen: Sighting, page: Page, compared: Comparison
    ) -> PageRecord:
        is_recent = self._now - (known.changed_at or 0) < UNDO_SEC
        if is_recent and known.previous_content == self._own_digest(compared.after):
            return without_last_edit(known)  # It is back to what it was.
        dates = self._dates(known, seen, page)
        if self._has_advanced(known, seen) and not self._is_build_date():
            dates.insert(0, (page.declared_at or 0, DECLARED))
        newer = (one for one in dates if one[0] > (known.lastmod or 0) and one[1] != PRINTED)
        lastmod, evidence = next(newer, (self._observed(known, seen), OBSERVED))
        return known._replace(
            lastmod=lastmod,
            evidence=evidence,
            changed_at=self.next_change_time(known),
            edits=(known.edits or 0) + 1,
            previous_content=self._own_digest(compared.before),
            last_edit=describe_edit(find_edits(compared, self._model, self._now)),
            previous_lastmod=known.lastmod,
            previous_evidence=known.evidence,
            previous_changed_at=known.changed_at,
        )

    def _own_digest(self, outline: Outline) -> str:
        keys = sorted(own_marks(outline, self._model))
        quiet = [(k, outline.values[k]) for k in keys if not self._model.is_noisy(k, self._now)]
        return digest(ascii(quiet).encode())[:12]

    def _observed(self, known: PageRecord, seen: Sighting) -> int:
        """A clock set back for an old log must not take a lastmod back with it."""
        at = self._observed_at
        return at if at and at > (known.lastmod or 0) else seen.at

    def _is_build_date(self) -> bool:
        return self._model.is_noisy(DATE_KEY, self._now)

    def _has_advanced(self, known: PageRecord, seen: Sighting) -> bool:
        declared_at = seen.page and seen.page.declared_at
        earliest = max(EARLIEST_CREDIBLE, (known.lastmod or 0) + 1)
        return earliest <= (declared_at or 0) <= _asked_at(seen) - _JUST_ADVANCED_SEC

    def _dates(self, known: PageRecord, seen: Sighting, page: Page) -> list[tuple[int, str]]:
        """Return the credible dates, best first."""
        asked_at = _asked_at(seen)
        # A header that stood still says nothing of when the page changed.
        header = None if seen.last_modified == known.last_modified else seen.last_modified
        candidates = (
            (not self._is_build_date() and page.declared_at, DECLARED, asked_at - _JUST_NOW_SEC),
            (page.printed_at, PRINTED, asked_at - _TODAY_SEC),
            (seen.file_time, FILE_TIME, seen.at + 1),
            (parse_date(header), HEADER, asked_at - _JUST_NOW_SEC),
        )
        return [
            (at, source)
            for at, source, latest in candidates
            if at and EARLIEST_CREDIBLE <= at <= latest
        ]


def _asked_at(seen: Sighting) -> int:
    """By this machine's clock or the origin's, whichever is behind."""
    return min(seen.at, seen.served_at or seen.at)
