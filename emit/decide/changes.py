"""The one comparison of two sets of decisions, for the engines, the history and the operator."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from emit.core.columns import IS_ANNOUNCED_LOSS
from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace


class Change(StrEnum):
    ADDED = "added"
    WITHDRAWN = "withdrawn"
    EDITED = "edited"  # its lastmod has moved, or it enters the delta again
    REPRIORITISED = "reprioritised"


@dataclass(frozen=True, slots=True)
class Changes:
    """`rows` has each URL on which anything differs.

    Its columns are url, change, the new reason, lastmod and changed_at, old_lastmod, old_reason,
    `is_news` (changed_at has moved), `moves_404` (it enters or leaves the 404 sitemap) and
    `is_lost` (engines may now be told that it was withdrawn).
    """

    rows: Relation
    counts: Counter[str]  # by Change


def compare(work: Workspace, before: Relation, after: Relation) -> Changes:
    columns = f"url, reason, lastmod, changed_at, priority, in_404, {IS_ANNOUNCED_LOSS} AS is_told"
    olds, news = (by_slice(f"SELECT {columns} FROM {rows}", after.cuts) for rows in (before, after))
    rows = work.on_disk("changes", map(_differences, olds, news))
    counts = work.rows(f"SELECT change, count(*) FROM {rows} GROUP BY change")
    return Changes(rows, Counter(dict(counts)))


def _differences(old: str, new: str) -> str:
    was_listed = "(old.url IS NOT NULL AND old.reason IS NULL)"
    is_listed = "(new.url IS NOT NULL AND new.reason IS NULL)"
    return f"""SELECT url, new.reason, new.lastmod, new.changed_at, old.lastmod AS old_lastmod,
            old.reason AS old_reason,
            new.changed_at IS DISTINCT FROM old.changed_at AS is_news,
            new.is_told AND old.is_told IS NOT true AS is_lost,
            coalesce(new.in_404, false) <> coalesce(old.in_404, false) AS moves_404, CASE
                WHEN NOT {is_listed} THEN if({was_listed}, '{Change.WITHDRAWN}', NULL)
                WHEN NOT {was_listed} THEN '{Change.ADDED}'
                WHEN is_news OR new.lastmod IS DISTINCT FROM old.lastmod THEN '{Change.EDITED}'
                WHEN new.priority IS DISTINCT FROM old.priority THEN '{Change.REPRIORITISED}'
            END AS change
        FROM ({new}) AS new FULL JOIN ({old}) AS old USING (url)
        WHERE change IS NOT NULL OR moves_404 OR is_lost"""
