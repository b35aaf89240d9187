"""An outage: the control pages fail too, so the server is not showing the site at all."""

from dataclasses import dataclass

_FIRST_PAUSE_SEC, _LONGEST_PAUSE_SEC = 60, 300


@dataclass(frozen=True, slots=True)
class Outage:
    since: int
    trouble: str  # a Reason
    checked_at: int = 0  # when the control pages were last fetched
    ended_at: int | None = None
    # When it had lasted IncidentHoldSec. From then on, the next answer for each page counts.
    accepted_at: int | None = None

    @property
    def is_open(self) -> bool:
        return self.ended_at is None and self.accepted_at is None

    def is_check_due(self, now: int) -> bool:
        pause_sec = min(_LONGEST_PAUSE_SEC, max(_FIRST_PAUSE_SEC, (now - self.since) // 4))
        return self.is_open and abs(now - self.checked_at) >= pause_sec
