"""What the report asks of the link graph. Every answer is bounded, whatever the site's size."""

from collections.abc import Iterator
from typing import NamedTuple

from emit.core.catalog import Catalog
from emit.core.workspace import Workspace
from emit.decide.graph import HOME, show_hyperlinks
from emit.output.report.queries import Page, Pages
from emit.pages.static import StaticFiles
from emit.pages.store import show_inspected
from emit.traffic.merge import PATH
from logpipe.reasons import Reason
from logpipe.settings.schema import Site

ORPHAN_ROWS, BROKEN_ROWS, HOLDERS = 10, 50, 5
_DEEPEST_ROW = 10
_NO_FILE = "no such file"


class Broken(NamedTuple):
    written: str
    target: str
    cause: str
    holders: int
    first_holders: list[str]


class Survey(NamedTuple):
    links: int
    depths: list[tuple[str, int]]
    orphans: Pages
    broken: list[Broken]
    broken_total: int
    unread: int  # pages whose links are unknown


def show_graph(work: Workspace, catalog: Catalog, site: Site) -> None:
    """From the view `urls`, make `hyperlinks`, `broken` and `graph`, which has a row a page."""
    show_inspected(work, catalog)
    show_hyperlinks(work, "urls", ignore_case=catalog.state.ignore_case)
    work.load("fileless", "written VARCHAR", _fileless(work, site))
    work.table(
        "broken",
        f"""SELECT written, target, if(gone.url IS NULL, '{_NO_FILE}', '{Reason.GONE}') AS cause
        FROM ends
        LEFT JOIN (SELECT url FROM urls WHERE reason = '{Reason.GONE}') AS gone ON url = target
        WHERE gone.url IS NOT NULL OR written IN (FROM fileless)""",
    )
    work.table(
        "graph",
        f"""WITH pages AS (
            SELECT url FROM nodes UNION SELECT url FROM urls WHERE reason IS NULL
        )
        SELECT hash(url) AS id, url, depth, coalesce(page_visits, 0) AS visits,
            urls.url IS NOT NULL AND reason IS NULL AS is_listed,
            NOT is_listed AND url IN (SELECT target FROM broken) AS is_broken,
            is_listed AND page_visits > 0 AND url <> {HOME}
                AND hash(url) NOT IN (SELECT target FROM hyperlinks) AS is_orphan
        FROM pages LEFT JOIN urls USING (url)""",
    )


def _fileless(work: Workspace, site: Site) -> Iterator[str]:
    """Links to HTML files that are missing, unless the server has shown that it has an answer."""
    if site.origin or not site.wwwhost:
        return
    files = StaticFiles(site.wwwhost)
    # `find` passes over hidden names and encoded slashes, so it cannot tell of those.
    query = f"""SELECT written, path
        FROM (SELECT written, split_part(written, '?', 1) AS path FROM ends)
        ANTI JOIN (
            SELECT {PATH} AS path FROM urls WHERE ok_at IS NOT NULL
                OR coalesce(reason IN ('{Reason.REDIRECT}', '{Reason.DENIED}'), true)
        ) USING (path)
        WHERE regexp_matches(path, '(?i)[.]html?$') AND NOT regexp_matches(path, '/[.]|%2F')"""
    for written, path in work.stream(query):
        if not files.find(path):
            yield f"{written}\n"


def survey(work: Workspace) -> Survey:
    """After `show_graph`."""
    links, orphans, broken, unread = work.rows(f"""SELECT (SELECT count(*) FROM hyperlinks),
        (SELECT count(*) FROM graph WHERE is_orphan), (SELECT count(*) FROM broken),
        (SELECT count(*) FROM urls
            ANTI JOIN (FROM inspected WHERE contains(details, 'links')) USING (url)
            WHERE coalesce(reason = '{Reason.UNCONFIRMED}', true))""")[0]
    first = work.rows(f"""SELECT url, visits FROM graph WHERE is_orphan
        ORDER BY visits DESC, url LIMIT {ORPHAN_ROWS}""")
    return Survey(
        links,
        _depths(work),
        Pages(orphans, [Page(*row) for row in first]),
        _most_linked_broken(work) if broken else [],
        broken,
        unread,
    )


def _depths(work: Workspace) -> list[tuple[str, int]]:
    names = {None: "No path", 0: "Home page", 1: "1 click", _DEEPEST_ROW: f"{_DEEPEST_ROW} or more"}
    clicks = f"if(depth > {_DEEPEST_ROW}, {_DEEPEST_ROW}, depth)"
    rows = work.rows(f"""SELECT {clicks} AS clicks, count(*)
        FROM graph WHERE is_listed GROUP BY clicks ORDER BY clicks NULLS LAST""")
    return [(names.get(clicks, f"{clicks} clicks"), pages) for clicks, pages in rows]


def _most_linked_broken(work: Workspace) -> list[Broken]:
    work.table(
        "held", "SELECT DISTINCT source, written FROM anchors SEMI JOIN broken USING (written)"
    )
    rows = work.rows(f"""WITH worst AS (
            SELECT written, count(*) AS holders FROM held GROUP BY written
            ORDER BY holders DESC, written LIMIT {BROKEN_ROWS}
        )
        SELECT written, target, cause, holders,
            min_by(url, {{'rank': -visits, 'url': url}}, {HOLDERS})
        FROM worst JOIN broken USING (written) JOIN held USING (written) JOIN graph ON id = source
        GROUP BY ALL ORDER BY holders DESC, written""")
    return [Broken(*row) for row in rows]
