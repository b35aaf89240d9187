"""Something that is wrong with an installation, and what to do about it."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    WARNING = "warning"  # Only `doctor` shows it.
    FAILURE = "FAIL"  # The command that finds it exits with 1.


@dataclass(frozen=True, slots=True)
class Problem:
    subject: str  # what it is about, such as "disk" or "www.example.com index"
    cause: str
    remedy: str
    since: int = 0  # 0 if it is not known, as for what `doctor` finds by trying
    severity: Severity = Severity.FAILURE
    site: str | None = None  # the site's URL, or None for a problem of the machine

    @property
    def text(self) -> str:
        return f"{self.cause} {self.remedy}".rstrip()


def split_message(message: str) -> tuple[str, str]:
    """Return a message's cause, which is its first sentence, and its remedy, which is the rest."""
    cause, stop, remedy = message.partition(". ")
    return cause + stop.strip(), remedy


def stored_failure(subject: str, message: str, since: int) -> Problem:
    """Make a failure from the error message that an earlier run stored."""
    cause, remedy = split_message(message)
    return Problem(subject, cause, remedy or ("For details, run `traffic-sitemap emit`."), since)
