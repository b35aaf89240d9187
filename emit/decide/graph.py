"""The site's links between pages, and each page's distance from the home page."""

from dataclasses import dataclass

from emit.core.reasons import reasons_with
from emit.core.sql import INDEX_FILE, PATH, QUERY, folded, literal
from emit.core.workspace import Relation, Workspace
from logpipe.reasons import Reason, Trait

# What a visitor reaches from a URL. A page's links count though it is not to be indexed itself.
ONWARD = f"""CASE WHEN finding = '{Reason.REDIRECT}' THEN location
    WHEN coalesce(finding, '{Reason.NOINDEX}') = '{Reason.NOINDEX}' THEN links END"""
_MAX_DEPTH = 100
_FORWARD_DOUBLINGS = 3  # A chain of eight is followed to its end.
_IS_PUBLIC = f"coalesce(reason IN {reasons_with(Trait.LINKS_COUNT)}, true)"


@dataclass(frozen=True, slots=True)
class LinkGraph:
    """Links outnumber pages a hundredfold, so they are pairs of ids, which are the URLs' hashes."""

    home: str  # the home page's URL
    nodes: Relation  # id, url
    hyperlinks: Relation  # source and target, as ids
    anchors: Relation  # source, written: each link as its page holds it
    ends: Relation  # written, target: the URL that it leads to, after redirects and canonicals


def link_graph(
    work: Workspace, urls: Relation, inspected: Relation, *, ignore_case: bool, base_path: str = "/"
) -> LinkGraph:
    """Make the graph of the public pages among `urls`, which has url, page and reason."""
    holders = f"""SELECT url, {ONWARD} AS onward FROM {inspected}
        SEMI JOIN (FROM {urls} WHERE {_IS_PUBLIC}) USING (url)
        WHERE finding IS DISTINCT FROM '{Reason.REDIRECT}'"""
    each = "unnest(string_split(onward, ' ')) AS written"
    links = work.table("links", f"SELECT DISTINCT written FROM (SELECT {each} FROM ({holders}))")
    forwards = _find_forwards(work, urls, inspected, links, base_path, ignore_case=ignore_case)
    base = literal(base_path)
    home = work.value(
        f"SELECT coalesce(any_value(next), {base}) FROM {forwards} WHERE url = {base}"
    )
    ends = work.table(
        "ends",
        f"""SELECT written, coalesce(next, written) AS target
        FROM {links} LEFT JOIN {forwards} ON url = written""",
    )
    pages = f"({holders}) LEFT JOIN {forwards} USING (url)"
    anchors = work.view(
        "anchors", f"SELECT hash(coalesce(next, url)) AS source, {each} FROM {pages}"
    )
    # In two steps, since reading the links and grouping them may each need most of the memory.
    hashed = work.table("hashed", f"SELECT source, hash(written) AS link FROM {anchors}")
    hyperlinks = work.table(
        "hyperlinks",
        f"""SELECT DISTINCT source, target FROM {hashed}
        JOIN (SELECT hash(written) AS link, hash(target) AS target FROM {ends}) USING (link)
        WHERE source <> target""",
    )
    work.drop(links, hashed)
    nodes = work.table(
        "nodes",
        f"""SELECT hash(url) AS id, url FROM (
            SELECT target AS url FROM {ends} UNION SELECT ?::VARCHAR
            UNION SELECT coalesce(next, url) FROM {pages}
        )""",
        home,
    )
    return LinkGraph(home, nodes, hyperlinks, anchors, ends)


def _find_forwards(
    work: Workspace,
    urls: Relation,
    inspected: Relation,
    links: Relation,
    base_path: str,
    *,
    ignore_case: bool,
) -> Relation:
    """Return (url, next) for the URLs that stand for another."""
    # /item?id=9 may be gone while /item is not.
    forwards = work.table(
        "forwards",
        f"""SELECT url, if(finding = '{Reason.REDIRECT}', location, page) AS next
        FROM {urls} LEFT JOIN {inspected} USING (url)
        WHERE next IS NOT NULL AND reason IS DISTINCT FROM '{Reason.GONE}'""",
    )
    targets = f"SELECT written AS url FROM {links} UNION SELECT next FROM {forwards}"
    # Of a link that nobody has followed, nothing says where it leads, and a log does not name a
    # redirect's target. Parameters are taken not to matter, and /a, /a/ and /a/index.html as one.
    stem = rf"rtrim(regexp_replace({PATH}, '{INDEX_FILE}', '\1'), '/')"
    if ignore_case:  # A link in any case leads to the one spelling that the catalog keeps.
        stem = folded(stem)
        work.run(f"""INSERT INTO {forwards}
            WITH spellings AS (
                SELECT {folded(PATH)} AS folded, min({PATH}) AS spelling FROM {urls} GROUP BY folded
            )
            SELECT url, spelling || {QUERY} AS next FROM ({targets})
            ANTI JOIN {urls} USING (url) JOIN spellings ON folded = {folded(PATH)}
            WHERE next <> url""")
    work.run(f"""INSERT INTO {forwards}
        WITH open AS (
            SELECT url, {PATH} AS path, {stem} AS stem
            FROM ({targets} UNION SELECT {literal(base_path)})
            ANTI JOIN {forwards} USING (url)
            ANTI JOIN (
                FROM {urls} WHERE reason IS DISTINCT FROM '{Reason.REDIRECT}' OR contains(url, '?')
            ) USING (url)
        ), pages AS (
            SELECT {stem} AS stem, url AS page FROM {urls}
            WHERE {_IS_PUBLIC} AND NOT contains(url, '?')
        )
        SELECT url, coalesce(min(page) FILTER (page = path), min(page), path) AS next
        FROM open LEFT JOIN pages USING (stem)
        ANTI JOIN (SELECT url AS path FROM {urls} WHERE reason = '{Reason.GONE}') USING (path)
        GROUP BY url, path HAVING next <> url""")
    for _ in range(_FORWARD_DOUBLINGS):
        shorter = forwards
        forwards = work.table(
            "forwards",
            f"""SELECT one.url, coalesce(two.next, one.next) AS next
            FROM {shorter} AS one LEFT JOIN {shorter} AS two ON two.url = one.next""",
        )
        work.drop(shorter)
    return forwards


def measure_depths(
    work: Workspace,
    resolved: Relation,
    inspected: Relation,
    *,
    ignore_case: bool,
    base_path: str = "/",
) -> Relation:
    """Return (url, depth): the fewest clicks from the home page to each page."""
    start = work.checkpoint()
    urls = work.table("urls", f"SELECT url, page, reason FROM {resolved}")
    graph = link_graph(work, urls, inspected, ignore_case=ignore_case, base_path=base_path)
    reached = work.table("reached", "SELECT hash(?::VARCHAR) AS id, 0 AS depth", graph.home)
    for depth in range(_MAX_DEPTH):
        if not work.value(f"""INSERT INTO {reached}
            SELECT DISTINCT target, {depth + 1} FROM {graph.hyperlinks}
            SEMI JOIN (FROM {reached} WHERE depth = {depth}) AS here ON here.id = source
            ANTI JOIN {reached} AS known ON known.id = target"""):
            break
    depths = work.table("depths", f"SELECT url, depth FROM {reached} JOIN {graph.nodes} USING (id)")
    work.drop_since(start, keep=depths)
    return depths
