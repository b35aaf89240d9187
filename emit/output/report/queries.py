"""What the report asks of the catalog's rows. Every answer is bounded, whatever the site's size."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from emit.core.columns import LISTED, STATUS
from emit.core.sql import PATH, literal
from emit.core.workspace import Relation, Workspace
from logpipe.settings.schema import Site

TABLE_ROWS = 5000
_TABLE_LEFT_OUT_ROWS = 2000
_LIST_ROWS = 10
_SECTIONS = 18
UNCRAWLED = f"{LISTED} AND search_at IS NULL"
LOST = "in_404 AND ok_at IS NOT NULL"  # Once answered with a page.
_BY_VISITS = "ORDER BY page_visits DESC, page_crawls DESC, url"
_STATUS = f"nullif({STATUS.number}, 0)"
_CSV_FIXED_BYTES = 200  # A row's quotes, numbers, times and reason.


class Page(NamedTuple):
    url: str
    visits: int


class Pages(NamedTuple):
    total: int
    first: list[Page]


class Section(NamedTuple):
    name: str
    pages: int
    visits: int


class Totals(NamedTuple):
    visits: int
    uncrawled: int
    lost: int


def totals(work: Workspace, urls: Relation) -> Totals:
    """Count, in one pass, what `SiteResult` does not."""
    query = f"""SELECT coalesce(sum(page_visits) FILTER ({LISTED}), 0),
        count(*) FILTER ({UNCRAWLED}), count(*) FILTER ({LOST}) FROM {urls}"""
    return Totals(*work.rows(query)[0])


def most_visited(work: Workspace, urls: Relation, where: str, total: int) -> Pages:
    query = f"SELECT url, page_visits FROM {urls} WHERE {where} {_BY_VISITS} LIMIT {_LIST_ROWS}"
    return Pages(total, [Page(*row) for row in work.rows(query)] if total else [])


def top_pages(table: Sequence[tuple[Any, ...]]) -> list[Page]:
    """Pick the most visited pages from the result of `table_rows`, which saves a pass."""
    first = table[:_LIST_ROWS]
    return [Page(url, visits) for url, kind, visits, *_ in first if kind == "listed" and visits]


def sections(
    work: Workspace, urls: Relation, *, pages: int, visits: int, base_path: str = "/"
) -> list[Section]:
    """The largest folders, then the rest of the listed pages as one without a name."""
    found = _folders(work, urls, base_path)
    # One folder that holds most of the site, such as /en/, says more when opened.
    if found and found[0].name != base_path and 3 * found[0].pages > 2 * pages:
        opened, others = found[0], found[1:]
        inside = _folders(work, urls, opened.name, without_own_page=True)
        # Unless it falls into crumbs, as /item/ID/name does.
        if 2 * sum(section.pages for section in inside) > opened.pages:
            found = sorted([*inside, *others], key=lambda section: -section.pages)[:_SECTIONS]
    if rest := pages - sum(section.pages for section in found):
        found.append(Section("", rest, visits - sum(section.visits for section in found)))
    return found


def _folders(
    work: Workspace, urls: Relation, parent: str, *, without_own_page: bool = False
) -> list[Section]:
    # /about/ is a page of its parent, or a site of such pages would have a section for each.
    pattern = f"^((?:[^/?]*/){{{parent.count('/') + 1}}})[^?]"
    # So an opened folder's own page, which the folder above has counted, is left out here.
    below = f"AND {PATH} <> $1" if without_own_page else ""
    rows = work.rows(
        f"""SELECT greatest(regexp_extract(url, $2, 1), $1) AS folder,
            count(*) AS pages, sum(page_visits)
        FROM {urls} WHERE {LISTED} AND starts_with(url, $1) {below}
        GROUP BY folder ORDER BY pages DESC, folder LIMIT {_SECTIONS}""",
        parent,
        pattern,
    )
    return [Section(*row) for row in rows]


def table_rows(
    work: Workspace, urls: Relation, *, listed: int, left_out: int
) -> list[tuple[Any, ...]]:
    """The most requested listed URLs, then the others, in the order of the table's columns."""
    listed = min(listed, TABLE_ROWS - min(left_out, _TABLE_LEFT_OUT_ROWS))
    return [
        row
        for where, limit in ((LISTED, listed), (f"NOT {LISTED}", TABLE_ROWS - listed))
        for row in work.rows(f"""SELECT url, coalesce(reason, 'listed'), page_visits, page_crawls,
                {_STATUS}, priority, lastmod
            FROM {urls} WHERE {where} {_BY_VISITS} LIMIT {limit}""")
    ]


def csv_bytes(work: Workspace, urls: Relation, site: Site) -> int:
    """Return an upper bound of the CSV file's size."""
    fixed = _CSV_FIXED_BYTES + 2 * len(str(site.url))
    sizes = f"sum(strlen(url) + coalesce(strlen(page), 0) + {fixed})"
    return int(work.value(f"SELECT coalesce({sizes}, 0) + {fixed} FROM {urls}"))


def copy_csv(work: Workspace, urls: Relation, site: Site, path: Path, *, in_order: bool) -> None:
    """Write the CSV file. URLs are absolute, so no cell can start a formula."""
    base = literal(site.url)
    # A spreadsheet that splits at semicolons honours the quotes of the first column only.
    page = r"regexp_replace(page, ';([=+@-])', '%3B\1', 'g')"
    work.run(f"""COPY (
        SELECT {base} || url AS url, {LISTED} AS listed, reason, {base} || {page} AS stands_for,
            page_visits AS visits, page_crawls AS crawls, {_STATUS} AS last_status,
            (priority * 0.01)::DECIMAL(3, 2) AS priority, {_time("lastmod")} AS lastmod, evidence,
            {_time("ok_at")} AS last_ok, {_time("search_at")} AS last_search_crawl,
            in_404 AS in_404_sitemap
        FROM {urls} {"ORDER BY url" if in_order else ""}
    ) TO {literal(path)} (FORMAT csv, HEADER, FORCE_QUOTE (url, stands_for), USE_TMP_FILE false)""")


def _time(column: str) -> str:
    return f"strftime(make_timestamp({column} * 1000000), '%Y-%m-%dT%H:%M:%SZ')"
