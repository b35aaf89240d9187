"""What an outage means for the URLs, and how the log alone shows one.

An outage is when the control pages fail too: the home page, and popular pages of other folders.
"""

from collections.abc import Collection
from dataclasses import replace

from emit.core.columns import ERROR_AT, LISTED, STATUS
from emit.core.folders import folder_of, folder_sql
from emit.core.outage import Outage
from emit.core.sql import literal, one_of
from emit.core.workspace import Relation, Workspace
from emit.decide.routing import WITHDRAWN
from logpipe.reasons import Reason
from logpipe.settings.schema import Site

_CONTROL_PAGES = 6
# Errors in the log that are this close in time count as one event.
_TOGETHER_SEC = 3600


def accepted_if_lasting(
    outage: Outage | None, site: Site, now: int, *, force: bool
) -> Outage | None:
    """Accept an outage that has lasted IncidentHoldSec, or at once if the owner says so."""
    if outage and outage.is_open and (force or now - outage.since >= site.incident_hold_sec):
        return replace(outage, accepted_at=now)
    return outage


def excused_by_outage(
    work: Workspace, outage: Outage | None, previous: Relation, traffic: Relation
) -> Relation | None:
    """Return the listed pages whose last logged error belongs to an outage."""
    if outage is None or outage.accepted_at:
        return None
    error_at = f"greatest({ERROR_AT}, search_away_at)"
    until = f"{error_at} <= {outage.ended_at}" if outage.ended_at else "true"
    return work.table(
        "excused",
        f"""SELECT url FROM {traffic} SEMI JOIN (FROM {previous} WHERE {LISTED}) USING (url)
        WHERE {error_at} > 0 AND {until}""",
    )


def choose_control_pages(
    work: Workspace, site: Site, pages: str, failing: Collection[str] = ()
) -> list[str]:
    """Return the best of `pages`, a query for url and hits, to compare the `failing` ones with."""
    home, folder = site.base_path, folder_sql(site.base_path)
    is_near_failing = one_of(folder, {folder_of(url, home) for url in failing})
    # A document is often a plain file, which is served even while the application is down.
    rows = work.rows(f"""SELECT url FROM (
            SELECT *, row_number() OVER (PARTITION BY {folder} ORDER BY hits DESC, url) AS place
            FROM ({pages}) WHERE url = {literal(home)} OR NOT {one_of("url", failing)})
        ORDER BY url <> {literal(home)}, url ILIKE '%.pdf', ({is_near_failing})::INTEGER, place,
            hits DESC, url
        LIMIT {_CONTROL_PAGES}""")
    return [url for (url,) in rows]


def outage_in_log(
    work: Workspace,
    site: Site,
    traffic: Relation,
    current: Relation,
    outage: Outage | None,
    now: int,
    *,
    force: bool,
) -> Outage | None:
    """Return the latest outage, having seen in the log whether the control pages fail."""
    is_open = outage is not None and outage.is_open
    after = (outage.ended_at or outage.accepted_at or 0) if outage else 0
    if not (is_open or work.count(traffic, f"ok_at > 0 AND {ERROR_AT} > {after}")):
        return outage
    # Errors arrive one by one, so the first control pages may have been withdrawn already.
    pages = f"""SELECT url, page_visits + page_crawls AS hits FROM {current}
        WHERE {LISTED} OR withdrawn_at > {now - _TOGETHER_SEC}"""
    controls = choose_control_pages(
        work, site, f"FROM ({pages}) ORDER BY hits DESC, url LIMIT 10000"
    )
    columns = f"""url, ok_at, {WITHDRAWN} AS trouble,
        greatest({ERROR_AT}, if({STATUS.number} IN (302, 303, 307), {STATUS.at}, 0)) AS error_at"""
    known = f"""SELECT {columns} FROM {traffic} UNION ALL
        SELECT {columns} FROM {current} ANTI JOIN {traffic} USING (url)"""
    rows = work.rows(f"""SELECT url, error_at, trouble FROM ({known})
        WHERE {one_of("url", controls)} AND error_at > {after}""")
    last_at = max((at for _, at, _ in rows), default=0)
    failed = {url: why for url, at, why in rows if why or at > last_at - _TOGETHER_SEC}
    is_home_well = site.base_path in controls and site.base_path not in failed
    if not is_open:
        is_off = force or not site.incident_hold_sec
        if is_off or is_home_well or 2 * len(failed) <= len(controls):
            return outage
        outage = Outage(now, next(filter(None, failed.values()), Reason.REDIRECT))
    is_over = work.value(f"""SELECT count(*) FROM ({known}) SEMI JOIN ({pages}) USING (url)
        WHERE ok_at > {last_at} AND trouble IS NULL""")
    return outage and replace(outage, ended_at=(last_at or now) if is_over else None)
