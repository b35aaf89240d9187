"""Sums visits into traffic: one row for each URL of a site, in the columns of TRAFFIC."""

from collections.abc import Collection, Sequence

from emit.core.columns import KIND, LISTED_BUT_FOR_AGE, MERGED, TRAFFIC
from emit.core.slices import choose_cuts, cut_up
from emit.core.sql import INDEX_FILE, PATH, folded, literal
from emit.core.workspace import Relation, Workspace
from logpipe.rules.content import Kind


def site_visits(work: Workspace, visits: Relation, names: Collection[str], since: int) -> Relation:
    """Return the visits stored under one of the site's `names`, as traffic not yet merged."""
    values = ", ".join(f"({c.from_visit})::{c.type} AS {c.name}" for c in TRAFFIC.columns)
    return work.view(
        "site_visits",
        f"""SELECT url, {values} FROM (SELECT *, last_seen >= {since} AS is_recent FROM {visits})
        WHERE status > 0 AND site IN ({", ".join(map(literal, names)) or "NULL"})""",
    )


def remembered_traffic(work: Workspace, previous: Relation, since: int) -> Relation:
    """Return what the last run knew from the ring's side lane, which a flood may have emptied.

    Without it, a page that its query selects would drop out, and a withdrawn one would come back.
    A row with no status is all that is left of visits that a wrong clock had dated.
    """
    logged = (c for c in TRAFFIC.columns if c.from_visit != "NULL")
    values = ", ".join(f"0 AS {c.name}" if c.merge == "sum" else c.name for c in logged)
    return work.view(
        "remembered",
        f"""SELECT url, {values} FROM {previous} WHERE ok_at >= {since}
        AND (greatest(gone_at, denied_at) >= ok_at OR {KIND} = '{Kind.OTHER}'
            OR latest_status IS NULL
            OR (contains(url, '?') AND (reason IS NULL OR contains(page, '?'))))""",
    )


def traffic_before_leap(work: Workspace, previous: Relation, since: int) -> Relation:
    """Return the visits that kept pages listed before the clock leapt, and the ring lost them.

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
    # The order carries over to the catalog, near enough for a URL to be found there by the bounds
    # of its row groups.
    slices = (
        f"SELECT url, {MERGED} FROM ({one}) GROUP BY url ORDER BY url"
        for one in cut_up(work, everything, cuts)
    )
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
