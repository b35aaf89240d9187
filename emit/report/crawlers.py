"""Declares the report's lists for each crawler, from the figures of the `crawls` command."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from emit.core.columns import LISTED
from emit.core.sql import literal
from emit.core.workspace import Workspace
from emit.report.crawls import CrawlerFigures, Crawls
from emit.report.lists import (
    Field,
    Group,
    Kind,
    Listing,
    Sheet,
    file_for,
    slug,
    unchecked,
)
from emit.report.urls import OF_PAGES
from logpipe.settings.schema import Settings

_MAX_CRAWLERS = 60  # Each is a bit of one integer.
_MIN_PAGES_FOR_WASTE = 10_000  # Engines crawl a smaller site whole, whatever else they try.
_WASTED = (
    Field("url", "URL", Kind.URL),
    Field("crawler", "Crawler", Kind.TEXT, "regexp_replace(crawler, '^\\W+', '')"),
    Field("errors", "Errors", Kind.NUMBER),
    Field("redirects", "Redirects", Kind.NUMBER),
    Field("unlisted", "Crawls while not listed", Kind.NUMBER),
    Field("last_status", "Logged status", Kind.CODE),
    Field("last_crawl", "Last crawled", Kind.TIME, "last_at"),
)


class Crawler(NamedTuple):
    figures: CrawlerFigures
    id: str
    bit: int
    is_main: bool  # what it misses belongs on the to-do list


def crawlers_of(crawls: Crawls) -> list[Crawler]:
    """Return the crawlers to show: Googlebot and the top search engine, then the busiest."""
    engines = (one.name for one in crawls.crawlers if one.kind == "search" and one.crawls)
    main = {"googlebot", next(engines, "")}
    found = sorted(crawls.crawlers, key=lambda one: one.name not in main)[:_MAX_CRAWLERS]
    return [Crawler(one, slug(one.name), 1 << n, one.name in main) for n, one in enumerate(found)]


def with_crawls(work: Workspace, rows: str, crawls: Crawls, crawlers: Sequence[Crawler]) -> str:
    """Add to the catalog's rows which crawlers have `fetched` each, and which are `waiting`.

    Both are bit sets, so that one join serves all crawlers.
    """
    if not crawlers:
        return f"SELECT *, NULL::VARCHAR AS crawled_by FROM ({rows})"
    bit = " ".join(f"WHEN {literal(one.figures.name)} THEN {one.bit}::BIGINT" for one in crawlers)
    marks = work.table(
        "crawl_marks",
        f"""SELECT hash(url) AS url_id, bit_or(bit) AS fetched, if(max(changed_at) IS NULL, 0,
            ~bit_or(if(is_new OR ok_at >= changed_at, coalesce(bit, 0), 0))) AS waiting
        FROM (
            SELECT url, ok_at, CASE crawler {bit} END AS bit FROM {crawls.by_url}
            WHERE ok_at IS NOT NULL AND url IS NOT NULL
        ) FULL JOIN {crawls.changes} USING (url) GROUP BY url_id""",
    )
    names = ", ".join(f"if(fetched & {one.bit} > 0, '{one.id}', NULL)" for one in crawlers)
    return f"""SELECT * EXCLUDE (url_id),
            if(fetched > 0, concat_ws(' ', {names}), NULL) AS crawled_by
        FROM ({rows}) LEFT JOIN {marks} ON url_id = hash(url)"""


def crawler_lists(crawls: Crawls, crawlers: Sequence[Crawler]) -> Iterator[Listing]:
    """Yield lists for the sheet of URLs."""
    caveat = "Crawls that an earlier release stored have no name." if crawls.unnamed else ""
    pages = partial(Listing, group=Group.CRAWLERS, shows=OF_PAGES, noun="page", caveat=caveat)
    since = time.strftime("%Y-%m-%d", time.gmtime(max(0, crawls.since)))
    for one in crawlers:
        title, has_fetched = one.figures.title, f"coalesce(fetched, 0) & {one.bit} > 0"
        yield pages(
            f"uncrawled-{one.id}",
            f"Not crawled by {title}",
            f"{LISTED} AND NOT {has_fetched}",
            f"The log shows no visit by {title} to these pages since {since}. If that search "
            "engine matters to you, submit the sitemap to it, and link to them from other pages.",
            is_task=one.is_main,
            in_csv=f"listed is true and crawled_by lacks {one.id}",
        )
        yield pages(
            f"crawled-{one.id}",
            f"Crawled by {title}",
            f"{LISTED} AND {has_fetched}",
            "A crawl does not prove that a page is in the index.",
            in_csv=f"listed is true and crawled_by has {one.id}",
        )
        yield pages(
            f"waiting-{one.id}",
            f"Changed since {title} last came",
            # A page's first date is no news, so it must have entered the delta sitemap.
            f"coalesce(waiting, 0) & {one.bit} > 0 AND changed_at IS NOT NULL",
            "These pages are new or were edited, and it has not fetched them since. That can take "
            "days. For an urgent one, ask for a crawl in the search engine's webmaster tools.",
            # If it never came, the list of pages not crawled says so already.
            is_task=one.is_main and one.figures.crawls > 0,
        )


def wasted_sheet(crawls: Crawls, crawlers: Sequence[Crawler]) -> Sheet:
    wasteful = [one for one in crawlers if wasted_crawls(one.figures)]
    lists = [
        Listing(
            f"wasted-{one.id}",
            f"Where {one.figures.title} wastes crawls",
            f"crawler = {literal(one.figures.name)}",
            "It spent time on errors, redirects and URLs that are not listed. That matters only on "
            "a large site. Correct the links that lead there, or disallow them in robots.txt.",
            group=Group.CRAWLERS,
            shows=[field.name for field in _WASTED if field.name != "crawler"],
            is_task=one.is_main and crawls.listed >= _MIN_PAGES_FOR_WASTE,
            in_csv=f"crawler is {one.figures.name}",
        )
        for one in wasteful
    ]
    waste = "errors + redirects + unlisted"
    rows = f"(FROM {crawls.by_url} WHERE {waste} > 0)"
    return Sheet(file_for("wasted"), rows, _WASTED, lists, "url, crawler", weight=waste, stake="0")


def wasted_crawls(figures: CrawlerFigures) -> int:
    return figures.wasted.errors + figures.wasted.redirects + figures.wasted.unlisted


def crawl_gaps(settings: Settings, crawls: Crawls, *, has_log: bool) -> list[Sheet]:
    if not has_log:
        remedy = "No request for this site has been logged. Ingest its log, or install the pipe."
        return [unchecked("crawls", Group.CRAWLERS, "Whether search engines came", remedy)]
    warnings = list(crawls.warnings)
    if not settings.ranges_folder and not any(one.unchecked for one in crawls.crawlers):
        warnings.append("An impostor would count too. Set VerifyCrawlers=1 or CrawlerRanges.")
    title = "Who the crawlers really are"
    return [unchecked("crawlers", Group.CRAWLERS, title, " ".join(warnings))] if warnings else []
