"""Schedules each site's generations, refreshes and scans for edited files. Pure."""

from dataclasses import dataclass, field
from enum import Enum, auto

REFRESH_SEC = 20
# The delay after an edit, long enough for an upload to finish.
_AFTER_EDIT_SEC = 2
_BACKLOG_SEC = 3600
_MAX_ROUND_PAUSE_SEC = 300
_MAX_POLL_PAUSE_SEC = 10
# A long inspection fetches in slices. An edit waits for the slice under way, and is published at
# the end of the next, so those two together must stay well within a minute.
_LONGEST_SLICE_SEC, _SHORTEST_SLICE_SEC, _TWO_SLICES_SEC = 40, 5, 48


class Step(Enum):
    GENERATE = auto()
    REFRESH = auto()


def round_pause_sec(ship_every_sec: int, took_sec: float, *, failed: bool) -> float:
    """Return the pause between farm rounds. A slow failure lengthens it, so other work runs."""
    pause_sec = min(REFRESH_SEC, ship_every_sec)
    return max(pause_sec, min(2 * took_sec, _MAX_ROUND_PAUSE_SEC)) if failed else pause_sec


def poll_pause_sec(busy_sec: float) -> float:
    """Return the pause between looks at the settings, so that they take a thousandth of a core."""
    return min(_MAX_POLL_PAUSE_SEC, 1000 * busy_sec)


def first_slice_sec(sharers: int) -> float:
    """Return how long a generation may fetch for each site whose refreshes will do the rest."""
    return max(_SHORTEST_SLICE_SEC, _LONGEST_SLICE_SEC / max(1, sharers))


@dataclass(slots=True)
class Schedule:
    """One site's due times. Pauses grow with the work, so a huge site never keeps a core busy."""

    generate_at: float = 0
    refresh_at: float = 0
    scan_at: float = 0
    touched_urls: set[str] = field(default_factory=set)
    is_inspecting: bool = False  # more pages are due than one refresh takes
    _last_slice_sec: float = 0
    _may_refresh_at: float = 0
    _may_generate_at: float = 0

    def due(self, now: float) -> Step | None:
        if now >= self.generate_at:
            return Step.GENERATE
        return Step.REFRESH if now >= self.refresh_at else None

    def generated(self, now: float, took_sec: float, period_sec: float, *, published: bool) -> None:
        pause_sec = max(REFRESH_SEC, (3 if published else 10) * took_sec)
        self._may_generate_at = now + pause_sec
        self.generate_at = now + (period_sec if published else min(period_sec, pause_sec))
        self.refreshed(now, 0)

    def refreshed(self, now: float, busy_sec: float) -> None:
        self.is_inspecting = False
        self._may_refresh_at = now + 4 * busy_sec
        self.refresh_at = max(now + REFRESH_SEC, self._may_refresh_at)

    def skipped(self, now: float) -> None:
        """Schedule an idle site's next turn. All are due together, so the ring is read once."""
        self.refresh_at = (now // REFRESH_SEC + 1) * REFRESH_SEC

    def goes_on_inspecting(self, now: float, took_sec: float, busy_sec: float) -> None:
        """Refresh again at once. The time spent waiting for the origin counts as the pause."""
        self.is_inspecting, self._last_slice_sec = True, took_sec
        self.refresh_at = self._may_refresh_at = now + max(0, 5 * busy_sec - took_sec)

    def slice_sec(self, sharers: int, *, has_news: bool) -> float:
        """Return how long the next refresh fetches, while `sharers` sites take turns at that."""
        left_sec = _TWO_SLICES_SEC - sharers * self._last_slice_sec * has_news
        return max(_SHORTEST_SLICE_SEC, min(_LONGEST_SLICE_SEC, left_sec)) / sharers

    def scanned(self, now: float, took_sec: float, sites: int = 1) -> None:
        """Schedule the next scan: at every refresh, or every other if all sites' scans are slow."""
        is_costly = 1000 * sites * took_sec > REFRESH_SEC
        self.scan_at = now + max((1.5 if is_costly else 0.5) * REFRESH_SEC, 30 * took_sec)

    def touch(self, urls: list[str], now: float) -> None:
        if urls:
            self.touched_urls.update(urls)
            self.refresh_at = min(self.refresh_at, max(now + _AFTER_EDIT_SEC, self._may_refresh_at))

    def edited(self, now: float) -> None:
        """Schedule a refresh after the rules were edited. It asks for a generation if needed."""
        self.refresh_at = self._may_generate_at = now + _AFTER_EDIT_SEC

    def generate_soon(self) -> None:
        self.generate_at = min(self.generate_at, self._may_generate_at)

    def has_backlog(self) -> None:
        self.generate_at = min(self.generate_at, self._may_generate_at + _BACKLOG_SEC)
