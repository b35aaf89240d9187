"""The link graph in Graphviz's language."""

from collections.abc import Iterator

from emit.core.workspace import Workspace
from logpipe.errors import printable
from logpipe.settings.schema import Site

MAX_PAGES, MAX_LINKS = 50_000, 250_000
_LINE_FIXED_BYTES = 100


def choose(work: Workspace) -> int:
    """Make `dot_pages` and `dot_links` from `graph`, nearest first. Returns about their bytes."""
    work.table(
        "dot_pages",
        f"""FROM graph SEMI JOIN (
            SELECT id FROM graph ORDER BY depth NULLS LAST, visits DESC, id LIMIT {MAX_PAGES}
        ) USING (id)""",
    )
    work.table(
        "dot_links",
        f"""SELECT source, target, strlen(here.url) + strlen(there.url) AS size FROM hyperlinks
        JOIN dot_pages AS here ON here.id = source JOIN dot_pages AS there ON there.id = target
        ORDER BY here.depth NULLS LAST, source, target LIMIT {MAX_LINKS}""",
    )
    sizes = "SELECT size FROM dot_links UNION ALL SELECT 2 * strlen(url) FROM dot_pages"
    return int(work.value(f"SELECT sum(size + {_LINE_FIXED_BYTES}) FROM ({sizes})"))


def lines(work: Workspace, site: Site) -> Iterator[str]:
    """After `choose`."""
    tables = ("dot_pages", "graph", "dot_links", "hyperlinks")
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
    yield "// {:,} of {:,} pages, {:,} of {:,} links\n".format(*work.rows(f"SELECT {counts}")[0])
    yield f"digraph {_quoted(site.key)} {{\n"
    yield '  graph [rankdir=LR];\n  node [shape=box];\n  edge [color="#8b96a9"];\n'
    pages = """SELECT url, depth, visits, CASE WHEN is_broken THEN ', color=red'
        WHEN is_orphan THEN ', color=orange' WHEN is_listed THEN '' ELSE ', style=dashed' END
        FROM dot_pages ORDER BY url"""
    for url, depth, visits, look in work.stream(pages):
        clicks = "" if depth is None else f", depth={depth}"
        # Graphviz reads entities in a label.
        label = f", label={_quoted(url.replace('&', '&amp;'))}" if "&" in url else ""
        yield f"  {_quoted(url)} [visits={visits}{clicks}{look}{label}];\n"
    links = """SELECT here.url, there.url FROM dot_links JOIN dot_pages AS here ON here.id = source
        JOIN dot_pages AS there ON there.id = target ORDER BY ALL"""
    for source, target in work.stream(links):
        yield f"  {_quoted(source)} -> {_quoted(target)};\n"
    yield "}\n"


def _quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
