"""Inspects in rounds, since a page's canonical can name more URLs to look at."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from emit.core.run import SiteRun
from emit.core.workspace import Relation
from emit.decide import plan
from emit.decide.routing import Routed, route
from emit.decide.rulings import apply_rules
from emit.pages.judge import Judge
from emit.pages.record import Sighting, Task
from emit.pages.static import StaticFiles
from emit.pages.store import journaling, read_inspected
from logpipe.files import MIB
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts
from logpipe.sources.parallel import worker_count

if TYPE_CHECKING:
    from emit.pages.fetcher import PageFetcher
    from emit.pages.origin import Origin

_MAX_ROUNDS = 12
_MAX_RETRY_AFTER_SEC = 3600


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float
    spare_looks: int = 0  # pages that may be looked at before they are due


@dataclass(frozen=True, slots=True)
class Findings:
    routed: Routed
    inspected: Relation
    wanted: Relation  # the URLs that are worth inspecting, now or later


class Inspector:
    """Spends one budget on one site, and looks at no URL twice."""

    def __init__(
        self, job: SiteRun, rules: SiteRules, origin: "Origin | None", budget: Budget
    ) -> None:
        self.looks = 0
        self.is_out_of_time = False
        self._job, self._rules, self._origin, self._budget = job, rules, origin, budget
        site, run = job.site, job.run
        self._files = StaticFiles(site.wwwhost, site.wanted_details) if site.wwwhost else None
        self._deadline = time.monotonic() + budget.seconds
        self._fetcher: PageFetcher | None = None
        self._looked = job.work.load("looked", "url VARCHAR")
        set_clock = run.now if isinstance(run.now, int) else None
        self._judge = Judge(rules, Hosts(run.settings), now=job.now, observed_at=set_clock)

    def inspect(self, traffic: Relation) -> Findings:
        """Look at the pages that need it, and return what is known then."""
        job, work, rules = self._job, self._job.work, self._rules
        ruled = apply_rules(work, rules, traffic)
        start, rounds = work.checkpoint(), 0
        while True:
            inspected = read_inspected(work, job.catalog)
            routed = route(work, rules, traffic, ruled, inspected, now=job.now)
            wanted = plan.choose_wanted(
                work, routed.resolved, ruled, inspected, with_variants=job.site.origin is not None
            )
            found = Findings(routed, inspected, wanted)
            self.is_out_of_time = time.monotonic() >= self._deadline
            can_look = self._origin if job.site.origin else self._files
            if not can_look or rounds == _MAX_ROUNDS or self.is_out_of_time:
                return found
            tasks = self._plan(found, is_first_round=not rounds)
            if not (count := work.count(tasks)):
                return found
            job.run.progress.stage(f"Inspecting {job.site.key}", count)
            self._look(plan.in_order(work, tasks), count)
            work.run(f"INSERT INTO {self._looked} SELECT url FROM {tasks}")
            work.drop_since(start)
            rounds += 1

    def _plan(self, found: Findings, *, is_first_round: bool) -> Relation:
        work, details = self._job.work, self._job.site.wanted_details
        unseen = work.view("unseen", f"FROM {found.wanted} ANTI JOIN {self._looked} USING (url)")
        stamps = plan.stamp_files(work, unseen, self._files)
        if not self._origin:
            return plan.file_tasks(work, stamps, found.inspected, details)
        spare = max(0, self._budget.spare_looks - self.looks) if is_first_round else 0
        known = (unseen, found.routed.resolved, stamps, found.inspected)
        return plan.origin_tasks(work, *known, details, now=self._job.now, spare=spare)

    def _look(self, tasks: Iterator[Task], count: int) -> None:
        from emit.pages import dispatch, fetcher  # httpx is slow to import.

        job, judge, deadline = self._job, self._judge, self._deadline
        try:
            if origin := self._origin:
                self._fetcher = self._fetcher or fetcher.PageFetcher(
                    origin, self._rules, judge, self._files
                )
                self._record(dispatch.from_origin(tasks, origin, self._fetcher, judge, deadline))
            elif self._files:
                workers = worker_count(job.run.settings)
                self._record(dispatch.from_files(tasks, count, self._files, workers, deadline))
        except dispatch.OriginStopped as stop:
            job.run.progress.warn(f"{job.site.origin} {stop}. What was known stands.")
            until = int(time.time()) + min(_MAX_RETRY_AFTER_SEC, stop.retry_after_sec)
            job.catalog.update(origin_paused_until=until, origin_problem=str(stop))
            self._origin = None

    def _record(self, sightings: Iterator[tuple[Task, Sighting]]) -> None:
        with journaling(self._job.catalog) as save:
            for task, seen in sightings:
                if self.looks % 1000 == 0:
                    self._job.work.require_room(MIB)
                save(self._judge.record(task, seen))
                self.looks += 1
                self._job.run.progress.advance()
