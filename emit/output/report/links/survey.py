"""What the report asks of the link graph. Every answer is bounded, whatever the site's size."""

from collections.abc import Iterator
from typing import NamedTuple

from emit.core.catalog import Catalog
from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from emit.decide.graph import LinkGraph, link_graph
from emit.output.report.queries import Page, Pages
from emit.pages.static import StaticFiles
from emit.pages.store import read_inspected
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


class LinkMap(NamedTuple):
    graph: LinkGraph
    pages: Relation  # id, url, depth, visits, is_listed, is_broken, is_orphan
    broken: Relation  # written, target, cause
    unread: int


def map_site(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> LinkMap:
    inspected = read_inspected(work, catalog)
    graph = link_graph(
        work, urls, inspected, ignore_case=catalog.state.ignore_case, base_path=site.base_path
    )
    fileless = work.load("fileless", "written VARCHAR", _fileless(work, site, urls, graph.ends))
    broken = work.table(
        "broken",
        f"""SELECT written, target, if(gone.url IS NULL, '{_NO_FILE}', '{Reason.GONE}') AS cause
        FROM {graph.ends}
        LEFT JOIN (SELECT url FROM {urls} WHERE reason = '{Reason.GONE}') AS gone ON url = target
        WHERE gone.url IS NOT NULL OR written IN (FROM {fileless})""",
    )
    pages = work.table(
        "pages",
        f"""SELECT hash(url) AS id, url, depth, coalesce(page_visits, 0) AS visits,
            urls.url IS NOT NULL AND reason IS NULL AS is_listed,
            NOT is_listed AND url IN (SELECT target FROM {broken}) AS is_broken,
            is_listed AND page_visits > 0 AND url <> ?
                AND hash(url) NOT IN (SELECT target FROM {graph.hyperlinks}) AS is_orphan
        FROM (SELECT url FROM {graph.nodes} UNION SELECT url FROM {urls} WHERE reason IS NULL)
        LEFT JOIN {urls} AS urls USING (url)""",
        graph.home,
    )
    unread = work.value(f"""SELECT count(*) FROM {urls}
        ANTI JOIN (FROM {inspected} WHERE contains(details, 'links')) USING (url)
        WHERE coalesce(reason = '{Reason.UNCONFIRMED}', true)""")
    return LinkMap(graph, pages, broken, unread)


def _fileless(work: Workspace, site: Site, urls: Relation, ends: Relation) -> Iterator[str]:
    """Links to HTML files that are missing, unless the server has shown that it has an answer."""
    if site.origin or not site.wwwhost:
        return
    files = StaticFiles(site.wwwhost, base_path=site.base_path)
    # `find` passes over hidden names and encoded slashes, so it cannot tell of those.
    query = f"""SELECT written, path
        FROM (SELECT written, split_part(written, '?', 1) AS path FROM {ends})
        ANTI JOIN (
            SELECT {PATH} AS path FROM {urls} WHERE ok_at IS NOT NULL
                OR coalesce(reason IN ('{Reason.REDIRECT}', '{Reason.DENIED}'), true)
        ) USING (path)
        WHERE regexp_matches(path, '(?i)[.]html?$') AND NOT regexp_matches(path, '/[.]|%2F')"""
    for written, path in work.stream(query):
        if site.path_within(path) and not files.find(path):
            yield f"{written}\n"


def survey(work: Workspace, links: LinkMap) -> Survey:
    broken = work.count(links.broken)
    orphans = work.rows(f"""SELECT url, visits FROM {links.pages} WHERE is_orphan
        ORDER BY visits DESC, url LIMIT {ORPHAN_ROWS}""")
    return Survey(
        work.count(links.graph.hyperlinks),
        _depths(work, links.pages),
        Pages(work.count(links.pages, "is_orphan"), [Page(*row) for row in orphans]),
        _most_linked_broken(work, links) if broken else [],
        broken,
        links.unread,
    )


def _depths(work: Workspace, pages: Relation) -> list[tuple[str, int]]:
    names = {None: "No path", 0: "Home page", 1: "1 click", _DEEPEST_ROW: f"{_DEEPEST_ROW} or more"}
    clicks = f"if(depth > {_DEEPEST_ROW}, {_DEEPEST_ROW}, depth)"
    rows = work.rows(f"""SELECT {clicks} AS clicks, count(*)
        FROM {pages} WHERE is_listed GROUP BY clicks ORDER BY clicks NULLS LAST""")
    return [(names.get(clicks, f"{clicks} clicks"), count) for clicks, count in rows]


def _most_linked_broken(work: Workspace, links: LinkMap) -> list[Broken]:
    held = work.table(
        "held",
        f"""SELECT DISTINCT source, written
        FROM {links.graph.anchors} SEMI JOIN {links.broken} USING (written)""",
    )
    rows = work.rows(f"""WITH worst AS (
            SELECT written, count(*) AS holders FROM {held} GROUP BY written
            ORDER BY holders DESC, written LIMIT {BROKEN_ROWS}
        )
        SELECT written, target, cause, holders,
            min_by(url, {{'rank': -visits, 'url': url}}, {HOLDERS})
        FROM worst JOIN {links.broken} USING (written) JOIN {held} USING (written)
        JOIN {links.pages} ON id = source
        GROUP BY ALL ORDER BY holders DESC, written""")
    return [Broken(*row) for row in rows]
