"""Tells failed pages from an outage of the whole site, by fetching control pages.

If a control page is healthy, the failures are accepted at once, for any number of pages. If all of
them fail too, the responses are dropped and the records stay as they were.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from emit.core.outage import Outage
from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide.outages import choose_control_pages
from emit.inspect.edit_check import FetchPages
from emit.inspect.fetch import Fetch, PageRequest
from emit.inspect.judge import Judge
from emit.job import SiteRun
from emit.store.inspections import PageRecord, find_records
from emit.store.state import OriginState
from logpipe.reasons import Reason

# A page that was never fetched can't show these, since there is nothing to compare it with.
_SEEN_BY_COMPARING = (Reason.CATCH_ALL, Reason.NO_CONTENT, Reason.SHELL)


class OutageCheck:
    """Fetches the control pages when a page that was well has failed."""

    def __init__(
        self,
        job: SiteRun,
        judge: Judge,
        inspected: Relation,
        fetchable: Relation,
        fetch_pages: FetchPages,
    ) -> None:
        """`fetchable` has url, hits and is_listed for all of the site that may be fetched."""
        self._job, self._judge, self._fetch_pages = job, judge, fetch_pages
        self._inspected, self._fetchable = inspected, fetchable
        self._confirmed: set[str] = set()  # failing, while the site is well

    def screen(self, fetches: list[Fetch], *, may_fetch: bool = True) -> None:
        """Remove from `fetches` those that an outage may explain, and record the outage."""
        job = self._job
        troubles = {u: t for u, t in self._troubles(fetches).items() if u not in self._confirmed}
        suspect = {
            fetch.url for fetch in fetches if fetch.url in troubles and not self._counts(fetch)
        }
        if suspect and not may_fetch:
            fetches[:] = [fetch for fetch in fetches if fetch.url not in suspect]
        elif suspect:
            ((trouble, _),) = Counter(troubles.values()).most_common(1)
            failing = [fetch for fetch in fetches if fetch.url in troubles]
            since = min(fetch.request.previous.checked_at for fetch in failing) + 1
            if self._is_site_well(trouble, failing, since):
                self._confirmed |= suspect
            else:
                job.catalog.change(OriginState, outage=Outage(job.now, trouble, checked_at=job.now))
                fetches.clear()

    def check_again(self, outage: Outage) -> None:
        """End the outage if a control page is well."""
        catalog, now = self._job.catalog, self._job.now
        catalog.change(OriginState, outage=(outage := replace(outage, checked_at=now)))
        if self._is_site_well(outage.trouble, [], outage.since):
            catalog.change(OriginState, outage=replace(outage, ended_at=now))

    def _counts(self, fetch: Fetch) -> bool:
        """Whether the failure is accepted whatever the control pages show."""
        job, outage = self._job, self._job.catalog.origin.outage
        accepted_at = outage.accepted_at if outage else None
        is_off = job.run.force or not job.site.incident_hold_sec
        return is_off or fetch.request.previous.checked_at < (accepted_at or 0)

    def _is_site_well(self, trouble: str, failing: list[Fetch], since: int) -> bool:
        """Fetch the control pages, and return whether any of them is healthy.

        `since` is the earliest time at which the trouble may have begun.
        """
        requests = self._control_requests(trouble, [fetch.url for fetch in failing])
        if not (requests or failing):  # The rules have left no page to ask.
            return True
        fetches = list(self._fetch_pages(requests[:1]))
        if any(self._is_well(one) and not self._has_changed(one, since) for one in fetches):
            return True
        # A page that has changed may show an error message, which only other pages can tell.
        fetches += self._fetch_pages(requests[1:])
        both = [*fetches, *failing]
        self._judge.flag_error_pages(both)
        texts = {fetch.url: fetch.response.page.signature for fetch in both if fetch.response.page}
        shown = Counter(texts.values())
        return any(
            self._is_well(one)
            and not (self._has_changed(one, since) and shown[texts.get(one.url, "")] > 1)
            for one in both[: len(fetches)]
        )

    def _has_changed(self, fetch: Fetch, since: int) -> bool:
        """Whether the page differs from its record, or that record dates from the trouble.

        A text that was first stored during the trouble may be the error page itself.
        """
        known = fetch.request.previous
        stored_at = max(known.watched_from or 0, known.changed_at or 0, known.recovered_at or 0)
        return stored_at >= since or self._judge.change(known, fetch.response) is not None

    def _is_well(self, fetch: Fetch) -> bool:
        request, response = fetch
        is_answer = self._judge.is_answer(fetch.url, response)
        return is_answer and not self._judge.trouble(request._replace(is_listed=True), response)

    def _control_requests(self, trouble: str, failing: Collection[str]) -> list[PageRequest]:
        job, home = self._job, literal(self._job.site.base_path)
        was_well = "finding IS NULL AND coalesce(canonical, url) = url"
        unread_home = f"url = {home} AND {trouble not in _SEEN_BY_COMPARING}"
        # A page that gave no answer last time still serves, but after the others of its folder.
        pages = f"""SELECT url, max(if(status NOT IN (200, 304), -1, hits)) AS hits
            FROM {self._fetchable} LEFT JOIN {self._inspected} USING (url)
            WHERE if(by_origin, {was_well} AND duplicate_of IS NULL AND empty_reason IS NULL,
                is_listed OR ({unread_home})) GROUP BY url"""
        urls = choose_control_pages(job.work, job.site, pages, failing)
        known = find_records(job.work, self._inspected, urls)
        return [PageRequest(known.get(url, PageRecord(url))) for url in urls]

    def _troubles(self, fetches: list[Fetch]) -> dict[str, str]:
        found = ((fetch.url, self._judge.trouble(*fetch)) for fetch in fetches)
        return {url: trouble for url, trouble in found if trouble}
