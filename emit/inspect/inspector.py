"""Fetches the pages that the decisions want, one round at a time, and stores what it finds."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide.decisions import Decisions, Inputs
from emit.inspect import follow_up, plan
from emit.inspect.connection import MAX_PAUSE_SEC
from emit.inspect.control_pages import ControlPages
from emit.inspect.duplicates import compare_pages
from emit.inspect.edit_check import retract_shared_edits
from emit.inspect.fetch import OriginStopped, Trigger
from emit.inspect.first_dates import feeds_to_read, with_first_dates
from emit.inspect.hints import HintMemory, find_hints, within_budget
from emit.inspect.judge import Judge
from emit.inspect.lastmod import LastmodTracker, method_stamp
from emit.inspect.model.site import SiteModel
from emit.inspect.model.storage import read_model, save_model
from emit.inspect.outage_check import OutageCheck
from emit.inspect.parse.content import parse_options
from emit.inspect.rounds import InspectionRound, InspectionStats
from emit.inspect.static import StaticFiles
from emit.job import SiteRun
from emit.store.inspections import PageRecord, read_inspections, save_records
from emit.store.state import OriginState
from logpipe.settings.hosts import Hosts

if TYPE_CHECKING:
    from emit.inspect.fetcher import PageFetcher
    from emit.inspect.origin import Origin

# Each round's results may call for another. This many are run on the same inputs.
_MAX_ROUNDS = 16
_SPOT_CHECKS = 3  # of each junk family, in a generation
# Returns the dates that these feeds and those read earlier give. Only a generation reads feeds.
ReadFeeds = Callable[[list[str]], Relation | None]


@dataclass(frozen=True, slots=True)
class Budget:
    """How long an inspection may take, and how many fetches it should make at least."""

    seconds: float
    min_fetches: int = 0  # reached by fetching pages that are not due yet


class Inspector:
    """Inspects one site within a budget. It plans each URL at most once."""

    def __init__(
        self, job: SiteRun, origin: "Origin | None", budget: Budget, read_feeds: ReadFeeds | None
    ) -> None:
        self.stats = InspectionStats()
        self.is_out_of_time = False
        self.hints: Relation | None = None  # that were not followed. None without an origin
        self._job, self._origin, self._budget = job, origin, budget
        self._read_feeds = read_feeds
        self._inputs: Inputs | None = None
        self._rounds = 0  # on those inputs
        site, options = job.site, parse_options(job.site)
        self._files = StaticFiles(site.wwwhost, options, site.base_path) if site.wwwhost else None
        self._stamp = method_stamp(options, by_origin=site.origin is not None)
        self._deadline = math.inf  # It is set when inspection begins, after any learning.
        self._fetcher: PageFetcher | None = None
        self._model: SiteModel | None = None
        self._memory = job.catalog.get(HintMemory)
        self._fetched = job.work.load("fetched", "url VARCHAR")
        self._may_check_outage = self._may_search = True
        asked_for = (f"{url}\t{Trigger.RECHECK}\n" for url in job.run.rechecks)
        self._rechecks = job.work.load("rechecks", "url VARCHAR, trigger VARCHAR", asked_for)

    @property
    def has_finished(self) -> bool:
        """Whether the origin was asked for all that was due."""
        is_down = self._origin is None or self._job.catalog.origin.open_outage
        return not (is_down or self.is_out_of_time)

    @property
    def spot_checks(self) -> int:
        """How many URLs of each junk family to fetch. A generation does so in its first round."""
        return _SPOT_CHECKS if self._budget.min_fetches and not self.stats.fetches else 0

    def inspect(self, found: Decisions) -> bool:
        """Run one round. Return whether it stored anything, which calls for deciding again."""
        job, work, inputs = self._job, self._job.work, found.inputs
        if inputs is not self._inputs:
            is_same_rules = self._inputs and self._inputs.rules is inputs.rules
            self._fetcher = self._fetcher if is_same_rules else None
            self._inputs, self._rounds = inputs, 0
        if job.site.origin:
            known = (inputs.traffic, found.inspected, self._memory)
            self.hints = find_hints(work, *known, job.now, job.catalog.origin.outage)
        self._deadline = min(self._deadline, time.monotonic() + self._budget.seconds)
        self.is_out_of_time = time.monotonic() >= self._deadline
        can_fetch = self._origin if job.site.origin else self._files
        if not can_fetch or self._rounds == _MAX_ROUNDS or self.is_out_of_time:
            return False
        if self._origin and job.catalog.origin.open_outage:
            return self._has_outage_ended(found)
        is_first, self._rounds = not self._rounds, self._rounds + 1
        triggers = self._triggers(found)
        requests = self._plan(found, triggers, fills_up=is_first)
        if not (count := work.count(requests)):
            # A rule may have come to exclude the original of a duplicate.
            has_changed = is_first and self._compare_pages(found, may_date=bool(self._read_feeds))
            return has_changed or self._follow_up(found)
        job.run.progress.stage(f"Inspecting {job.site.key}", count)
        edits, undated = self.stats.edits, self.stats.undated
        self._fetch(found, requests, count)
        may_date = self.stats.undated > undated or (is_first and bool(self._read_feeds))
        self._compare_pages(found, has_edits=self.stats.edits > edits, may_date=may_date)
        self._ask_neighbours(found)
        self._charge_false_alarms(triggers)
        return True

    def _triggers(self, found: Decisions) -> Relation:
        """Return the pages that `recheck` names, and the hinted ones that the budget allows."""
        work, rechecks = self._job.work, self._rechecks
        if self.hints is None or not work.count(self.hints):
            return work.view("triggers", f"SELECT *, NULL::BIGINT AS gap FROM {rechecks}")
        hints = work.view(
            "open_hints",
            f"""FROM {self.hints} SEMI JOIN {found.wanted} USING (url)
            ANTI JOIN {self._fetched} USING (url) ANTI JOIN {rechecks} USING (url)""",
        )
        followed = within_budget(work, hints, self._memory, self._job.now)
        return work.table("triggers", f"FROM {followed} UNION ALL BY NAME FROM {rechecks}")

    def _plan(self, found: Decisions, triggers: Relation, *, fills_up: bool) -> Relation:
        job, work, resolved = self._job, self._job.work, found.resolved
        outage, details = job.catalog.origin.outage, job.site.wanted_details
        wanted = f"FROM {found.wanted}"
        if found.waiting:
            wanted += f" WHERE url NOT IN (SELECT url FROM {found.waiting})"
        if job.run.rechecks:  # Even a variant that would not be sampled.
            wanted += f"""
                UNION SELECT url FROM {resolved} JOIN {self._rechecks} USING (url)
                WHERE is_fetchable"""
        if self._origin and self._needs_home_page(found):
            wanted += f" UNION SELECT {literal(job.site.base_path)}"
        unfetched = work.view("unfetched", f"FROM ({wanted}) ANTI JOIN {self._fetched} USING (url)")
        stamps = plan.stamp_files(work, unfetched, self._files)
        if not self._origin:
            return plan.file_requests(
                work, stamps, found.inspected, triggers, details, stamp=self._stamp
            )
        at_least = max(0, self._budget.min_fetches - self.stats.fetches) if fills_up else 0
        known = (
            unfetched,
            resolved,
            found.inputs.previous,
            stamps,
            found.inspected,
            triggers,
            details,
        )
        is_due = f"due_at <= {job.now} OR checked_at < {(outage and outage.accepted_at) or 0}"
        ended_at = (outage and outage.ended_at) or 0
        return plan.origin_requests(
            work,
            *known,
            stamp=self._stamp,
            is_due=is_due,
            at_least=at_least,
            outage_ended_at=ended_at,
        )

    def _needs_home_page(self, found: Decisions) -> bool:
        """Whether the home page must be fetched for its links, even if nobody has visited it."""
        home, work = self._job.site.base_path, self._job.work
        if not found.proofs or found.inputs.rules.exclusion(home):
            return False
        is_open = f"""NOT may_act AND (proof IS NULL OR linked_from = {literal(home)})
            AND (was_served OR is_followed)"""
        return bool(work.count(found.proofs, is_open))

    def _has_outage_ended(self, found: Decisions) -> bool:
        job, outage = self._job, self._job.catalog.origin.open_outage
        is_asked_for = job.run.rechecks or self._budget.min_fetches
        if outage and self._may_check_outage and (is_asked_for or outage.is_check_due(job.now)):
            self._fetch(found, None, 0)
        self._may_check_outage = False
        return not job.catalog.origin.open_outage

    def _fetch(self, found: Decisions, requests: Relation | None, count: int) -> None:
        """Fetch the planned pages. Without `requests`, only check whether the outage has ended."""
        job, work = self._job, self._job.work
        this_round = self._round(found, requests)
        in_order = plan.in_order(work, requests) if requests else iter(())
        try:
            if origin := self._origin:
                from emit.inspect.fetcher import PageFetcher  # httpx is slow to import.

                self._fetcher = self._fetcher or PageFetcher(
                    origin, found.inputs.rules, self._files
                )
                this_round.on_origin(in_order, origin, self._fetcher, self._deadline)
            elif self._files:
                this_round.on_files(in_order, count, self._files, self._deadline)
        except OriginStopped as stop:
            job.run.progress.warn(f"{job.site.origin} {stop}. Listed pages stay in the sitemap.")
            until = int(time.time()) + min(MAX_PAUSE_SEC, stop.retry_after_sec)
            job.catalog.change(OriginState, origin_paused_until=until)
            job.catalog.note(job.now, origin_problem=str(stop))
            self._origin = None
        else:
            if self.stats.answers:
                job.catalog.note(job.now, origin_problem=None)
        self._may_check_outage = False
        if requests:
            lines = (f"{url}\n" for url in this_round.skipped)
            skipped = work.load("skipped", "url VARCHAR", lines)
            work.run(
                f"INSERT INTO {self._fetched} SELECT url FROM {requests} EXCEPT FROM {skipped}"
            )

    def _round(self, found: Decisions, requests: Relation | None) -> InspectionRound:
        job, work, rules = self._job, self._job.work, found.inputs.rules
        model = self._model = self._model or read_model(job, found.inspected)
        set_clock = job.run.now if isinstance(job.run.now, int) else None
        lastmods = LastmodTracker(model, self._stamp, now=job.now, observed_at=set_clock)
        judge = Judge(rules, Hosts(job.run.settings), lastmods, now=job.now)
        triggered = (
            [f"SELECT url FROM {requests} WHERE request_trigger IS NOT NULL"] if requests else []
        )
        triggered += [f"SELECT url FROM {self.hints}"] if self.hints else []
        pages = (found.inspected, found.fetchable)
        with_trigger = work.view("triggered", " UNION ALL ".join(triggered))
        controls = ControlPages(job, *pages, with_trigger, stamp=self._stamp)
        check = partial(OutageCheck, job, judge, *pages) if self._origin else None
        return InspectionRound(job, judge, model, controls, self.stats, check)

    def _ask_neighbours(self, found: Decisions) -> None:
        job, stats = self._job, self.stats
        # Several edits that the log did not hint at may be part of a bulk edit.
        changed = stats.failed + stats.edited * (len(stats.edited) > 1)
        changes = [(urls, urls is stats.returned) for urls in (changed, stats.returned) if urls]
        if self._origin and changes:
            inspected = read_inspections(job.work, job.catalog)
            ask = partial(follow_up.neighbours, job, inspected, found.fetchable)
            self._bring_forward(inspected, (ask(urls, are_back=back) for urls, back in changes))
        stats.failed.clear()
        stats.returned.clear()
        stats.edited.clear()

    def _follow_up(self, found: Decisions) -> bool:
        """Return whether any fetch was brought forward."""
        if not self._origin:
            return False
        known = (self._job, found.inspected, found.fetchable)
        has_withdrawn = self._job.work.count(found.inspected, follow_up.WAS_WITHDRAWN)
        queries = [follow_up.watched(*known)] if has_withdrawn else []
        if self._may_search and found.proofs:
            queries += follow_up.link_search(*known, found.resolved)
        self._may_search = False
        return self._bring_forward(found.inspected, queries)

    def _bring_forward(self, inspected: Relation, queries: Iterable[str]) -> bool:
        self._save(records := follow_up.brought_forward(self._job, inspected, queries))
        return bool(records)

    def _give_first_dates(self, inspected: Relation) -> bool:
        """Return whether a record has changed."""
        job, count = self._job, 0
        feeds = self._read_feeds(feeds_to_read(job, inspected)) if self._read_feeds else None
        for records in with_first_dates(job, inspected, feeds):
            self._save(records)
            count += len(records)
        return count > 0

    def _compare_pages(self, found: Decisions, *, may_date: bool, has_edits: bool = False) -> bool:
        """Give first dates, retract shared edits and find duplicates.

        Return whether the first or the last changed a record.
        """
        job, work, model = self._job, self._job.work, self._model
        if not (has_edits or may_date or job.site.origin):
            return False
        if not (self.stats.fetches or work.count(found.inspected)):
            return False
        inspected = read_inspections(work, job.catalog)
        if has_dated := may_date and self._give_first_dates(inspected):
            inspected = read_inspections(work, job.catalog)
        if model and has_edits and (taken := retract_shared_edits(work, inspected, model, job.now)):
            with job.catalog.transaction():
                save_model(job.catalog, model)
                self._save(taken)
            inspected = read_inspections(work, job.catalog)
        # A file was put there on purpose, so it is listed even as a duplicate.
        if not job.site.origin:
            return has_dated
        unproven: set[str] = set()
        if found.proofs:
            query = f"SELECT url FROM {found.proofs} SEMI JOIN {inspected} USING (url)"
            unproven = {url for (url,) in work.rows(f"{query} WHERE proof IS NULL")}

        def may_list(url: str) -> bool:
            is_open = not found.inputs.rules.exclusion(url) or found.inputs.rules.is_guess(url)
            return is_open and url not in unproven

        self._save(records := compare_pages(job, inspected, found.resolved, may_list))
        return has_dated or bool(records)

    def _save(self, records: list[PageRecord]) -> None:
        if records:
            save_records(self._job.catalog, records)
            self.stats.others_with_news.update(record.url for record in records)

    def _charge_false_alarms(self, triggers: Relation) -> None:
        job, alarms = self._job, self.stats.false_alarms
        if alarms:
            gaps = dict(job.work.rows(f"SELECT url, gap FROM {triggers} WHERE gap IS NOT NULL"))
            sizes = [(gaps[url], size) for url, _, size in alarms if url in gaps]
            memory = self._memory.after_false_alarms([alarm.trigger for alarm in alarms], job.now)
            self._memory = memory.after_false_sizes(sizes, job.now)
            job.catalog.put(self._memory)
            alarms.clear()
