"""Chooses the pages of the picture, and for each the page that it hangs under."""

from emit.core.workspace import Relation, Workspace
from emit.report.links.radial import Node
from emit.report.links.survey import LinkMap

MAX_REACHED, MAX_STRAYS, MAX_BROKEN = 320, 60, 40
_COLUMNS = """id, parent, url, depth, visits, CASE WHEN is_broken THEN 'broken'
    WHEN is_orphan THEN 'orphan' WHEN is_listed THEN 'listed' ELSE 'unlisted' END"""


def choose_nodes(work: Workspace, links: LinkMap) -> list[Node]:
    """Return the pages to draw. A parent comes before its children, and the home page first."""
    family = _with_parents(work, links.pages, links.graph.hyperlinks)
    chosen = _reached(work, family)
    strays = work.rows(f"""SELECT {_COLUMNS} FROM {family} WHERE is_listed AND depth IS NULL
        ORDER BY is_orphan DESC, visits DESC, id LIMIT {MAX_STRAYS}""")
    # Under any page that is drawn, since its best parent may not be.
    broken = work.rows(f"""SELECT id, min_by(source, step), url, NULL, 0, 'broken'
        FROM {links.pages} JOIN {links.graph.hyperlinks} ON target = id
        LEFT JOIN (
            SELECT unnest(drawn) AS source, generate_subscripts(drawn, 1) AS step
            FROM (SELECT {list(chosen)}::UBIGINT[] AS drawn)
        ) USING (source)
        WHERE is_broken GROUP BY id, url ORDER BY count(*) DESC, url LIMIT {MAX_BROKEN}""")
    others = (Node(*row) for row in (*strays, *broken))
    return [*chosen.values(), *(node for node in others if node.id not in chosen)]


def _with_parents(work: Workspace, pages: Relation, hyperlinks: Relation) -> Relation:
    """Give each page a parent one click nearer: its closest folder's page, else the most visited.

    The ranks and the id are packed into one number, whose maximum spills to disk.
    """
    return work.table(
        "family",
        f"""WITH placed AS (
            SELECT id, url, depth, least(visits, {2**32 - 1}) AS visits,
                regexp_extract(url, '^[^?]*/') AS folder
            FROM {pages} WHERE depth IS NOT NULL
        ), parents AS (
            SELECT target AS id, max((
                if(starts_with(there.url, here.folder),
                    2 * strlen(here.folder) + (here.url = here.folder)::INT, 0) * {2**32}
                + here.visits)::HUGEINT * {2**64} + source) % {2**64} AS parent
            FROM {hyperlinks} JOIN placed AS here ON here.id = source
            JOIN placed AS there ON there.id = target AND there.depth = here.depth + 1
            GROUP BY target
        )
        SELECT {pages}.*, parent::UBIGINT AS parent FROM {pages} LEFT JOIN parents USING (id)""",
    )


def _reached(work: Workspace, family: Relation) -> dict[int, Node]:
    """The most visited pages, with those on the way to them. Ids, being hashes, sample the rest."""
    rows = work.rows(f"""WITH RECURSIVE wanted(id) AS (
            (SELECT id FROM {family} WHERE (is_listed AND depth > 0) OR depth = 0
                ORDER BY depth > 0, visits DESC, id LIMIT {MAX_REACHED})
            UNION SELECT parent FROM {family} JOIN wanted USING (id)
        )
        SELECT {_COLUMNS} FROM {family} SEMI JOIN wanted USING (id)
        ORDER BY depth > 0, visits DESC, id""")
    known = {row[0]: Node(*row) for row in rows}
    chosen: dict[int, Node] = {}
    for node in known.values():
        path = [node]
        while (parent := path[-1].parent) is not None and parent not in chosen:
            path.append(known[parent])
        # Links read since the depths were measured may have cut the way home.
        leads_home = parent is not None or path[-1].depth == 0
        if leads_home and len(chosen) + len(path) <= MAX_REACHED:
            chosen.update((step.id, step) for step in reversed(path))
    return chosen
