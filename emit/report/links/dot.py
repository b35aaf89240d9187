"""Writes the link graph in Graphviz's DOT language."""

from collections.abc import Iterator
from typing import NamedTuple

from emit.core.workspace import Relation, Workspace
from emit.report.links.graph import LinkMap
from logpipe.errors import printable
from logpipe.settings.schema import Site

MAX_PAGES, MAX_LINKS = 50_000, 250_000
_LINE_FIXED_BYTES = 100


class Drawn(NamedTuple):
    pages: Relation
    links: Relation
    size: int  # about that of the file


def choose(work: Workspace, whole: LinkMap) -> Drawn:
    """Choose the pages and links that fit in the file, those nearest the home page first."""
    pages = work.table(
        "pages",
        f"""FROM {whole.pages} SEMI JOIN (
            SELECT id FROM {whole.pages} ORDER BY depth NULLS LAST, visits DESC, id
            LIMIT {MAX_PAGES}
        ) USING (id)""",
    )
    links = work.table(
        "links",
        f"""SELECT source, target, strlen(here.url) + strlen(there.url) AS size
        FROM {whole.graph.hyperlinks} {_both_ends(pages)}
        ORDER BY here.depth NULLS LAST, source, target LIMIT {MAX_LINKS}""",
    )
    sizes = f"SELECT size FROM {links} UNION ALL SELECT 2 * strlen(url) FROM {pages}"
    return Drawn(pages, links, work.value(f"SELECT sum(size + {_LINE_FIXED_BYTES}) FROM ({sizes})"))


def lines(work: Workspace, site: Site, whole: LinkMap, drawn: Drawn) -> Iterator[str]:
    counts = map(work.count, (drawn.pages, whole.pages, drawn.links, whole.graph.hyperlinks))
    yield "// {:,} of {:,} pages, {:,} of {:,} links\n".format(*counts)
    yield f"digraph {_quoted(site.key)} {{\n"
    yield '  graph [rankdir=LR];\n  node [shape=box];\n  edge [color="#8b96a9"];\n'
    pages = f"""SELECT url, depth, visits, CASE WHEN is_broken THEN ', color=red'
        WHEN is_orphan THEN ', color=orange' WHEN is_listed THEN '' ELSE ', style=dashed' END
        FROM {drawn.pages} ORDER BY url"""
    for url, depth, visits, look in work.stream(pages):
        clicks = "" if depth is None else f", depth={depth}"
        # Graphviz reads entities in a label.
        label = f", label={_quoted(url.replace('&', '&amp;'))}" if "&" in url else ""
        yield f"  {_quoted(url)} [visits={visits}{clicks}{look}{label}];\n"
    links = f"SELECT here.url, there.url FROM {drawn.links} {_both_ends(drawn.pages)} ORDER BY ALL"
    for source, target in work.stream(links):
        yield f"  {_quoted(source)} -> {_quoted(target)};\n"
    yield "}\n"


def _both_ends(pages: Relation) -> str:
    return f"JOIN {pages} AS here ON here.id = source JOIN {pages} AS there ON there.id = target"


def _quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
