"""Which URLs to look at, and in what order."""

from collections.abc import Iterator

from emit.core.workspace import Workspace
from emit.pages.record import PageRecord, Task
from emit.pages.static import StaticFiles
from emit.pages.store import RECORD_COLUMNS, pieces_to_sort
from emit.traffic.merge import PATH, VALIDATOR
from logpipe.reasons import Reason

_SAMPLES = 3
_MAX_SAMPLE_TRIES = 10
_MAX_SETS_PER_PATH = 20
# Validators that keep changing while the page doesn't are no longer believed.
_MAX_FALSE_ALARMS = 2
_SECOND_OPINION_SEC = 300
# Parameter names without their values; a parameter with no name leaves nothing.
_PARAMETER_SET = r"regexp_replace(split_part(url, '?', 2), '([^&=]*=)?[^&]*', '\1', 'g')"


def choose_wanted(work: Workspace, *, with_variants: bool) -> None:
    """Make the view `wanted`: the URLs that may be looked at, and are worth it."""
    pages = "SELECT url FROM resolved WHERE is_fetchable AND NOT is_variant"
    if not with_variants:
        work.view("wanted", pages)
        return
    # A parameter set selects content if one of its canonicals is not simply the bare page's.
    work.table(
        "samples",
        f"""WITH members AS (
            SELECT url, {PATH} AS path, {_PARAMETER_SET} AS names, visits + crawls AS hits,
                own.url IS NOT NULL AS is_tried, own.finding IS NULL AND is_tried AS is_good,
                own.canonical NOT IN (ruled.page, coalesce(bare.canonical, '')) AS selects,
                is_fetchable AND is_variant AS is_open
            FROM ruled JOIN resolved USING (url)
            LEFT JOIN inspected AS own USING (url)
            LEFT JOIN (SELECT url AS page, canonical FROM inspected) AS bare
                ON bare.page = ruled.page
            WHERE ruled.page IS NOT NULL AND (is_fetchable OR is_tried)
        ), sets AS (
            SELECT path, names, coalesce(bool_or(selects), false) AS selecting,
                least({_SAMPLES} - count_if(is_good), {_MAX_SAMPLE_TRIES} - count_if(is_tried))
                    AS owed
            FROM members GROUP BY path, names
            QUALIFY selecting OR {_MAX_SETS_PER_PATH}
                >= row_number() OVER (PARTITION BY path ORDER BY sum(hits) DESC, names)
        )
        SELECT url FROM members JOIN sets USING (path, names) WHERE is_open
        QUALIFY selecting OR is_tried OR owed
            >= row_number() OVER (PARTITION BY path, names, is_tried ORDER BY hits DESC, url)
        """,
    )
    work.view("wanted", f"{pages} UNION ALL FROM samples")


def stamp_files(work: Workspace, files: StaticFiles | None) -> None:
    """Make the table `stamps`, for the wanted URLs that have a static file."""
    # On a site of programs this spares a look at the disk for each URL.
    query = """SELECT url FROM wanted WHERE NOT contains(url, '?')
        AND lower(split_part(url, '/', 2)) IN (SELECT name FROM top_names)"""
    lines: Iterator[str] = iter(())
    if files:
        work.load("top_names", "name VARCHAR", (f"{name}\n" for name in files.top_names() if name))
        work.run("INSERT INTO top_names VALUES ('')")
        stamps = ((url, files.stamp(url)) for (url,) in work.stream(query))
        lines = (f"{url}\t{stamp}\n" for url, stamp in stamps if stamp)
    work.load("stamps", "url VARCHAR, stamp VARCHAR", lines)


def _lacks(details: tuple[str, ...]) -> str:
    """SQL for a page that was read before one of these was asked for."""
    lacks = " OR ".join(f"NOT contains(coalesce(details, ''), '{name}')" for name in details)
    return f"(inspected.status IN (200, 304) AND ({lacks or 'false'}))"


def plan_file_tasks(work: Workspace, details: tuple[str, ...]) -> int:
    work.table(
        "tasks",
        f"""SELECT url, 0 AS urgency, 0 AS weight, stamp, NULL::BIGINT AS logged, {RECORD_COLUMNS}
        FROM stamps LEFT JOIN inspected USING (url) ANTI JOIN looked USING (url)
        WHERE stamp IS DISTINCT FROM file_stamp OR {_lacks(details)}""",
    )
    return int(work.value("SELECT count(*) FROM tasks"))


def plan_origin_tasks(work: Workspace, now: int, details: tuple[str, ...], *, spare: int) -> int:
    """Apparently changed, then new, then due; then up to `spare` that are not due yet."""
    work.table(
        "tasks",
        f"""WITH ranked AS MATERIALIZED (
            SELECT url, stamp, {VALIDATOR} AS logged, {RECORD_COLUMNS},
                page_visits + page_crawls AS weight, CASE
                WHEN NOT coalesce(by_origin OR inspected.finding = '{Reason.UNCONFIRMED}', false)
                    THEN 1
                WHEN stamp IS DISTINCT FROM file_stamp
                    OR (logged <> logged_validator AND false_alarms < {_MAX_FALSE_ALARMS})
                    OR (inspected.finding IN ('{Reason.GONE}', '{Reason.REDIRECT}')
                        AND ok_at > checked_at + {_SECOND_OPINION_SEC} * (1 + interval_sec // 86400)
                    ) THEN 0
                WHEN due_at <= {now} OR {_lacks(details)} THEN 2 ELSE 3 END AS urgency
            FROM wanted JOIN (SELECT url, page_visits, page_crawls, validated, ok_at FROM resolved)
                USING (url)
            LEFT JOIN stamps USING (url) LEFT JOIN inspected USING (url)
            ANTI JOIN looked USING (url)
        )
        FROM ranked WHERE urgency < 3
        UNION ALL (FROM ranked WHERE urgency = 3 ORDER BY due_at, url LIMIT {spare})""",
    )
    return int(work.value("SELECT count(*) FROM tasks"))


def tasks(work: Workspace) -> Iterator[Task]:
    """Those that failed last time go last: a run of broken pages ends a round."""
    failed = f"status IN (0, 408, 429) OR status >= 500 OR finding = '{Reason.UNCONFIRMED}'"
    order = f"ORDER BY ({failed}) IS true, urgency, weight DESC, url"
    query = f"SELECT stamp, logged, url, {RECORD_COLUMNS} FROM tasks AS inspected"
    pieces = pieces_to_sort(work, "tasks")
    for piece in range(1, pieces + 1):
        urls = f"SELECT url FROM tasks QUALIFY ntile({pieces}) OVER ({order}) = {piece}"
        within = f"WHERE url IN ({urls})" if pieces > 1 else ""
        for row in work.stream(f"{query} {within} {order}"):
            known = PageRecord._make(row[2:]) if row[3] is not None else PageRecord(row[2])
            yield Task(known, row[0], row[1])
