"""Measures each crawler's coverage, delays and waste. docs/internals/monitoring.md defines them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from emit.core.columns import LISTED, Column, Schema
from emit.core.sql import literal, one_of, url_key
from emit.core.workspace import Relation, Workspace
from emit.store.catalog import Catalog, Table
from logpipe.collect.screen import OK_STATUSES
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.agents import CRAWLERS, Agent, Proof
from logpipe.rules.content import Kind
from logpipe.rules.ranges import PROXY, CrawlerRanges
from logpipe.settings.schema import Site

# These are shown even with no crawls, since their absence matters.
_ALWAYS_SHOWN = ("googlebot", "bingbot")
_MANY_IMPOSTORS = 20
_IS_REAL = f"proof <> '{Proof.IMPOSTOR}' AND NOT is_sitemap"
_OK = f"status IN {OK_STATUSES}"
_REDIRECT = "status BETWEEN 300 AND 399 AND status <> 304"
BY_URL = Schema(
    Column("url", "VARCHAR"),
    Column("crawler", "VARCHAR"),
    Column("crawls"),
    Column("last_at"),
    Column("last_status"),
)

# These ask for no page, so they are no crawls.
_NO_CRAWL = (Reason.ASSET, Reason.NOT_GET, Reason.NO_REQUEST, Reason.PARTIAL, Reason.OTHER_HOST)


@dataclass(slots=True)
class Delays:
    """The time from a change to the page's next crawl."""

    crawled: int = 0
    median_sec: int | None = None
    slowest_sec: int | None = None
    waiting: int = 0


@dataclass(slots=True)
class Wasted:
    errors: int = 0
    redirects: int = 0
    unlisted: int = 0


@dataclass(slots=True)
class CrawlerFigures:
    name: str
    title: str
    kind: str  # "search" or "ai"
    crawls: int = 0  # the verified and the unchecked
    verified: int = 0
    unchecked: int = 0
    impostors: int = 0  # They count in no other figure.
    last_crawl_at: int | None = None
    sitemap_fetched_at: int | None = None
    crawled_pages: int = 0
    uncrawled_pages: int = 0
    coverage: float | None = None  # the share of the listed pages; None if there is none
    edits: Delays = field(default_factory=Delays)
    new_pages: Delays = field(default_factory=Delays)
    wasted: Wasted = field(default_factory=Wasted)


class Day(NamedTuple):
    crawler: str
    start: int
    crawls: int


@dataclass(frozen=True, slots=True)
class Crawls:
    since: int
    listed: int
    crawlers: list[CrawlerFigures]  # the busiest first
    by_day: list[Day]
    unnamed: int  # crawls that an earlier release stored without the engine's name
    warnings: list[str]  # where the figures are partial or doubtful, each with its remedy
    urls: Relation
    # A row for each URL and crawler: those of BY_URL, with ok_at, is_listed_page, and the wasted
    # crawls as errors, redirects and unlisted. A null `url` stands for all that are never stored.
    by_url: Relation
    changes: Relation  # the listed pages that are new or edited: url, is_new, changed_at

    def uncrawled(self, crawler: str) -> str:
        """Query the catalog's rows of the listed pages that the crawler has not fetched."""
        fetched = f"""SELECT url FROM {self.by_url}
            WHERE crawler = {literal(crawler)} AND ok_at IS NOT NULL"""
        return f"FROM {self.urls} ANTI JOIN ({fetched}) USING (url) WHERE {LISTED}"


@dataclass(frozen=True, slots=True)
class _LoggedCrawls:
    # crawler, proof, status, crawled_at, hits, is_sitemap, and `url` unless that was discarded
    rows: Relation
    since: int  # from when on the ring has every crawl by name
    unnamed: int  # crawls by search engines that an earlier release stored without a name


def measure_crawls(
    work: Workspace, site: Site, urls: Relation, visits: Relation, names: Collection[str], now: int
) -> Crawls:
    """Compute each crawler's figures for a site.

    `urls` are the catalog's rows, `visits` is the whole ring, and `names` are the site's names in
    it.
    """
    logged = _site_crawls(work, visits, urls, names, now - site.visit_timeout_sec)
    by_url, changes = _by_url(work, logged.rows, urls), _changes(work, urls, logged.since)
    figures = {name: _named(name) for name in _ALWAYS_SHOWN}
    days = _count(work, logged.rows, figures)
    if days:
        _count_pages(work, by_url, figures)
        _measure_delays(work, logged.rows, changes, figures)
    listed, edited, new = work.rows(f"""SELECT (SELECT count(*) FROM {urls} WHERE {LISTED}),
        count(*) FILTER (NOT is_new), count(*) FILTER (is_new) FROM {changes}""")[0]
    for one in figures.values():
        one.uncrawled_pages = listed - one.crawled_pages
        one.coverage = one.crawled_pages / listed if listed else None
        one.edits.waiting = edited - one.edits.crawled
        one.new_pages.waiting = new - one.new_pages.crawled
    crawlers = sorted(figures.values(), key=lambda one: (-one.crawls, -one.impostors))
    warnings = list(_warnings(CrawlerRanges(work.settings), logged, crawlers))
    figured = (logged.since, listed, crawlers, days, logged.unnamed, warnings)
    return Crawls(*figured, urls, by_url, changes)


def save_crawls(work: Workspace, catalog: Catalog, crawls: Crawls) -> None:
    """Keep each URL's crawls for `explain`, which has no time to read the ring."""
    rows = BY_URL.to_store(f"FROM {crawls.by_url} WHERE url IS NOT NULL")
    catalog.save(Table.CRAWLS, work.parquet(rows))


def _named(name: str) -> CrawlerFigures:
    """Return empty figures for a crawler, even one that only another release knows."""
    known = CRAWLERS.get(name)
    return CrawlerFigures(name, known.title if known else name, known.kind if known else "search")


def _by_url(work: Workspace, crawls: Relation, urls: Relation) -> Relation:
    def hits(where: str) -> str:
        return f"coalesce(sum(hits) FILTER ({where}), 0)::BIGINT"

    # A file that a page needs, such as an image, is no waste.
    is_file = one_of("reason", (Reason.ASSET, Reason.NOT_A_PAGE))
    query = f"""SELECT * EXCLUDE (fetches, latest, is_meant), latest // 1000 AS last_at,
            latest % 1000 AS last_status, is_listed IS true AS is_listed_page,
            if(is_meant, 0, fetches) AS unlisted
        FROM (
            SELECT url, crawler, sum(hits)::BIGINT AS crawls,
                max(crawled_at * 1000 + status) AS latest, max(crawled_at) FILTER ({_OK}) AS ok_at,
                {hits(_OK)} AS fetches, {hits(_REDIRECT)} AS redirects,
                {hits("status >= 400")} AS errors
            FROM {crawls} WHERE {_IS_REAL} GROUP BY ALL
        ) LEFT JOIN (
            SELECT url, {LISTED} AS is_listed, true AS is_meant FROM {urls}
            WHERE {LISTED} OR {is_file}
        ) USING (url)"""
    return work.on_disk("crawls_by_url", [query])


def _changes(work: Workspace, urls: Relation, since: int) -> Relation:
    """Return the listed pages that are new or edited since `since`. Older crawls have expired."""
    return work.on_disk(
        "changed_pages",
        [
            f"""SELECT url, found_at >= coalesce(lastmod, 0) AS is_new,
                greatest(found_at, lastmod) AS changed_at
            FROM (SELECT url, lastmod, coalesce(found_at, 0) AS found_at FROM {urls} WHERE {LISTED})
            WHERE greatest(found_at, lastmod) >= {max(1, since)}"""
        ],
    )


def _count(work: Workspace, crawls: Relation, figures: dict[str, CrawlerFigures]) -> list[Day]:
    """Add every crawler with its numbers of crawls to `figures`, and return those by day."""
    days: dict[tuple[str, int], int] = {}
    rows = work.rows(f"""SELECT crawler, crawled_at // {DAY_SEC} * {DAY_SEC}, proof, is_sitemap,
        sum(hits), max(crawled_at) FROM {crawls} GROUP BY ALL ORDER BY ALL""")
    for name, day, proof, is_sitemap, hits, at in rows:
        one = figures.setdefault(name, _named(name))
        if proof == Proof.IMPOSTOR:
            one.impostors += 0 if is_sitemap else hits
        elif is_sitemap:
            one.sitemap_fetched_at = max(at, one.sitemap_fetched_at or 0)
        else:
            one.crawls += hits
            one.verified += hits * (proof == Proof.VERIFIED)
            one.unchecked = one.crawls - one.verified
            one.last_crawl_at = max(at, one.last_crawl_at or 0)
            days[name, day] = days.get((name, day), 0) + hits
    return [Day(*key, hits) for key, hits in days.items()]


def _count_pages(work: Workspace, by_url: Relation, figures: dict[str, CrawlerFigures]) -> None:
    rows = work.rows(f"""SELECT crawler, count(ok_at) FILTER (is_listed_page),
        sum(errors), sum(redirects), sum(unlisted) FROM {by_url} GROUP BY crawler""")
    for name, pages, *wasted in rows:
        figures[name].crawled_pages, figures[name].wasted = pages, Wasted(*wasted)


def _measure_delays(
    work: Workspace, crawls: Relation, changes: Relation, figures: dict[str, CrawlerFigures]
) -> None:
    # A crawler may find a new page before the emitter does, and has then not waited at all.
    rows = work.rows(f"""SELECT crawler, is_new, count(*), median(delay)::BIGINT, max(delay) FROM (
            SELECT crawler, url, is_new, greatest(0, min(crawled_at - changed_at)) AS delay
            FROM {crawls} JOIN {changes} USING (url)
            WHERE {_IS_REAL} AND {_OK} AND (is_new OR crawled_at >= changed_at) GROUP BY ALL
        ) GROUP BY ALL""")
    for name, is_new, *measured in rows:
        setattr(figures[name], "new_pages" if is_new else "edits", Delays(*measured))


def _lacks_file(name: str, ranges: CrawlerRanges) -> bool:
    """Whether the crawler's owner publishes its IP ranges, and we have no file of them."""
    return name in CRAWLERS and bool(CRAWLERS[name].ranges) and name not in ranges.networks


def _warnings(
    ranges: CrawlerRanges, logged: _LoggedCrawls, crawlers: list[CrawlerFigures]
) -> Iterator[str]:
    yield from ranges.problems
    if logged.unnamed:
        yield (
            f"{logged.unnamed:,} crawls were stored by an earlier release, without the engine's "
            "name, so coverage may be too low until they expire. Upgrade every consumer."
        )
    unchecked = [one for one in crawlers if one.unchecked]
    if unchecked and not ranges.networks:
        yield "Crawls are unchecked, so impostors count too. Set VerifyCrawlers=1 or CrawlerRanges."
    elif lacking := [f"{one.name}.json" for one in unchecked if _lacks_file(one.name, ranges)]:
        yield f"Some crawls are unchecked, so impostors count too. Add {', '.join(lacking)}."
    if any(one.name in ranges.networks and one.unchecked > one.verified for one in unchecked):
        yield (
            "Most crawls are unchecked: they were logged before the ranges were there, or the log "
            "shows a proxy's address or none. Log the client's, as mod_remoteip does."
        )
    impostors = sum(one.impostors for one in crawlers)
    if impostors >= _MANY_IMPOSTORS and not any(one.verified for one in crawlers):
        yield (
            "Every checked crawl looks like an impostor's. If the log shows a proxy's addresses, "
            f"log the client's instead, or name them in {PROXY}.json beside the crawlers' ranges."
        )


def _site_crawls(
    work: Workspace, visits: Relation, urls: Relation, names: Collection[str], since: int
) -> _LoggedCrawls:
    """Select a site's crawls from the ring. On IIS, they are spelled as in the catalog's `urls`."""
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
            AND NOT {one_of("kind", (Kind.OTHER, Kind.DATA, *_NO_CRAWL))}"""
    if is_iis:
        key = url_key("url", ignore_case=True)
        rows = f"""SELECT * EXCLUDE (key, spelt) REPLACE (coalesce(spelt, url) AS url)
            FROM (SELECT *, {key} AS key FROM ({rows}))
            LEFT JOIN (SELECT {key} AS key, min(url) AS spelt FROM {urls} GROUP BY 1) USING (key)"""
    # A day's visits are summed, so the earliest row shows only the day on which the log began.
    since = max(since, (first_at or 0) // DAY_SEC * DAY_SEC, unnamed_at or 0)
    return _LoggedCrawls(work.on_disk("crawls", [rows]), since, unnamed)
