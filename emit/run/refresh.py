"""A refresh: between generations, updates only the URLs that something has happened to."""

import time
from collections.abc import Iterable, Mapping

import duckdb

from emit.core.problem import Problem
from emit.job import Run, SiteRun, locked_workspace
from emit.publish.notify.announce import deliver
from emit.run.clock import has_gone_back
from emit.run.health.holds import hold_alerts
from emit.run.news import NeedsGeneration, Refreshed, UrlsWithNews
from emit.run.reporting import update_report_from_ring
from emit.run.restored import may_be_restored
from emit.run.update import update
from emit.store.catalog import Table
from emit.store.damage import READ_ERRORS, damaged_tables
from emit.store.opening import DamagedCatalog, open_catalog
from emit.store.state import LastUpdate
from logpipe import __version__
from logpipe.settings.schema import Site


def refresh(
    run: Run, site: Site, touched_urls: Iterable[str] = (), passed: Mapping[str, int] | None = None
) -> Refreshed:
    """`passed` says how far each segment is known to hold nothing new for this site."""
    folder = run.data.catalog(site.key)
    try:
        with locked_workspace(run) as work, open_catalog(work, folder) as catalog:
            now = run.now if isinstance(run.now, int) else int(time.time())
            return _refresh_site(SiteRun(run, work, site, catalog, now), touched_urls, passed or {})
    except (NeedsGeneration, DamagedCatalog):
        return Refreshed(needs_generation=True)


def _refresh_site(
    job: SiteRun, touched_urls: Iterable[str], passed: Mapping[str, int]
) -> Refreshed:
    run, work, site, catalog = job.run, job.work, job.site, job.catalog
    is_current = catalog.file(Table.URLS) and catalog.last.release == __version__
    if not is_current or has_gone_back(job) or may_be_restored(job):
        raise NeedsGeneration
    read = catalog.last.ring_offsets
    further = {id_: end for id_, end in passed.items() if end > read.get(id_, 0)}
    catalog.change(LastUpdate, ring_offsets=read | further)

    def holds() -> list[Problem]:
        return list(hold_alerts(work, catalog, site, catalog.current_rows(work)))

    try:
        before, scope = holds(), UrlsWithNews(job, touched_urls)
        after = holds() if update(job, scope, commit=True) else before
    except duckdb.OutOfMemoryException as error:
        raise NeedsGeneration from error  # That works slice by slice.
    except READ_ERRORS as error:
        if damaged_tables(work, catalog, thorough=True):
            raise NeedsGeneration from error  # That repairs it.
        raise
    if len(after) != len(before):
        update_report_from_ring(run, work, site, job.now)
    for hold in after if len(after) > len(before) or run.rechecks else ():
        run.progress.warn(f"{site.url}: {hold.text}")
    scope.result.notified = deliver(run, site, catalog, job.now)
    return scope.result
