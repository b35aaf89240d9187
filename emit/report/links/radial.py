"""The picture's geometry: the home page in the middle, and a ring for each click. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from math import cos, sin, sqrt, tau
from typing import NamedTuple

# The picture reaches 400 from its middle.
_RIM, _LAST_RING, _LAST_RING_INSIDE_RIM = 380, 370, 330
_LABELS, _LABEL_CHARS, _CHAR_WIDTH, _LINE_HEIGHT = 12, 24, 7.5, 18
_MARKED = ("orphan", "broken")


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
    """A parent must come before its children. Each leaf gets an equal angle."""
    levels: dict[int, int] = {}
    children: defaultdict[int | None, list[Node]] = defaultdict(list)
    strays = []
    for node in nodes:
        if node.parent is None and node.depth != 0:
            strays.append(node)
        else:
            levels[node.id] = 0 if node.parent is None else levels[node.parent] + 1
            children[node.parent].append(node)
    leaves: dict[int, int] = {}
    for key in reversed(levels):
        leaves[key] = sum(leaves[child.id] for child in children[key]) or 1

    deepest = max(levels.values(), default=0)
    # The inner rings, which hold most pages, get more room.
    last = _LAST_RING_INSIDE_RIM if strays else _LAST_RING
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
    for number, node in enumerate(sorted(strays, key=lambda node: node.url)):
        add(node, _RIM, tau * (number + 0.5) / len(strays), None)
    hubs = sorted(dots, key=lambda dot: (-leaves.get(dot.node.id, 1), -dot.node.visits))
    # Small dots lie on top of large ones, and marked ones on top of all.
    dots.sort(key=lambda dot: (dot.node.kind in _MARKED, -dot.radius))
    return Picture(rings[1:], _RIM if strays else None, dots, _labels(hubs))


def _point(distance: float, angle: float) -> tuple[float, float]:
    return round(distance * sin(angle), 1), round(-distance * cos(angle), 1)


def _branch(inner: float, start: float, outer: float, end: float) -> str:
    """It leaves one ring and meets the next at a right angle."""
    start, middle = start if inner else end, (inner + outer) / 2
    points = (_point(inner, start), _point(middle, start), _point(middle, end), _point(outer, end))
    return "M{} C{} {} {}".format(*(f"{x},{y}" for x, y in points))


def _labels(dots: Sequence[Dot]) -> list[Label]:
    """For the first dots whose names don't collide."""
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
