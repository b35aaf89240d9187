"""One generation: merge, inspect, decide, publish and record, for each site in turn."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import duckdb

from emit.core.columns import LISTED, URLS
from emit.core.slices import choose_cuts
from emit.core.sql import literal
from emit.core.workspace import Relation, as_failure
from emit.decide.changes import Changes, compare
from emit.decide.decisions import Decisions
from emit.inspect.parse.content import reading_of
from emit.job import Run, SiteRun, locked_workspace, warning_only
from emit.publish.folder import SitemapFolder
from emit.publish.manifest import disturbed_files
from emit.publish.notify.announce import announce, deliver, is_notifying
from emit.publish.site import keep_in_robots, publish, sitemap_folder, unpublish
from emit.report.results import Generation, SiteResult
from emit.report.week import record_changes
from emit.run.clock import follow_clock
from emit.run.deciding import decide_site
from emit.run.recovery import mend
from emit.run.repair import repair_wwwroot
from emit.run.reporting import update_report
from emit.run.restored import catch_up_with_wwwroot
from emit.store.catalog import Catalog
from emit.store.damage import READ_ERRORS
from emit.store.history import append_history
from emit.store.pages import fold_journal
from emit.traffic.overview import Overview
from emit.traffic.tidy import tidy_ring
from emit.traffic.unpacked import unpacked_ring
from emit.traffic.visits import Visits
from logpipe import __version__
from logpipe.errors import Failure, UsageError, describe
from logpipe.reasons import Reason
from logpipe.rules.site import load_rules
from logpipe.settings.schema import Settings, Site

# These say that visits or settings may be lacking, not that a page has gone.
_NO_WITHDRAWAL = f"('{Reason.EXPIRED}', {literal(Reason.OUTSIDE)})"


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
        with unpacked_ring(run, work) as visits:
            overview = Overview(work, visits.rows)
            now = overview.time_for(run.now, *catalogs)
            results = []
            for site, catalog in catalogs.items():
                with work.temporary():
                    job = SiteRun(run, work, site, catalog, now)
                    results.append(_generate_site(job, visits, overview))
            for site in catalogs if run.settings.data_dir else ():  # A temporary one has no report.
                update_report(run, work, overview, visits.rows, site, now)
        with suppress(OSError):
            overview.save(run.data, visits.offsets)
        return Generation(overview.lines(), results)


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
    catch_up_with_wwwroot(job)
    decisions = decide_site(job, visits, overview, result, is_generation=True)
    fold_journal(job.work, job.catalog, decisions.inspected, job.now)
    _publish(job, decisions, result)
    if result.published or result.is_unpublished:
        _record(job, decisions, visits, result)


def _publish(job: SiteRun, decisions: Decisions, result: SiteResult) -> None:
    job.run.progress.stage(f"Writing {job.site.key}")
    folder, in_force = sitemap_folder(job.run.data, job.site), decisions.in_force
    try:
        folder.require_own_index()
        if result.listed:
            urls, amended = decisions.urls, decisions.amended
            # An entry's extensions depend on other pages too.
            if amended and (job.site.extensions or _is_disturbed(job, folder)):
                urls, amended = (
                    replace(urls, cuts=tuple(choose_cuts(job.work, f"FROM {urls}"))),
                    None,
                )
            result.published = publish(
                job, in_force.rules, urls, decisions.inspected, folder, amended=amended
            )
            keep_in_robots(job, folder, in_force.robots)
        elif _has_closed(job, decisions):
            unpublish(job, folder)
            result.is_unpublished = True
    finally:
        if not (result.published or result.is_unpublished):  # So that `explain` can say why.
            whole = URLS.to_store(f"FROM {decisions.urls}")
            file = job.work.parquet(whole) if decisions.amended else decisions.file
            job.catalog.save_table(file, job.catalog.refused)


def _is_disturbed(job: SiteRun, folder: SitemapFolder) -> bool:
    return not folder.has_index or bool(disturbed_files(job.catalog, job.site, folder.folder))


def _has_closed(job: SiteRun, decisions: Decisions) -> bool:
    """With no page left: whether some were withdrawn, as opposed to a lack of visits."""
    listed = f"SELECT url FROM {job.catalog.current_rows(job.work)} WHERE {LISTED}"
    return bool(
        job.work.count(decisions.urls, f"reason NOT IN {_NO_WITHDRAWAL} AND url IN ({listed})")
    )


def _compare(job: SiteRun, before: Relation, decisions: Decisions) -> Changes:
    sides = [before, decisions.urls]
    if decisions.amended:
        only = f"SEMI JOIN {decisions.amended} USING (url)"
        sides = [job.work.view("side", f"FROM {side} {only}") for side in sides]
    return compare(job.work, *sides)


def _record(job: SiteRun, decisions: Decisions, visits: Visits, result: SiteResult) -> None:
    """Queue the announcements, then make the published decisions the catalog's."""
    run, work, catalog, state = job.run, job.work, job.catalog, job.catalog.state
    # Queued first: after a crash a change is announced twice rather than never.
    if is_notifying(job.site):
        changes = _compare(job, catalog.current_rows(work), decisions)
        written = bool(result.published and result.published.written)
        announce(job, decisions.urls, changes, sitemap_changed=written)
    no_history = f"The history of {job.site.url} misses this generation."
    since_last, is_first = None, state.generated_at is None
    if not is_first:
        with warning_only(run, no_history):
            # Against the last generation, so that what refreshes did since then counts too.
            since_last = _compare(job, catalog.generated_rows(work), decisions)
    catalog.refused.unlink(missing_ok=True)
    catalog.save_rows(decisions.file, is_overlay=bool(decisions.amended))
    catalog.save_facts(decisions.facts)
    newest = result.newest_visit_at or 0
    has_new_baseline = run.force or not newest or newest != state.newest_visit_at
    catalog.update(
        baseline=result.listed if has_new_baseline else state.baseline,
        newest_visit_at=newest,
        backlog_until=state.backlog_until or newest or job.now,
        generated_at=job.now,
        ring_offsets=visits.offsets,
        release=__version__,
        rules_digest=decisions.in_force.digest,
        basis=decisions.basis,
        basis_tables=[path.name for path in catalog.tables if path.exists()],
    )
    catalog.note(job.now, problem=None)
    if is_first or since_last:
        with warning_only(run, no_history):
            append_history(catalog, result, since_last)
    if since_last:
        with warning_only(run, f"The report on {job.site.url} misses this generation's changes."):
            record_changes(job, since_last, catalog.generated_rows(work))
