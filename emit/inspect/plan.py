"""Plans which URLs to fetch, and in what order."""

from collections.abc import Iterator

from emit.core.columns import ERROR_AT, LISTED, STATUS, VALIDATOR
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.decide.routing import LACKS_LINKS
from emit.inspect.fetch import PageRequest, Trigger
from emit.inspect.hints import logged_size
from emit.inspect.static import StaticFiles
from emit.store.inspections import PageRecord, pieces_to_sort
from logpipe.reasons import Reason

_RECORD = ", ".join(f"inspected.{name}" for name in PageRecord._fields[1:])
# URLs that never were a page get one turn for this many of each other kind.
_JUNK_PACE = 4
_MAX_SORTED_REQUESTS = 50_000
# The columns of a table of requests that hold the fields of PageRequest, after its record.
_REQUEST = (
    *("stamp", "request_trigger", "is_conditional", "validator", "size", "logged_at", "error_at"),
    "is_listed",
)


def stamp_files(work: Workspace, urls: Relation, files: StaticFiles | None) -> Relation:
    """Return (url, stamp) for those of the URLs that have a static file."""
    lines: Iterator[str] = iter(())
    if files:
        # On a site of programs this spares a disk access for each URL.
        names = work.load("top_names", "name VARCHAR", (f"/{n}\n" for n in files.top_names()))
        query = f"""SELECT url FROM {urls} WHERE NOT contains(url, '?')
            AND '/' || lower(split_part(url, '/', 2)) IN (FROM {names})"""
        found = work.on_disk("may_be_files", [query])  # A stream would search on one core.
        stamps = ((url, files.stamp(url)) for (url,) in work.stream(f"FROM {found}"))
        lines = (f"{url}\t{stamp}\n" for url, stamp in stamps if stamp)
    return work.load("stamps", "url VARCHAR, stamp VARCHAR", lines)


def _must_be_read_again(details: tuple[str, ...], stamp: str) -> str:
    """SQL for a page that was measured in another way, or before a detail was asked for."""
    lacks = [f"NOT contains(coalesce(details, ''), '{name}')" for name in details]
    is_outdated = f"(inspected.finding IS NULL AND NOT starts_with(signature, {literal(stamp)}))"
    return f"(inspected.status IN (200, 304) AND ({' OR '.join([is_outdated, *lacks])}))"


def file_requests(
    work: Workspace,
    stamps: Relation,
    inspected: Relation,
    triggers: Relation,
    details: tuple[str, ...],
    *,
    stamp: str,
) -> Relation:
    """Return a request for each file that has changed since it was read, or is in `triggers`."""
    return work.table(
        "requests",
        f"""SELECT url, 0 AS urgency, 0 AS weight, stamp, {_RECORD}, false AS is_conditional,
            coalesce(trigger, if(stamp <> file_stamp, '{Trigger.FILE}', NULL)) AS request_trigger,
            NULL::BIGINT AS validator, NULL::BIGINT AS size, NULL::BIGINT AS logged_at,
            NULL::BIGINT AS error_at, false AS is_listed
        FROM {stamps} LEFT JOIN {inspected} AS inspected USING (url)
        LEFT JOIN {triggers} USING (url)
        WHERE trigger IS NOT NULL OR stamp IS DISTINCT FROM file_stamp
            OR {_must_be_read_again(details, stamp)}""",
    )


def origin_requests(
    work: Workspace,
    wanted: Relation,
    resolved: Relation,
    previous: Relation,
    stamps: Relation,
    inspected: Relation,
    triggers: Relation,
    details: tuple[str, ...],
    *,
    stamp: str,
    is_due: str,
    at_least: int,
    outage_ended_at: int,
) -> Relation:
    """Return requests for the pages that have a trigger, are new or are due.

    If fewer than `at_least` are known pages, those that are due next make up the number.
    """
    again = f"({_must_be_read_again(details, stamp)} OR {LACKS_LINKS})"
    return work.table(
        "requests",
        f"""WITH ranked AS MATERIALIZED (
            SELECT url, stamp, {_RECORD}, page_visits + page_crawls AS weight,
                {VALIDATOR.number} AS validator, {logged_size(outage_ended_at)} AS size,
                {STATUS.at} AS logged_at, is_listed, error_at,
                coalesce(trigger, if(stamp IS DISTINCT FROM file_stamp AND by_origin,
                    '{Trigger.FILE}', NULL)) AS request_trigger,
                request_trigger IS NULL AND {again} IS NOT true AS is_conditional, CASE
                WHEN request_trigger IS NOT NULL THEN 0
                WHEN NOT coalesce(by_origin OR inspected.finding = '{Reason.UNCONFIRMED}', false)
                    THEN 1
                WHEN {is_due} OR {again} THEN 2 ELSE 3 END AS urgency
            FROM {wanted} LEFT JOIN (
                SELECT url, page_visits, page_crawls, latest_validator, latest_size, latest_status,
                    {ERROR_AT} AS error_at
                FROM {resolved}
            ) USING (url)
            LEFT JOIN {stamps} USING (url) LEFT JOIN {inspected} AS inspected USING (url)
            LEFT JOIN {triggers} USING (url)
            LEFT JOIN (SELECT url, {LISTED} AS is_listed FROM {previous}) USING (url)
        )
        FROM ranked WHERE urgency < 3
        UNION ALL (FROM ranked WHERE urgency = 3 ORDER BY signature IS NULL, due_at, url
            LIMIT greatest(0, {at_least} - (SELECT count(signature) FROM ranked WHERE urgency < 3))
        )""",
    )


def in_order(work: Workspace, requests: Relation) -> Iterator[PageRequest]:
    """Yield the requests: triggered ones first, and failed ones last, as failures end a round.

    In between, known pages, new URLs and URLs that never were a page take turns, so that no flood
    of one kind starves another.
    """
    failed = f"status IN (0, 408, 429) OR status >= 500 OR finding = '{Reason.UNCONFIRMED}'"
    turns = work.on_disk(
        "turns",
        [
            f"""SELECT url, row_number() OVER (ORDER BY failed, urgency > 0, pace * place, urgency)
                AS turn
            FROM (SELECT url, urgency, ({failed}) IS true AS failed,
                if(signature IS NULL AND urgency > 1, {_JUNK_PACE}, 1) AS pace,
                row_number() OVER (PARTITION BY failed, least(urgency, 2), pace
                    ORDER BY urgency, weight DESC, logged_at DESC, url) AS place
            FROM {requests})"""
        ],
    )
    query = f"""SELECT {", ".join(_REQUEST)}, url, {_RECORD}
        FROM {requests} AS inspected JOIN {turns} USING (url)"""
    count = work.count(turns)
    step = min(_MAX_SORTED_REQUESTS, count // pieces_to_sort(work, requests) + 1)
    for start in range(1, count + 1, step):
        within = f"turn BETWEEN {start} AND {start + step - 1}"
        for row in work.stream(f"{query} WHERE {within} ORDER BY turn"):
            record = row[len(_REQUEST) :]
            known = PageRecord(record[0]) if record[1] is None else PageRecord._make(record)
            yield PageRequest(known, *row[: len(_REQUEST)])
