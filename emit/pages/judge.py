"""From a sighting and what was known before, to what is known now. Pure."""

from emit.pages import signature
from emit.pages.addresses import Addresses
from emit.pages.locate import Locator
from emit.pages.page import Page, parse_date
from emit.pages.record import PageRecord, Sighting, Task
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.content import Kind
from logpipe.rules.paths import excluded_by_path
from logpipe.rules.secrets import secret_in_value
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

_MIN_INTERVAL_SEC = 900
_MAX_INTERVAL_SEC = 14 * DAY_SEC
_RETRY_SEC = 300
# Build tools stamp files with 1970, 1980 or 1985 to make them reproducible.
EARLIEST_CREDIBLE = 788_918_400
# A date this close to the request is just the time of the request.
_JUST_NOW_SEC = 60
# Steady looks that it takes to trust an unsteady page's signature again.
_DOUBT = 3
_MAX_LINKS_CHARS = 400_000
_TEMPORARY_REDIRECTS = (302, 303, 307)


class Judge:
    def __init__(self, rules: SiteRules, hosts: Hosts, *, now: int, observed_at: int | None):
        """`observed_at` replaces the real time of a look, when the operator has set the clock."""
        self._rules, self._locator = rules, Locator(rules.site, hosts)
        self._resolve = self._locator.resolve
        self._now, self._observed_at = now, observed_at
        self._by_origin = rules.site.origin is not None

    def is_answer(self, url: str, seen: Sighting) -> bool:
        """False when the response is about the server's state, not about the URL."""
        if seen.status in (0, 408, 429) or seen.status >= 500:
            return False
        return not self.redirects_to_itself(url, seen)

    def redirects_to_itself(self, url: str, seen: Sighting) -> bool:
        """As a plain HTTP origin does for an HTTPS site."""
        return seen.location is not None and self._resolve(seen.location, url) == url

    def record(self, task: Task, seen: Sighting) -> PageRecord:
        known = task.previous
        if not self.is_answer(known.url, seen):
            finding = known.finding if known.checked_at else Reason.UNCONFIRMED
            pause = min(DAY_SEC, max(_RETRY_SEC, self._now - (known.checked_at or self._now)))
            return known._replace(
                checked_at=known.checked_at or self._now,
                due_at=self._now + pause,
                status=seen.status,
                finding=finding,
                file_stamp=task.file_stamp,
                logged_validator=task.logged_validator,
            )
        new = self._conclusions(known, seen)
        changed = new.changed_at != known.changed_at
        interval = self._interval(known, new, changed=changed)
        alarmed = known.logged_validator not in (None, task.logged_validator)
        return new._replace(
            checked_at=self._now,
            due_at=self._now + interval,
            interval_sec=interval,
            status=seen.status,
            by_origin=self._by_origin,
            file_stamp=task.file_stamp,
            logged_validator=task.logged_validator,
            false_alarms=0 if changed else known.false_alarms + alarmed,
            details=" ".join(self._rules.site.wanted_details) or None,
        )

    def differs(self, known: PageRecord, page: Page) -> bool:
        before, now = known.signature or "", self._stamped(page)
        return before != now and before.partition(":")[0] == now.partition(":")[0]

    def _conclusions(self, known: PageRecord, seen: Sighting) -> PageRecord:
        if seen.status == 304 and (known.etag or known.last_modified):
            if not seen.header_noindex:
                return known
            return known._replace(finding=Reason.NOINDEX, etag=None, last_modified=None)
        location = self._resolve(seen.location, known.url) if seen.location else None
        finding = self._finding(known, seen)
        if seen.page:
            known = self._detailed(known, seen, seen.page)
        if finding or not seen.page:
            # Without validators the next look is a full one, whatever only the headers change.
            return known._replace(
                finding=finding,
                location=None if isinstance(location, Reason) else location,
                etag=None,
                last_modified=None,
            )
        canonical = self._canonical(known.url, seen, seen.page)
        if isinstance(canonical, Reason):
            return known._replace(finding=canonical, canonical=None, etag=None, last_modified=None)
        new = self._dated(known, seen, seen.page)
        if known.finding not in (None, Reason.UNCONFIRMED):
            new = new._replace(changed_at=self._later_than(known.changed_at))
        return new._replace(
            finding=None,
            canonical=canonical,
            location=None,
            etag=seen.etag,
            last_modified=seen.last_modified,
        )

    def _finding(self, known: PageRecord, seen: Sighting) -> str | None:
        status, page = seen.status, seen.page
        if status in (404, 410):
            return Reason.GONE
        if status in (401, 403, 407):
            return Reason.DENIED
        if 300 <= status < 400:
            if _is_login_url(seen.location or ""):
                return Reason.LOGIN_WALL
            was_public = known.by_origin and known.finding is None
            is_first = status in _TEMPORARY_REDIRECTS and known.status not in _TEMPORARY_REDIRECTS
            return None if was_public and is_first else Reason.REDIRECT
        if status != 200:
            return Reason.NEVER_OK
        if seen.header_noindex or (page and page.noindex):
            return Reason.NOINDEX
        if page is None or (seen.kind is Kind.OTHER and not self._rules.is_allowed(known.url)):
            return Reason.NOT_A_PAGE
        if seen.kind is Kind.DOCUMENT and self._rules.exclusion(known.url, seen.kind) is Reason.PDF:
            return Reason.PDF
        if page.redirects:
            return Reason.REDIRECT
        if page.is_login_form and not self._rules.is_allowed(known.url):
            return Reason.LOGIN_WALL
        return Reason.CATCH_ALL if seen.is_catch_all else None

    def _canonical(self, url: str, seen: Sighting, page: Page) -> str | Reason | None:
        named = {self._resolve(href, url) for href in seen.header_canonicals}
        named |= {self._resolve(href, url, page.base) for href in page.canonicals if href.strip()}
        named.discard(None)
        # Engines ignore canonicals that contradict each other.
        canonical = named.pop() if len(named) == 1 else None
        if canonical is None or canonical == url or isinstance(canonical, Reason):
            return canonical
        values = (pair.partition("=")[2] for pair in canonical.partition("?")[2].split("&"))
        refused = isinstance(self._rules.clean(canonical, Kind.PAGE), Reason)
        return Reason.CANONICAL_OUT if refused or any(map(secret_in_value, values)) else canonical

    def _detailed(self, known: PageRecord, seen: Sighting, page: Page) -> PageRecord:
        links = set()
        for href in () if seen.header_nofollow else page.links:
            target = self._resolve(href, known.url, page.base)
            cleaned = (
                None if not target or isinstance(target, Reason) else self._rules.clean(target)
            )
            if isinstance(cleaned, tuple) and cleaned[0] != known.url:
                links.add(cleaned[0])
        text = " ".join(sorted(links))
        if len(text) > _MAX_LINKS_CHARS:
            text = text[:_MAX_LINKS_CHARS].rpartition(" ")[0]
        extras = None
        if self._rules.site.extensions:
            addresses = Addresses(self._rules, self._locator, known.url)
            extras = addresses.extras(page, seen.header_alternates).stored()
        return known._replace(links=text or None, extras=extras)

    def _dated(self, known: PageRecord, seen: Sighting, page: Page) -> PageRecord:
        new = known._replace(signature=self._stamped(page))
        dates = _credible_dates(known, seen, page)
        if known.signature is None:
            lastmod, evidence = dates[0] if dates else (None, None)
            return new._replace(lastmod=lastmod, evidence=evidence, watched_from=self._now)
        if not self.differs(known, page):
            return new._replace(doubt=max(0, known.doubt - 1))
        newer = [(at, source) for at, source in dates if at > (known.lastmod or 0)]
        if seen.is_unsteady or known.doubt:
            new = new._replace(doubt=_DOUBT)
            newer = [(at, source) for at, source in newer if at == page.declared_at]
            if not newer:
                return new
        lastmod, evidence = newer[0] if newer else (self._observed(known, seen), "change observed")
        return new._replace(
            lastmod=lastmod,
            evidence=evidence,
            changed_at=self._later_than(known.changed_at),
            edits=(known.edits or 0) + 1,
        )

    def _observed(self, known: PageRecord, seen: Sighting) -> int:
        """A clock set back for an old log must not take a lastmod back with it."""
        at = self._observed_at
        return at if at and at > (known.lastmod or 0) else seen.at

    def _stamped(self, page: Page) -> str:
        """A server may add to a file, so the two sources' signatures are not compared either."""
        return f"{'o' if self._by_origin else 'f'}{signature.VERSION}:{page.signature}"

    def _later_than(self, before: int | None) -> int:
        return max(self._now, (before or 0) + 1)

    def _interval(self, known: PageRecord, new: PageRecord, *, changed: bool) -> int:
        if known.interval_sec:
            interval = known.interval_sec // 3 if changed else known.interval_sec * 3 // 2
        else:
            interval = min(DAY_SEC, (self._now - new.lastmod) // 4) if new.lastmod else DAY_SEC // 4
        return max(_MIN_INTERVAL_SEC, min(_MAX_INTERVAL_SEC, interval))


def _credible_dates(known: PageRecord, seen: Sighting, page: Page) -> list[tuple[int, str]]:
    """Best first."""
    before_request = min(seen.at, seen.served_at or seen.at) - _JUST_NOW_SEC
    # A header that stood still says nothing of when the page changed.
    header = None if seen.last_modified == known.last_modified else seen.last_modified
    candidates = (
        (page.declared_at, "declared by the page", before_request),
        (seen.file_time, "file time", seen.at + 1),
        (parse_date(header), "Last-Modified", before_request),
    )
    return [
        (at, source)
        for at, source, latest in candidates
        if at and EARLIEST_CREDIBLE <= at <= latest
    ]


def _is_login_url(location: str) -> bool:
    address, _, query = location.partition("?")
    found = excluded_by_path("/" + address.replace("://", "/").replace(".", "/").lstrip("/"))
    is_gate = found is not None and found[0] in (Reason.LOGIN, Reason.ACCOUNT, Reason.ADMIN)
    return is_gate or any(
        word in query.lower() for word in ("login", "return", "redirect", "next=")
    )
