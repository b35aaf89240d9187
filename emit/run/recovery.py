"""Sets a catalog's damaged tables aside, and rebuilds them from the others and from wwwroot."""

from emit.core.columns import LISTED, URLS
from emit.job import SiteRun
from emit.publish.bundle import key_in
from emit.publish.site import published_rows, sitemap_folder
from emit.store.catalog import Table
from emit.store.damage import damaged_tables
from emit.store.inspections import INSPECTIONS, RECOVERED, read_inspections
from emit.store.state import Manifest


def repair_catalog(job: SiteRun, *, thorough: bool = False) -> bool:
    """Return whether a table was damaged. `thorough` reads every table to its end."""
    work, catalog = job.work, job.catalog
    damaged = damaged_tables(work, catalog, thorough=thorough)
    is_lost = catalog.is_lost  # Then there is no telling which files were the tables.
    with catalog.transaction():
        found = [*catalog.damage, *(catalog.set_aside(table, job.now) for table in damaged)]
        catalog.damage = []
        if is_lost:
            catalog.change(Manifest, indexnow_key=key_in(sitemap_folder(job.run.data, job.site)))
        if Table.RECENT in damaged or not catalog.file(Table.URLS):
            _recover_urls(job)
        if (is_lost or Table.INSPECTIONS in damaged) and not catalog.file(Table.INSPECTIONS):
            _recover_inspections(job)
        problems = [
            f"{one} Its contents are recovered as far as possible. Check the disk for errors."
            for one in found
        ]
        catalog.note(
            job.now, damage=[*catalog.troubles.damage, *problems] if thorough else problems
        )
    for problem in problems:
        job.run.progress.warn(problem)
    return bool(damaged)


def _recover_urls(job: SiteRun) -> None:
    """What is published is the next best record of the last decisions."""
    work, catalog, folder = job.work, job.catalog, sitemap_folder(job.run.data, job.site)
    if folder.current:
        published = f"SELECT url, lastmod, priority FROM {published_rows(work, folder)}"
        known = f"SELECT * EXCLUDE (lastmod, priority) FROM {catalog.generated_rows(work)}"
        edits = f"SELECT url, changed_at AS edited_at FROM {read_inspections(work, catalog)}"
        rows = f"""SELECT * REPLACE (NULL AS reason, coalesce(found_at, 0) AS found_at,
                greatest(changed_at, edited_at) AS changed_at)
            FROM ({published}) LEFT JOIN ({known}) USING (url) LEFT JOIN ({edits}) USING (url)"""
        catalog.save(Table.URLS, work.parquet(URLS.to_store(rows)))


def _recover_inspections(job: SiteRun) -> None:
    work, by_origin = job.work, job.site.origin is not None
    rows = f"""{INSPECTIONS.read()} UNION ALL BY NAME
        SELECT url, lastmod, evidence, changed_at, {job.now} AS checked_at, 0 AS due_at,
            0 AS interval_sec, 200 AS status, {by_origin} AS by_origin, 0 AS unsteady_fetches,
            0 AS false_alarms, '{RECOVERED}' || hash(url) AS signature, {job.now} AS watched_from
        FROM {job.catalog.current_rows(work)} WHERE {LISTED}"""
    job.catalog.save(Table.INSPECTIONS, work.parquet(INSPECTIONS.to_store(rows)))
