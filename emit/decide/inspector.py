"""Inspects in rounds, since a page's canonical can name more URLs to look at."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from emit.core.catalog import Catalog
from emit.core.run import Run
from emit.core.workspace import Workspace
from emit.decide import plan
from emit.decide.routing import Routing
from emit.pages.judge import Judge
from emit.pages.record import Sighting, Task
from emit.pages.static import StaticFiles
from emit.pages.store import journaling, show_inspected
from logpipe.files import MIB
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts
from logpipe.sources.parallel import worker_count

if TYPE_CHECKING:
    from emit.pages.fetcher import PageFetcher
    from emit.pages.origin import Origin

_MAX_ROUNDS = 12
_MAX_RETRY_AFTER_SEC = 3600


class Inspector:
    def __init__(
        self,
        run: Run,
        work: Workspace,
        catalog: Catalog,
        rules: SiteRules,
        now: int,
        *,
        origin: "Origin | None",
        budget_sec: float,
        spare: int,
    ) -> None:
        """Up to `spare` pages are looked at before they are due."""
        self.looked = 0
        self.is_out_of_time = False
        self._run, self._work, self._catalog = run, work, catalog
        self._rules, self._now, site = rules, now, rules.site
        self._files = StaticFiles(site.wwwhost, site.wanted_details) if site.wwwhost else None
        self._origin, self._spare = origin, spare
        self._deadline = time.monotonic() + budget_sec
        self._looks: PageFetcher | None = None
        work.load("looked", "url VARCHAR", [])
        set_clock = run.now if isinstance(run.now, int) else None
        self._judge = Judge(rules, Hosts(run.settings), now=now, observed_at=set_clock)

    def inspect(self, routing: Routing) -> None:
        """Leaves `routing` and the view `wanted` up to date with all that was found."""
        work, site = self._work, self._rules.site
        for round_number in range(_MAX_ROUNDS + 1):
            routing.route()
            plan.choose_wanted(work, with_variants=site.origin is not None)
            can_look = self._origin if site.origin else self._files
            self.is_out_of_time = time.monotonic() >= self._deadline
            if not can_look or round_number == _MAX_ROUNDS or self.is_out_of_time:
                return
            plan.stamp_files(work, self._files)
            if self._origin:
                spare = 0 if round_number else max(0, self._spare - self.looked)
                count = plan.plan_origin_tasks(work, self._now, site.wanted_details, spare=spare)
            else:
                count = plan.plan_file_tasks(work, site.wanted_details)
            if not count:
                return
            self._run.progress.stage(f"Inspecting {site.key}", count)
            self._look(count)
            work.run("INSERT INTO looked SELECT url FROM tasks")
            show_inspected(work, self._catalog)

    def _look(self, count: int) -> None:
        from emit.pages import (
            dispatch,
            looking,  # httpx is slow to import.
        )

        tasks, judge, deadline = plan.tasks(self._work), self._judge, self._deadline
        try:
            if origin := self._origin:
                looks = self._looks or looking.PageFetcher(origin, self._rules, judge, self._files)
                self._looks = looks
                self._record(dispatch.from_origin(tasks, origin, looks, judge, deadline))
            elif self._files:
                workers = worker_count(self._run.settings)
                self._record(dispatch.from_files(tasks, count, self._files, workers, deadline))
        except dispatch.OriginStopped as stop:
            self._run.progress.warn(f"{self._rules.site.origin} {stop}. What was known stands.")
            pause = min(_MAX_RETRY_AFTER_SEC, stop.retry_after_sec)
            self._catalog.state.origin_paused_until = int(time.time()) + pause
            self._catalog.state.origin_problem = str(stop)
            self._origin = None

    def _record(self, sightings: Iterator[tuple[Task, Sighting]]) -> None:
        with journaling(self._catalog) as save:
            for task, seen in sightings:
                if self.looked % 1000 == 0:
                    self._work.require_room(MIB)
                save(self._judge.record(task, seen))
                self.looked += 1
                self._run.progress.advance()
