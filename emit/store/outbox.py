"""Stores pending notifications and each engine's back-off, so that they survive a restart."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from logpipe.database import open_database
from logpipe.ring.rows import DAY_SEC

VERSION = 1
# IndexNow asks for five minutes between submissions of one URL, and advises ten.
RESEND_SEC = 600
_STALE_SEC = 14 * DAY_SEC
_FIRST_BACKOFF_SEC = 30
_LONGEST_BACKOFF_SEC = 6 * 3600
_TABLES = {
    "urls": ["url TEXT PRIMARY KEY", "queued_at INTEGER", "sent_at INTEGER NOT NULL DEFAULT 0"],
    "targets": [
        "name TEXT PRIMARY KEY",
        "is_owed INTEGER NOT NULL DEFAULT 0",
        "failures INTEGER NOT NULL DEFAULT 0",
        "retry_at INTEGER NOT NULL DEFAULT 0",
        "problem TEXT",
        "failing_since INTEGER",
    ],
}
_SCHEMA = "".join(f"CREATE TABLE {name} ({', '.join(cols)});" for name, cols in _TABLES.items())


class Target(NamedTuple):
    """An engine or ping address, and the state of its retries."""

    name: str
    is_owed: bool = False
    failures: int = 0
    retry_at: int = 0
    problem: str | None = None
    failing_since: int | None = None


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def queue(self, urls: Iterable[str], now: int) -> None:
        with self._db:
            self._db.executemany(
                """INSERT INTO urls (url, queued_at) VALUES (?, ?)
                ON CONFLICT DO UPDATE SET queued_at = excluded.queued_at""",
                ((url, now) for url in urls),
            )

    def withdraw(self, urls: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM urls WHERE url = ?", zip(urls))

    def queued(self) -> list[str]:
        return [url for (url,) in self._db.execute("SELECT url FROM urls WHERE queued_at")]

    def ready(self, limit: int, now: int) -> list[str]:
        """Drop stale URLs, and return the oldest queued ones that were not sent too recently."""
        with self._db:
            self._db.execute(
                "DELETE FROM urls WHERE coalesce(queued_at, 0) < ? AND sent_at <= ?",
                [now - _STALE_SEC, now - RESEND_SEC],
            )
        query = "SELECT url FROM urls WHERE queued_at AND sent_at <= ? ORDER BY queued_at LIMIT ?"
        return [url for (url,) in self._db.execute(query, [now - RESEND_SEC, limit])]

    def mark_sent(self, urls: Iterable[str], now: int) -> None:
        with self._db:
            self._db.executemany(
                "UPDATE urls SET queued_at = NULL, sent_at = ? WHERE url = ?",
                ((now, url) for url in urls),
            )

    def rewind(self, now: int) -> None:
        """Pull in the times that a clock which was ahead has set."""
        with self._db:
            self._db.execute("UPDATE urls SET queued_at = ?1 WHERE queued_at > ?1", [now])
            self._db.execute("UPDATE urls SET sent_at = 0 WHERE sent_at > ?", [now])
            self._db.execute("UPDATE targets SET retry_at = min(retry_at, ?)", [now])

    def targets(self) -> dict[str, Target]:
        rows = self._db.execute(f"SELECT {', '.join(Target._fields)} FROM targets")
        return {row[0]: Target(*row) for row in rows}

    def target(self, name: str) -> Target:
        return self.targets().get(name, Target(name))

    def save(self, target: Target) -> None:
        # Not REPLACE, which would reset the columns that a later release has added.
        changes = ", ".join(f"{column} = :{column}" for column in Target._fields)
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO targets (name) VALUES (?)", [target.name])
            self._db.execute(f"UPDATE targets SET {changes} WHERE name = :name", target._asdict())


def backed_off(target: Target, problem: str, *, now: int, retry_after_sec: int) -> Target:
    pause_sec = min(_LONGEST_BACKOFF_SEC, _FIRST_BACKOFF_SEC * 2 ** min(target.failures, 20))
    retry_at = now + max(pause_sec, min(DAY_SEC, retry_after_sec))
    target = target._replace(failing_since=target.failing_since or now)
    return target._replace(failures=target.failures + 1, retry_at=retry_at, problem=problem)


@contextmanager
def open_outbox(path: Path) -> Iterator[Outbox]:
    with open_database(
        path, VERSION, _SCHEMA, if_damaged="the next generation sets it aside."
    ) as db:
        _add_missing_columns(db)
        yield Outbox(db)


def _add_missing_columns(db: sqlite3.Connection) -> None:
    for table, columns in _TABLES.items():
        present = {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}
        for column in columns:
            if column.split()[0] not in present:
                db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
