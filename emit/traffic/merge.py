"""Sums visits into traffic: one row for each URL of a site, in the columns of TRAFFIC."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from emit.core.columns import KIND, LISTED_BUT_FOR_AGE, MERGED, TRAFFIC
from emit.core.slices import by_slice, choose_cuts, cut_up
from emit.core.sql import INDEX_FILE, PATH, folded, one_of
from emit.core.workspace import Relation, Workspace
from logpipe.collect.screen import OK_STATUSES
from logpipe.rules.agents import Agent
from logpipe.rules.content import Kind
from logpipe.rules.networks import Network

_MIN_OUTSIDE_SHARE = 0.02
_MAX_READINGS = 4  # To read the rows this often costs less than to write them once.


class SiteLog(NamedTuple):
    """Which of the ring's rows are a site's, and how they count."""

    names: Collection[str]
    since: int  # earlier visits are not counted
    has_outside_visitors: bool = False
    has_origin: bool = False

    @property
    def where(self) -> str:
        return f"status > 0 AND {one_of('site', self.names)}"


def has_outside_visitors(work: Workspace, visits: Relation, log: SiteLog) -> bool | None:
    """Whether the log shows visitors' own public addresses. None if it has no such address yet."""
    inside, outside = (f"network = '{network}'" for network in (Network.INSIDE, Network.OUTSIDE))
    if not work.count(visits, f"{log.where} AND {outside}"):
        return None
    if not work.count(visits, f"{log.where} AND {inside}"):
        return True
    is_crawl = f"agent = '{Agent.SEARCH}'"
    ((inner_urls, outer_urls, inner_crawls, outer_crawls),) = work.rows(f"""SELECT
            approx_count_distinct(url) FILTER ({inside}),
            approx_count_distinct(url) FILTER ({outside}),
            count_if({inside} AND {is_crawl}), count_if({outside} AND {is_crawl})
        FROM {visits} WHERE {log.where} AND status IN {(*OK_STATUSES, 401, 403)}""")
    # Behind a proxy all come from private addresses, search engines too, but for a few scanners.
    is_proxied = (inner_crawls or 0) > (outer_crawls or 0)
    return bool(outer_urls >= max(1, _MIN_OUTSIDE_SHARE * inner_urls) and not is_proxied)


def site_visits(work: Workspace, visits: Relation, log: SiteLog) -> Relation:
    """Return the site's visits, as traffic not yet merged."""
    values = ", ".join(f"({c.from_visit})::{c.type} AS {c.name}" for c in TRAFFIC.columns)
    is_inside = f"{log.has_outside_visitors} AND network IS NOT DISTINCT FROM '{Network.INSIDE}'"
    return work.view(
        "site_visits",
        f"""SELECT url, {values} FROM (
            SELECT *, last_seen >= {log.since} AS is_recent, {is_inside} AS is_inside,
                {log.has_origin} AS has_origin FROM {visits}
        ) WHERE {log.where}""",
    )


def remembered_traffic(work: Workspace, previous: Relation, since: int) -> Relation:
    """Return the last run's traffic from the ring's side lane, which a flood may have emptied.

    Without it, a page that its query selects would drop out, and a withdrawn one would come back.
    A row with no status is all that is left of visits that a wrong clock had dated.
    """
    logged = (c for c in TRAFFIC.columns if c.from_visit != "NULL")
    values = ", ".join(f"0 AS {c.name}" if c.merge == "sum" else c.name for c in logged)
    return work.view(
        "remembered",
        f"""SELECT url, {values} FROM {previous} WHERE ok_at >= {since}
        AND (greatest(gone_at, denied_at) >= ok_at OR {KIND} = '{Kind.OTHER}'
            OR latest_status IS NULL OR search_away_at > coalesce(search_ok_at, 0)
            OR (contains(url, '?') AND (reason IS NULL OR contains(page, '?'))))""",
    )


def traffic_before_leap(work: Workspace, previous: Relation, since: int) -> Relation:
    """Return the visits of listed pages that the ring expired when the clock jumped ahead.

    They have no status, so that `remembered_traffic` takes them up if the clock is set back.
    A refresh may have expired such a page already.
    """
    return work.view(
        "before_leap",
        f"""SELECT url, ok_at, 0 AS visits, 0 AS crawls FROM {previous}
        WHERE ok_at >= {since} AND ({LISTED_BUT_FOR_AGE} OR latest_status IS NULL)""",
    )


def all_traffic(work: Workspace, parts: Sequence[Relation]) -> Relation:
    """Return the rows of all parts, not yet merged. A part may lack columns that another has."""
    return work.view("parts", " UNION ALL BY NAME ".join(f"FROM {part}" for part in parts))


def merge_traffic(work: Workspace, parts: Sequence[Relation], *, ignore_case: bool) -> Relation:
    """Return one row for each URL."""
    everything = f"FROM {all_traffic(work, parts)}"
    cuts = choose_cuts(work, everything)
    ranges = (
        by_slice(everything, cuts) if len(cuts) < _MAX_READINGS else cut_up(work, everything, cuts)
    )
    # The order carries over to the catalog, near enough for a URL to be found there by the bounds
    # of its row groups.
    slices = (f"SELECT url, {MERGED} FROM ({one}) GROUP BY url ORDER BY url" for one in ranges)
    traffic = work.on_disk("traffic", slices, cuts=cuts)
    return _merge_spellings(work, traffic) if ignore_case else traffic


def _merge_spellings(work: Workspace, traffic: Relation) -> Relation:
    """Count the paths that differ only in letter case under the commonest of them."""
    # A default document is spelt as its folder is, so that it can merge into that.
    query = f"""WITH spellings AS (
            SELECT {PATH} AS path, {folded("path")} AS folded, sum(visits + crawls) AS hits
            FROM {traffic} GROUP BY path
        ), commonest AS (
            SELECT DISTINCT ON (folded) folded, path,
                regexp_extract(path, '{INDEX_FILE}', 1) AS folder
            FROM spellings ORDER BY folded, hits DESC, path DESC
        ), respelt AS (
            SELECT spellings.path AS seen,
                coalesce(home.path || own.path[length(own.folder) + 1:], own.path) AS chosen
            FROM spellings JOIN commonest AS own USING (folded)
            LEFT JOIN commonest AS home ON home.folded = {folded("own.folder")}
        )
        SELECT chosen || url[length(seen) + 1:] AS url, {MERGED}
        FROM {traffic} JOIN respelt ON seen = {PATH} GROUP BY ALL"""
    return work.on_disk("traffic", [query], cuts=traffic.cuts)
