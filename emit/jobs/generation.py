"""One generation: merge, inspect, decide, publish and record, for each site in turn."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from emit.core.catalog import Catalog
from emit.core.run import Run, SiteRun, locked_workspace
from emit.decide.changes import compare
from emit.decide.decisions import Decisions, decide
from emit.decide.hints import latest_writes
from emit.decide.inspector import Budget
from emit.decide.ration import remember_writes
from emit.output.notify.announce import announce, deliver, is_notifying
from emit.output.publish.folder import SitemapFolder
from emit.output.publish.guard import refuse_collapse
from emit.output.publish.site import name_in_robots, publish, sitemap_folder
from emit.output.report.history import append_history
from emit.output.report.write import report_folder, write_report
from emit.output.results import Generation, SiteResult
from emit.pages.connection import connected
from emit.pages.content import reading_of
from emit.pages.rules import rules_in_force
from emit.pages.sources.choose import sources_of
from emit.pages.sources.gather import gather
from emit.pages.store import fold_journal
from emit.traffic.cluster import logged_traffic
from emit.traffic.merge import remembered_traffic
from emit.traffic.overview import Overview
from emit.traffic.tidy import tidy_ring
from emit.traffic.visits import Visits, stage_visits
from logpipe.errors import Failure, UsageError, describe
from logpipe.reasons import Reason
from logpipe.ring.reader import live_segments
from logpipe.rules.site import load_rules
from logpipe.settings.schema import Settings, Site

# Made up with pages that are not due yet, so that a small site is always checked whole.
_MIN_INSPECTIONS = 200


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
        visits = stage_visits(work, live_segments(run.data.ring), run.progress)
        overview = Overview(work, visits.rows)
        now = overview.time_for(run.now, *catalogs)
        results = []
        for site, catalog in catalogs.items():
            with work.temporary():
                job = SiteRun(run, work, site, catalog, now)
                results.append(_generate_site(job, visits, overview))
        for site in catalogs if run.settings.data_dir else ():  # A temporary one gets no report.
            with (
                _warning_only(run, f"The report on {site.url} is not up to date."),
                work.temporary(),
            ):
                write_report(run, work, overview, site, report_folder(run.data, site), now=now)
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
    budget = Budget(site.max_inspection_sec, _MIN_INSPECTIONS)
    with connected(job, robots_max_age_sec=0) as origin:
        in_force = rules_in_force(site, catalog)
        gathered = gather(job, in_force.rules, sources_of(job, origin))
        catalog.update(source_problems=gathered.problems)
        for problem in gathered.problems:
            progress.warn(problem)
        traffic += gathered.traffic
        decisions = decide(
            job, in_force, origin, traffic, previous=previous, facts=None, budget=budget
        )
    result.count(work, decisions.urls)
    result.left_out += gathered.discarded
    result.inspected, result.source_problems = decisions.looks, gathered.problems
    if decisions.is_out_of_time and (waiting := result.left_out[Reason.UNCONFIRMED]):
        progress.warn(
            f"MaxInspectionSec={budget.seconds} ran out with {waiting:,} of {site.url}'s URLs not "
            "yet confirmed. With a DataDir the next run goes on from there; or raise that setting "
            "or InspectionsPerSecond."
        )
    return decisions


def check_publishable(job: SiteRun, folder: SitemapFolder, result: SiteResult) -> None:
    folder.require_own_index()
    if result.listed and not job.run.force:
        before = max(job.catalog.state.baseline, folder.count_pages())
        refuse_collapse(job.site, before, result.listed, result.left_out)


def _generate_site(job: SiteRun, visits: Visits, overview: Overview) -> SiteResult:
    result = SiteResult(job.site, job.now, overview.newest_visit(job.site))
    try:
        job.catalog.prepare()
        decisions = decide_site(job, visits, overview, result)
        fold_journal(job.work, job.catalog, decisions.inspected, job.now)
        _publish(job, decisions, result)
        if result.published:
            _record(job, decisions, visits, result)
    except (Failure, OSError) as error:  # The other sites go on.
        result.problem = describe(error)
    if result.published and result.problem:
        job.run.progress.warn(
            f"{job.site.url} was published, but not recorded or announced. {result.problem}"
        )
    elif not result.published:
        with suppress(OSError):
            job.catalog.update(problem=result.problem or "No URL is listed.")
    result.notified = deliver(job.run, job.site, job.catalog, job.now)
    return result


def _publish(job: SiteRun, decisions: Decisions, result: SiteResult) -> None:
    job.run.progress.stage(f"Writing {job.site.key}")
    folder, in_force = sitemap_folder(job.run.data, job.site), decisions.in_force
    try:
        check_publishable(job, folder, result)
        if result.listed:
            result.published = publish(
                job, in_force.rules, decisions.urls, decisions.inspected, folder
            )
            name_in_robots(job.site, folder, in_force.robots, job.run.progress)
    finally:
        if not result.published:  # So that `explain` can say why.
            job.catalog.save_table(decisions.file, job.catalog.refused)


def _record(job: SiteRun, decisions: Decisions, visits: Visits, result: SiteResult) -> None:
    """Queue the announcements, then make the published decisions the catalog's."""
    run, work, catalog, state = job.run, job.work, job.catalog, job.catalog.state
    # Queued first: after a crash a change is announced twice rather than never.
    if is_notifying(job.site):
        changes = compare(work, catalog.current_rows(work), decisions.urls)
        written = bool(result.published and result.published.written)
        announce(job, decisions.urls, changes, sitemap_changed=written)
    no_history = f"The history of {job.site.url} misses this generation."
    since_last, is_first = None, not catalog.urls.exists()
    if not is_first:
        with _warning_only(run, no_history):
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
        rules_digest=decisions.in_force.digest,
        problem=None,
    )
    if is_first or since_last:
        with _warning_only(run, no_history):
            append_history(catalog, result, since_last)


@contextmanager
def _warning_only(run: Run, consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever it is, the sitemaps matter more.
        run.progress.warn(f"{consequence} {describe(error)}")
