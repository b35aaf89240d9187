"""What has been learned of a site's template and its noise."""

from dataclasses import dataclass, field
from itertools import accumulate, islice
from typing import Any

from emit.inspect.parse.fingerprint import (
    MANY_CONTEXTS,
    VALUES,
    Key,
    Measure,
    make_key,
    measure_of,
    slot_of,
)
from logpipe.ring.rows import DAY_SEC

_MEMORY_SEC = 30 * DAY_SEC  # of noise, so that a slot that has come to rest counts again
_MAX_TEMPLATE_MARKS = 20_000
_MAX_KEYS = 5000
_MAX_SHIFTS = 8  # of a key


@dataclass(slots=True)
class SiteModel:
    """Each site-wide change starts a new `epoch`, and a stored outline knows its own."""

    epoch: int = 0
    first_epoch: int = 0  # outlines from before it were made with a model that is lost
    # The marks that many pages carry, as key * VALUES + value, the last learned last.
    template: dict[int, None] = field(default_factory=dict)
    # The amounts by which a key has changed alike on all pages, oldest first.
    shifts: dict[Key, list[int]] = field(default_factory=dict)
    # When a key last changed on all pages, differently on each: the epoch, and the time.
    upheavals: dict[Key, tuple[int, int]] = field(default_factory=dict)
    noisy_since: dict[Key, int] = field(default_factory=dict)
    # How often a short number has been the only change on a page, and when it last was.
    recounts: dict[int, tuple[int, int]] = field(default_factory=dict)
    redesign_epoch: int = 0
    # By kind of page: on how many pages the main text came through it, and on how many it didn't.
    redesigned: dict[int, tuple[int, int]] = field(default_factory=dict)
    has_changed: bool = False  # since it was stored

    def is_template(self, key: Key, value: int) -> bool:
        return key * VALUES + value in self.template

    def is_noisy(self, key: Key, now: int) -> bool:
        since = self.noisy_since.get(key)
        return measure_of(key) == Measure.AGE or (since is not None and _is_recent(since, now))

    def is_known_shift(self, key: Key, amount: int) -> bool:
        """A page may have missed several shifts in a row, and a shift may have been undone."""
        sums = list(accumulate(self.shifts.get(key, ()), initial=0))
        return any((one - other) % VALUES == amount for one in sums for other in sums)

    def add_template(self, key: Key, value: int) -> None:
        if not self.is_template(key, value):
            self._put(self.template, key * VALUES + value, None, _MAX_TEMPLATE_MARKS)

    def add_shift(self, key: Key, amount: int) -> None:
        self._put(self.shifts, key, [*self.shifts.get(key, ()), amount][-_MAX_SHIFTS:])

    def add_upheaval(self, key: Key, now: int) -> None:
        """A second one within a month makes the key noisy."""
        if key in self.upheavals and _is_recent(self.upheavals[key][1], now):
            self.add_noise(key, now)
        self.epoch += 1
        self._put(self.upheavals, key, (self.epoch, now))

    def add_noise(self, key: Key, now: int) -> None:
        self._put(self.noisy_since, key, now)
        if measure_of(key) == Measure.COUNT:
            self._put(self.noisy_since, make_key(slot_of(key), Measure.COUNT, MANY_CONTEXTS), now)

    def add_recount(self, name: int, now: int) -> int:
        """Return how many there have been, with no month between two."""
        count, at = self.recounts.get(name, (0, 0))
        count = count + 1 if _is_recent(at, now) else 1
        self._put(self.recounts, name, (count, now))
        return count

    def add_redesign(self) -> None:
        self.epoch += 1
        self.redesign_epoch, self.redesigned, self.has_changed = self.epoch, {}, True

    def add_redesigned_page(self, layout: int, *, kept_text: bool) -> None:
        kept, lost = self.redesigned.get(layout, (0, 0))
        self._put(self.redesigned, layout, (kept + kept_text, lost + (not kept_text)))

    def redesign_kept_text(self, layout: int) -> bool:
        kept, lost = self.redesigned.get(layout, (0, 0))
        return kept > lost

    def _put(self, table: dict[int, Any], key: int, value: object, limit: int = _MAX_KEYS) -> None:
        """Store the value as the newest, and forget the oldest past the limit."""
        table.pop(key, None)
        table[key] = value
        for oldest in list(islice(table, max(0, len(table) - limit))):
            del table[oldest]
        self.has_changed = True


def _is_recent(at: int, now: int) -> bool:
    return abs(now - at) < _MEMORY_SEC  # A clock that was ahead may have set `at`.
