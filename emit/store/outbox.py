"""Stores pending notifications and each engine's back-off, so that they survive a restart."""

from collections.abc import Iterable
from typing import NamedTuple

from emit.store.catalog import Catalog
from logpipe.ring.rows import DAY_SEC

# IndexNow asks for five minutes between submissions of one URL, and advises ten.
RESEND_SEC = 600
_STALE_SEC = 14 * DAY_SEC
_FIRST_BACKOFF_SEC = 30
_LONGEST_BACKOFF_SEC = 6 * 3600


class Target(NamedTuple):
    """An engine or ping address, and the state of its retries."""

    name: str
    is_owed: bool = False
    failures: int = 0
    retry_at: int = 0
    problem: str | None = None
    failing_since: int | None = None


class Outbox:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def queue(self, urls: Iterable[str], now: int) -> None:
        self._catalog.write(
            """INSERT INTO outbox (url, queued_at) VALUES (?, ?)
            ON CONFLICT (url) DO UPDATE SET queued_at = excluded.queued_at""",
            ((url, now) for url in urls),
        )

    def withdraw(self, urls: Iterable[str]) -> None:
        self._catalog.write("DELETE FROM outbox WHERE url = ?", zip(urls))

    def queued(self) -> list[str]:
        return [url for (url,) in self._catalog.sql("SELECT url FROM outbox WHERE queued_at")]

    def ready(self, limit: int, now: int) -> list[str]:
        """Drop stale URLs, and return the oldest queued ones that were not sent too recently."""
        self._catalog.write(
            "DELETE FROM outbox WHERE coalesce(queued_at, 0) < ? AND sent_at <= ?",
            [(now - _STALE_SEC, now - RESEND_SEC)],
        )
        query = "SELECT url FROM outbox WHERE queued_at AND sent_at <= ? ORDER BY queued_at LIMIT ?"
        return [url for (url,) in self._catalog.sql(query, now - RESEND_SEC, limit)]

    def mark_sent(self, urls: Iterable[str], now: int) -> None:
        self._catalog.write(
            "UPDATE outbox SET queued_at = NULL, sent_at = ? WHERE url = ?",
            ((now, url) for url in urls),
        )

    def rewind(self, now: int) -> None:
        """Pull in the times that a clock which was ahead has set."""
        for statement in (
            "UPDATE outbox SET queued_at = min(queued_at, ?)",
            "UPDATE outbox SET sent_at = 0 WHERE sent_at > ?",
            "UPDATE engines SET retry_at = min(retry_at, ?)",
        ):
            self._catalog.write(statement, [(now,)])

    def targets(self) -> dict[str, Target]:
        rows = self._catalog.sql(f"SELECT {', '.join(Target._fields)} FROM engines")
        return {row[0]: Target(*row) for row in rows}

    def target(self, name: str) -> Target:
        return self.targets().get(name, Target(name))

    def save(self, target: Target) -> None:
        # Not REPLACE, which would reset the columns that a later release has added.
        columns, marks = ", ".join(Target._fields), ", ".join("?" * len(target))
        self._catalog.write(
            f"""INSERT INTO engines ({columns}) VALUES ({marks})
            ON CONFLICT (name) DO UPDATE SET ({columns}) = ({marks})""",
            [target * 2],
        )


def backed_off(target: Target, problem: str, *, now: int, retry_after_sec: int) -> Target:
    pause_sec = min(_LONGEST_BACKOFF_SEC, _FIRST_BACKOFF_SEC * 2 ** min(target.failures, 20))
    retry_at = now + max(pause_sec, min(DAY_SEC, retry_after_sec))
    target = target._replace(failing_since=target.failing_since or now)
    return target._replace(failures=target.failures + 1, retry_at=retry_at, problem=problem)
