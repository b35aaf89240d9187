"""The ring's rows that named crawlers made, each at its own time."""

from collections.abc import Collection
from dataclasses import dataclass

from emit.core.sql import literal, one_of, url_key
from emit.core.workspace import Relation, Workspace
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.agents import Agent
from logpipe.rules.content import Kind

# These ask for no page, so they are no crawls.
_NO_CRAWL = (Reason.ASSET, Reason.NOT_GET, Reason.NO_REQUEST, Reason.PARTIAL, Reason.OTHER_HOST)


@dataclass(frozen=True, slots=True)
class LoggedCrawls:
    # crawler, proof, status, crawled_at, hits, is_sitemap, and `url` unless that was discarded
    rows: Relation
    since: int  # from when on the ring has every crawl by name
    unnamed: int  # crawls by search engines that an earlier release stored without a name


def site_crawls(
    work: Workspace, visits: Relation, urls: Relation, names: Collection[str], since: int
) -> LoggedCrawls:
    """`urls` are the catalog's rows, whose spelling the crawls take on IIS."""
    of_site = f"{one_of('site', names)} AND last_seen >= {since}"
    is_unnamed = f"agent = '{Agent.SEARCH}' AND coalesce(crawler, '') = ''"
    first_at, unnamed, unnamed_at, is_iis, has_crawls = work.rows(f"""SELECT min(last_seen),
            coalesce(sum(hits) FILTER ({is_unnamed}), 0), max(last_seen) FILTER ({is_unnamed}),
            max(from_iis), bool_or(crawler <> '')
        FROM {visits} WHERE {of_site} AND hits > 0""")[0]
    rows = f"""SELECT crawler, proof, greatest(status, answered) AS status,
            last_seen AS crawled_at, hits, kind = {literal(Reason.SITEMAP)} AS is_sitemap,
            nullif(url, '') AS url
        FROM {visits} WHERE {bool(has_crawls)} AND {of_site} AND crawler <> ''
            AND url <> '/robots.txt'
            AND kind NOT IN ({", ".join(map(literal, (Kind.OTHER, *_NO_CRAWL)))})"""
    if is_iis:
        key = url_key("url", ignore_case=True)
        rows = f"""SELECT * EXCLUDE (key, spelt) REPLACE (coalesce(spelt, url) AS url)
            FROM (SELECT *, {key} AS key FROM ({rows}))
            LEFT JOIN (SELECT {key} AS key, min(url) AS spelt FROM {urls} GROUP BY 1) USING (key)"""
    # A day's visits are summed, so the earliest row shows only the day on which the log began.
    since = max(since, (first_at or 0) // DAY_SEC * DAY_SEC, unnamed_at or 0)
    return LoggedCrawls(work.on_disk("crawls", [rows]), since, unnamed)
