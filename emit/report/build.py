"""Collects the data that a site's report shows.

To add a list, declare a `Listing` on a sheet. It then has its count, its place in the table, its
export and, with `is_task` or `is_gap`, its line at the top of the page.
"""

from collections import Counter
from dataclasses import dataclass

from emit.core.workspace import SMALL_ROWS, Relation, Workspace
from emit.inspect.learned import Learned
from emit.job import Run
from emit.report import crawlers as crawled
from emit.report.crawls import Crawls, measure_crawls
from emit.report.findings import with_findings
from emit.report.links.graph import LinkMap, read_link_map
from emit.report.links.lists import link_sheets, linked_page_lists, no_links, unread_caveat
from emit.report.lists import Group, Sheet
from emit.report.proof_lists import masked, review_lists
from emit.report.query import ListResult, query_lists
from emit.report.results import SiteResult
from emit.report.sections import find_sections
from emit.report.urls import (
    origin_gaps,
    page_lists,
    reason_lists,
    url_sheet,
    with_real_reasons,
)
from emit.report.week import week_sheet
from emit.store.catalog import Catalog
from emit.store.opening import read_catalog
from emit.store.state import History, HistoryEntry
from emit.traffic.overview import Lines, Overview
from logpipe.settings.schema import Site


@dataclass(frozen=True, slots=True)
class Report:
    result: SiteResult
    catalog: Catalog
    lines: Lines
    history: list[HistoryEntry]
    crawls: Crawls
    crawlers: list[crawled.Crawler]  # empty without a log
    links: LinkMap | None
    sheets: list[Sheet]
    lists: dict[str, ListResult]

    def tasks(self) -> list[ListResult]:
        found = (one for one in self.lists.values() if one.listing.is_task and one.total)
        return sorted(found, key=lambda one: (-one.stake, -one.total))

    def doubts(self) -> list[str]:
        """Return the warnings that the sitemap is probably wrong. They are tasks too."""
        return list(self.catalog.get(Learned).doubts)

    def reviews(self) -> list[ListResult]:
        return [one for one in self.lists.values() if one.listing.is_review and one.total]

    def gaps(self) -> list[ListResult]:
        """Return what was not checked."""
        return [
            one
            for one in self.lists.values()
            if one.listing.where is None or (one.listing.is_gap and one.total)
        ]

    def group(self, group: Group) -> list[ListResult]:
        """Return the group's lists that have rows."""
        return [one for one in self.lists.values() if one.listing.group is group and one.total]


def build_report(
    run: Run, work: Workspace, overview: Overview, visits: Relation, site: Site, now: int
) -> Report:
    """Collect the data for a site's report. `visits` is the whole ring."""
    run.progress.stage(f"Reporting on {site.key}")
    catalog = read_catalog(run.data.catalog(site.key))
    history = catalog.get(History).generations
    urls = catalog.latest_rows(work)
    reasons = Counter(dict(work.rows(f"SELECT reason, count(*) FROM {urls} GROUP BY reason")))
    size, listed = reasons.total(), reasons.pop(None, 0)
    result = SiteResult(site, now, overview.newest_visit(site), listed, left_out=reasons)
    if is_small := size <= SMALL_ROWS:
        urls = work.table("urls", f"FROM {urls}")

    crawls = measure_crawls(work, site, urls, visits, overview.stored_names(site), now)
    has_log = result.newest_visit_at is not None
    crawlers = crawled.crawlers_of(crawls) if has_log else []
    sections = find_sections(work, site, urls, listed=listed, ignore_case=catalog.log.ignore_case)
    lists = list(page_lists(site, now))
    lists += crawled.crawler_lists(crawls, crawlers)
    lists += review_lists(work, catalog, site, urls)
    others = [*origin_gaps(site), week := week_sheet(work, catalog, history, now)]
    others.append(crawled.wasted_sheet(crawls, crawlers))
    if links := read_link_map(work, catalog, site, urls) if site.keeps_links else None:
        caveat = unread_caveat(work, links)
        lists += linked_page_lists(site, links, caveat)
        others += link_sheets(work, site, links, caveat)
    else:
        others.append(no_links(site))
    others += crawled.crawl_gaps(run.settings, crawls, has_log=has_log)

    explained = with_findings(work, catalog, urls, with_real_reasons(work, urls, reasons))
    query = f"SELECT *, {sections.sql} AS section FROM ({explained})"
    rows = work.table_if(is_small, "report", crawled.with_crawls(work, query, crawls, crawlers))
    sheets = [url_sheet(rows, size, [*lists, *reason_lists(reasons), *sections.lists]), *others]
    sheets = masked(work, urls, sheets, week)
    parts = (result, catalog, overview.lines(), history, crawls, crawlers, links, sheets)
    return Report(*parts, query_lists(work, sheets))
