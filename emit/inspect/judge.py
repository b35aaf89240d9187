"""From a sighting and what was known before, to what is known now. Pure."""

from collections import Counter

from emit.inspect.addresses import Addresses
from emit.inspect.lastmod import Dater
from emit.inspect.links import LinkReader
from emit.inspect.locate import Locator
from emit.inspect.model.compare import Comparison, replacement_of
from emit.inspect.parse.login import is_login_url
from emit.inspect.parse.page import Page
from emit.inspect.record import Look, Sighting, Task
from emit.inspect.revisits import next_interval, retry_interval, with_log
from emit.store.inspections import PageRecord, is_server_failure
from logpipe.reasons import Reason
from logpipe.rules.content import Kind
from logpipe.rules.query import join_url, split_pairs
from logpipe.rules.secrets import secret_in_value
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

_MAX_LINKS_CHARS = 400_000


class Judge:
    def __init__(self, rules: SiteRules, hosts: Hosts, dater: Dater, *, now: int):
        self._rules, self._locator = rules, Locator(rules.site, hosts)
        self._resolve = self._locator.resolve
        self.dater, self._now = dater, now
        self._links = LinkReader(rules, self._locator)
        self._by_origin = rules.site.origin is not None

    def is_answer(self, url: str, seen: Sighting) -> bool:
        """False when the response is about the server's state, not about the URL."""
        return not (is_server_failure(seen.status) or self.redirects_to_itself(url, seen))

    def redirects_to_itself(self, url: str, seen: Sighting) -> bool:
        """As a plain HTTP origin does for an HTTPS site."""
        return seen.location is not None and self._resolve(seen.location, url) == url

    def record(self, task: Task, seen: Sighting) -> PageRecord:
        known = task.previous
        if not self.is_answer(known.url, seen):
            finding = known.finding if known.checked_at else Reason.UNCONFIRMED
            pause = retry_interval(known, self._now)
            return with_log(known, task, seen, self._now, found_news=False)._replace(
                checked_at=known.checked_at or self._now,
                due_at=self._now + pause,
                status=seen.status,
                finding=finding,
            )
        new = self._conclusions(known, seen)
        if new.finding:
            new = new._replace(bad_since=known.bad_since or self._now)
        elif known.bad_since:
            new = new._replace(bad_since=None, recovered_at=self._now)
            task = task._replace(logged_size=None)  # It may be that of an error page.
        interval = next_interval(known, new, self._now)
        return with_log(new, task, seen, self._now, found_news=is_news(known, new))._replace(
            checked_at=self._now,
            due_at=self._now + interval,
            interval_sec=interval,
            status=seen.status,
            by_origin=self._by_origin,
            details=" ".join(self._rules.site.wanted_details) or None,
        )

    def comparison(self, known: PageRecord, seen: Sighting) -> Comparison | None:
        """Return None unless the look shows the page itself, and it has been measured before."""
        if seen.page and self._finding(known, seen) in (None, Reason.NOINDEX):
            return self.dater.comparison(known, seen.page)
        return None

    def change(self, known: PageRecord, seen: Sighting) -> Comparison | None:
        """Like `comparison`, but quickly None for a page that is just as it was."""
        is_same = seen.page and known.signature == self.dater.stamp + seen.page.signature
        return None if is_same else self.comparison(known, seen)

    def trouble(self, task: Task, seen: Sighting) -> str | None:
        """Return the reason for which this look would take a good page out of the sitemap."""
        known = task.previous
        was_good = known.is_public or (task.is_listed and not known.by_origin)
        if not (was_good and self.is_answer(known.url, seen)):
            return None
        if seen.status == 304:
            return Reason.NOINDEX if seen.header_noindex else None
        if (finding := self._finding(known, seen)) or not seen.page:
            return finding or Reason.REDIRECT
        canonical = self._canonical(known.url, seen, seen.page)
        if canonical not in (None, known.url):
            return canonical if isinstance(canonical, Reason) else Reason.DUPLICATE
        return Reason.NO_CONTENT if self._is_blank(known, seen) else None

    def mark_stand_ins(self, looks: list[Look]) -> None:
        """The same new text on pages that had different ones is an error message."""
        replaced = {}
        for number, (task, seen) in enumerate(looks):
            page = self.change(task.previous, seen) if task.previous.is_public else None
            if page and (replacement := replacement_of(page)):
                replaced[number] = replacement
        pasts = Counter(new for _, new in {(one.old, one.new) for one in replaced.values()})
        for number, replacement in replaced.items():
            if pasts[replacement.new] > 1:
                task, seen = looks[number]
                looks[number] = Look(task, seen._replace(is_stand_in=True))

    def _is_blank(self, known: PageRecord, seen: Sighting) -> bool:
        page = self.change(known, seen)
        return page is not None and self.dater.is_blank(known, seen, page)

    def _conclusions(self, known: PageRecord, seen: Sighting) -> PageRecord:
        if seen.status == 304 and (known.etag or known.last_modified):
            if not seen.header_noindex:
                return known
            return known._replace(finding=Reason.NOINDEX, etag=None, last_modified=None)
        target = seen.location or (seen.page and seen.page.refreshes_to)
        location = self._resolve(target, known.url) if target else None
        finding = self._finding(known, seen)
        if not finding and self._is_blank(known, seen):
            finding = Reason.NO_CONTENT
            stand_in = seen.page.signature if seen.is_stand_in and seen.page else known.stand_in
            return known._replace(finding=finding, stand_in=stand_in, etag=None, last_modified=None)
        if seen.page:
            known = self._detailed(known, seen, seen.page)
        if finding is Reason.NOINDEX and seen.page and self.dater.can_compare(known):
            # Its lastmod must be true when the noindex lifts.
            new = self.dater.dated(known, seen, seen.page)
            if known.finding != finding:
                new = new._replace(noindex_with_edit=new.edits != known.edits)
            known = new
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
        new = self._compared(known, self.dater.dated(known, seen, seen.page), seen.page)
        # One that comes back as it was is no news.
        is_changed = not known.signature or (new.changed_at or 0) >= (known.bad_since or self._now)
        if known.finding not in (None, Reason.UNCONFIRMED) and is_changed:
            new = new._replace(changed_at=self.dater.next_change_time(known))
        if self._by_origin:
            hrefs = () if seen.header_nofollow else seen.page.links
            hrefs += (canonical,) if canonical else ()
            hashes, id_links = self._links.read(known.url, hrefs, seen.page.base)
            new = new._replace(link_hashes=hashes, id_links=id_links)
        return new._replace(
            finding=None,
            canonical=canonical,
            location=None,
            noindex_with_edit=None,
            stand_in=None,
            etag=seen.etag,
            last_modified=seen.last_modified,
        )

    def _compared(self, known: PageRecord, new: PageRecord, page: Page) -> PageRecord:
        """Add what the page is compared with others by. An edit ends a verdict of no content."""
        if not (self._by_origin and (found := page.likeness)):
            return new
        is_unedited = known.signature and new.changed_at == known.changed_at
        likeness = known.likeness if is_unedited else None
        if known.url != self._rules.site.base_path and (
            found.is_error or (not found.has_unmeasured and self.dater.is_all_template(page))
        ):
            likeness = Reason.NO_CONTENT
        return new._replace(
            text_key=found.text,
            gist=found.gist if found.gist_slot == new.layout else None,
            frame=found.frame,
            is_shell=found.is_shell or None,
            is_mostly_gist=found.is_mostly_gist or None,
            is_stub=found.is_stub or None,
            names_itself=found.names_itself or None,
            likeness=likeness,
        )

    def _finding(self, known: PageRecord, seen: Sighting) -> str | None:
        status, page = seen.status, seen.page
        if status in (404, 410):
            return Reason.GONE
        if status in (401, 403, 407):
            return Reason.DENIED
        if 300 <= status < 400:
            location = (seen.location or "").replace(self._rules.site.base_path, "/", 1)
            return Reason.LOGIN_WALL if is_login_url(location) else Reason.REDIRECT
        if status != 200:
            return Reason.NEVER_OK
        if seen.header_noindex or (page and page.noindex):
            return Reason.NOINDEX
        if page is None or (seen.kind is Kind.OTHER and not self._rules.is_allowed(known.url)):
            return Reason.NOT_A_PAGE
        if seen.kind is Kind.DOCUMENT and self._rules.exclusion(known.url, seen.kind) is Reason.PDF:
            return Reason.PDF
        if page.refreshes_to and self._resolve(page.refreshes_to, known.url) not in (
            None,
            known.url,
        ):
            return Reason.LOGIN_WALL if is_login_url(page.refreshes_to) else Reason.REDIRECT
        if page.is_login_wall and not self._rules.is_allowed(known.url):
            return Reason.LOGIN_WALL
        if seen.is_catch_all:
            return Reason.SHELL if page.likeness and page.likeness.is_shell else Reason.CATCH_ALL
        return None

    def is_public(self, url: str, seen: Sighting) -> bool:
        return self._finding(PageRecord(url), seen) is None

    def _canonical(self, url: str, seen: Sighting, page: Page) -> str | Reason | None:
        """A canonical may just repeat what was asked, so it can't make a parameter significant."""
        canonical = self.declared_canonical(url, seen, page)
        path, _, query = url.partition("?")
        if not (query and canonical and canonical.startswith(f"{path}?")):
            return canonical
        asked, own = split_pairs(query), self._rules.page_of(url)
        idle = set(asked).difference(split_pairs(own.partition("?")[2]))
        named = split_pairs(canonical.partition("?")[2])
        if idle.isdisjoint(named):
            return canonical
        canonical = join_url(path, [pair for pair in named if pair not in idle])
        return None if canonical == own else canonical

    def declared_canonical(self, url: str, seen: Sighting, page: Page) -> str | Reason | None:
        named = {self._resolve(href, url) for href in seen.header_canonicals}
        named |= {self._resolve(href, url, page.base) for href in page.canonicals if href.strip()}
        named = {one and self._rules.site.with_home_slash(one) for one in named}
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
        follows = self._rules.site.keeps_links and not seen.header_nofollow
        for href in page.links if follows else ():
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


def is_news(before: PageRecord, after: PageRecord) -> bool:
    """Whether a look has found anything that bears on the sitemap."""
    return any(
        getattr(before, name) != getattr(after, name)
        for name in ("changed_at", "lastmod", "finding", "canonical")
    )
