"""Reads a catalog of version 1, which had a file for each thing, into one of today's.

Its Parquet files are used as they are. Nothing here changes a file of the old catalog.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from emit.core.columns import URLS
from emit.core.workspace import Workspace
from emit.store.catalog import Catalog, Document, Table, overlaid
from emit.store.damage import is_readable
from emit.store.state import (
    ClockState,
    History,
    LastUpdate,
    LogTraits,
    Manifest,
    OriginState,
    RobotsCopies,
    Troubles,
)

_AMENDED = "amended"  # rows that stood in place of some in urls.parquet
_STATE: list[type[Document]] = [
    LastUpdate,
    LogTraits,
    OriginState,
    RobotsCopies,
    Manifest,
    Troubles,
    ClockState,
]
_ROBOTS_COPIES = {"robots.txt": "served", "robots-file.txt": "file"}


def migrate(folder: Path, catalog: Catalog) -> list[Path]:
    """Fill an empty catalog from the folder's files. Return those that are damaged."""
    damaged = []
    for name, read in _READERS.items():
        try:
            if (folder / name).exists():
                with catalog.transaction():
                    read(folder / name, catalog)
        except (ValueError, TypeError, KeyError, AttributeError):
            damaged.append(folder / name)
    files = {file.stem: file.name for file in folder.glob("*.parquet") if "." not in file.stem}
    files.pop("checksums", None)
    if _AMENDED in files:  # recent.parquet, if there is one, holds these rows too.
        files.setdefault(Table.RECENT, files[_AMENDED])
    catalog.put_rows("tables", files.items())
    return damaged


def merge_amended_rows(work: Workspace, catalog: Catalog) -> None:
    """The one step that needs DuckDB, so it waits for the emitter."""
    if not (amended := catalog.file(_AMENDED)):
        return
    files = (amended, catalog.file(Table.URLS))
    with catalog.transaction():
        if all(file and is_readable(work, file, thorough=True) for file in files):
            rows = overlaid(work, catalog.generated_rows(work), amended)
            catalog.save(Table.URLS, work.parquet(URLS.to_store(f"FROM {rows}")))
            if catalog.file(Table.RECENT) == amended:
                catalog.drop(Table.RECENT)
        catalog.drop(_AMENDED)


def _read_state(file: Path, catalog: Catalog) -> None:
    stored = msgspec.json.decode(file.read_bytes())
    # The first release called an outage an incident, and had them for folders too.
    incidents = stored.get("incidents", ())
    whole = (one for one in incidents if not (one["scope"] or one.get("believed_at")))
    stored["outage"] = stored.get("outage") or next(whole, None)
    stored["release"] = ""  # So that the next refresh asks for a generation.
    for kind in _STATE:
        catalog.put(msgspec.convert(stored, kind))


def _read_robots(file: Path, catalog: Catalog) -> None:
    text: dict[str, Any] = {_ROBOTS_COPIES[file.name]: file.read_text("utf-8-sig", "replace")}
    catalog.put(replace(catalog.robots, **text))


def _read_history(file: Path, catalog: Catalog) -> None:
    catalog.put(msgspec.json.decode(file.read_bytes(), type=History))


def _read_document(file: Path, catalog: Catalog) -> None:
    catalog.put_json(file.stem, msgspec.json.decode(file.read_bytes(), type=dict))


def _read_journal(file: Path, catalog: Catalog) -> None:
    """Of a URL's lines, the one with the highest serial counts. A torn line is skipped."""
    serials: dict[str, int] = {}
    with file.open("rb") as lines:
        for line in lines:
            with suppress(msgspec.DecodeError):
                record = msgspec.json.decode(line)
                if record["serial"] >= serials.get(record["url"], 0):
                    serials[record["url"]] = record["serial"]
                    catalog.put_rows("inspections", [(record["url"], line.decode().strip())])


def _read_outbox(file: Path, catalog: Catalog) -> None:
    try:
        with closing(sqlite3.connect(file)) as db:
            found = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            for old, new in (("urls", "outbox"), ("targets", "engines")):
                if old in found:
                    _copy_rows(db, old, catalog, new)
    except sqlite3.OperationalError as error:  # Such as a lock, which is no damage.
        raise OSError(f"{file}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise ValueError(error) from error


def _copy_rows(db: sqlite3.Connection, old: str, catalog: Catalog, new: str) -> None:
    query = "SELECT name FROM pragma_table_info(?)"
    names = [name for (name,) in {*db.execute(query, [old])} & {*catalog.sql(query, new)}]
    columns, marks = ", ".join(names), ", ".join("?" * len(names))
    rows = db.execute(f"SELECT {columns} FROM {old}").fetchall()
    catalog.write(f"INSERT INTO {new} ({columns}) VALUES ({marks})", rows)


_READERS: dict[str, Callable[[Path, Catalog], None]] = {
    "state.json": _read_state,
    **dict.fromkeys(_ROBOTS_COPIES, _read_robots),
    "history.json": _read_history,
    **{f"{key}.json": _read_document for key in ("facts", "model", "learned", "hints", "upload")},
    "inspections.jsonl": _read_journal,
    "outbox.sqlite": _read_outbox,
}
MIGRATED_FILES = _READERS.keys() - {"state.json"}
