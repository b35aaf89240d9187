"""Notices sitemaps in wwwroot that are ours, but not the ones that the catalog recorded.

A deploy may have rolled wwwroot back, or DataDir may have come from a backup. Nothing tells which,
so both are allowed for: a missing page is fetched before it returns, and no lastmod moves back.
"""

from typing import Any

from emit.core.columns import LISTED
from emit.inspect.lastmod import OBSERVED
from emit.job import SiteRun
from emit.publish.folder import PartKind
from emit.publish.manifest import disturbed_files
from emit.publish.site import published_rows, sitemap_folder
from emit.store.inspections import (
    INSPECTIONS,
    RECOVERED,
    PageRecord,
    read_inspections,
    save_records,
)
from logpipe.reasons import Reason


def may_be_restored(job: SiteRun) -> bool:
    """Whether wwwroot has whole sitemaps of ours that may be newer than the catalog."""
    folder, recorded = sitemap_folder(job.run.data, job.site), job.catalog.manifest.files
    if not (recorded and folder.has_index and folder.is_whole):
        return False
    disturbed = disturbed_files(job.catalog, job.site, folder.folder)
    newest_ns = max(modified_ns for _, modified_ns, _ in recorded.values())
    files = (folder.index, *(part.path for part in folder.parts(PartKind.PAGES)))
    return any(path in disturbed and path.stat().st_mtime_ns > newest_ns for path in files)


def catch_up_with_wwwroot(job: SiteRun) -> None:
    if not may_be_restored(job):
        return
    work, catalog, now = job.work, job.catalog, job.now
    published = published_rows(work, sitemap_folder(job.run.data, job.site))
    is_missing = f"""{job.site.origin is not None} AND known.by_origin AND known.finding IS NULL
        AND is_listed AND published.url IS NULL"""
    is_later = f"published.lastmod BETWEEN greatest(known.lastmod, row_lastmod, 0) + 1 AND {now}"
    columns = ", ".join(f"known.{column.name}" for column in INSPECTIONS.columns[1:])
    rows = work.stream(f"""SELECT if({is_later}, published.lastmod, NULL), url, {columns}
        FROM {read_inspections(work, catalog)} AS known
        FULL JOIN {published} AS published USING (url)
        LEFT JOIN (
            SELECT url, {LISTED} AS is_listed, lastmod AS row_lastmod
            FROM {catalog.current_rows(work)}
        ) USING (url)
        WHERE ({is_missing}) OR {is_later}""")
    save_records(catalog, (_due_at_once(lastmod, fields) for lastmod, *fields in rows))


def _due_at_once(lastmod: int | None, fields: list[Any]) -> PageRecord:
    """Return the record, due at once. Without a later `lastmod`, wwwroot lacks its page."""
    known = PageRecord(fields[0]) if fields[1] is None else PageRecord._make(fields)
    known = known._replace(due_at=0, etag=None, last_modified=None)
    if lastmod is None:
        return known._replace(finding=Reason.UNCONFIRMED)
    # Its stored content is older than that date, and must not be compared with.
    known = known._replace(signature=RECOVERED + known.url, fingerprint=None)
    return known._replace(lastmod=lastmod, evidence=OBSERVED)
