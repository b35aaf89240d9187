"""Stores each source's last good list of URLs as a table in the catalog."""

from pathlib import Path
from typing import NamedTuple

from emit.core.columns import SOURCE_LIST, Column, Schema
from emit.core.source_kinds import SourceKind, is_newly_named, named_by
from emit.core.workspace import Relation, Workspace
from emit.job import SiteRun
from emit.store.damage import is_readable

_STORED = Schema(
    *SOURCE_LIST.columns,
    Column("missing_since"),  # set while the URL is held: the source no longer gave it
    Column("failed_parts", if_null="0"),  # of the reading that wrote the file; alike in every row
)


class Saved(NamedTuple):
    urls: int
    held: int  # those of them that the source did not give this time


def is_usable(work: Workspace, file: Path | None) -> bool:
    try:
        return is_readable(work, file, thorough=True, schema=_STORED, required=("url", "named_by"))
    except OSError:  # Unlike the catalog's tables, a list can be read anew from its source.
        return False


def save_list(
    job: SiteRun, kind: SourceKind, found: Relation, table: str, *, failed_parts: int, holds: bool
) -> Saved:
    """Replace a source's list by `found`. With `holds`, missing URLs are kept for a while."""
    work, before = job.work, job.catalog.read(table, _STORED)
    # The URLs of a part that works again are not new: they were on the site all along.
    failed_before = work.value(f"SELECT coalesce(max(failed_parts), 0) FROM ({before})")
    can_be_new = bool(job.catalog.file(table)) and failed_parts >= failed_before
    is_new = f"if(was IS NULL, {can_be_new}, {is_newly_named('was')})"
    rows = f"""SELECT url, {named_by(kind, is_new)} AS named_by, named_lastmod,
            NULL::BIGINT AS missing_since
        FROM (SELECT url, max(lastmod) AS named_lastmod FROM {found} GROUP BY url)
        LEFT JOIN (SELECT url, named_by AS was FROM ({before})) USING (url)"""
    if holds:
        hold_sec = job.site.incident_hold_sec
        # `least` skips a null, and takes back a time that a wrong clock has left.
        since = f"least(missing_since, {job.now})"
        rows += f""" UNION ALL SELECT url, named_by, named_lastmod, {since}
            FROM ({before}) ANTI JOIN {found} USING (url) WHERE {job.now} - {since} < {hold_sec}"""
    draft = work.parquet(
        _STORED.to_store(f"SELECT *, {failed_parts} AS failed_parts FROM ({rows})")
    )
    saved = Saved(
        *work.rows(f"SELECT count(*), count(missing_since) FROM ({_STORED.read(draft)})")[0]
    )
    if failed_parts and not saved.urls:  # That is no good list, and the next one is the first.
        draft.unlink()
        job.catalog.drop(table)
    else:
        job.catalog.save(table, draft)
    return saved


def as_traffic(work: Workspace, file: Path, now: int) -> Relation:
    """Return the list's rows, without the future dates that a wrong clock may have let in."""
    return work.view(
        "source",
        f"""SELECT url, named_by, if(named_lastmod <= {now}, named_lastmod, NULL) AS named_lastmod,
            0 AS visits, 0 AS crawls
        FROM ({SOURCE_LIST.read(file)})""",
    )
