"""Something that needs an operator's attention. Its fields are public, as JSON."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Alert:
    since: int
    cause: str
    remedy: str
    site: str | None = None  # None if it is the machine's

    @property
    def text(self) -> str:
        return f"{self.cause} {self.remedy}"


def alert_from(message: str, since: int, site: str | None = None) -> Alert:
    """Split a message, whose first sentence is its cause."""
    cause, stop, remedy = message.partition(". ")
    return Alert(since, cause + stop.strip(), remedy or "Run doctor.", site)
