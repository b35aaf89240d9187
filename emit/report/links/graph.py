"""Reads a site's link graph, and finds its broken links and orphan pages."""

from collections.abc import Iterator
from typing import NamedTuple

from emit.core.columns import LISTED, STATUS
from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from emit.decide.graph import LinkGraph, link_graph
from emit.inspect.rules import rules_in_force
from emit.inspect.static import StaticFiles
from emit.store.catalog import Catalog
from emit.store.inspections import read_inspections
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason
from logpipe.settings.schema import Site

_NO_FILE = "no such file"
_IS_GONE = f"reason = '{Reason.GONE}' OR (NOT {LISTED} AND {STATUS.number} IN {GONE_STATUSES})"
# A redirect proves nothing: the graph has followed those whose end is known.
_HAS_ANSWERED = f"""{LISTED} OR (reason <> '{Reason.REDIRECT}' AND (ok_at IS NOT NULL OR was_public
    OR reason IN ('{Reason.DENIED}', '{Reason.LOGIN_WALL}', '{Reason.NOT_A_PAGE}')))"""


class LinkMap(NamedTuple):
    graph: LinkGraph
    pages: Relation  # id, url, depth, visits, is_listed, is_broken, is_orphan
    # The links not known to work: written, target, is_broken, cause.
    doubtful: Relation
    unread: Relation  # the ids of pages, listed or only linked to, whose links are unknown


def read_link_map(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> LinkMap:
    inspected = read_inspections(work, catalog)
    graph = link_graph(
        work, urls, inspected, ignore_case=catalog.log.ignore_case, base_path=site.base_path
    )
    unproven = work.table(
        "unproven",
        f"""SELECT written, target, reason, coalesce({_IS_GONE}, false) AS is_gone
        FROM {graph.ends} LEFT JOIN {urls} ON url = target
        WHERE written <> '' AND (url IS NULL OR is_gone OR ({_HAS_ANSWERED}) IS NOT true)""",
    )
    files = work.load(
        "files", "written VARCHAR, has_file BOOLEAN", _files(work, site, urls, unproven)
    )
    doubtful = work.table(
        "doubtful",
        f"""SELECT written, target, is_gone OR has_file IS false AS is_broken, CASE
            WHEN is_gone THEN '{Reason.GONE}' WHEN NOT has_file THEN '{_NO_FILE}'
            WHEN reason = '{Reason.REDIRECT}' THEN 'redirects, to where is unknown'
            WHEN reason = '{Reason.NEVER_OK}' THEN reason ELSE 'never fetched' END AS cause
        FROM {unproven} LEFT JOIN {files} USING (written) WHERE has_file IS NOT true""",
    )
    pages = work.table(
        "pages",
        f"""SELECT hash(url) AS id, url, depth, coalesce(page_visits, 0) AS visits,
            urls.url IS NOT NULL AND reason IS NULL AS is_listed,
            NOT is_listed AND url IN (SELECT target FROM {doubtful} WHERE is_broken) AS is_broken,
            is_listed AND url <> ?
                AND hash(url) NOT IN (SELECT target FROM {graph.hyperlinks}) AS is_orphan
        FROM (SELECT url FROM {graph.nodes} UNION SELECT url FROM {urls} WHERE reason IS NULL)
        LEFT JOIN {urls} AS urls USING (url)""",
        graph.home,
    )
    linked = work.stream(f"""SELECT url FROM {graph.nodes} ANTI JOIN {urls} USING (url)
        WHERE url NOT IN (SELECT target FROM {doubtful} WHERE is_broken)""")
    rules = rules_in_force(site, catalog).rules
    # The links on a page that a rule leaves out would not count anyway.
    lines = (f"{url}\n" for (url,) in linked if not rules.exclusion(url))
    unvisited = work.load("unvisited", "url VARCHAR", lines)
    unread = work.table(
        "unread",
        f"""SELECT hash(url) AS id FROM {urls}
        ANTI JOIN (FROM {inspected} WHERE contains(details, 'links')) USING (url)
        WHERE coalesce(reason = '{Reason.UNCONFIRMED}', true)
        UNION SELECT hash(url) FROM {unvisited}""",
    )
    return LinkMap(graph, pages, doubtful, unread)


def _files(work: Workspace, site: Site, urls: Relation, unproven: Relation) -> Iterator[str]:
    """Yield each link with whether wwwhost has its file, if that shows whether the link works."""
    if site.origin or not site.wwwhost:
        return
    files = StaticFiles(site.wwwhost, base_path=site.base_path)
    # `find` passes over hidden names and encoded slashes, so it cannot tell of those.
    query = f"""SELECT written, path, regexp_matches(path, '(?i)[.]html?$')
        FROM (SELECT written, split_part(written, '?', 1) AS path FROM {unproven} WHERE NOT is_gone)
        ANTI JOIN (
            SELECT {PATH} AS path FROM {urls} WHERE ok_at IS NOT NULL
                OR coalesce(reason IN ('{Reason.REDIRECT}', '{Reason.DENIED}'), true)
        ) USING (path)
        WHERE NOT regexp_matches(path, '/[.]|%2F')"""
    for written, path, needs_file in work.stream(query):
        if site.path_within(path) and ((has_file := bool(files.find(path))) or needs_file):
            yield f"{written}\t{has_file}\n"
