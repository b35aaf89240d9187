"""Tells pages that have failed from a site that has, by fetching the control pages.

If one of them is well, bad news counts at once, for any number of pages. If all fail, nothing is
learned and what was known stands.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from emit.core.outage import Outage
from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide.outages import choose_control_pages
from emit.inspect.examiner import Looker
from emit.inspect.judge import Judge
from emit.inspect.record import Look, Task
from emit.job import SiteRun
from emit.store.inspections import PageRecord, find_records
from emit.store.state import OriginState
from logpipe.reasons import Reason

# A page that was never read can't show these, since there is nothing to compare it with.
_SEEN_BY_COMPARING = (Reason.CATCH_ALL, Reason.NO_CONTENT, Reason.SHELL)


class OutageCheck:
    """Fetches the control pages when a page that was well has failed."""

    def __init__(
        self, job: SiteRun, judge: Judge, inspected: Relation, fetchable: Relation, look: Looker
    ) -> None:
        """`fetchable` has url, hits and is_listed for all of the site that may be fetched."""
        self._job, self._judge, self._look = job, judge, look
        self._inspected, self._fetchable = inspected, fetchable
        self._confirmed: set[str] = set()  # failing, while the site is well

    def screen(self, looks: list[Look], *, may_look: bool = True) -> None:
        """Remove the looks that say nothing about their pages."""
        job = self._job
        troubles = {u: t for u, t in self._troubles(looks).items() if u not in self._confirmed}
        doubted = {look.url for look in looks if look.url in troubles and not self._counts(look)}
        if doubted and not may_look:
            looks[:] = [look for look in looks if look.url not in doubted]
        elif doubted:
            ((trouble, _),) = Counter(troubles.values()).most_common(1)
            failing = [look for look in looks if look.url in troubles]
            since = min(look.task.previous.checked_at for look in failing) + 1
            if self._is_site_well(trouble, failing, since):
                self._confirmed |= doubted
            else:
                job.catalog.change(OriginState, outage=Outage(job.now, trouble, checked_at=job.now))
                looks.clear()

    def check_again(self, outage: Outage) -> None:
        """End the outage if a control page is well."""
        catalog, now = self._job.catalog, self._job.now
        catalog.change(OriginState, outage=(outage := replace(outage, checked_at=now)))
        if self._is_site_well(outage.trouble, [], outage.since):
            catalog.change(OriginState, outage=replace(outage, ended_at=now))

    def _counts(self, look: Look) -> bool:
        """Whether the answer counts, whatever the control pages say."""
        job, outage = self._job, self._job.catalog.origin.outage
        accepted_at = outage.accepted_at if outage else None
        is_off = job.run.force or not job.site.incident_hold_sec
        return is_off or look.task.previous.checked_at < (accepted_at or 0)

    def _is_site_well(self, trouble: str, failing: list[Look], since: int) -> bool:
        """`since` is the earliest time at which the trouble may have begun."""
        tasks = self._control_tasks(trouble, [look.url for look in failing])
        if not (tasks or failing):  # The rules have left no page to ask.
            return True
        looks = list(self._look(tasks[:1]))
        if any(self._is_well(one) and not self._has_changed(one, since) for one in looks):
            return True
        # A page that has changed may show an error message, which only other pages can tell.
        looks += self._look(tasks[1:])
        both = [*looks, *failing]
        self._judge.mark_stand_ins(both)
        texts = {look.url: look.seen.page.signature for look in both if look.seen.page}
        shown = Counter(texts.values())
        return any(
            self._is_well(one)
            and not (self._has_changed(one, since) and shown[texts.get(one.url, "")] > 1)
            for one in both[: len(looks)]
        )

    def _has_changed(self, look: Look, since: int) -> bool:
        """A text that was first stored during the trouble may be the error message itself."""
        known = look.task.previous
        stored_at = max(known.watched_from or 0, known.changed_at or 0, known.recovered_at or 0)
        return stored_at >= since or self._judge.change(known, look.seen) is not None

    def _is_well(self, look: Look) -> bool:
        task, seen = look
        is_answer = self._judge.is_answer(look.url, seen)
        return is_answer and not self._judge.trouble(task._replace(is_listed=True), seen)

    def _control_tasks(self, trouble: str, failing: Collection[str]) -> list[Task]:
        job, home = self._job, literal(self._job.site.base_path)
        was_well = "finding IS NULL AND coalesce(canonical, url) = url"
        unread_home = f"url = {home} AND {trouble not in _SEEN_BY_COMPARING}"
        # A page that gave no answer last time still serves, but after the others of its folder.
        pages = f"""SELECT url, max(if(status NOT IN (200, 304), -1, hits)) AS hits
            FROM {self._fetchable} LEFT JOIN {self._inspected} USING (url)
            WHERE if(by_origin, {was_well} AND same_as IS NULL AND likeness IS NULL,
                is_listed OR ({unread_home})) GROUP BY url"""
        urls = choose_control_pages(job.work, job.site, pages, failing)
        known = find_records(job.work, self._inspected, urls)
        return [Task(known.get(url, PageRecord(url))) for url in urls]

    def _troubles(self, looks: list[Look]) -> dict[str, str]:
        found = ((look.url, self._judge.trouble(*look)) for look in looks)
        return {url: trouble for url, trouble in found if trouble}
