"""A generation: reads the whole ring once, and updates all URLs of each site in turn."""

import time
from collections.abc import Sequence
from contextlib import suppress

import duckdb

from emit.core.workspace import as_failure
from emit.job import Run, SiteRun, locked_workspace
from emit.publish.notify.announce import deliver
from emit.report.results import Generation, SiteResult
from emit.run.all_urls import AllUrls
from emit.run.page_cache import cached_pages
from emit.run.recovery import repair_catalog
from emit.run.repair import repair_wwwroot
from emit.run.reporting import update_report
from emit.run.update import update
from emit.store.damage import READ_ERRORS
from emit.store.opening import open_catalog, require_known_version
from emit.traffic.cache import ring_as_parquet
from emit.traffic.maintenance import maintain_ring
from emit.traffic.overview import Overview
from emit.traffic.visits import Visits
from logpipe.errors import Failure, describe
from logpipe.settings.schema import Site


def generate(run: Run, sites: Sequence[Site] = ()) -> Generation:
    sites = sites or run.settings.sites
    with locked_workspace(run) as work:
        for site in sites:  # A later release's DataDir must be left as it is.
            require_known_version(run.data.catalog(site.key))
        clock = int(time.time())
        maintain_ring(run, work, min(clock, run.now) if isinstance(run.now, int) else clock)
        with ring_as_parquet(run, work) as visits:
            overview = Overview(work, visits.rows)
            now, results = overview.time_for(run.now, *sites), []
            for site in sites:
                folder = run.data.catalog(site.key)
                try:
                    with work.temporary(), open_catalog(work, folder, repair_at=now) as catalog:
                        job = SiteRun(run, work, site, catalog, now)
                        with cached_pages(job):
                            results.append(_generate_site(job, visits, overview))
                except (Failure, OSError) as error:  # The other sites go on.
                    results.append(SiteResult(site, now, problem=describe(error)))
            for site in sites if run.settings.data_dir else ():  # A temporary one has no report.
                update_report(run, work, overview, visits.rows, site, now)
        with suppress(OSError):
            overview.save(run.data, visits.offsets)
        return Generation(overview.lines(), results)


def _generate_site(job: SiteRun, visits: Visits, overview: Overview) -> SiteResult:
    run, scope = job.run, AllUrls(job, visits, overview)
    try:
        repair_catalog(job)
        try:
            update(job, scope, commit=True)
        except READ_ERRORS:  # Damage inside a table shows only when that part is read.
            if scope.result.published or not repair_catalog(job, thorough=True):
                raise
            update(job, scope := AllUrls(job, visits, overview), commit=True)
    except (duckdb.InterruptException, duckdb.BinderException, duckdb.ParserException):
        raise
    except duckdb.Error as error:
        scope.result.problem = describe(as_failure(error, job.work.folder, run.settings))
    except (Failure, OSError) as error:
        scope.result.problem = describe(error)
    result = scope.result
    if result.published and result.problem:
        run.progress.warn(
            f"The sitemaps of {job.site.url} were published, but that was not saved in DataDir, "
            f"and search engines were not notified. {result.problem}"
        )
    elif not result.published:
        with suppress(Failure):
            job.catalog.note(job.now, problem=result.problem or "No URL is listed.")
        with suppress(Failure, OSError, duckdb.Error):  # The problem above says enough.
            repair_wwwroot(job)
    for hold in result.holds:
        run.progress.warn(f"{job.site.url}: {hold.text}")
    result.notified = deliver(run, job.site, job.catalog, job.now)
    return result
