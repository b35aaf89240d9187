"""Inspects in rounds, since a page's canonical can name more URLs to look at."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from emit.core.incident import in_scope
from emit.core.run import SiteRun
from emit.core.workspace import Relation
from emit.decide import plan
from emit.decide.families import sample_families
from emit.decide.hints import find_hints, within_ration
from emit.decide.ration import read_hint_memory, save_hint_memory
from emit.decide.retractions import retract_shared_edits
from emit.decide.rounds import Round, Tally
from emit.decide.routing import Routed, route
from emit.decide.rulings import apply_rules
from emit.decide.sameness import compare_pages
from emit.decide.triage import believe_lasting_incidents
from emit.decide.vouching import find_vouched, lift_guesses
from emit.decide.witnesses import Witnesses
from emit.pages.connection import MAX_PAUSE_SEC
from emit.pages.content import reading_of
from emit.pages.judge import Judge
from emit.pages.lastmod import Dater, method_stamp
from emit.pages.model.site import SiteModel
from emit.pages.record import PageRecord, Sign
from emit.pages.static import StaticFiles
from emit.pages.store import journaling, read_inspected, read_model, save_model
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

if TYPE_CHECKING:
    from emit.pages.fetcher import PageFetcher
    from emit.pages.origin import Origin

_MAX_ROUNDS = 12
_SPOT_CHECKS = 3  # of each junk family, in a generation


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float
    min_looks: int = 0  # made up with pages that are not due yet
    probes: Collection[str] = ()  # pages of open incidents


@dataclass(frozen=True, slots=True)
class Findings:
    routed: Routed
    inspected: Relation
    wanted: Relation  # the URLs that are worth inspecting, now or later
    hints: Relation | None  # those that are still to be followed; None without an origin
    waiting: Relation | None = None  # for the verdict on a sample of their family


class Inspector:
    """Spends one budget on one site, and plans no URL twice."""

    def __init__(
        self, job: SiteRun, rules: SiteRules, origin: "Origin | None", budget: Budget
    ) -> None:
        self.tally = Tally()
        self.is_out_of_time = False
        self._job, self._rules, self._origin, self._budget = job, rules, origin, budget
        site, reading = job.site, reading_of(job.site)
        self._files = StaticFiles(site.wwwhost, reading, site.base_path) if site.wwwhost else None
        self._stamp = method_stamp(reading, by_origin=site.origin is not None)
        self._deadline = time.monotonic() + budget.seconds
        self._fetcher: PageFetcher | None = None
        self._model: SiteModel | None = None
        self._memory = read_hint_memory(job.catalog)
        self._looked = job.work.load("looked", "url VARCHAR")
        believe_lasting_incidents(job, rules)
        signs = dict.fromkeys(job.run.rechecks, Sign.RECHECK)
        signs |= dict.fromkeys(budget.probes, Sign.PROBE)
        asked_for = (f"{url}\t{sign}\n" for url, sign in signs.items())
        self._rechecks = job.work.load("rechecks", "url VARCHAR, sign VARCHAR", asked_for)

    def inspect(self, traffic: Relation) -> Findings:
        """Look at the pages that need it, and return what is known then."""
        job, work = self._job, self._job.work
        ruled = apply_rules(work, self._rules, traffic)
        start, rounds, held = work.checkpoint(), 0, 0
        while True:
            found = self._survey(traffic, ruled)
            self.is_out_of_time = time.monotonic() >= self._deadline
            can_look = self._origin if job.site.origin else self._files
            if not can_look or rounds == _MAX_ROUNDS or self.is_out_of_time:
                return found
            signs = self._signs(found)
            incidents = job.catalog.state.open_incidents
            tasks = self._plan(found, signs, fills_up=not rounds or len(incidents) < held)
            held = len(incidents)
            if not (count := work.count(tasks)):
                # A rule may have come to exclude the original of a copy.
                if rounds or not self._compare_pages(found, has_edits=False):
                    return found
                rounds += 1
                continue
            job.run.progress.stage(f"Inspecting {job.site.key}", count)
            edits = self.tally.edits
            self._look(found, tasks, count)
            self._compare_pages(found, has_edits=self.tally.edits > edits)
            self._charge_false_alarms(signs)
            work.drop_since(start)
            rounds += 1

    def _survey(self, traffic: Relation, ruled: Relation) -> Findings:
        job, work, by_origin = self._job, self._job.work, self._job.site.origin is not None
        inspected = read_inspected(work, job.catalog)
        if by_origin:
            ruled = lift_guesses(work, ruled, find_vouched(work, inspected), inspected)
        routed = route(work, self._rules, traffic, ruled, inspected, now=job.now)
        wanted = plan.choose_wanted(
            work, routed.resolved, ruled, inspected, with_variants=by_origin
        )
        if not by_origin:
            return Findings(routed, inspected, wanted, None)
        spot_checks = _SPOT_CHECKS if self._budget.min_looks and not self.tally.looks else 0
        resolved, wanted, waiting = sample_families(
            work, routed.resolved, wanted, inspected, spot_checks=spot_checks
        )
        hints = find_hints(work, traffic, inspected, self._memory, job.now)
        return Findings(replace(routed, resolved=resolved), inspected, wanted, hints, waiting)

    def _signs(self, found: Findings) -> Relation:
        """Return the pages that were asked for, and the hinted ones that the ration allows."""
        work, rechecks = self._job.work, self._rechecks
        if found.hints is None or not work.count(found.hints):
            return work.view("signs", f"SELECT *, NULL::BIGINT AS gap FROM {rechecks}")
        hints = work.view(
            "open_hints",
            f"""FROM {found.hints} SEMI JOIN {found.wanted} USING (url)
            ANTI JOIN {self._looked} USING (url) ANTI JOIN {rechecks} USING (url)
            WHERE NOT {in_scope(self._job.catalog.state.open_incidents)}""",
        )
        followed = within_ration(work, hints, self._memory, self._job.now)
        return work.view("signs", f"FROM {followed} UNION ALL BY NAME FROM {rechecks}")

    def _plan(self, found: Findings, signs: Relation, *, fills_up: bool) -> Relation:
        job, work, resolved = self._job, self._job.work, found.routed.resolved
        state, details = job.catalog.state, job.site.wanted_details
        wanted = f"FROM {found.wanted} WHERE NOT {in_scope(state.open_incidents)}"
        if found.waiting:
            wanted += f" AND url NOT IN (SELECT url FROM {found.waiting})"
        if job.run.rechecks or self._budget.probes:  # Even a variant that would not be sampled.
            wanted += f"""
                UNION SELECT url FROM {resolved} JOIN {self._rechecks} USING (url)
                WHERE is_fetchable OR (no_fetch_reason IS NULL AND sign = '{Sign.PROBE}')"""
        unseen = work.view("unseen", f"FROM ({wanted}) ANTI JOIN {self._looked} USING (url)")
        stamps = plan.stamp_files(work, unseen, self._files)
        if not self._origin:
            return plan.file_tasks(work, stamps, found.inspected, signs, details, stamp=self._stamp)
        at_least = max(0, self._budget.min_looks - self.tally.looks) if fills_up else 0
        known = (unseen, resolved, stamps, found.inspected, signs, details)
        believed = (one for one in state.incidents if one.believed_at)
        stale = (f"({in_scope([one])} AND checked_at < {one.believed_at})" for one in believed)
        is_due = " OR ".join([f"due_at <= {job.now}", *stale])
        return plan.origin_tasks(work, *known, stamp=self._stamp, is_due=is_due, at_least=at_least)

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
            until = int(time.time()) + min(MAX_PAUSE_SEC, stop.retry_after_sec)
            job.catalog.update(origin_paused_until=until)
            job.catalog.note(job.now, origin_problem=str(stop))
            self._origin = None
        else:
            if self.tally.answers:
                job.catalog.note(job.now, origin_problem=None)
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
        witnesses = Witnesses(job, rules, *candidates, stamp=self._stamp)
        return Round(job, judge, model, witnesses, self.tally)

    def _compare_pages(self, found: Findings, *, has_edits: bool) -> bool:
        """Store what only a view of all pages shows. Return whether there was anything."""
        job, work, model = self._job, self._job.work, self._model
        if not (has_edits or job.site.origin):
            return False
        inspected = read_inspected(work, job.catalog)
        if model and has_edits and (taken := retract_shared_edits(work, inspected, model, job.now)):
            save_model(job.catalog, model)
            self._save(taken)
            inspected = read_inspected(work, job.catalog)
        if not job.site.origin:  # A file is its author's own choice, even as a copy.
            return False
        self._save(records := compare_pages(job, inspected, found.routed.resolved, self._may_list))
        return bool(records)

    def _may_list(self, url: str) -> bool:
        return not self._rules.exclusion(url) or self._rules.is_guess(url)

    def _save(self, records: list[PageRecord]) -> None:
        if records:
            with journaling(self._job.catalog) as save:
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
