"""Bounds the fetches that hints can cause, since anyone can write to a log.

Each kind of hint has an allowance that refills with time. A false alarm spends one, and a hint that
proves true costs nothing. So a bulk edit is followed at once, and a flood is not.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import ClassVar

from emit.inspect.record import HINTS, Sign
from emit.store.catalog import Catalog

MAX_WRITES = 200
_BURST = 128
_REFILL_SEC = 10
_JITTER_MEMORY_SEC = 6 * 3600
_MIN_GAPS = 3  # each way
# A larger difference is between a compressed page and a plain one, or a whole and a broken one.
_MAX_JITTER_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class HintMemory:
    KEY: ClassVar[str] = "hints"

    spent: dict[str, float] = field(default_factory=dict)  # of each sign's allowance
    spent_at: int = 0
    jitter: int = 0  # by how many bytes the site's pages vary without changing
    measured_at: int = 0
    writes: list[tuple[str, int]] = field(default_factory=list)  # path and time, latest first

    def allowance(self, now: int) -> dict[Sign, float]:
        refill = abs(now - self.spent_at) / _REFILL_SEC
        return {sign: _BURST - max(0, self.spent.get(sign, 0) - refill) for sign in HINTS}

    def jitter_at(self, now: int) -> int:
        return self.jitter if abs(now - self.measured_at) < _JITTER_MEMORY_SEC else 0

    def after_false_alarms(self, signs: Sequence[str], now: int) -> "HintMemory":
        left = self.allowance(now)
        spent = {sign.value: _BURST - max(0, left[sign] - signs.count(sign)) for sign in HINTS}
        return replace(self, spent=spent, spent_at=now)

    def after_false_sizes(self, alarms: Iterable[tuple[int, int]], now: int) -> "HintMemory":
        """Learn from one round's (gap, size). Jitter goes both ways, unlike a new sidebar."""
        gaps = [gap for gap, size in alarms if abs(gap) <= _MAX_JITTER_SHARE * size]
        up, down = [gap for gap in gaps if gap > 0], [-gap for gap in gaps if gap < 0]
        if min(len(up), len(down)) < _MIN_GAPS:
            return self
        return replace(self, jitter=int(min(median(up), median(down))), measured_at=now)

    def with_writes(self, writes: Iterable[tuple[str, int]], now: int) -> "HintMemory":
        # One from a clock that is far ahead would stay the latest for ever.
        known = {(path, at) for path, at in (*self.writes, *writes) if at <= now + 86_400}
        latest = sorted(known, key=lambda write: (-write[1], write[0]))[:MAX_WRITES]
        return replace(self, writes=latest)


def remember_writes(catalog: Catalog, writes: Iterable[tuple[str, int]], now: int) -> None:
    catalog.put(catalog.get(HintMemory).with_writes(writes, now))
