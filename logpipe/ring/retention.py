"""Which segments go, and in what order. Pure decisions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from sortedcontainers import SortedKeyList

from logpipe.ring.rows import DAY_SEC, Lane
from logpipe.ring.segments import Segment

_SIDE_SHARE = 0.25
_TRUST_DAYS = 3


def first_live_day(days: Iterable[int], *, now: int, timeout_sec: int) -> int:
    """Counted back from the newest traffic, so a wrong clock or an idle server erases nothing."""
    newest = max(days, default=0) * DAY_SEC
    return (min(now, newest) - timeout_sec) // DAY_SEC


def trusted_days(days: Iterable[int], timeout_sec: int) -> list[int]:
    """Leave out the first days after a gap of months: a clock may be wrong."""
    known = sorted(set(days))
    for count, (before, after) in enumerate(pairwise(known), 1):
        if (after - before) * DAY_SEC > 2 * timeout_sec and known[-1] - after < _TRUST_DAYS:
            return known[:count]
    return known


def eviction_order(segments: Sequence[Segment]) -> Iterator[Segment]:
    """Oldest first, except that the side lane goes first while it is over its share."""
    by_age = SortedKeyList(segments, key=lambda segment: segment.age_order)
    side = SortedKeyList((s for s in segments if s.lane is Lane.SIDE), key=by_age.key)
    total_bytes, side_bytes = sum(s.size for s in segments), sum(s.size for s in side)
    while by_age:
        victim = side[0] if side_bytes > total_bytes * _SIDE_SHARE else by_age[0]
        by_age.remove(victim)
        total_bytes -= victim.size
        if victim.lane is Lane.SIDE:
            side.remove(victim)
            side_bytes -= victim.size
        yield victim
