"""One generation: merge, inspect, decide, publish and record, for each site in turn."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import duckdb

from emit.core.catalog import Catalog
from emit.core.columns import LISTED
from emit.core.damage import READ_ERRORS
from emit.core.reasons import reasons_with
from emit.core.run import Run, SiteRun, locked_workspace, warning_only
from emit.core.workspace import as_failure
from emit.decide.changes import compare
from emit.decide.decisions import Decisions, decide
from emit.decide.hints import latest_writes
from emit.decide.inspector import Budget
from emit.decide.ration import remember_writes
from emit.decide.triage import take_probes
from emit.jobs.clock import flow_of, follow_clock, recent_leap_sec
from emit.jobs.mending import mend
from emit.jobs.repair import repair_wwwroot
from emit.jobs.reporting import update_report
from emit.output.holds import hold_alerts
from emit.output.notify.announce import announce, deliver, is_notifying
from emit.output.publish.folder import SitemapFolder
from emit.output.publish.guard import refuse_collapse
from emit.output.publish.site import keep_in_robots, publish, sitemap_folder, unpublish
from emit.output.report.history import append_history
from emit.output.report.week import record_changes
from emit.output.results import Generation, SiteResult
from emit.pages.connection import ROBOTS_MAX_AGE_SEC, connected
from emit.pages.content import reading_of
from emit.pages.learned import read_learned, save_learned
from emit.pages.rules import rules_in_force
from emit.pages.sources.choose import sources_of
from emit.pages.sources.gather import gather
from emit.pages.store import fold_journal
from emit.traffic.cluster import logged_traffic
from emit.traffic.merge import remembered_traffic, traffic_before_leap
from emit.traffic.overview import Overview
from emit.traffic.tidy import tidy_ring
from emit.traffic.visits import Visits, present_segments, stage_visits
from logpipe.errors import Failure, UsageError, describe
from logpipe.reasons import Reason, Trait
from logpipe.rules.site import load_rules
from logpipe.settings.schema import Settings, Site

# Made up with pages that are not due yet, so that a small site is always checked whole.
_MIN_INSPECTIONS = 200
_RULES = f"('{Reason.ROBOTS}', '{Reason.DISALLOW}', '{Reason.NOT_INCLUDED}')"


def check_sites(settings: Settings) -> None:
    """Find what is wrong with the settings before any long work."""
    for site in settings.sites:
        load_rules(site)
        reading_of(site)
        if site.publish and site.wwwroot is None:
            raise UsageError(f"{site.url} has no wwwroot. Set it, or pass --wwwroot DIR.")
        for name, folder in (("wwwroot", site.wwwroot), ("wwwhost", site.wwwhost)):
            if folder and not folder.is_dir():
                raise UsageError(f"{name} of {site.url} is {folder}, which is not a folder.")


def generate(run: Run, sites: Sequence[Site] = ()) -> Generation:
    with locked_workspace(run) as work:
        catalogs = {s: Catalog(run.data.catalog(s.key)) for s in sites or run.settings.sites}
        clock = int(time.time())
        tidy_ring(run, work, min(clock, run.now) if isinstance(run.now, int) else clock)
        visits = stage_visits(work, present_segments(run), run.progress)
        overview = Overview(work, visits.rows)
        now = overview.time_for(run.now, *catalogs)
        results = []
        for site, catalog in catalogs.items():
            with work.temporary():
                job = SiteRun(run, work, site, catalog, now)
                results.append(_generate_site(job, visits, overview))
        for site in catalogs if run.settings.data_dir else ():  # A temporary one gets no report.
            update_report(run, work, overview, visits.rows, site, now)
        with suppress(OSError):
            overview.save(run.data, visits.offsets)
        return Generation(overview.lines(), results)


def decide_site(job: SiteRun, visits: Visits, overview: Overview, result: SiteResult) -> Decisions:
    """Decide on all of a site's traffic and sources, and count the outcome in `result`."""
    work, site, catalog, progress = job.work, job.site, job.catalog, job.run.progress
    progress.stage(f"Merging {site.key}")
    catalog.update(ignore_case=overview.is_iis(site))
    since, previous = job.now - site.visit_timeout_sec, catalog.current_rows(work)
    names = overview.stored_names(site)
    if site.origin:
        remember_writes(catalog, latest_writes(work, visits.rows, names), job.now)
    traffic = [
        logged_traffic(work, visits, names, since, progress),
        remembered_traffic(work, previous, since),
    ]
    if leap_sec := recent_leap_sec(job):
        traffic.append(traffic_before_leap(work, previous, since - leap_sec))
    # The service soon tries again when nothing was published, which must cost the site nothing.
    is_retry = job.run.is_service and bool(catalog.state.problem)
    probes = take_probes(job, only_due=is_retry)
    budget = Budget(site.max_inspection_sec, 0 if is_retry else _MIN_INSPECTIONS, probes)
    flow = flow_of(job, result.newest_visit_at)
    with connected(job, robots_max_age_sec=ROBOTS_MAX_AGE_SEC if is_retry else 0) as origin:
        in_force = rules_in_force(site, catalog)
        gathered = gather(job, in_force.rules, sources_of(job, origin))
        catalog.note(job.now, source_problems=gathered.problems)
        for problem in gathered.problems:
            progress.warn(problem)
        traffic += gathered.traffic
        decisions = decide(
            job, in_force, origin, traffic, previous=previous, facts=None, budget=budget, flow=flow
        )
    result.count(work, decisions.urls)
    result.left_out += gathered.discarded
    result.holds = list(hold_alerts(work, catalog, site, decisions.urls))
    result.inspected, result.source_problems = decisions.looks, gathered.problems
    _note_doubts(job, result)
    if decisions.is_out_of_time and (waiting := result.left_out[Reason.UNCONFIRMED]):
        progress.warn(
            f"MaxInspectionSec={budget.seconds} ran out with {waiting:,} of {site.url}'s URLs not "
            "yet confirmed. With a DataDir the next run goes on from there; or raise that setting "
            "or InspectionsPerSecond."
        )
    return decisions


def _note_doubts(job: SiteRun, result: SiteResult) -> None:
    """Warn where the sitemap is probably wrong, and keep that for `doctor` and `suggest`."""
    learned = read_learned(job.catalog)
    doubts = list(learned.doubts)
    if (shells := result.left_out[Reason.SHELL]) and not job.site.url_list:
        doubts.append(
            f"{job.site.url} looks like a single-page app: {shells:,} URLs answer with the same "
            "empty shell, so they are left out. Name its routes in a file, and set UrlList=FILE."
        )
    save_learned(job.catalog, replace(learned, doubts=doubts))
    for doubt in doubts:
        job.run.progress.warn(doubt)


def check_publishable(job: SiteRun, folder: SitemapFolder, result: SiteResult) -> None:
    folder.require_own_index()
    if result.listed and not (job.run.force or job.run.settings.data_dir):
        refuse_collapse(job.site, folder.count_pages(), result.listed, result.left_out)


def _generate_site(job: SiteRun, visits: Visits, overview: Overview) -> SiteResult:
    run, result = job.run, SiteResult(job.site, job.now, overview.newest_visit(job.site))
    try:
        job.catalog.prepare()
        mend(job)
        try:
            _generate_mended(job, visits, overview, result)
        except READ_ERRORS:  # Damage inside a table shows only when that part is read.
            if result.published or not mend(job, thorough=True):
                raise
            _generate_mended(job, visits, overview, result)
    except (duckdb.InterruptException, duckdb.BinderException, duckdb.ParserException):
        raise
    except duckdb.Error as error:  # The other sites go on.
        result.problem = describe(as_failure(error, job.work.folder, run.settings))
    except (Failure, OSError) as error:
        result.problem = describe(error)
    if result.published and result.problem:
        run.progress.warn(
            f"{job.site.url} was published, but not recorded or announced. {result.problem}"
        )
    elif not result.published:
        with suppress(OSError):
            job.catalog.note(job.now, problem=result.problem or "No URL is listed.")
        with suppress(Failure, OSError, duckdb.Error):  # The problem above says enough.
            repair_wwwroot(job)
    for hold in result.holds:
        run.progress.warn(f"{job.site.url}: {hold.text}")
    result.notified = deliver(run, job.site, job.catalog, job.now)
    return result


def _generate_mended(job: SiteRun, visits: Visits, overview: Overview, result: SiteResult) -> None:
    follow_clock(job)
    decisions = decide_site(job, visits, overview, result)
    fold_journal(job.work, job.catalog, decisions.inspected, job.now)
    _publish(job, decisions, result)
    if result.published or result.is_unpublished:
        _record(job, decisions, visits, result)


def _publish(job: SiteRun, decisions: Decisions, result: SiteResult) -> None:
    job.run.progress.stage(f"Writing {job.site.key}")
    folder, in_force = sitemap_folder(job.run.data, job.site), decisions.in_force
    try:
        check_publishable(job, folder, result)
        if result.listed:
            result.published = publish(
                job, in_force.rules, decisions.urls, decisions.inspected, folder
            )
            keep_in_robots(job, folder, in_force.robots)
        elif _has_closed(job, decisions):
            unpublish(job, folder)
            result.is_unpublished = True
    finally:
        if not (result.published or result.is_unpublished):  # So that `explain` can say why.
            job.catalog.save_table(decisions.file, job.catalog.refused)


def _has_closed(job: SiteRun, decisions: Decisions) -> bool:
    """Whether the server itself has withdrawn every listed page, as opposed to a lack of visits."""
    listed = f"SELECT url FROM {job.catalog.current_rows(job.work)} WHERE {LISTED}"
    query = f"""SELECT bool_and(coalesce(reason IN {reasons_with(Trait.ANNOUNCED)}, false))
        FROM ({listed}) LEFT JOIN {decisions.urls} USING (url)"""
    return bool(job.work.value(query))


def _record(job: SiteRun, decisions: Decisions, visits: Visits, result: SiteResult) -> None:
    """Queue the announcements, then make the published decisions the catalog's."""
    run, work, catalog, state = job.run, job.work, job.catalog, job.catalog.state
    # Queued first: after a crash a change is announced twice rather than never.
    if is_notifying(job.site):
        changes = compare(work, catalog.current_rows(work), decisions.urls)
        written = bool(result.published and result.published.written)
        announce(job, decisions.urls, changes, sitemap_changed=written)
    no_history = f"The history of {job.site.url} misses this generation."
    since_last, is_first = None, state.generated_at is None
    if not is_first:
        with warning_only(run, no_history):
            # Against the last generation, so that what refreshes did since then counts too.
            since_last = compare(work, catalog.generated_rows(work), decisions.urls)
    catalog.recent.unlink(missing_ok=True)
    catalog.refused.unlink(missing_ok=True)
    catalog.save_table(decisions.file, catalog.urls)
    catalog.save_facts(decisions.facts)
    newest = result.newest_visit_at or 0
    has_new_baseline = run.force or not newest or newest != state.newest_visit_at
    catalog.update(
        baseline=result.listed if has_new_baseline else state.baseline,
        newest_visit_at=newest,
        backlog_until=state.backlog_until or newest or job.now,
        generated_at=job.now,
        ring_offsets=visits.offsets,
        holds_rule=bool(work.count(catalog.generated_rows(work), f"held_as IN {_RULES}")),
        rules_digest=decisions.in_force.digest,
    )
    catalog.note(job.now, problem=None)
    if is_first or since_last:
        with warning_only(run, no_history):
            append_history(catalog, result, since_last)
    if since_last:
        with warning_only(run, f"The report on {job.site.url} misses this generation's changes."):
            record_changes(job, since_last, catalog.generated_rows(work))
