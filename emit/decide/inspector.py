"""Inspects in rounds, since a page's canonical can name more URLs to look at."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from emit.core.columns import LISTED
from emit.core.run import SiteRun
from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide import follow_up, plan
from emit.decide.families import sample_families
from emit.decide.hints import find_hints, within_ration
from emit.decide.outages import OutageCheck, excused_by_outage
from emit.decide.proof import UNPROVEN, Evidence, find_proofs, require_proofs
from emit.decide.ration import read_hint_memory, save_hint_memory
from emit.decide.retractions import retract_shared_edits
from emit.decide.rounds import Round, Tally
from emit.decide.routing import Routed, route
from emit.decide.rulings import apply_rules
from emit.decide.sameness import compare_pages
from emit.decide.witnesses import Witnesses
from emit.pages.connection import MAX_PAUSE_SEC
from emit.pages.content import reading_of
from emit.pages.judge import Judge
from emit.pages.lastmod import Dater, method_stamp
from emit.pages.model.site import SiteModel
from emit.pages.record import PageRecord, Sign
from emit.pages.sources.own_sitemap import own_sitemap
from emit.pages.static import StaticFiles
from emit.pages.store import journaling, read_inspected, read_model, save_model
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

if TYPE_CHECKING:
    from emit.pages.fetcher import PageFetcher
    from emit.pages.origin import Origin

_MAX_ROUNDS = 16
_SPOT_CHECKS = 3  # of each junk family, in a generation


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float
    min_looks: int = 0  # made up with pages that are not due yet
    # It goes on from an earlier attempt in this run, which did what is done only once.
    is_continued: bool = False


@dataclass(frozen=True, slots=True)
class Findings:
    routed: Routed
    evidence: Evidence
    proofs: Relation | None  # of the whole site's URLs with an id
    wanted: Relation  # the URLs that are worth inspecting, now or later
    fetchable: Relation  # url, hits and is_listed of those, and of the rest of the site's
    hints: Relation | None = None  # those that are still to be followed; None without an origin
    waiting: Relation | None = None  # for the verdict on a sample of their family

    @property
    def inspected(self) -> Relation:
        return self.evidence.inspected


class Inspector:
    """Spends one budget on one site, and plans no URL twice."""

    def __init__(
        self,
        job: SiteRun,
        rules: SiteRules,
        origin: "Origin | None",
        budget: Budget,
        *,
        previous: Relation,
        others: Relation | None,
    ) -> None:
        """`previous` has the last decisions on the URLs in question, and `others` on the rest."""
        self.tally = Tally()
        self.is_out_of_time = False
        self._job, self._rules, self._origin, self._budget = job, rules, origin, budget
        self._previous, self._others = previous, others
        site, reading = job.site, reading_of(job.site)
        self._files = StaticFiles(site.wwwhost, reading, site.base_path) if site.wwwhost else None
        self._stamp = method_stamp(reading, by_origin=site.origin is not None)
        self._deadline = math.inf  # It is set when inspection begins, after any learning.
        self._fetcher: PageFetcher | None = None
        self._model: SiteModel | None = None
        self._memory = read_hint_memory(job.catalog)
        self._looked = job.work.load("looked", "url VARCHAR")
        self._may_check_outage = self._may_search = not budget.is_continued
        rechecks = () if budget.is_continued else job.run.rechecks
        asked_for = (f"{url}\t{Sign.RECHECK}\n" for url in rechecks)
        self._rechecks = job.work.load("rechecks", "url VARCHAR, sign VARCHAR", asked_for)

    @property
    def has_finished(self) -> bool:
        """Whether the origin was asked for all that was due."""
        is_down = self._origin is None or self._job.catalog.state.open_outage
        return not (is_down or self.is_out_of_time)

    def use(self, rules: SiteRules) -> None:
        """Go on with rules that have just been learned."""
        self._rules, self._fetcher = rules, None

    def evidence(self) -> Evidence:
        work, catalog = self._job.work, self._job.catalog
        return Evidence(read_inspected(work, catalog), own_sitemap(work, catalog), self._others)

    def survey(self, traffic: Relation) -> Findings:
        """Return what is known without looking at any page."""
        return self._survey(traffic, self._apply_rules(traffic))

    def inspect(self, traffic: Relation) -> Findings:
        """Look at the pages that need it, and return what is known then."""
        job, work = self._job, self._job.work
        self._deadline = min(self._deadline, time.monotonic() + self._budget.seconds)
        ruled = self._apply_rules(traffic)
        start, rounds = work.checkpoint(), 0
        while True:
            found = self._survey(traffic, ruled)
            self.is_out_of_time = time.monotonic() >= self._deadline
            can_look = self._origin if job.site.origin else self._files
            if not can_look or rounds == _MAX_ROUNDS or self.is_out_of_time:
                return found
            if self._origin and job.catalog.state.open_outage:
                if not self._has_outage_ended(found):
                    return found
                work.drop_since(start)
                continue
            signs = self._signs(found)
            tasks = self._plan(found, signs, fills_up=not rounds)
            if count := work.count(tasks):
                job.run.progress.stage(f"Inspecting {job.site.key}", count)
                edits = self.tally.edits
                self._look(found, tasks, count)
                self._compare_pages(found, has_edits=self.tally.edits > edits)
                self._ask_neighbours(found)
                self._charge_false_alarms(signs)
            # A rule may have come to exclude the original of a copy.
            elif not ((not rounds and self._compare_pages(found)) or self._follow_up(found)):
                return found
            work.drop_since(start)
            rounds += 1

    def _apply_rules(self, traffic: Relation) -> Relation:
        job = self._job
        named = own_sitemap(job.work, job.catalog) if job.catalog.own_sitemap.exists() else None
        return apply_rules(job.work, self._rules, traffic, named)

    def _survey(self, traffic: Relation, ruled: Relation) -> Findings:
        job, work, by_origin = self._job, self._job.work, self._job.site.origin is not None
        evidence, excused = self.evidence(), excused_by_outage(job, self._previous, traffic)
        inspected = evidence.inspected
        routed = route(work, self._rules, traffic, ruled, inspected, now=job.now, excused=excused)
        proofs = find_proofs(work, self._rules, routed.resolved, routed.ruled, evidence)
        resolved = require_proofs(work, routed.resolved, proofs)
        wanted = plan.choose_wanted(work, resolved, ruled, inspected, with_variants=by_origin)
        hints = waiting = None
        if by_origin:
            spot_checks = _SPOT_CHECKS if self._budget.min_looks and not self.tally.looks else 0
            resolved, wanted, waiting = sample_families(
                work, resolved, wanted, inspected, spot_checks=spot_checks
            )
            hints = find_hints(
                work, traffic, inspected, self._memory, job.now, job.catalog.state.outage
            )
        routed, fetchable = replace(routed, resolved=resolved), self._fetchable(resolved, wanted)
        return Findings(routed, evidence, proofs, wanted, fetchable, hints, waiting)

    def _fetchable(self, resolved: Relation, wanted: Relation) -> Relation:
        """No other page may serve as a witness or a control page, however well it once was."""
        site, hits = self._job.site, "page_visits + page_crawls AS hits"
        pages = f"""SELECT url, {hits},
                url IN (SELECT url FROM {self._previous} WHERE {LISTED}) AS is_listed
            FROM {resolved} SEMI JOIN {wanted} USING (url)"""
        if self._others:
            pages += f""" UNION ALL SELECT url, {hits}, {LISTED} FROM {self._others}
                WHERE {"inspect_at IS NOT NULL" if site.origin else LISTED} AND NOT {UNPROVEN}"""
        if site.origin and not self._rules.exclusion(site.base_path):  # It needs no visit.
            pages += f" UNION ALL SELECT {literal(site.base_path)}, 0, false"
        return self._job.work.view("fetchable", pages)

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
        return work.table("signs", f"FROM {followed} UNION ALL BY NAME FROM {rechecks}")

    def _plan(self, found: Findings, signs: Relation, *, fills_up: bool) -> Relation:
        job, work, resolved = self._job, self._job.work, found.routed.resolved
        outage, details = job.catalog.state.outage, job.site.wanted_details
        wanted = f"FROM {found.wanted}"
        if found.waiting:
            wanted += f" WHERE url NOT IN (SELECT url FROM {found.waiting})"
        if job.run.rechecks:  # Even a variant that would not be sampled.
            wanted += f"""
                UNION SELECT url FROM {resolved} JOIN {self._rechecks} USING (url)
                WHERE is_fetchable"""
        if self._origin and self._needs_home_page(found):
            wanted += f" UNION SELECT {literal(job.site.base_path)}"
        unseen = work.view("unseen", f"FROM ({wanted}) ANTI JOIN {self._looked} USING (url)")
        stamps = plan.stamp_files(work, unseen, self._files)
        if not self._origin:
            return plan.file_tasks(work, stamps, found.inspected, signs, details, stamp=self._stamp)
        at_least = max(0, self._budget.min_looks - self.tally.looks) if fills_up else 0
        known = (unseen, resolved, self._previous, stamps, found.inspected, signs, details)
        is_due = f"due_at <= {job.now} OR checked_at < {(outage and outage.accepted_at) or 0}"
        ended_at = (outage and outage.ended_at) or 0
        return plan.origin_tasks(
            work,
            *known,
            stamp=self._stamp,
            is_due=is_due,
            at_least=at_least,
            outage_ended_at=ended_at,
        )

    def _needs_home_page(self, found: Findings) -> bool:
        """It is read for its links even if nobody has visited it."""
        home, work = self._job.site.base_path, self._job.work
        if not found.proofs or self._rules.exclusion(home):
            return False
        is_open = f"""NOT may_act AND (proof IS NULL OR linked_from = {literal(home)})
            AND (was_served OR is_followed)"""
        return bool(work.count(found.proofs, is_open))

    def _has_outage_ended(self, found: Findings) -> bool:
        job, outage = self._job, self._job.catalog.state.open_outage
        is_asked_for = job.run.rechecks or self._budget.min_looks
        if outage and self._may_check_outage and (is_asked_for or outage.is_check_due(job.now)):
            self._look(found, None, 0)
        self._may_check_outage = False
        return not job.catalog.state.open_outage

    def _look(self, found: Findings, tasks: Relation | None, count: int) -> None:
        """Without `tasks`, only ask whether the open outage has ended."""
        from emit.pages.dispatch import OriginStopped  # httpx is slow to import.
        from emit.pages.fetcher import PageFetcher

        job, work = self._job, self._job.work
        this_round = self._round(found, tasks)
        in_order = plan.in_order(work, tasks) if tasks else iter(())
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
        self._may_check_outage = False
        if tasks:
            lines = (f"{url}\n" for url in this_round.skipped)
            skipped = work.load("skipped", "url VARCHAR", lines)
            work.run(f"INSERT INTO {self._looked} SELECT url FROM {tasks} EXCEPT FROM {skipped}")

    def _round(self, found: Findings, tasks: Relation | None) -> Round:
        job, work, rules = self._job, self._job.work, self._rules
        model = self._model = self._model or read_model(job, found.inspected)
        set_clock = job.run.now if isinstance(job.run.now, int) else None
        dater = Dater(model, self._stamp, now=job.now, observed_at=set_clock)
        judge = Judge(rules, Hosts(job.run.settings), dater, now=job.now)
        signed = [f"SELECT url FROM {tasks} WHERE task_sign IS NOT NULL"] if tasks else []
        signed += [f"SELECT url FROM {found.hints}"] if found.hints else []
        pages = (found.inspected, found.fetchable)
        with_sign = work.view("signed", " UNION ALL ".join(signed))
        witnesses = Witnesses(job, *pages, with_sign, stamp=self._stamp)
        check = partial(OutageCheck, job, judge, *pages) if self._origin else None
        return Round(job, judge, model, witnesses, self.tally, check)

    def _ask_neighbours(self, found: Findings) -> None:
        job, tally = self._job, self.tally
        changes = [
            (urls, urls is tally.returned) for urls in (tally.failed, tally.returned) if urls
        ]
        if self._origin and changes:
            inspected = read_inspected(job.work, job.catalog)
            ask = partial(follow_up.neighbours, job, inspected, found.fetchable)
            self._bring_forward(inspected, (ask(urls, are_back=back) for urls, back in changes))
        tally.failed.clear()
        tally.returned.clear()

    def _follow_up(self, found: Findings) -> bool:
        """Return whether any fetch was brought forward."""
        if not self._origin:
            return False
        known = (self._job, found.inspected, found.fetchable)
        has_withdrawn = self._job.work.count(found.inspected, follow_up.WAS_WITHDRAWN)
        queries = [follow_up.watched(*known)] if has_withdrawn else []
        if self._may_search and found.proofs:
            queries += follow_up.link_search(*known, found.routed.resolved)
        self._may_search = False
        return self._bring_forward(found.inspected, queries)

    def _bring_forward(self, inspected: Relation, queries: Iterable[str]) -> bool:
        self._save(records := follow_up.brought_forward(self._job, inspected, queries))
        return bool(records)

    def _compare_pages(self, found: Findings, *, has_edits: bool = False) -> bool:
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
        unproven: set[str] = set()
        if found.proofs:
            query = f"SELECT url FROM {found.proofs} SEMI JOIN {inspected} USING (url)"
            unproven = {url for (url,) in work.rows(f"{query} WHERE proof IS NULL")}

        def may_list(url: str) -> bool:
            is_open = not self._rules.exclusion(url) or self._rules.is_guess(url)
            return is_open and url not in unproven

        self._save(records := compare_pages(job, inspected, found.routed.resolved, may_list))
        return bool(records)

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
