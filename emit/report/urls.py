"""Declares the sheet of all URLs, urls.csv, and the lists that need only the catalog."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from emit.core.columns import LISTED, STATUS, in_delta
from emit.core.remedies import Finding, cause, remedy
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.report.lists import Field, Group, Kind, Listing, Sheet, slug, unchecked
from logpipe.reasons import Reason
from logpipe.settings.schema import Site

CSV_NAME = "urls.csv"
_STATUS = f"nullif({STATUS.number}, 0)"
# Released columns keep their names and places, so a new one goes at the end.
FIELDS = (
    Field("url", "URL", Kind.URL),
    Field("listed", "Listed", Kind.FLAG, f"({LISTED})"),
    Field("reason", "Outcome", Kind.REASON),
    Field("stands_for", "Stands for", Kind.URL, "page"),
    Field("visits", "Visits", Kind.NUMBER, "page_visits"),
    Field("crawls", "Crawls by all bots", Kind.NUMBER, "page_crawls"),
    Field("last_status", "Logged status", Kind.CODE, _STATUS),
    Field("priority", "Priority", Kind.HUNDREDTHS),
    Field("lastmod", "Modified", Kind.TIME),
    Field("evidence", "Evidence", Kind.TEXT),
    Field("last_ok", "Last served", Kind.TIME, "ok_at"),
    Field("last_search_crawl", "Last crawled", Kind.TIME, "search_at"),
    Field("in_404_sitemap", "In the 404 sitemap", Kind.FLAG, "in_404"),
    Field("failed_requests", "Failed requests", Kind.NUMBER, "coalesce(failures, 0)"),
    Field("section", "Section", Kind.URL),
    Field("depth", "Clicks", Kind.NUMBER),
    Field("crawled_by", "Crawled by", Kind.TEXT),
    Field("leads_to", "Leads to", Kind.URL, is_exported=False),
    Field("finding", "Finding", Kind.TEXT, is_exported=False),
    Field("was_read", "Was read", Kind.FLAG, "was_public", is_exported=False),
)
OF_PAGES = ("url", "visits", "crawls", "priority", "lastmod")
OF_OTHERS = ("url", "reason", "visits", "crawls", "failed_requests", "last_status")
OF_ERRORS = ("url", "visits", "failed_requests", "last_status", "last_ok")
# Reasons that keep out what is otherwise a page, and are easily unintended.
_WORTH_A_LOOK = (
    *(Reason.NOINDEX, Reason.ROBOTS, Reason.CANONICAL_ELSEWHERE, Reason.CANONICAL_OUT),
    *(Reason.SHELL, Reason.CATCH_ALL, Reason.NO_CONTENT, Reason.UNCONFIRMED),
)
_MAX_HOPS = 3


def with_real_reasons(work: Workspace, urls: Relation, reasons: Counter[str]) -> str:
    """Query the rows, giving a duplicate of a page that is itself left out that page's reason."""
    if not reasons[Reason.DUPLICATE]:
        return f"FROM {urls}"
    unlisted = work.table(
        "unlisted",
        f"""SELECT url, reason, page FROM {urls} WHERE NOT {LISTED}
        AND url IN (SELECT page FROM {urls} WHERE reason = '{Reason.DUPLICATE}')""",
    )
    ends = work.table(
        "ends",
        f"""WITH RECURSIVE walk AS (
            SELECT url AS named, url AS last, reason AS last_reason, page AS next, 1 AS hops
            FROM {unlisted} UNION ALL
            SELECT named, next, reason, page, hops + 1 FROM walk LEFT JOIN {unlisted} ON url = next
            WHERE last_reason = '{Reason.DUPLICATE}' AND next IS NOT NULL AND hops < {_MAX_HOPS}
        )
        SELECT DISTINCT ON (named) named, last, last_reason FROM walk ORDER BY named, hops DESC""",
    )
    is_duplicate = f"reason = '{Reason.DUPLICATE}'"
    return f"""SELECT urls.* REPLACE (
            if({is_duplicate}, coalesce(last_reason, reason), reason) AS reason,
            if({is_duplicate}, coalesce(last, page), page) AS page)
        FROM {urls} AS urls LEFT JOIN {ends} ON named = page"""


def url_sheet(rows: Relation, size: int, lists: Sequence[Listing]) -> Sheet:
    """Return the sheet of URLs. `rows` has the catalog's columns, and those of FIELDS."""
    weight = f"page_visits + if({LISTED}, 0, coalesce(failures, 0))"
    return Sheet(CSV_NAME, str(rows), FIELDS, lists, weight=weight, size=size)


def page_lists(site: Site, now: int) -> Iterator[Listing]:
    pages = partial(Listing, group=Group.PAGES, shows=OF_PAGES)
    explain = "To learn more about a URL, run traffic-sitemap explain URL."
    shows = (*OF_OTHERS, "priority", "lastmod")
    yield pages("all", "All URLs", "true", explain, shows=shows, in_csv="any row")
    yield pages("listed", "Listed pages", LISTED, explain, in_csv="listed is true")
    yield pages(
        "delta",
        "New or changed pages",
        in_delta(site, now),
        "They are also in the delta sitemap, a short one that search engines can check quickly. "
        "Nothing to do.",
    )
    yield pages(
        "left-out", "Left out", f"NOT {LISTED}", explain, shows=OF_OTHERS, in_csv="listed is false"
    )
    yield pages(
        "gone",
        "URLs in the 404 sitemap",
        "in_404",
        "They answer 404 or 410, and are kept in a sitemap of their own. Nothing to do. To have "
        "search engines drop them sooner, submit that file too.",
        shows=OF_ERRORS,
        in_csv="in_404_sitemap is true",
    )

    def task(list_id: str, title: str, finding: str) -> Listing:
        where = f"finding = '{finding}'"
        return pages(list_id, title, where, remedy(finding), shows=OF_ERRORS, is_task=True)

    moved = task("moved", "Moved pages that need a redirect", Finding.MOVED)
    yield replace(moved, shows=("url", "leads_to", "failed_requests"), noun="page")
    yield task("lost", "Once a page, now 404", Reason.GONE)
    yield task("never-there", "Asked for, but never there", Finding.NEVER_THERE)
    yield replace(task("missing-files", "Missing files", Finding.MISSING_FILE), noun="file")
    yield pages(
        "server-errors",
        "Last answered with a server error",
        f"{_STATUS} >= 500 AND coalesce(reason = '{Reason.NEVER_OK}', true)",
        "Search engines crawl a failing site less. Look them up in your web server's error log.",
        shows=OF_ERRORS,
        is_task=True,
    )
    yield pages(
        "held",
        "Pages that are about to expire together",
        "held_as IS NOT NULL",
        "So many pages lost their visits at once that the log may have stopped, so they stay "
        "listed for now. Run traffic-sitemap doctor. If they are meant to go, run "
        "traffic-sitemap emit --force.",
        is_task=True,
    )
    yield pages(
        "uninspected",
        "Listed pages that were never read",
        f"{LISTED} AND NOT was_public",
        "Nothing to do: each run reads more of them. To read more at once, raise MaxInspectionSec."
        if site.origin
        else "To have them read, set Origin to your web server's address.",
        is_gap=site.origin is not None,
    )


def origin_gaps(site: Site) -> list[Sheet]:
    known = "the log and the files" if site.wwwhost else "the log"
    advice = (
        f"No page was fetched, so errors, noindex, canonicals and edits are known only from "
        f"{known}. To check them, set Origin to your web server's address."
    )
    return (
        []
        if site.origin
        else [unchecked("origin", Group.PAGES, "What the pages themselves say", advice)]
    )


def reason_lists(reasons: Counter[str]) -> Iterator[Listing]:
    for reason in sorted(reasons):
        advice = remedy(reason)
        if reason == Reason.ASSET:  # One that is served is seldom stored, so most are 404s.
            advice = f"{cause(reason)} Those that are wanted but gone are under Missing files."
        yield Listing(
            f"reason-{slug(reason)}",
            f"Left out: {reason}",
            f"reason = {literal(reason)}",
            advice,
            group=Group.REASONS,
            shows=OF_OTHERS,
            label=reason,
            is_task=reason in _WORTH_A_LOOK,
            in_csv=f"reason is '{reason}'",
        )
