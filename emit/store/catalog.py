"""One site's stored state: a SQLite database, and the Parquet tables that it names.

A table's file never changes. A new version gets a new name, and counts from the moment that the
database names it. So one transaction can replace any tables and documents together.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec

from emit.core.columns import URLS, Schema
from emit.core.workspace import Relation, Workspace
from emit.store.state import (
    ClockState,
    LastUpdate,
    LogTraits,
    Manifest,
    OriginState,
    RobotsCopies,
    Troubles,
)
from logpipe.errors import Failure
from logpipe.files import move_into_place, set_aside, sync_folder

DATABASE = "catalog.sqlite"
# The SQLite tables whose rows are a key, a value and a checksum. SQLite keeps none of its own.
CHECKSUMMED = {"documents": "key, json", "tables": "name, file", "inspections": "url, json"}


class Table(StrEnum):
    """The tables that every site may have. Each source has one more."""

    URLS = "urls"  # the rows of the last published generation
    RECENT = "recent"  # the rows that refreshes have decided since
    REFUSED = "refused"  # the rows of the last generation, if it published nothing
    INSPECTIONS = "inspections"
    OWN_SITEMAP = "own-sitemap"
    CHANGES = "changes"
    CRAWLS = "crawls"


# Without these nothing can be decided. The others can be made anew.
MAIN_TABLES = (Table.URLS, Table.RECENT, Table.REFUSED, Table.INSPECTIONS)


class Document(Protocol):
    """A dataclass that is stored as JSON. All its fields have defaults."""

    KEY: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]


D = TypeVar("D", bound=Document)


class Catalog:
    """Get one from store/opening.py. Outside a `transaction`, each change is committed at once."""

    def __init__(self, folder: Path, db: sqlite3.Connection, damage: Sequence[str] = ()) -> None:
        self.folder = folder
        self.damage = list(damage)  # the files that were found damaged when it was opened
        self.copy_of: Path | None = None  # the real catalog's folder, if this is a dry run's copy
        self._db = db
        self._documents: dict[str, Any] = {}
        self._is_in_transaction = False

    @property
    def is_lost(self) -> bool:
        """Whether damage has left neither the database nor its backup."""
        return bool(self.damage) and not self.last.generated_at

    # The database

    def sql(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        with self._explaining_errors():
            return self._db.execute(statement, parameters)

    def write(self, statement: str, rows: Iterable[Sequence[object]] = ((),)) -> None:
        """Run the statement once for each row of parameters."""
        with self.transaction():
            self._db.executemany(statement, rows)

    def put_rows(self, table: str, pairs: Iterable[tuple[str, str]]) -> None:
        """Add or replace rows of one of CHECKSUMMED."""
        rows = ((key, value, checksum(key, value)) for key, value in pairs)
        self.write(f"REPLACE INTO {table} ({CHECKSUMMED[table]}, crc) VALUES (?, ?, ?)", rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all changes made within this, or none. An inner one joins the outer."""
        if self._is_in_transaction:
            yield
            return
        self._is_in_transaction = True
        try:
            with self._explaining_errors(), self._db:
                yield
        except BaseException:
            self._documents.clear()
            raise
        finally:
            self._is_in_transaction = False

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise database_failure(self.folder, error) from error

    # Documents

    def json(self, key: str) -> str | None:
        row = self.sql("SELECT json FROM documents WHERE key = ?", key).fetchone()
        return str(row[0]) if row else None

    def put_json(self, key: str, value: object) -> None:
        self.put_rows("documents", [(key, msgspec.json.encode(value).decode())])

    def get(self, kind: type[D]) -> D:
        """Return the stored document. An unknown key is ignored, a missing one has its default."""
        if kind.KEY not in self._documents:
            try:
                stored = msgspec.json.decode(self.json(kind.KEY) or "{}", type=kind)
            except msgspec.ValidationError:  # Another release's. A generation fills it anew.
                stored = kind()
            self._documents[kind.KEY] = stored
        document: D = self._documents[kind.KEY]
        return document

    def put(self, document: Document) -> None:
        if document != self.get(type(document)):
            self.put_json(document.KEY, document)
            self._documents[document.KEY] = document

    def change(self, kind: type[Document], **fields: Any) -> None:
        self.put(replace(self.get(kind), **fields))

    def note(self, now: int, **problems: object) -> None:
        """Change fields of `troubles`, and keep track of when each began."""
        since = {name: at for name, at in self.troubles.since.items() if problems.get(name, True)}
        since = {name: now for name in problems if problems[name]} | since
        self.change(Troubles, **problems, since=since)

    @property
    def last(self) -> LastUpdate:
        return self.get(LastUpdate)

    @property
    def log(self) -> LogTraits:
        return self.get(LogTraits)

    @property
    def origin(self) -> OriginState:
        return self.get(OriginState)

    @property
    def robots(self) -> RobotsCopies:
        return self.get(RobotsCopies)

    @property
    def manifest(self) -> Manifest:
        return self.get(Manifest)

    @property
    def troubles(self) -> Troubles:
        return self.get(Troubles)

    @property
    def clock(self) -> ClockState:
        return self.get(ClockState)

    # Tables

    def files(self) -> dict[str, Path]:
        """Return the current file of each table that exists."""
        return {
            name: self.folder / file for name, file in self.sql("SELECT name, file FROM tables")
        }

    def file(self, table: str) -> Path | None:
        return self.files().get(table)

    def read(self, table: str, schema: Schema) -> str:
        """Query the table's rows. One that does not exist has none."""
        return schema.read(file) if (file := self.file(table)) else schema.read()

    def save(self, table: str, source: Path) -> None:
        """Move a finished Parquet file in from the scratch folder, as the table's new version."""
        target = self.folder / f"{table}.{os.urandom(4).hex()}.parquet"
        with source.open("r+b") as file:
            os.fsync(file.fileno())
        move_into_place(source, target)
        sync_folder(self.folder)
        with self.transaction():
            self.drop(table)
            self.put_rows("tables", [(table, target.name)])

    def drop(self, table: str) -> None:
        """Its file stays for a while, since a command may be reading it. See store/opening.py."""
        if file := self.file(table):
            with suppress(FileNotFoundError):
                os.utime(file)
            self.write("DELETE FROM tables WHERE name = ?", [(table,)])

    def set_aside(self, table: str, now: int) -> str:
        """Stop using a damaged table, and return a sentence that says so."""
        file = self.files()[table]
        done = (
            describe_damage(self.copy_of / file.name) if self.copy_of else set_file_aside(file, now)
        )
        self.drop(table)
        return done

    # The rows of the URLs

    @property
    def has_rows(self) -> bool:
        return bool(self.file(Table.URLS) or self.file(Table.REFUSED))

    def generated_rows(self, work: Workspace) -> Relation:
        """Return the rows of the last generation that was published."""
        return work.view("generated", self.read(Table.URLS, URLS))

    def current_rows(self, work: Workspace, recent: Path | None = None) -> Relation:
        """Return those rows with what refreshes have decided since, or else with `recent`."""
        rows = self.generated_rows(work)
        recent = recent or self.file(Table.RECENT)
        return overlaid(work, rows, recent) if recent else rows

    def latest_rows(self, work: Workspace) -> Relation:
        """Like `current_rows`, but the last generation's rows even if they were not published."""
        if refused := self.file(Table.REFUSED):
            return work.view("refused", URLS.read(refused))
        return self.current_rows(work)


def overlaid(work: Workspace, rows: Relation, file: Path) -> Relation:
    """Return `rows` with those of the file in their place."""
    newer = work.view("newer", URLS.read(file))
    return work.view(
        "current",
        f"""FROM {rows} ANTI JOIN {newer} USING (url)
        UNION ALL FROM {newer} WHERE is_dropped IS NOT true""",
    )


def checksum(key: str, value: str) -> int:
    return zlib.crc32(f"{key}\n{value}".encode())


def describe_damage(file: Path | str) -> str:
    return f"{file} is {'damaged' if Path(file).exists() else 'missing'}."


def set_file_aside(file: Path, now: int) -> str:
    """Rename a damaged file, and return a sentence that says so, or that it is missing."""
    if not file.exists():
        return f"{file} was missing."
    return f"{file} was damaged, and is now {set_aside(file, now).name}."


def database_failure(folder: Path, error: sqlite3.Error) -> Failure:
    return Failure(
        f"{folder / DATABASE}: {error}. Check the disk and the file's permissions. "
        "If the file is damaged, the next generation repairs it."
    )
