"""Inspects in rounds, since a page's canonical can name more URLs to look at."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from emit.core.run import SiteRun
from emit.core.workspace import Relation
from emit.decide import plan
from emit.decide.hints import find_hints, within_ration
from emit.decide.ration import read_hint_memory, save_hint_memory
from emit.decide.retractions import retract_shared_edits
from emit.decide.rounds import Round, Tally
from emit.decide.routing import Routed, route
from emit.decide.rulings import apply_rules
from emit.decide.witnesses import Witnesses
from emit.pages.content import reading_of
from emit.pages.judge import Judge
from emit.pages.lastmod import Dater, method_stamp
from emit.pages.model.site import SiteModel
from emit.pages.record import Sign
from emit.pages.static import StaticFiles
from emit.pages.store import journaling, read_inspected, read_model, save_model
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

if TYPE_CHECKING:
    from emit.pages.fetcher import PageFetcher
    from emit.pages.origin import Origin

_MAX_ROUNDS = 12
_MAX_RETRY_AFTER_SEC = 3600


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float
    min_looks: int = 0  # made up with pages that are not due yet


@dataclass(frozen=True, slots=True)
class Findings:
    routed: Routed
    inspected: Relation
    wanted: Relation  # the URLs that are worth inspecting, now or later
    hints: Relation | None  # those that are still to be followed; None without an origin


class Inspector:
    """Spends one budget on one site, and plans no URL twice."""

    def __init__(
        self, job: SiteRun, rules: SiteRules, origin: "Origin | None", budget: Budget
    ) -> None:
        self.tally = Tally()
        self.is_out_of_time = False
        self._job, self._rules, self._origin, self._budget = job, rules, origin, budget
        site, reading = job.site, reading_of(job.site)
        self._files = StaticFiles(site.wwwhost, reading) if site.wwwhost else None
        self._stamp = method_stamp(reading, by_origin=site.origin is not None)
        self._deadline = time.monotonic() + budget.seconds
        self._fetcher: PageFetcher | None = None
        self._model: SiteModel | None = None
        self._memory = read_hint_memory(job.catalog)
        self._looked = job.work.load("looked", "url VARCHAR")
        asked_for = (f"{url}\t{Sign.RECHECK}\n" for url in job.run.rechecks)
        self._rechecks = job.work.load("rechecks", "url VARCHAR, sign VARCHAR", asked_for)

    def inspect(self, traffic: Relation) -> Findings:
        """Look at the pages that need it, and return what is known then."""
        job, work = self._job, self._job.work
        ruled = apply_rules(work, self._rules, traffic)
        start, rounds = work.checkpoint(), 0
        while True:
            found = self._survey(traffic, ruled)
            self.is_out_of_time = time.monotonic() >= self._deadline
            can_look = self._origin if job.site.origin else self._files
            if not can_look or rounds == _MAX_ROUNDS or self.is_out_of_time:
                return found
            signs = self._signs(found)
            tasks = self._plan(found, signs, is_first_round=not rounds)
            if not (count := work.count(tasks)):
                return found
            job.run.progress.stage(f"Inspecting {job.site.key}", count)
            edits = self.tally.edits
            self._look(found, tasks, count)
            if self.tally.edits > edits:
                self._retract_shared_edits()
            self._charge_false_alarms(signs)
            work.drop_since(start)
            rounds += 1

    def _survey(self, traffic: Relation, ruled: Relation) -> Findings:
        job, work, by_origin = self._job, self._job.work, self._job.site.origin is not None
        inspected = read_inspected(work, job.catalog)
        routed = route(work, self._rules, traffic, ruled, inspected, now=job.now)
        wanted = plan.choose_wanted(
            work, routed.resolved, ruled, inspected, with_variants=by_origin
        )
        hints = find_hints(work, traffic, inspected, self._memory, job.now) if by_origin else None
        return Findings(routed, inspected, wanted, hints)

    def _signs(self, found: Findings) -> Relation:
        """Return the pages that were asked for, and the hinted ones that the ration allows."""
        work, rechecks = self._job.work, self._rechecks
        if found.hints is None or not work.count(found.hints):
            return work.view("signs", f"SELECT *, NULL::BIGINT AS gap FROM {rechecks}")
        hints = work.view(
            "open_hints",
            f"""FROM {found.hints} SEMI JOIN {found.wanted} USING (url)
            ANTI JOIN {self._looked} USING (url) ANTI JOIN {rechecks} USING (url)""",
        )
        followed = within_ration(work, hints, self._memory, self._job.now)
        return work.view("signs", f"FROM {followed} UNION ALL BY NAME FROM {rechecks}")

    def _plan(self, found: Findings, signs: Relation, *, is_first_round: bool) -> Relation:
        job, work, resolved = self._job, self._job.work, found.routed.resolved
        wanted, details = f"FROM {found.wanted}", job.site.wanted_details
        if job.run.rechecks:  # Even a query variant that would not be sampled.
            wanted += f"""
                UNION SELECT url FROM {resolved} SEMI JOIN {self._rechecks} USING (url)
                WHERE is_fetchable"""
        unseen = work.view("unseen", f"FROM ({wanted}) ANTI JOIN {self._looked} USING (url)")
        stamps = plan.stamp_files(work, unseen, self._files)
        if not self._origin:
            return plan.file_tasks(work, stamps, found.inspected, signs, details, stamp=self._stamp)
        at_least = max(0, self._budget.min_looks - self.tally.looks) if is_first_round else 0
        known = (unseen, resolved, stamps, found.inspected, signs, details)
        return plan.origin_tasks(work, *known, stamp=self._stamp, now=job.now, at_least=at_least)

    def _look(self, found: Findings, tasks: Relation, count: int) -> None:
        from emit.pages.dispatch import OriginStopped  # httpx is slow to import.
        from emit.pages.fetcher import PageFetcher

        job, work = self._job, self._job.work
        this_round, in_order = self._round(found, tasks), plan.in_order(work, tasks)
        try:
            if origin := self._origin:
                self._fetcher = self._fetcher or PageFetcher(origin, self._rules, self._files)
                this_round.on_origin(in_order, origin, self._fetcher, self._deadline)
            elif self._files:
                this_round.on_files(in_order, count, self._files, self._deadline)
        except OriginStopped as stop:
            job.run.progress.warn(f"{job.site.origin} {stop}. What was known stands.")
            until = int(time.time()) + min(_MAX_RETRY_AFTER_SEC, stop.retry_after_sec)
            job.catalog.update(origin_paused_until=until, origin_problem=str(stop))
            self._origin = None
        skipped = work.load("skipped", "url VARCHAR", (f"{url}\n" for url in this_round.skipped))
        work.run(f"INSERT INTO {self._looked} SELECT url FROM {tasks} EXCEPT FROM {skipped}")

    def _round(self, found: Findings, tasks: Relation) -> Round:
        job, work, rules = self._job, self._job.work, self._rules
        model = self._model = self._model or read_model(job, found.inspected)
        set_clock = job.run.now if isinstance(job.run.now, int) else None
        dater = Dater(model, self._stamp, now=job.now, observed_at=set_clock)
        judge = Judge(rules, Hosts(job.run.settings), dater, now=job.now)
        signed = f"SELECT url FROM {tasks} WHERE task_sign IS NOT NULL"
        signed += f" UNION ALL SELECT url FROM {found.hints}" if found.hints else ""
        candidates = (found.inspected, work.view("signed", signed))
        witnesses = Witnesses(work, rules, *candidates, stamp=self._stamp, now=job.now)
        return Round(job, judge, model, witnesses, self.tally)

    def _retract_shared_edits(self) -> None:
        job, model = self._job, self._model
        assert model
        inspected = read_inspected(job.work, job.catalog)
        if records := retract_shared_edits(job.work, inspected, model, job.now):
            save_model(job.catalog, model)
            with journaling(job.catalog) as save:
                for record in records:
                    save(record)
            self.tally.others_with_news.update(record.url for record in records)

    def _charge_false_alarms(self, signs: Relation) -> None:
        job, alarms = self._job, self.tally.false_alarms
        if alarms:
            gaps = dict(job.work.rows(f"SELECT url, gap FROM {signs} WHERE gap IS NOT NULL"))
            sizes = [(gaps[url], size) for url, _, size in alarms if url in gaps]
            memory = self._memory.after_false_alarms([alarm.sign for alarm in alarms], job.now)
            self._memory = memory.after_false_sizes(sizes, job.now)
            save_hint_memory(job.catalog, self._memory)
            alarms.clear()
