"""Computes the geometry of the report's charts. Pure.

Positions are percentages of a chart's width and height, from its top left corner, so that a chart
fits any screen while its text keeps its size.
"""

from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from emit.report.crawls import Day
from emit.store.state import HistoryEntry

_HOUR, _DAY = 3600, 86400
_STEPS_SEC = (60, 600, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_MAX_STEPS = 90
_MAX_BAR_WIDTH = 5.0
_TREEMAP_ASPECT = 1.1  # Less than the chart's, which makes the boxes wide, to suit their labels.
# In pixels: the least size at which report.css shows the treemap, and what a label takes.
_TREEMAP_WIDTH, _TREEMAP_HEIGHT, _LETTER_WIDTH, _LABEL_MARGIN, _LABEL_HEIGHT = 570, 300, 9, 16, 46


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Axis(NamedTuple):
    ticks: range

    def y(self, value: float) -> float:
        return 100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0])


class TimelineColumn(NamedTuple):
    """One column of the timeline: the generations within one interval, summed."""

    entry: HistoryEntry
    x: float
    added: Box
    changed: Box
    removed: Box


class Timeline(NamedTuple):
    columns: list[TimelineColumn]
    listed: Axis
    changes: Axis
    shows_hours: bool


def axis(low: int, high: int) -> Axis:
    """Return an axis with a few round ticks that covers `low`, `high` and zero."""
    high = max(high, 1)
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if high - low <= 4 * step)
    return Axis(range(low // step * step, high + step, step))


def timeline(history: Sequence[HistoryEntry]) -> Timeline | None:
    """Lay out the history of generations, or return None if it has fewer than two points."""
    entries = sorted(history, key=lambda entry: entry.at)
    span_sec = entries[-1].at - entries[0].at if entries else 0
    step = next((s for s in _STEPS_SEC if span_sec <= s * _MAX_STEPS), _STEPS_SEC[-1])
    merged = [_merged(list(group)) for _, group in groupby(entries, lambda e: e.at // step)]
    if len(merged) < 2:
        return None
    slots = [entry.at // step - merged[0].at // step for entry in merged]
    gap = min(after - before for before, after in pairwise(slots))
    scale = 100 / (slots[-1] + gap)
    width = min(_MAX_BAR_WIDTH, 0.7 * gap * scale)
    changes = axis(-max(e.removed for e in merged), max(e.added + e.changed for e in merged))

    def column(entry: HistoryEntry, x: float) -> TimelineColumn:
        def bar(low: int, high: int) -> Box:
            return Box(x - width / 2, changes.y(high), width, changes.y(low) - changes.y(high))

        changed = bar(entry.added, entry.added + entry.changed)
        return TimelineColumn(entry, x, bar(0, entry.added), changed, bar(-entry.removed, 0))

    columns = [column(e, (slot + gap / 2) * scale) for e, slot in zip(merged, slots, strict=True)]
    return Timeline(columns, axis(0, max(e.listed for e in merged)), changes, span_sec < 2 * _DAY)


def _merged(entries: list[HistoryEntry]) -> HistoryEntry:
    return entries[-1]._replace(
        added=sum(entry.added for entry in entries),
        removed=sum(entry.removed for entry in entries),
        changed=sum(entry.changed for entry in entries),
    )


def daily(days: Sequence[Day], since: int, now: int) -> dict[str, list[tuple[Day, Box]]]:
    """Return each crawler's daily bars. They share the time axis, but not the scale."""
    last = max([now - now % _DAY, *(day.start for day in days)])
    first = max(since - since % _DAY, last - (_MAX_STEPS - 1) * _DAY)
    slot = 100 / ((last - first) // _DAY + 1)
    bars: dict[str, list[tuple[Day, Box]]] = {}
    for name in {day.crawler for day in days}:
        own = [day for day in days if day.crawler == name and day.start >= first and day.crawls]
        most = max((day.crawls for day in own), default=1)
        for day in own:
            height = max(4, 100 * day.crawls / most)
            box = Box(slot * ((day.start - first) // _DAY), 100 - height, 0.8 * slot, height)
            bars.setdefault(name, []).append((day, box))
    return bars


def has_room(box: Box, letters: int) -> bool:
    """Whether a label fits whole into a box of the treemap."""
    is_wide = box.width * _TREEMAP_WIDTH / 100 >= letters * _LETTER_WIDTH + _LABEL_MARGIN
    return is_wide and box.height * _TREEMAP_HEIGHT / 100 >= _LABEL_HEIGHT


def treemap(sizes: Sequence[int]) -> Iterator[Box]:
    """Yield a box for each positive size, with an area in proportion. Pass the largest first."""
    return _split(sizes, Box(0, 0, 100, 100))


def _split(sizes: Sequence[int], box: Box) -> Iterator[Box]:
    """Divide a box in two across its longer side, as evenly as the sizes allow, and recurse."""
    if len(sizes) < 2:
        yield from (box for _ in sizes)
        return
    total = sum(sizes)
    cut = min(range(1, len(sizes)), key=lambda cut: abs(2 * sum(sizes[:cut]) - total))
    share = sum(sizes[:cut]) / total
    x, y, width, height = box
    if width * _TREEMAP_ASPECT >= height:
        first = Box(x, y, width * share, height)
        second = Box(x + first.width, y, width - first.width, height)
    else:
        first = Box(x, y, width, height * share)
        second = Box(x, y + first.height, width, height - first.height)
    yield from _split(sizes[:cut], first)
    yield from _split(sizes[cut:], second)
