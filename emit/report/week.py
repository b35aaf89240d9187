"""Records the URLs that were added, edited or withdrawn, and lists those of the last week."""

from collections.abc import Sequence

from emit.core.columns import URL, URLS, Column, Schema
from emit.core.sql import one_of
from emit.core.workspace import Relation, Workspace
from emit.decide.changes import Change, Changes, compare
from emit.job import SiteRun
from emit.report.lists import Field, Group, Kind, Listing, Sheet, file_for, unchecked
from emit.store.catalog import Catalog, Table
from emit.store.damage import READ_ERRORS, is_readable
from emit.store.state import HistoryEntry
from logpipe.ring.rows import DAY_SEC

WEEK_SEC = 7 * DAY_SEC
MAX_ROWS = 250_000
CHANGES = Schema(
    URL,
    Column("change", "VARCHAR"),
    Column("noted_at"),
    Column("reason", "VARCHAR"),  # why it was withdrawn
    Column("visits"),
)
# Each with its count's name in the history, and its remedy.
_KINDS = {
    Change.ADDED: ("added", "Nothing to do, unless one is private. disallow.txt keeps it out."),
    Change.EDITED: ("changed", "If nobody edited one, traffic-sitemap explain URL shows why."),
    Change.WITHDRAWN: ("removed", "They left the sitemap. Check that each is meant to be gone."),
}
_FIELDS = (
    Field("url", "URL", Kind.URL),
    Field("change", "Change", Kind.TEXT),
    Field("reason", "Why", Kind.REASON),
    Field("noted_at", "When", Kind.TIME),
    Field("times", "Times", Kind.NUMBER),
    Field("visits", "Visits", Kind.NUMBER),
)


def record_changes(job: SiteRun, changes: Changes, urls: Relation) -> None:
    """Add a generation's changes, and forget the oldest. `urls` are its decisions."""
    work, path, now = job.work, job.catalog.file(Table.CHANGES), job.now
    if not is_readable(work, path, thorough=True, schema=CHANGES):
        done = job.catalog.set_aside(Table.CHANGES, now)
        job.run.progress.warn(f"{done} The report lacks the week's URLs so far.")
    rows = _stored(job.catalog, now)
    if any(changes.counts[kind] for kind in _KINDS):
        rows += f" UNION ALL {_noted(changes, urls, now)}"
    elif not job.catalog.file(Table.CHANGES):
        return
    latest = f"FROM ({rows}) ORDER BY noted_at DESC, visits DESC, url LIMIT {MAX_ROWS}"
    job.catalog.save(Table.CHANGES, work.parquet(CHANGES.to_store(latest)))


def week_sheet(
    work: Workspace, catalog: Catalog, history: Sequence[HistoryEntry], now: int
) -> Sheet:
    title = "The week's changes"
    rows = _stored(catalog, now)
    if catalog.file(Table.RECENT):
        rows += f" UNION ALL {_since_generation(work, catalog, now)}"
    elif len(history) < 2 and not catalog.file(Table.CHANGES):
        return unchecked("week", Group.WEEK, title, "They show from the second generation on.")
    try:
        week = work.table(
            "week",
            f"""SELECT url, change, max(noted_at) AS noted_at, count(*) AS times,
                arg_max_null(reason, noted_at) AS reason, arg_max(visits, noted_at) AS visits
            FROM ({rows}) GROUP BY url, change""",
        )
    except READ_ERRORS:
        remedy = (
            f"{catalog.file(Table.CHANGES)} cannot be read. The next generation starts it anew."
        )
        return unchecked("week", Group.WEEK, title, remedy)
    kept = dict(work.rows(f"SELECT change, sum(times) FROM {week} GROUP BY change"))
    lists = []
    for kind, (counted_as, remedy) in _KINDS.items():
        happened = sum(getattr(one, counted_as) for one in history if one.at > now - WEEK_SEC)
        lacking = happened - kept.get(kind, 0)
        lists.append(
            Listing(
                str(kind),
                f"{kind.title()} this week",
                f"change = '{kind}'",
                remedy,
                group=Group.WEEK,
                shows=("url", *["reason"] * (kind is Change.WITHDRAWN), "noted_at", "visits"),
                label=kind,
                caveat=f"The URLs of {lacking:,} more were not kept." if lacking > 0 else "",
                in_csv=f"change is '{kind}'",
            )
        )
    size = None if kept else 0
    return Sheet(file_for("changes"), str(week), _FIELDS, lists, key="url, change", size=size)


def _stored(catalog: Catalog, now: int) -> str:
    """Return SQL for the last week's stored changes, with any future time set to `now`."""
    rows = catalog.read(Table.CHANGES, CHANGES)
    return f"""SELECT * REPLACE (least(noted_at, {now}) AS noted_at) FROM ({rows})
        WHERE noted_at > {now - WEEK_SEC}"""


def _noted(changes: Changes, urls: Relation, now: int) -> str:
    return f"""SELECT url, change, {now} AS noted_at,
            if(change = '{Change.WITHDRAWN}', coalesce(reason, 'no longer seen'), NULL) AS reason,
            coalesce(page_visits, 0) AS visits
        FROM {changes.rows} LEFT JOIN (SELECT url, page_visits FROM {urls}) USING (url)
        WHERE {one_of("change", _KINDS)}"""


def _since_generation(work: Workspace, catalog: Catalog, now: int) -> str:
    """Return SQL for the changes that refreshes have published since the last generation."""
    recent = work.view("recent", catalog.read(Table.RECENT, URLS))
    before = work.view(
        "before", f"FROM {catalog.generated_rows(work)} SEMI JOIN {recent} USING (url)"
    )
    after = work.view("after", f"FROM {recent} WHERE is_dropped IS NOT true")
    return _noted(compare(work, before, after), after, now)
