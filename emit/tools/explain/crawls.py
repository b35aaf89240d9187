"""Formats the crawlers' figures for `crawls` and `explain`."""

from collections.abc import Iterator

from emit.core.sql import literal
from emit.core.workspace import Workspace
from emit.report.crawls import BY_URL, CrawlerFigures, Crawls, Delays
from emit.report.summary import counted
from emit.report.text import duration, share
from emit.store.catalog import Catalog, Table
from emit.store.damage import is_readable
from emit.tools.explain.inspections import moment
from logpipe.errors import printable
from logpipe.settings.schema import Site


def crawl_lines(site: Site, crawls: Crawls) -> Iterator[str]:
    yield f"{site.base_url}: {counted(crawls.listed, 'page')} listed"
    yield f"Crawls since {moment(crawls.since)}"
    for one in crawls.crawlers:
        yield ""
        proofs = f"{one.verified:,} verified, {one.unchecked:,} unchecked"
        impostors = f", besides {one.impostors:,} by impostors" if one.impostors else ""
        yield f"{printable(one.title, 60)}: {counted(one.crawls, 'crawl')} ({proofs}){impostors}"
        for label, text in _facts(one, crawls.listed):
            yield f"  {label + ':':11} {text}"


def describe_crawls(work: Workspace, catalog: Catalog, url: str) -> str:
    """Name the URL's crawlers, as of the last generation."""
    if not ((file := catalog.file(Table.CRAWLS)) and is_readable(work, file)):
        return ""
    rows = work.rows(f"""SELECT crawler, crawls, last_at, last_status
        FROM ({BY_URL.read(file)}) WHERE url = {literal(url)} ORDER BY crawls DESC, 1""")
    return "; ".join(
        f"{printable(name, 60)} {crawls:,}, last {status} at {moment(at)}"
        for name, crawls, at, status in rows
    )


def _facts(one: CrawlerFigures, listed: int) -> Iterator[tuple[str, str]]:
    if one.coverage is not None:
        percent = share(one.crawled_pages, listed)
        yield "Coverage", f"{one.crawled_pages:,} of {listed:,} listed pages ({percent})"
    yield "Edits", _delays(one.edits)
    yield "New pages", _delays(one.new_pages)
    if one.last_crawl_at:
        wasted = one.wasted
        others = f"{wasted.redirects:,} on redirects, {wasted.unlisted:,} on unlisted URLs"
        yield "Wasted", f"{wasted.errors:,} on errors, {others}"
        yield "Last crawl", moment(one.last_crawl_at)
    at = one.sitemap_fetched_at
    yield "Sitemap", f"last fetched {moment(at)}" if at else "not fetched"


def _delays(delays: Delays) -> str:
    if delays.median_sec is None or delays.slowest_sec is None:
        return f"none crawled, {delays.waiting:,} waiting" if delays.waiting else "none"
    times = f"median {duration(delays.median_sec)}, slowest {duration(delays.slowest_sec)}"
    return f"{delays.crawled:,} crawled ({times}), {delays.waiting:,} waiting"
