"""Declares the sheet of all URLs, urls.csv, and the lists that need only the catalog."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from emit.core.columns import LISTED, STATUS, in_delta
from emit.core.facts import SiteFacts
from emit.core.reasons import remedy
from emit.core.sql import PATH, literal, one_of
from emit.core.workspace import Relation, Workspace
from emit.decide.missing import MANGLED, outside_scans
from emit.report.lists import Field, Group, Kind, Listing, Sheet, slug, unchecked
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason
from logpipe.rules.content import ASSET_EXTENSIONS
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
    Field("crawls", "Crawls", Kind.NUMBER, "page_crawls"),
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
)
OF_PAGES = ("url", "visits", "crawls", "priority", "lastmod")
OF_OTHERS = ("url", "reason", "visits", "crawls", "failed_requests", "last_status")
OF_ERRORS = ("url", "visits", "failed_requests", "last_status", "last_ok")
_WAS_A_PAGE = "(ok_at IS NOT NULL OR was_public OR page_visits > 0)"
# Reasons that keep out what is otherwise a page, and are easily unintended.
_WORTH_A_LOOK = (
    *(Reason.NOINDEX, Reason.ROBOTS, Reason.CANONICAL_ELSEWHERE, Reason.CANONICAL_OUT),
    *(Reason.SHELL, Reason.CATCH_ALL, Reason.NO_CONTENT, Reason.UNCONFIRMED),
)
_MAX_HOPS = 3

_IS_FILE = one_of("reason", (Reason.ASSET, Reason.PDF, Reason.NOT_A_PAGE))
_FILE_NAME = rf"(?i)\.(?:{'|'.join(sorted(ASSET_EXTENSIONS))})$"
# Names that are asked for without any link to them.
_GUESSED = "|".join(
    (
        # By scanners: secrets, backups, and the files that give away a program's version.
        r"/\.|/(?:web-inf|meta-inf|node_modules|wp-includes|wp-content/(?:plugins|themes))/",
        r"\.(?:env|ini|conf|cfg|config|properties|ya?ml|toml|log|lock|pem|key|p12|pfx|axd|inc)$",
        r"\.(?:sql|db|sqlite|mdb|dump|bak|old|orig|swp|tmp)(?:\.\w+)?$",
        r"/(?:backups?|config|credentials|secrets?|composer|package|wlwmanifest)[./]",
        r"^/[^/]*\.(?:zip|rar|7z|tar|t?gz|bz2|json)$",
        # By browsers and crawlers, on every site.
        r"^/(?:apple-touch-icon[^/]*|favicon\.\w+|browserconfig\.xml|sitemap[^/]*|[\w-]+\.txt)$",
    )
)
_MANY_REQUESTS = 10  # Installers and download scripts are no browsers, but they keep asking.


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
    """Return the sheet of URLs. `rows` has the catalog's columns, `section` and `crawled_by`."""
    weight = f"page_visits + if({LISTED}, 0, coalesce(failures, 0))"
    return Sheet(CSV_NAME, str(rows), FIELDS, lists, weight=weight, size=size)


def page_lists(site: Site, now: int) -> Iterator[Listing]:
    pages = partial(Listing, group=Group.PAGES, shows=OF_PAGES)
    explain = "For the whole story of one, run traffic-sitemap explain URL."
    shows = (*OF_OTHERS, "priority", "lastmod")
    yield pages("all", "All URLs", "true", explain, shows=shows, in_csv="any row")
    yield pages("listed", "Listed pages", LISTED, explain, in_csv="listed is true")
    yield pages(
        "delta",
        "New or changed pages",
        in_delta(site, now),
        "They are in the delta sitemap, which asks search engines to come first to them.",
    )
    yield pages(
        "left-out", "Left out", f"NOT {LISTED}", explain, shows=OF_OTHERS, in_csv="listed is false"
    )
    yield pages(
        "gone",
        "URLs in the 404 sitemap",
        "in_404",
        "Search engines are asked to visit them, and so to drop them.",
        shows=OF_ERRORS,
        in_csv="in_404_sitemap is true",
    )
    yield pages(
        "lost",
        "Once a page, now 404",
        f"reason = '{Reason.GONE}' AND {_WAS_A_PAGE}",
        "Restore each page, or redirect it to the one that replaces it.",
        shows=OF_ERRORS,
        is_task=True,
    )
    yield pages(
        "never-there",
        "Asked for, but never there",
        f"in_404 AND NOT {_WAS_A_PAGE}",
        "Correct the links that lead to them, or redirect each to the page that was meant.",
        shows=OF_ERRORS,
        is_task=True,
    )
    yield pages(
        "server-errors",
        "Last answered with a server error",
        f"{_STATUS} >= 500 AND coalesce(reason = '{Reason.NEVER_OK}', true)",
        "Look them up in the web server's error log. Search engines crawl a failing site less.",
        shows=OF_ERRORS,
        is_task=True,
    )
    yield pages(
        "held",
        "Listed only while their expiry is held",
        "held_as IS NOT NULL",
        "Check that traffic arrives. If they are meant to go, run emit --force.",
        is_task=True,
    )
    yield pages(
        "uninspected",
        "Listed pages that were never read",
        f"{LISTED} AND NOT was_public",
        "Later generations inspect more; MaxInspectionSec says for how long."
        if site.origin
        else "Set Origin to read them.",
        is_gap=site.origin is not None,
    )


def origin_gaps(site: Site) -> list[Sheet]:
    known = "the log and the files" if site.wwwhost else "the log"
    advice = f"Errors, noindex, canonicals and edits are known only from {known}. Set Origin."
    return [] if site.origin else [unchecked("origin", Group.PAGES, "What pages answer", advice)]


def reason_lists(reasons: Counter[str]) -> Iterator[Listing]:
    for reason in sorted(reasons):
        is_task, advice = reason in _WORTH_A_LOOK, remedy(reason)
        if is_task:
            advice = f"If they belong in the sitemap: {advice}"
        elif reason == Reason.ASSET:  # One that is served is seldom stored, so most are 404s.
            advice = "Files are not listed. Those that are wanted but gone are in Missing files."
        yield Listing(
            f"reason-{slug(reason)}",
            f"Left out: {reason}",
            f"reason = {literal(reason)}",
            advice,
            group=Group.REASONS,
            shows=OF_OTHERS,
            label=reason,
            is_task=is_task,
            in_csv=f"reason is '{reason}'",
        )


def missing_files(facts: SiteFacts) -> Listing:
    """List the images, downloads and other files that are requested but missing."""
    # A file with a query, such as font.woff?v=3, is left out for its own 404.
    is_file = f"""CASE WHEN {_IS_FILE} THEN true
        WHEN reason = '{Reason.GONE}' AND page IS NOT NULL
        THEN regexp_matches({PATH}, '{_FILE_NAME}') END"""
    is_wanted = f"""search_at IS NOT NULL OR failures >= {_MANY_REQUESTS}
        OR (person_at IS NOT NULL AND {outside_scans("person_at", facts)})"""
    is_guessed = f"regexp_matches(lower({PATH}), '{_GUESSED}|(?i){MANGLED}')"
    # CASE keeps the patterns away from all but the few rows that need them.
    where = f"""CASE WHEN {STATUS.number} IN {GONE_STATUSES} AND failures > 0 THEN
        CASE WHEN {is_file}
        THEN ok_at IS NOT NULL OR (({is_wanted}) AND NOT {is_guessed}) END END"""
    return Listing(
        "missing-files",
        "Missing files",
        where,
        "Restore each file, redirect it to the one that replaces it, or correct what links to it.",
        group=Group.PAGES,
        shows=OF_ERRORS,
        noun="file",
        is_task=True,
    )
