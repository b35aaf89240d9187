"""Sets a catalog's damaged files aside, and rebuilds them from the others and from wwwroot."""

import sqlite3
from contextlib import closing
from pathlib import Path

from emit.core.columns import LISTED, URLS
from emit.inspect.record import RECOVERED
from emit.job import SiteRun
from emit.publish.bundle import key_in
from emit.publish.site import published_rows, sitemap_folder
from emit.store.catalog import read_rows
from emit.store.damage import is_readable
from emit.store.history import is_history_damaged
from emit.store.pages import INSPECTIONS, read_inspected
from logpipe.files import set_aside


def mend(job: SiteRun, *, thorough: bool = False) -> bool:
    """Return whether anything was damaged. `thorough` reads every table to its end."""
    work, catalog = job.work, job.catalog
    damaged = [path for path in catalog.tables if not is_readable(work, path, thorough=thorough)]
    damaged += [catalog.state_file] * catalog.is_state_damaged
    damaged += [catalog.history] * is_history_damaged(catalog)
    damaged += [catalog.outbox] * _is_database_damaged(catalog.outbox)
    problems = [
        f"{path} was damaged, and is now {set_aside(path, job.now).name}. "
        "What it held is recovered as far as possible; check the disk."
        for path in damaged
    ]
    if catalog.is_state_damaged:
        catalog.is_state_damaged = False
        catalog.update(indexnow_key=key_in(sitemap_folder(job.run.data, job.site)))
    built_on = catalog.state.basis_tables if catalog.state.basis else []
    lost = damaged + [p for p in catalog.tables if p.name in built_on and not p.exists()]
    if lost or not catalog.urls.exists():
        catalog.update(basis="")
    if {catalog.recent, catalog.amended} & {*lost} or not catalog.urls.exists():
        _recover_urls(job)
    if catalog.inspections in damaged:
        _recover_inspections(job)
    for problem in problems:
        job.run.progress.warn(problem)
    catalog.note(job.now, damage=[*catalog.state.damage, *problems] if thorough else problems)
    return bool(damaged)


def _is_database_damaged(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as db:
            return bool(db.execute("PRAGMA quick_check").fetchone()[0] != "ok")
    except sqlite3.OperationalError:  # Such as a lock or a full disk.
        return False
    except sqlite3.DatabaseError:
        return True


def _recover_urls(job: SiteRun) -> None:
    """What is published is the next best record of the last decisions."""
    work, catalog, folder = job.work, job.catalog, sitemap_folder(job.run.data, job.site)
    if folder.current:
        published = f"SELECT url, lastmod, priority FROM {published_rows(work, folder)}"
        known = f"SELECT * EXCLUDE (lastmod, priority) FROM ({read_rows(catalog.urls)})"
        edits = f"SELECT url, changed_at AS edited_at FROM {read_inspected(work, catalog)}"
        rows = f"""SELECT * REPLACE (NULL AS reason, coalesce(found_at, 0) AS found_at,
                greatest(changed_at, edited_at) AS changed_at)
            FROM ({published}) LEFT JOIN ({known}) USING (url) LEFT JOIN ({edits}) USING (url)"""
        catalog.save_table(work.parquet(URLS.to_store(rows)), catalog.urls)


def _recover_inspections(job: SiteRun) -> None:
    work, by_origin = job.work, job.site.origin is not None
    rows = f"""{INSPECTIONS.read()} UNION ALL BY NAME
        SELECT url, lastmod, evidence, changed_at, {job.now} AS checked_at, 0 AS due_at,
            0 AS interval_sec, 200 AS status, {by_origin} AS by_origin, 0 AS doubt,
            0 AS false_alarms, '{RECOVERED}' || hash(url) AS signature, {job.now} AS watched_from
        FROM {job.catalog.current_rows(work)} WHERE {LISTED}"""
    job.catalog.save_table(work.parquet(INSPECTIONS.to_store(rows)), job.catalog.inspections)
