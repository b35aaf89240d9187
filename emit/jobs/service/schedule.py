"""When each site's next generation, refresh and sweep are due. Pure."""

from dataclasses import dataclass, field
from enum import Enum, auto

REFRESH_SEC = 20
# The delay after an edit, long enough for an upload to finish.
_AFTER_EDIT_SEC = 2
_BACKLOG_SEC = 3600
_MAX_ROUND_PAUSE_SEC = 300


class Step(Enum):
    GENERATE = auto()
    REFRESH = auto()


def round_pause_sec(ship_every_sec: int, took_sec: float, *, failed: bool) -> float:
    """Return the pause between farm rounds. A slow failure lengthens it, so other work runs."""
    pause_sec = min(REFRESH_SEC, ship_every_sec)
    return max(pause_sec, min(2 * took_sec, _MAX_ROUND_PAUSE_SEC)) if failed else pause_sec


@dataclass(slots=True)
class Schedule:
    """One site's due times. Pauses grow with the work, so a huge site never keeps a core busy."""

    generate_at: float = 0
    refresh_at: float = 0
    sweep_at: float = 0
    touched_urls: set[str] = field(default_factory=set)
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
        self._may_refresh_at = now + 4 * busy_sec
        self.refresh_at = max(now + REFRESH_SEC, self._may_refresh_at)

    def swept(self, now: float, took_sec: float) -> None:
        self.sweep_at = now + max(REFRESH_SEC, 30 * took_sec)

    def touch(self, urls: list[str], now: float) -> None:
        if urls:
            self.touched_urls.update(urls)
            self.refresh_at = min(self.refresh_at, max(now + _AFTER_EDIT_SEC, self._may_refresh_at))

    def edited(self, now: float) -> None:
        """Refresh soon after an edit. That asks for a generation if this site is affected."""
        self.refresh_at = self._may_generate_at = now + _AFTER_EDIT_SEC

    def generate_soon(self) -> None:
        self.generate_at = min(self.generate_at, self._may_generate_at)

    def has_backlog(self) -> None:
        self.generate_at = min(self.generate_at, self._may_generate_at + _BACKLOG_SEC)
