"""Records which segments were exchanged with the store, so that no visit counts twice."""

import os
import re
import socket
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from enum import StrEnum
from pathlib import Path

from logpipe.database import open_database
from logpipe.datadir import DataDir

VERSION = 1
_SCHEMA = """
CREATE TABLE node (digits TEXT NOT NULL, serial INTEGER NOT NULL);
CREATE TABLE segments (id TEXT PRIMARY KEY, day INTEGER NOT NULL, mark TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX segments_by_day ON segments (day);
CREATE TABLE shipped (day INTEGER PRIMARY KEY, count INTEGER NOT NULL);
INSERT INTO node VALUES ('{digits}', 0);
"""
# An earlier release neither makes nor reads these, so they need no new version.
_LATER_TABLES = """
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS versions (
    id TEXT NOT NULL, digest TEXT NOT NULL, node TEXT NOT NULL, day INTEGER NOT NULL,
    PRIMARY KEY (id, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS versions_by_day ON versions (day);
"""
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Mark(StrEnum):
    """How far a segment's transfer has come. An unmarked one has never left this machine."""

    OFFERED = "offered"  # its upload or its move into the ring may have happened
    SETTLED = "settled"  # the store has its rows, and the ring has had them


class FarmLedger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def node(self) -> str:
        """This machine's name. It includes the current host name, so clones of a disk differ."""
        host = re.sub("[^a-z0-9]+", "-", socket.gethostname().lower().partition(".")[0])
        (digits,) = self._db.execute("SELECT digits FROM node").fetchone()
        return f"{host.strip('-')[:40] or 'node'}-{digits}"

    @property
    def serial(self) -> int:
        return int(self._db.execute("SELECT serial FROM node").fetchone()[0])

    @property
    def token(self) -> str | None:
        """The random text in the heartbeat of this serial. None if an earlier release wrote it."""
        serial, _, token = (self._note("token") or "").partition(" ")
        return token if serial == str(self.serial) else None

    def next_serial(self) -> int:
        with self._db:
            self._db.execute("UPDATE node SET serial = serial + 1")
            self._set_note("token", f"{self.serial} {os.urandom(8).hex()}")
        return self.serial

    def rename(self) -> None:
        """Give this node a new random name, and reset the upload counts, which are kept by name."""
        with self._db:
            self._db.execute("UPDATE node SET digits = ?", [_new_digits()])
            self._db.execute("DELETE FROM shipped")

    @property
    def recovering_from(self) -> str | None:
        """While the ledger is rebuilt, this machine's former name (or ""). Otherwise None."""
        return self._note("recovering_from")

    def start_recovery(self, former_name: str) -> None:
        with self._db:
            self._set_note("recovering_from", former_name)

    def end_recovery(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM notes WHERE name = 'recovering_from'")

    def _note(self, name: str) -> str | None:
        row = self._db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return str(row[0]) if row else None

    def _set_note(self, name: str, value: str) -> None:
        self._db.execute("REPLACE INTO notes (name, value) VALUES (?, ?)", [name, value])

    def versions(self, id_: str) -> dict[str, str]:
        """The files with this id whose rows the ring has had: each one's digest and node."""
        return dict(self._db.execute("SELECT digest, node FROM versions WHERE id = ?", [id_]))

    def add_versions(self, day: int, node: str, digests: Iterable[tuple[str, str]]) -> None:
        """Record files of one folder in the store, as pairs of id and digest."""
        with self._db:
            self._insert_versions(day, node, digests)

    def _insert_versions(self, day: int, node: str, digests: Iterable[tuple[str, str]]) -> None:
        rows = ((id_, digest, node, day) for id_, digest in digests)
        self._db.executemany(
            "REPLACE INTO versions (id, digest, node, day) VALUES (?, ?, ?, ?)", rows
        )

    def mark_of(self, id_: str) -> Mark | None:
        row = self._db.execute("SELECT mark FROM segments WHERE id = ?", [id_]).fetchone()
        return Mark(row[0]) if row else None

    def mark(self, day: int, ids: Iterable[str], mark: Mark) -> None:
        with self._db:
            rows = ((id_, day, mark.value) for id_ in ids)
            self._db.executemany("REPLACE INTO segments (id, day, mark) VALUES (?, ?, ?)", rows)

    def mark_shipped(self, day: int, id_: str, digest: str) -> None:
        with self._db:
            self._insert_versions(day, self.node, [(id_, digest)])
            self._db.execute(
                "INSERT INTO shipped (day, count) VALUES (?, 1) "
                "ON CONFLICT (day) DO UPDATE SET count = count + 1",
                [day],
            )
            self.mark(day, [id_], Mark.SETTLED)  # Commits all three.

    def shipped(self) -> dict[int, int]:
        """How many segments of each day this machine has uploaded."""
        return dict(self._db.execute("SELECT day, count FROM shipped"))

    def forget(self, *, before_day: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM segments WHERE day < ?", [before_day])
            self._db.execute("DELETE FROM shipped WHERE day < ?", [before_day])
            self._db.execute("DELETE FROM versions WHERE day < ?", [before_day])


def ledger_path(data: DataDir) -> Path:
    return data.root / "farm.sqlite"


def is_ledger_damaged(data: DataDir) -> bool:
    """Whether the ledger is corrupt. A full disk, a lock or a later version doesn't count."""
    if not ledger_path(data).exists():
        return False
    try:
        with closing(sqlite3.connect(ledger_path(data))) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                return False
            is_sound = db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
            return not (is_sound and db.execute("SELECT digits, serial FROM node").fetchone())
    except sqlite3.Error as error:
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE_CODES
    except UnicodeDecodeError:  # The error's text quotes the bad bytes.
        return True


def open_farm_ledger(data: DataDir) -> AbstractContextManager[FarmLedger]:
    """Open or create the ledger. The caller holds the emitter's lock."""
    return open_ledger_at(ledger_path(data))


@contextmanager
def open_ledger_at(path: Path) -> Iterator[FarmLedger]:
    remedy = "the next round with the Store sets it aside and rebuilds it."
    schema = _SCHEMA.format(digits=_new_digits())
    with open_database(path, VERSION, schema, if_damaged=remedy) as db:
        db.executescript(f"BEGIN; {_LATER_TABLES} COMMIT;")
        yield FarmLedger(db)


def _new_digits() -> str:
    return os.urandom(3).hex()
