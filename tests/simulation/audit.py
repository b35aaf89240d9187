"""Compares what is published with the truth, after every step."""

from collections import Counter
from enum import Enum, auto

from tests.simulation.limits import CONFIRM_SEC, LIMIT_SEC, is_large_loss
from tests.simulation.published import Published, Violation
from tests.simulation.website import ERROR_TEXTS
from tests.support.logs import iso


class Step(Enum):
    REFRESH = auto()
    GENERATION = auto()


class Audit:
    def __init__(self, website, clock):
        self.last = Published()
        # Until then an outage excuses news that is late. It never excuses a page that leaves.
        self.troubled_until = 0
        # Set for one step when the record of inspections is destroyed.
        self.may_forget_dates = False
        # For one step, the pages that a rollback or a restored backup has cast doubt on.
        self.may_leave = set()
        # With no visit for two days the consumer may be dead, so expiry is rightly held.
        self.is_quiet = False
        self.counts = Counter()
        self._website, self._clock = website, clock
        self._lastmods = {}  # the last one published for each page that was ever listed
        self._shown_at = {}  # when each page's last change was published
        self._shown_by_wrong_clock = set()
        self._announcements = Counter()  # how many each page has earned and not had yet
        self._told = []  # every announcement, with its time
        self._lost_at = {}  # by the machine's clock, for withdrawn pages that engines may hear of
        self._unconfirmed = set()  # those of a large loss, until a second fetch can have been made
        self._ruled_out = set()
        self._forgotten = set()  # pages that the restored DataDir does not know

    @property
    def is_calm(self) -> bool:
        return self._clock.now >= self.troubled_until and not self._clock.ahead_sec

    def check(self, published: Published, announced: list[str], fetched: list[str], step: Step):
        """Raise Violation at the first broken promise."""
        self._check_future(published)
        self._check_hidden(published, announced, fetched)
        self._check_unwanted(published, step)
        self._check_missing(published)
        self._note_losses(published)
        for url, lastmod in published.lastmods.items():
            self._check_lastmod(self._website.pages[url], lastmod)
        self._check_delta(published)
        self._check_gone(published)
        self._check_announced(announced)
        if step is Step.GENERATION and self.is_calm:
            self._check_edits_shown(published)
        self._forget_returned(published)
        self.last, self.may_forget_dates, self.may_leave = published, False, set()

    def note_restore(self, backup_at, new_urls):
        """What engines were told since the backup is lost with it, so it may be told again."""
        self._announcements.update(url for at, url in self._told if at >= backup_at)
        self.may_leave |= new_urls
        self._forgotten |= new_urls

    def overdue(self) -> list[str]:
        """The pages that are on the wrong side of the sitemap, whatever the excuse."""
        now, listed = self._clock.now, self.last.lastmods
        pages = self._website.pages.values()
        return [p.url for p in pages if now >= (p.unlisted_by if p.url in listed else p.listed_by)]

    def _check_future(self, published):
        at, place = published.latest_date
        if at > self._clock.machine:
            raise Violation("future date", f"{iso(at)} for {place}")

    def _check_hidden(self, published, announced, fetched):
        """Neither an outage nor a wrong clock excuses these."""
        site, shown = self._website, published.lastmods.keys() | published.delta | published.gone
        for verb, urls in (("fetched", fetched), ("published", shown), ("announced", announced)):
            for page in filter(None, map(site.pages.get, sorted(urls))):
                if page.is_secret:
                    raise Violation("private link", f"{page.url} is {verb}")
                if site.is_forbidden(page):
                    raise Violation("rule ignored", f"{page.url} is disallowed, and {verb}")

    def _check_unwanted(self, published, step):
        for url in sorted(published.lastmods.keys() | published.delta):
            if (page := self._website.pages.get(url)) is None:
                raise Violation("not a page", f"{url} is listed, and has never existed")
            is_late = self._clock.now >= page.unlisted_by and self.is_calm
            if page.is_junk and is_late and step is Step.GENERATION and not self.is_quiet:
                raise Violation("junk stays", f"{url} is listed 30 days after its one visit")
            fault = self._website.fault(page)
            if fault and (is_late or url not in self.last.lastmods):
                promise = "private page" if fault in ("403", "login") else "dead page"
                raise Violation(promise, f"{url} is listed, and answers {fault}")

    def _check_missing(self, published):
        site, left, late = self._website, [], []
        for page in site.pages.values():
            is_excused = page.is_junk or page.seems_restricted or site.is_forbidden(page)
            if page.url in published.lastmods or is_excused or site.fault(page):
                continue
            if page.url in self.last.lastmods.keys() - self.may_leave and not self._clock.ahead_sec:
                left.append(page.url)
            elif self._clock.now >= page.listed_by and self.is_calm:
                late.append(page.url)
        if left:
            raise Violation("page lost", f"{_some(left)} left the sitemap")
        if late:
            raise Violation("page late", f"{_some(late)} should be listed by now")

    def _is_loss(self, url) -> bool:
        """Whether engines may be told that the page is out."""
        page = self._website.pages[url]
        is_refused = self._website.fault(page) not in (None, *ERROR_TEXTS) or page.seems_restricted
        return is_refused and not self._website.is_forbidden(page)

    def _note_losses(self, published):
        now, outage = self._clock.machine, self._website.outage
        lost = set(filter(self._is_loss, self.last.lastmods.keys() - published.lastmods.keys()))
        self.counts["withdrawals"] += len(lost)
        self._lost_at = {url: min(at, now) for url, at in self._lost_at.items()}
        self._lost_at |= dict.fromkeys(lost, now)
        # A lost page that a rule has hidden since is the rule's, and adds to no loss.
        pages = map(self._website.pages.get, self._lost_at)
        self._ruled_out |= {page.url for page in pages if self._website.is_forbidden(page)}
        self._ruled_out -= lost
        counted = self._lost_at.keys() - self._ruled_out
        recent = sum(self._lost_at[url] > now - CONFIRM_SEC for url in counted)
        if is_large_loss(recent, len(self.last.lastmods)):
            self._unconfirmed |= lost
        else:
            self._announcements.update(lost)
        if not (outage and outage.folder == "/" and outage.says_nothing):
            due = (url for url in self._unconfirmed if now >= self._lost_at[url] + CONFIRM_SEC)
            confirmed = set(filter(self._is_loss, due))
            self._unconfirmed -= confirmed
            self._announcements.update(confirmed)

    def _forget_returned(self, published):
        """A loss that was not announced in time earns nothing later."""
        for url in self._lost_at.keys() & published.lastmods.keys():
            del self._lost_at[url]
            self._unconfirmed.discard(url)
            self.counts["returns"] += 1
            if url not in published.delta:
                del self._announcements[url]

    def _check_lastmod(self, page, lastmod):
        url, now = page.url, self._clock.now
        is_first, before = url not in self._lastmods, self._lastmods.get(url)
        self._lastmods[url] = lastmod
        if url in self._forgotten and url not in self.may_leave:  # It is found anew.
            self._forgotten.remove(url)
            self._shown_at[url] = now
            is_first |= lastmod == page.modified_at
        if url in self._shown_by_wrong_clock and not self._clock.ahead_sec:
            # The change is dated again, or for the first time by a clock that is right.
            self._shown_by_wrong_clock.remove(url)
            self._shown_at[url] = now
            if lastmod is not None and lastmod < page.modified_at and lastmod != before:
                raise Violation("false lastmod", f"{url} has {iso(lastmod)}, before its edit")
            if not page.unshown:
                return
        if is_first:
            if lastmod is not None and lastmod != page.modified_at and not page.unshown:
                raise Violation("false lastmod", f"{url} has {iso(lastmod)} from the start")
        elif lastmod == before:
            if self.may_forget_dates:  # Nothing is left to compare the page with.
                page.unshown.clear()
            return
        elif lastmod is None:
            if not self.may_forget_dates:
                raise Violation("lastmod lost", f"{url} had {iso(before)}")
            page.unshown.clear()
            return
        elif before and lastmod < before and not self._clock.ahead_sec:
            raise Violation("lastmod back", f"{url} went from {iso(before)} to {iso(lastmod)}")
        elif not page.unshown:
            was = iso(before) if before else "none"
            raise Violation("false lastmod", f"{url} went from {was} to {iso(lastmod)}, unedited")
        if page.unshown:
            self._note_shown(page, lastmod)

    def _note_shown(self, page, lastmod):
        if lastmod is not None and lastmod < page.unshown[0]:
            raise Violation("false lastmod", f"{page.url} has {iso(lastmod)}, before its edit")
        page.unshown.clear()
        self._shown_at[page.url] = self._clock.now
        self._announcements[page.url] += 1
        self.counts["changes published"] += not page.is_junk
        if self._clock.ahead_sec:
            self._shown_by_wrong_clock.add(page.url)

    def _check_delta(self, published):
        # While the published state is held, the delta may be too.
        urls = published.delta if self.is_calm else published.delta - self.last.delta
        since = self._clock.now - LIMIT_SEC["delta"]
        if stale := [url for url in urls if self._shown_at.get(url, 0) < since]:
            raise Violation("false delta", f"{_some(stale)} in the delta, with no recent change")

    def _check_gone(self, published):
        """A URL that was never listed may be there, like any that is logged with a 404."""
        entered = (published.gone - self.last.gone) & self._lastmods.keys()
        # So may one that is gone now, and had left the sitemap for another cause.
        others = map(self._website.pages.get, entered - self._lost_at.keys())
        entered -= {page.url for page in others if page.refusal in ("404", "410")}
        if early := entered - (self._lost_at.keys() - self._unconfirmed):
            raise Violation("false 404", f"{_some(early)} in the 404 sitemap, unconfirmed")

    def _check_announced(self, announced):
        self._told += [(self._clock.now, url) for url in announced]
        self._announcements.subtract(announced)
        self.counts["announcements"] += len(announced)
        if unearned := [url for url in announced if self._announcements[url] < 0]:
            raise Violation("false announcement", f"{_some(unearned)} announced, unearned")

    def _check_edits_shown(self, published):
        """A generation looks at every page of a site this small."""
        pages = (page for page in self._website.public() if page.url in published.lastmods)
        if missed := [page.url for page in pages if page.unshown and not self._website.fault(page)]:
            raise Violation("edit missed", f"{_some(missed)} edited, with the old lastmod")


def _some(urls) -> str:
    return min(urls) + (f" and {len(urls) - 1} more" if len(urls) > 1 else "")
