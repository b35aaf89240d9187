"""Chooses and lays out the pages of the site picture: home in the middle, a ring for each click."""

from collections import defaultdict
from collections.abc import Sequence
from math import cos, sin, sqrt, tau
from typing import NamedTuple

from emit.core.workspace import Relation, Workspace
from emit.report.links.graph import LinkMap

# The picture reaches 400 from its middle.
_RIM, _LAST_RING, _LAST_RING_INSIDE_RIM = 380, 370, 330
_LABELS, _LABEL_CHARS, _CHAR_WIDTH, _LINE_HEIGHT = 12, 24, 7.5, 18
_MARKED = ("orphan", "broken")

MAX_REACHED, MAX_UNREACHABLE, MAX_BROKEN = 320, 60, 40
_COLUMNS = """id, parent, url, depth, visits, CASE WHEN is_broken THEN 'broken'
    WHEN is_orphan THEN 'orphan' WHEN is_listed THEN 'listed' ELSE 'unlisted' END"""


class Node(NamedTuple):
    id: int
    parent: int | None
    url: str
    depth: int | None
    visits: int
    kind: str


class Dot(NamedTuple):
    node: Node
    x: float
    y: float
    radius: float
    branch: str | None  # an SVG path from its parent


class Label(NamedTuple):
    text: str
    x: float
    y: float


class Picture(NamedTuple):
    rings: list[float]
    rim: float | None  # where the pages with no path lie
    dots: list[Dot]
    labels: list[Label]


def draw(nodes: Sequence[Node]) -> Picture:
    """Lay out the pages, with an equal angle for each leaf. A parent must precede its children."""
    levels: dict[int, int] = {}
    children: defaultdict[int | None, list[Node]] = defaultdict(list)
    unreachable = []
    for node in nodes:
        if node.parent is None and node.depth != 0:
            unreachable.append(node)
        else:
            levels[node.id] = 0 if node.parent is None else levels[node.parent] + 1
            children[node.parent].append(node)
    leaves: dict[int, int] = {}
    for key in reversed(levels):
        leaves[key] = sum(leaves[child.id] for child in children[key]) or 1

    deepest = max(levels.values(), default=0)
    # The inner rings, which hold most pages, get more room.
    last = _LAST_RING_INSIDE_RIM if unreachable else _LAST_RING
    rings = [round(last * (level / (deepest or 1)) ** 0.7, 1) for level in range(deepest + 1)]
    most = max((node.visits for node in nodes), default=0) or 1
    smallest = max(3.0, min(9.0, 55 / sqrt(len(nodes) or 1)))
    dots = []

    def add(node: Node, distance: float, angle: float, branch: str | None) -> None:
        radius = smallest + 11 * sqrt(node.visits / most) + 2 * (node.kind in _MARKED)
        dots.append(Dot(node, *_point(distance, angle), round(radius, 1), branch))

    def spread(parent: int | None, start: float, parent_angle: float) -> None:
        for node in sorted(children[parent], key=lambda node: node.url):
            share = tau * leaves[node.id] / max(leaves.values())
            angle, level = start + share / 2, levels[node.id]
            branch = _branch(rings[level - 1], parent_angle, rings[level], angle) if level else None
            add(node, rings[level], angle, branch)
            spread(node.id, start, angle)
            start += share

    spread(None, 0, 0)
    for number, node in enumerate(sorted(unreachable, key=lambda node: node.url)):
        add(node, _RIM, tau * (number + 0.5) / len(unreachable), None)
    hubs = sorted(dots, key=lambda dot: (-leaves.get(dot.node.id, 1), -dot.node.visits))
    # Small dots lie on top of large ones, and marked ones on top of all.
    dots.sort(key=lambda dot: (dot.node.kind in _MARKED, -dot.radius))
    return Picture(rings[1:], _RIM if unreachable else None, dots, _labels(hubs))


def _point(distance: float, angle: float) -> tuple[float, float]:
    return round(distance * sin(angle), 1), round(-distance * cos(angle), 1)


def _branch(inner: float, start: float, outer: float, end: float) -> str:
    """Return an SVG curve from a parent to its child, at right angles to both rings."""
    start, middle = start if inner else end, (inner + outer) / 2
    points = (_point(inner, start), _point(middle, start), _point(middle, end), _point(outer, end))
    return "M{} C{} {} {}".format(*(f"{x},{y}" for x, y in points))


def _labels(dots: Sequence[Dot]) -> list[Label]:
    """Return labels for the first dots, skipping any that would overlap."""
    labels: list[Label] = []
    for dot in dots[: 2 * _LABELS]:
        url = dot.node.url
        text = url if len(url) <= _LABEL_CHARS else "…" + url[1 - _LABEL_CHARS :]
        reach = 400 - len(text) * _CHAR_WIDTH / 2
        new = Label(text, max(-reach, min(reach, dot.x)), round(dot.y - dot.radius - 6, 1))
        if not any(
            abs(old.y - new.y) < _LINE_HEIGHT
            and abs(old.x - new.x) < (len(old.text) + len(text)) * _CHAR_WIDTH / 2
            for old in labels
        ):
            labels.append(new)
    return labels[:_LABELS]


def choose_nodes(work: Workspace, links: LinkMap) -> list[Node]:
    """Return the pages to draw. A parent comes before its children, and the home page first."""
    family = _with_parents(work, links.pages, links.graph.hyperlinks)
    chosen = _reached(work, family)
    unreachable = work.rows(f"""SELECT {_COLUMNS} FROM {family} WHERE is_listed AND depth IS NULL
        ORDER BY is_orphan DESC, visits DESC, id LIMIT {MAX_UNREACHABLE}""")
    # Under any page that is drawn, since its best parent may not be.
    broken = work.rows(f"""SELECT id, min_by(source, step), url, NULL, 0, 'broken'
        FROM {links.pages} JOIN {links.graph.hyperlinks} ON target = id
        LEFT JOIN (
            SELECT unnest(drawn) AS source, generate_subscripts(drawn, 1) AS step
            FROM (SELECT {list(chosen)}::UBIGINT[] AS drawn)
        ) USING (source)
        WHERE is_broken GROUP BY id, url ORDER BY count(*) DESC, url LIMIT {MAX_BROKEN}""")
    others = (Node(*row) for row in (*unreachable, *broken))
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
    """Return the most visited pages, and those on their paths from the home page.

    Ties go by id, which is a hash, so they give a random sample.
    """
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
        # Links read since the depths were measured may have broken the path to the home page.
        leads_home = parent is not None or path[-1].depth == 0
        if leads_home and len(chosen) + len(path) <= MAX_REACHED:
            chosen.update((step.id, step) for step in reversed(path))
    return chosen
