"""The scope of a generation: all of a site's traffic and sources, and where their links lead."""

import math
from typing import TYPE_CHECKING

from emit.core.columns import LISTED
from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide.changes import Change, compare
from emit.decide.decisions import Decisions, Inputs, decide
from emit.inspect.connection import robots_age_limit
from emit.inspect.crawl import Crawl
from emit.inspect.hints import latest_writes, remember_writes
from emit.inspect.inspector import Budget, Inspector
from emit.inspect.learning.learn import learn_rules
from emit.inspect.rules import decide_differently, rules_in_force
from emit.job import SiteRun, warning_only
from emit.publish.notify.announce import announce, is_notifying
from emit.publish.site import keep_in_robots, publish, sitemap_folder, unpublish
from emit.report.results import SiteResult
from emit.report.week import record_changes
from emit.run.clock import recent_leap_sec
from emit.run.doubts import note_doubts
from emit.run.health.holds import hold_alerts
from emit.run.restored import catch_up_with_wwwroot
from emit.run.update import Outcome, Scope
from emit.sources.gather import Gathered, gather, sources_of
from emit.sources.own_sitemap import OwnFeeds, read_own_sitemap
from emit.store.catalog import Table
from emit.store.inspections import compact_inspections, new_records_bytes, read_inspections
from emit.store.state import History, HistoryEntry, LastUpdate
from emit.traffic.cluster import logged_traffic
from emit.traffic.merge import merge_traffic, remembered_traffic, traffic_before_leap
from emit.traffic.overview import Overview
from emit.traffic.visits import Visits
from logpipe import __version__
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

# Made up with pages that are not due yet, so that a small site is always checked whole.
_MIN_INSPECTIONS = 200
_HURRIED_SEC = 10
_MAX_LEARNING_PASSES = 3
# A page that expires and returns within this time keeps its lastmod.
_LASTMOD_KEPT_SEC = 400 * DAY_SEC
# These say that visits or settings may be lacking, not that a page has gone.
_NO_WITHDRAWAL = f"('{Reason.EXPIRED}', {literal(Reason.OUTSIDE)})"


class AllUrls(Scope):
    def __init__(self, job: SiteRun, visits: Visits, overview: Overview) -> None:
        super().__init__(job)
        self.result = SiteResult(job.site, job.now, overview.newest_visit(job.site))
        self.newest_visit_at = self.result.newest_visit_at or 0
        # The service soon tries again when nothing was published, which must cost the site nothing.
        self._is_retry = job.run.is_service and bool(job.catalog.troubles.problem)
        self.robots_max_age_sec = robots_age_limit(job) if self._is_retry else 0
        self._visits, self._overview, self._gathered = visits, overview, Gathered()
        self._origin: Origin | None = None
        self._crawl: Crawl | None = None
        self._unproven: Relation | None = None  # URLs whose parameters could not be tried yet
        self._learning_passes = 0

    def prepare(self, *, commit: bool) -> None:
        super().prepare(commit=commit)
        catch_up_with_wwwroot(self.job)
        self._read_ring()
        if leap_sec := recent_leap_sec(job := self.job):
            since = job.now - job.site.visit_timeout_sec - leap_sec
            previous = job.catalog.current_rows(job.work)
            self._logged.append(traffic_before_leap(job.work, previous, since))

    def _read_ring(self) -> None:
        job, work, visits, overview = self.job, self.job.work, self._visits, self._overview
        job.run.progress.stage(f"Merging {job.site.key}")
        overview.note_site(job, visits.rows)
        since, previous = job.now - job.site.visit_timeout_sec, job.catalog.current_rows(work)
        if job.site.origin:
            writes = latest_writes(work, visits.rows, overview.stored_names(job.site))
            remember_writes(job.catalog, writes, job.now)
        self._logged = [
            logged_traffic(work, visits, overview.log_of(job), job.run.progress),
            remembered_traffic(work, previous, since),
        ]

    # Deciding

    def start(self, origin: "Origin | None") -> Inputs:
        job, work, catalog = self.job, self.job.work, self.job.catalog
        self._origin, self.in_force = origin, rules_in_force(job.site, catalog)
        self.budget = self._choose_budget()
        self._traffic = self.merged(self._with_sources(self._logged, origin))
        if job.site.origin and work.count(self._traffic, "contains(url, '?')"):
            inputs = self.inputs(self._traffic, catalog.current_rows(work), None)
            known = decide(work, inputs, read_inspections(work, catalog), catalog.origin.outage)
            self._unproven = self._unproven_variants(known)
        self._learn_rules()
        return self._from_the_beginning()

    def _choose_budget(self) -> Budget:
        job, run = self.job, self.job.run
        seconds = min(job.site.max_inspection_sec, run.inspection_sec.get(job.site.key, math.inf))
        # A new rule must not wait for a long inspection. The service's refreshes do the rest.
        if run.is_service and decide_differently(
            job.catalog.last.rules_digest, self.in_force.digest
        ):
            seconds = min(seconds, _HURRIED_SEC)
        return Budget(seconds, 0 if self._is_retry else _MIN_INSPECTIONS)

    def _with_sources(self, logged: list[Relation], origin: "Origin | None") -> list[Relation]:
        job = self.job
        if (self.newest_visit_at or not job.site.imports) and not self._is_retry:
            read_own_sitemap(job, self.in_force, origin)
        self.read_feeds = OwnFeeds(job, self.in_force, None if self._is_retry else origin).read
        self._gathered = gathered = gather(job, self.in_force.rules, sources_of(job, origin))
        job.catalog.note(job.now, source_problems=gathered.problems)
        for problem in gathered.problems:
            job.run.progress.warn(problem)
        return [*logged, *gathered.traffic]

    def extend(self, decisions: Decisions, inspector: Inspector) -> Inputs | None:
        """Follow links one step further. At their end, learn again if that can now say more."""
        work, inputs = self.job.work, decisions.inputs
        if self._crawl and (linked := self._crawl.step(decisions.resolved, decisions.inspected)):
            return self._inputs_of(inputs.traffic, linked)
        before = self._unproven
        self._unproven = now = before and self._unproven_variants(decisions)
        if (
            before
            and now
            and work.count(before, f"url NOT IN (FROM {now})")
            and self._learn_rules()
        ):
            return self._from_the_beginning()
        return None

    def _unproven_variants(self, decisions: Decisions) -> Relation | None:
        query = f"SELECT url FROM {decisions.proofs} WHERE proof IS NULL AND contains(url, '?')"
        return decisions.proofs and self.job.work.table("unproven", query)

    def _learn_rules(self) -> bool:
        """Return whether the rules have changed."""
        job, old = self.job, self.in_force
        if self._learning_passes == _MAX_LEARNING_PASSES:
            return False
        self._learning_passes += 1
        origin = self._origin if old.robots.is_known else None
        learn_rules(job, old.rules, origin, self._traffic, self._unproven)
        self.in_force = rules_in_force(job.site, job.catalog)
        return self.in_force.digest != old.digest

    def _from_the_beginning(self) -> Inputs:
        self._crawl = Crawl(self.job, self.in_force.rules) if self.job.site.link_depth else None
        return self._inputs_of(self._traffic, *(self._crawl.start() if self._crawl else ()))

    def _inputs_of(self, traffic: Relation, *more: Relation) -> Inputs:
        work, ignore_case = self.job.work, self.in_force.rules.ignore_case
        traffic = (
            merge_traffic(work, [traffic, *more], ignore_case=ignore_case) if more else traffic
        )
        return self.inputs(traffic, self.job.catalog.current_rows(work), None)

    # The result

    def summarise(self, outcome: Outcome) -> None:
        """Count the outcome in `result`, and warn where it is probably wrong or partial."""
        job, site, result, urls = self.job, self.job.site, self.result, outcome.rows.urls
        if origin := self._origin:
            result.requests, result.first_requests = origin.requests, origin.first_targets
        result.count(job.work, urls)
        result.left_out += self._gathered.discarded
        result.holds = list(hold_alerts(job.work, job.catalog, site, urls))
        result.inspected, result.source_problems = outcome.fetches, self._gathered.problems
        note_doubts(job, result, outcome.inspected, urls)
        has_run_out = outcome.is_out_of_time and self.budget.seconds == site.max_inspection_sec
        if has_run_out and (waiting := result.left_out[Reason.UNCONFIRMED]):
            job.run.progress.warn(
                f"MaxInspectionSec={site.max_inspection_sec} ran out with {waiting:,} of "
                f"{site.url}'s URLs not yet confirmed as public. If DataDir is set, the next run "
                "continues with them. To check more in one run, raise MaxInspectionSec or "
                "InspectionsPerSecond."
            )

    def commit(self, outcome: Outcome | None) -> None:
        assert outcome  # `start` always has inputs.
        job, result, rows, rules = self.job, self.result, outcome.rows, self.in_force.rules
        self.summarise(outcome)
        _forget_unused_records(job, outcome, has_rows=bool(result.listed))
        job.run.progress.stage(f"Writing {job.site.key}")
        folder = sitemap_folder(job.run.data, job.site)
        try:
            folder.require_own_index()
            if result.listed:
                with job.catalog.transaction():
                    result.published = publish(job, rules, rows.urls, outcome.inspected, folder)
                    keep_in_robots(job, folder, self.in_force.robots)
                    self._record(outcome)
            elif _has_closed(job, rows.urls):
                unpublish(job, folder)
                result.is_unpublished = True
                with job.catalog.transaction():
                    self._record(outcome)
        finally:
            if not (result.published or result.is_unpublished):  # So that `explain` can say why.
                job.catalog.save(Table.REFUSED, rows.file)

    def _record(self, outcome: Outcome) -> None:
        """Queue the announcements, and make the published rows the catalog's."""
        job, work, catalog, result = self.job, self.job.work, self.job.catalog, self.result
        last, rows, newest = catalog.last, outcome.rows, self.newest_visit_at
        if is_notifying(job.site):
            changes = compare(work, catalog.current_rows(work), rows.urls)
            written = bool(result.published and result.published.written)
            announce(job, rows.urls, changes, sitemap_changed=written)
        with warning_only(
            job.run, f"The report on {job.site.url} will not include this generation."
        ):
            _record_history(job, result, rows.urls)
        catalog.drop(Table.REFUSED)
        catalog.drop(Table.RECENT)
        catalog.save(Table.URLS, rows.file)
        catalog.put(rows.facts)
        has_new_baseline = job.run.force or not newest or newest != last.newest_visit_at
        catalog.put(
            LastUpdate(
                generated_at=job.now,
                backlog_until=last.backlog_until or newest or job.now,
                newest_visit_at=newest,
                baseline=result.listed if has_new_baseline else last.baseline,
                release=__version__,
                rules_digest=self.in_force.digest,
                ring_offsets=self._visits.offsets,
            )
        )
        catalog.note(job.now, problem=None)


def _record_history(job: SiteRun, result: SiteResult, urls: Relation) -> None:
    """Count the changes since the last generation, so that those of refreshes are among them."""
    work, catalog, counts = job.work, job.catalog, [0, 0, 0]
    if catalog.last.generated_at is not None:  # What the first generation lists is no change.
        changes = compare(work, catalog.generated_rows(work), urls)
        counts = [changes.counts[kind] for kind in (Change.ADDED, Change.WITHDRAWN, Change.EDITED)]
        record_changes(job, changes, urls)
    entry = HistoryEntry._make([job.now, result.listed, *counts, result.gone])
    catalog.put(catalog.get(History).with_entry(entry))


def _forget_unused_records(job: SiteRun, outcome: Outcome, *, has_rows: bool) -> None:
    """Compact the inspections. A record goes with its URL, unless it holds a page's lastmod."""
    work, catalog, clock = job.work, job.catalog, job.catalog.clock
    since = job.now - _LASTMOD_KEPT_SEC - (clock.leap_to - clock.leap_from)
    is_page = "coalesce(finding, empty_reason, duplicate_of) IS NULL"
    keep = f"""url IN (SELECT url FROM {outcome.rows.urls}) OR url = {literal(job.site.base_path)}
        OR NOT by_origin AND lastmod IS NOT NULL
        OR checked_at > {since} AND lastmod IS NOT NULL AND (edits > 0 OR {is_page})"""
    if new_records_bytes(catalog):
        # With no page to list, visits or settings are probably lacking, and the URLs will return.
        compact_inspections(work, catalog, outcome.inspected, keep if has_rows else "true")


def _has_closed(job: SiteRun, urls: Relation) -> bool:
    """With no page left: whether some were withdrawn, as opposed to a lack of visits."""
    listed = f"SELECT url FROM {job.catalog.current_rows(job.work)} WHERE {LISTED}"
    return bool(job.work.count(urls, f"reason NOT IN {_NO_WITHDRAWAL} AND url IN ({listed})"))
