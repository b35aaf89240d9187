"""One generation: merge, inspect, decide, publish and record, for each site in turn."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from emit.core.catalog import Catalog, State
from emit.core.run import Run, locked_workspace
from emit.core.slices import by_slice
from emit.core.workspace import parquet
from emit.decide.conclude import conclusions
from emit.decide.evaluation import Evaluation, rules_digest
from emit.decide.graph import measure_depths
from emit.decide.priority import Popularity, measure_popularity
from emit.output.notify.changes import announce_changes, deliver
from emit.output.publish.folder import SitemapFolder
from emit.output.publish.guard import refuse_collapse
from emit.output.publish.site import name_in_robots, publish, sitemap_folder
from emit.output.report.write import reporting
from emit.output.results import Generation, SiteResult
from emit.pages.robots import Robots
from emit.pages.sources.choose import sources_of
from emit.pages.sources.gather import gather
from emit.pages.store import fold_journal
from emit.traffic.cluster import merged_visits
from emit.traffic.merge import remembered_traffic, visits_as_traffic
from emit.traffic.overview import Overview
from emit.traffic.tidy import tidy_ring
from emit.traffic.visits import Offsets, stage_visits
from logpipe.errors import Failure, UsageError, describe
from logpipe.reasons import Reason
from logpipe.ring.reader import live_segments
from logpipe.rules.site import load_rules
from logpipe.settings.schema import Settings, Site

# Pages that a generation rechecks before they are due, so a small site is always checked whole.
_SPARE_INSPECTIONS = 200


def check_sites(settings: Settings) -> None:
    """Find what is wrong with the settings before any long work."""
    for site in settings.sites:
        load_rules(site)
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
        offsets = stage_visits(work, live_segments(run.data.ring), run.progress)
        overview = Overview(work)
        now = overview.time_for(run.now, *catalogs)
        results = [SiteResult(site, now, overview.newest_visit(site)) for site in catalogs]
        with reporting(run, work, overview, catalogs, results):
            for result in results:
                catalog = catalogs[result.site]
                try:
                    catalog.prepare()
                    evaluation = Evaluation(run, work, result.site, catalog, now)
                    _generate_site(evaluation, overview, offsets, result)
                except (Failure, OSError) as error:  # The other sites go on.
                    result.problem = describe(error)
                if not result.published:
                    catalog.state.problem = result.problem or "No URL is listed."
                    with suppress(OSError):
                        catalog.save_state()
                result.notified = deliver(run, result.site, catalog, now)
        with suppress(OSError):
            overview.save(run.data, offsets)
        return Generation(overview.lines(), results)


def decide(
    evaluation: Evaluation, overview: Overview, result: SiteResult
) -> tuple[Path, Robots, str, Popularity]:
    """Make the view `urls`, and return its file with what the decisions were based on."""
    run, work, catalog = evaluation.run, evaluation.work, evaluation.catalog
    site, now, state = result.site, result.now, catalog.state
    run.progress.stage(f"Merging {site.key}")
    state.ignore_case = overview.is_iis(site)
    since = now - site.visit_timeout_sec
    visits = visits_as_traffic(overview.stored_names(site), since)
    traffic = [merged_visits(work, visits, run.progress), remembered_traffic(since)]
    with evaluation.connected(robots_max_age_sec=0):
        rules, robots = evaluation.read_rules()
        budget_sec = site.max_inspection_sec
        gathered = gather(evaluation, rules, sources_of(evaluation))
        result.source_problems = state.source_problems = gathered.problems
        for problem in gathered.problems:
            run.progress.warn(problem)
        evaluation.resolve(
            rules,
            robots,
            traffic + gathered.traffic,
            budget_sec=budget_sec,
            spare=_SPARE_INSPECTIONS,
            follow_links=site.link_depth > 0,
        )
    catalog.save_state()
    fold_journal(work, catalog, now)

    run.progress.stage(f"Writing {site.key}")
    popularity = measure_popularity(work, site)
    if site.keeps_links:
        measure_depths(work, ignore_case=rules.ignore_case)
    rows = conclusions(work, rules, popularity, now=now, backlog_until=state.backlog_until)
    urls = work.joined_parquet(by_slice(work, rows))
    work.view("urls", f"FROM {parquet(urls)}")
    result.count(work)
    result.left_out += gathered.discarded
    result.inspected = evaluation.inspected
    if evaluation.is_out_of_time and (waiting := result.left_out[Reason.UNCONFIRMED]):
        run.progress.warn(
            f"MaxInspectionSec={budget_sec} ran out with {waiting:,} of {site.url}'s URLs not yet "
            "confirmed. With a DataDir the next run goes on from there; or raise that setting "
            "or InspectionsPerSecond."
        )
    return urls, robots, rules_digest(rules), popularity


def check_publishable(run: Run, state: State, folder: SitemapFolder, result: SiteResult) -> None:
    folder.require_own_index()
    if result.listed and not run.force:
        before = max(state.baseline, folder.count_pages())
        refuse_collapse(result.site, before, result.listed, result.left_out)


def _generate_site(
    evaluation: Evaluation, overview: Overview, offsets: Offsets, result: SiteResult
) -> None:
    run, work, catalog = evaluation.run, evaluation.work, evaluation.catalog
    site, now, state = result.site, result.now, catalog.state
    urls, robots, digest, popularity = decide(evaluation, overview, result)
    folder = sitemap_folder(run.data, site)
    try:
        check_publishable(run, state, folder, result)
        result.published = publish(work, evaluation.rules, folder, now) if result.listed else None
    finally:
        if not result.published:  # So that `explain` can say why.
            catalog.save_table(urls, catalog.refused)
    if not result.published:
        return
    name_in_robots(site, folder, robots, run.progress)

    # Queued first: after a crash a change is announced twice rather than never.
    announce_changes(evaluation, "urls", sitemap_changed=bool(result.published.written))
    catalog.recent.unlink(missing_ok=True)
    catalog.refused.unlink(missing_ok=True)
    catalog.save_table(urls, catalog.urls)
    newest = result.newest_visit_at or 0
    if run.force or not newest or newest != state.newest_visit_at:
        state.baseline, state.newest_visit_at = result.listed, newest
    state.backlog_until = state.backlog_until or newest or now
    state.generated_at, state.ring_offsets = now, offsets
    state.popularity, state.rules_digest, state.problem = popularity, digest, None
    catalog.save_state()
