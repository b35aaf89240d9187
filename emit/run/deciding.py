"""Gathers a site's traffic and sources, and has them decided, for a generation or a dry run."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from emit.core.workspace import Relation
from emit.decide.decisions import Decisions, decide
from emit.decide.hold import Flow
from emit.decide.incremental import basis_of, decide_changes, may_be_incremental
from emit.inspect.connection import ROBOTS_MAX_AGE_SEC, connected
from emit.inspect.hint_budget import remember_writes
from emit.inspect.hints import latest_writes
from emit.inspect.inspector import Budget
from emit.inspect.learned import read_learned, save_learned
from emit.inspect.rules import RulesInForce, decide_differently, rules_in_force
from emit.job import SiteRun
from emit.report.results import SiteResult
from emit.run.clock import flow_of, recent_leap_sec
from emit.run.health.holds import hold_alerts
from emit.sources.choose import sources_of
from emit.sources.gather import gather
from emit.sources.own_sitemap import read_own_sitemap
from emit.store.damage import is_readable
from emit.store.pages import read_inspected
from emit.traffic.checksums import CHECKSUMS, checksums, in_changed_slice
from emit.traffic.cluster import logged_traffic
from emit.traffic.merge import all_traffic, remembered_traffic, traffic_before_leap
from emit.traffic.overview import Overview
from emit.traffic.visits import Visits
from logpipe.reasons import Reason

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

# Made up with pages that are not due yet, so that a small site is always checked whole.
_MIN_INSPECTIONS = 200
_HURRIED_SEC = 10


def decide_site(
    job: SiteRun,
    visits: Visits,
    overview: Overview,
    result: SiteResult,
    *,
    is_generation: bool = False,
) -> Decisions:
    """Decide on all of a site's traffic and sources, and count the outcome in `result`."""
    work, site, catalog, progress = job.work, job.site, job.catalog, job.run.progress
    progress.stage(f"Merging {site.key}")
    overview.note_site(job, visits.rows)
    since, previous = job.now - site.visit_timeout_sec, catalog.current_rows(work)
    names = overview.stored_names(site)
    if site.origin:
        remember_writes(catalog, latest_writes(work, visits.rows, names), job.now)
    traffic = [
        logged_traffic(work, visits, overview.log_of(job), progress),
        remembered_traffic(work, previous, since),
    ]
    if leap_sec := recent_leap_sec(job):
        traffic.append(traffic_before_leap(work, previous, since - leap_sec))
    # The service soon tries again when nothing was published, which must cost the site nothing.
    is_retry = job.run.is_service and bool(catalog.state.problem)
    seconds = min(site.max_inspection_sec, job.run.inspection_sec.get(site.key, math.inf))
    flow = flow_of(job, result.newest_visit_at)
    with connected(job, robots_max_age_sec=ROBOTS_MAX_AGE_SEC if is_retry else 0) as origin:
        in_force = rules_in_force(site, catalog)
        if _must_hurry(job, in_force):
            seconds = min(seconds, _HURRIED_SEC)
        budget = Budget(seconds, 0 if is_retry else _MIN_INSPECTIONS)
        if result.newest_visit_at and not is_retry:
            read_own_sitemap(job, in_force, origin)
        gathered = gather(job, in_force.rules, sources_of(job, origin))
        catalog.note(job.now, source_problems=gathered.problems)
        for problem in gathered.problems:
            progress.warn(problem)
        traffic += gathered.traffic
        size = catalog.state.baseline or work.count(all_traffic(work, traffic))
        if is_generation and may_be_incremental(job, size):
            decisions = _decide_with_checksums(job, in_force, origin, traffic, budget, flow)
        else:
            decisions = _decide_all(job, in_force, origin, traffic, budget, flow)
    if origin:
        result.requests, result.first_requests = origin.requests, origin.first_targets
    result.count(work, decisions.urls)
    result.left_out += gathered.discarded
    result.holds = list(hold_alerts(work, catalog, site, decisions.urls))
    result.inspected, result.source_problems = decisions.looks, gathered.problems
    _note_doubts(job, result)
    has_run_out = decisions.is_out_of_time and seconds == site.max_inspection_sec
    if has_run_out and (waiting := result.left_out[Reason.UNCONFIRMED]):
        progress.warn(
            f"MaxInspectionSec={budget.seconds} ran out with {waiting:,} of {site.url}'s URLs not "
            "yet confirmed. With a DataDir the next run goes on from there; or raise that setting "
            "or InspectionsPerSecond."
        )
    return decisions


def _must_hurry(job: SiteRun, in_force: RulesInForce) -> bool:
    """Whether a new rule waits to take effect. The service's refreshes then do the fetching."""
    digest = job.catalog.state.rules_digest
    return job.run.is_service and decide_differently(digest, in_force.digest)


def _decide_all(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    traffic: Sequence[Relation],
    budget: Budget,
    flow: Flow,
) -> Decisions:
    previous = job.catalog.current_rows(job.work)
    return decide(
        job, in_force, origin, traffic, previous=previous, facts=None, budget=budget, flow=flow
    )


def _decide_with_checksums(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    traffic: Sequence[Relation],
    budget: Budget,
    flow: Flow,
) -> Decisions:
    """Decide on what has changed, if that will do, and leave what the next generation needs."""
    work, catalog, state = job.work, job.catalog, job.catalog.state
    catalog.update(basis="")  # Until this generation is recorded, so that a crash is harmless.
    whole, ignore_case = all_traffic(work, traffic), in_force.rules.ignore_case
    file = work.parquet(CHECKSUMS.to_store(checksums(whole, ignore_case=ignore_case)))
    outage = state.outage
    is_down = outage and (outage.ended_at or outage.accepted_at or job.now) >= (
        state.generated_at or 0
    )
    is_calm = not (job.run.force or is_down or recent_leap_sec(job))
    is_later = job.now >= (state.generated_at or 0)
    decisions, started = None, time.monotonic()
    if state.basis and is_calm and is_later and _has_checksums(job):
        old, new = CHECKSUMS.read(catalog.checksums), work.view("sums", CHECKSUMS.read(file))
        decisions = decide_changes(
            job,
            in_force,
            origin,
            whole,
            has_changed=in_changed_slice(work, old, new, ignore_case=ignore_case),
            basis=state.basis,
            budget=budget,
            flow=flow,
        )
        if decisions is None:  # The attempt may have fetched pages, and learned rules.
            budget, in_force = _rest_of(job, budget, started), rules_in_force(job.site, catalog)
    decisions = decisions or _decide_all(job, in_force, origin, traffic, budget, flow)
    catalog.save_table(file, catalog.checksums)
    if work.count(decisions.urls, "held_as IS NOT NULL"):
        return decisions
    return replace(decisions, basis=basis_of(job, decisions.in_force))


def _rest_of(job: SiteRun, budget: Budget, started: float) -> Budget:
    looks = job.work.count(read_inspected(job.work, job.catalog), f"checked_at = {job.now}")
    seconds = max(0, round(budget.seconds - (time.monotonic() - started)))
    return replace(budget, seconds=seconds, min_looks=0 if looks else budget.min_looks)


def _has_checksums(job: SiteRun) -> bool:
    path = job.catalog.checksums
    return path.exists() and is_readable(job.work, path, thorough=True, schema=CHECKSUMS)


def _note_doubts(job: SiteRun, result: SiteResult) -> None:
    """Warn where the sitemap is probably wrong, and keep that for `doctor` and `suggest`."""
    learned = read_learned(job.catalog)
    doubts = list(learned.doubts)
    if (shells := result.left_out[Reason.SHELL]) and not job.site.url_list:
        doubts.append(
            f"{job.site.url} looks like a single-page app: {shells:,} URLs answer with the same "
            "empty shell, so they are left out. Name its routes in a file, and set UrlList=FILE."
        )
    if result.left_out[Reason.INSIDE] > result.listed + result.left_out[Reason.UNCONFIRMED]:
        doubts.append(
            f"Most pages of {job.site.url} were visited only from private addresses, so they "
            "are left out. If the public comes through a proxy, log the client's own address."
        )
    save_learned(job.catalog, replace(learned, doubts=doubts))
    for doubt in doubts:
        job.run.progress.warn(doubt)
