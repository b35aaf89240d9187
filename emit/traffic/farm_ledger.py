"""Records which segments were exchanged with the store, so that no visit counts twice."""

import os
import re
import socket
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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

    def next_serial(self) -> int:
        with self._db:
            self._db.execute("UPDATE node SET serial = serial + 1")
        return self.serial

    def mark_of(self, id_: str) -> Mark | None:
        row = self._db.execute("SELECT mark FROM segments WHERE id = ?", [id_]).fetchone()
        return Mark(row[0]) if row else None

    def mark(self, day: int, ids: Iterable[str], mark: Mark) -> None:
        with self._db:
            rows = ((id_, day, mark.value) for id_ in ids)
            self._db.executemany("REPLACE INTO segments (id, day, mark) VALUES (?, ?, ?)", rows)

    def mark_shipped(self, day: int, id_: str) -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO shipped (day, count) VALUES (?, 1) "
                "ON CONFLICT (day) DO UPDATE SET count = count + 1",
                [day],
            )
            self.mark(day, [id_], Mark.SETTLED)  # Commits both.

    def shipped(self) -> dict[int, int]:
        """How many segments of each day this machine has uploaded."""
        return dict(self._db.execute("SELECT day, count FROM shipped"))

    def forget(self, *, before_day: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM segments WHERE day < ?", [before_day])
            self._db.execute("DELETE FROM shipped WHERE day < ?", [before_day])


def ledger_path(data: DataDir) -> Path:
    return data.root / "farm.sqlite"


@contextmanager
def open_farm_ledger(data: DataDir) -> Iterator[FarmLedger]:
    """Open or create the ledger. The caller holds the emitter's lock."""
    remedy = (
        f"delete it together with {data.ring}, or visits would count twice. "
        "What was shipped is safe in the store."
    )
    schema = _SCHEMA.format(digits=os.urandom(3).hex())
    with open_database(ledger_path(data), VERSION, schema, if_damaged=remedy) as db:
        yield FarmLedger(db)
