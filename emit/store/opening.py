"""Opens a site's catalog, and keeps its folder in order. See docs/internals/catalog-format.md."""

import os
import shutil
import sqlite3
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import msgspec

from emit.core.workspace import Workspace
from emit.store import version_1
from emit.store.catalog import (
    CHECKSUMMED,
    DATABASE,
    Catalog,
    checksum,
    database_failure,
    describe_damage,
    set_file_aside,
)
from emit.store.outbox import Target
from logpipe.datadir import make_subfolder
from logpipe.errors import Failure
from logpipe.files import DRAFT_SUFFIX, MIB, move_into_place, replace_file, set_aside, sync_folder
from logpipe.ring.segments import NewerStore

# It rises only when a meaning changes. A new key, column or table needs no new version.
VERSION = 2
BACKUP = "catalog.backup.sqlite"
# Every release reads this file first, and leaves a catalog of a later version alone.
_VERSION_FILE = "state.json"
# A replaced table's file stays this long, so that a command which is reading it can finish.
_KEPT_SEC = 300
_WAIT_SEC = 60  # for a reader or the emitter to let go of the database
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA user_version = {VERSION};
CREATE TABLE documents (key TEXT PRIMARY KEY, json TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE tables (name TEXT PRIMARY KEY, file TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE inspections (url TEXT PRIMARY KEY, json TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE outbox (url TEXT PRIMARY KEY, queued_at INTEGER, sent_at INTEGER NOT NULL DEFAULT 0);
CREATE TABLE engines (name TEXT PRIMARY KEY, is_owed INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0, retry_at INTEGER NOT NULL DEFAULT 0, problem TEXT,
    failing_since INTEGER);
"""


class DamagedCatalog(Failure):
    def __init__(self, file: str) -> None:
        super().__init__(
            f"{describe_damage(file)} Run emit, or wait for the service: it is repaired."
        )


def read_catalog(folder: Path) -> Catalog:
    """Return the catalog as it is now, without the emitter's lock. Nothing in `folder` changes."""
    db, damage = _load(folder)
    db.execute("PRAGMA query_only = ON")
    catalog = Catalog(folder, db, damage)
    weakref.finalize(catalog, db.close)
    return catalog


@contextmanager
def open_catalog(
    work: Workspace, folder: Path, *, repair_at: int | None = None
) -> Iterator[Catalog]:
    """Open the catalog to change it. The caller holds the emitter's lock.

    A damaged one raises DamagedCatalog, unless `repair_at` gives the time for setting it aside.
    `Catalog.damage` then says what was done.
    """
    make_subfolder(folder.parent)
    make_subfolder(folder)
    version, damage = require_known_version(folder), []
    db = None if version == 1 else _connect_if_sound(folder / DATABASE)
    if is_new := db is None:
        damage = _install_database(folder, repair_at)
    if version != VERSION:  # This commits a migration.
        replace_file(folder / _VERSION_FILE, [msgspec.json.encode({"version": VERSION})])
        sync_folder(folder)
    with closing(db or _connect(folder / DATABASE)) as db:
        catalog = Catalog(folder, db, damage)
        try:
            version_1.merge_amended_rows(work, catalog)
            yield catalog
        finally:
            with suppress(OSError, Failure):  # The next run tries again.
                _remove_unused_files(catalog)
                if is_new or db.total_changes:
                    _back_up(folder)


@contextmanager
def copy_of_catalog(work: Workspace, folder: Path, now: int) -> Iterator[Catalog]:
    """Open a copy in the workspace, which may be changed freely. No lock is needed."""
    copy = work.new_file("")
    make_subfolder(copy)
    db, damage = _load(folder)
    with closing(db):
        _write_database(db, copy)
        for file in Catalog(folder, db).files().values():
            with suppress(FileNotFoundError):
                shutil.copyfile(file, copy / file.name)
    with open_catalog(work, copy, repair_at=now) as catalog:
        catalog.copy_of = folder
        catalog.damage += map(describe_damage, damage)
        yield catalog


def require_known_version(folder: Path) -> int | None:
    """Return the version of the catalog, or None if it has none. A later one raises NewerStore."""
    file = folder / _VERSION_FILE
    try:
        version = int(msgspec.json.decode(file.read_bytes())["version"])
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return None
    if version > VERSION:
        raise NewerStore(file, version, VERSION)
    return version


def _connect(file: Path) -> sqlite3.Connection:
    """Unlike a plain `connect`, this never creates the file."""
    db = sqlite3.connect(f"file:{quote(os.fsencode(file))}?mode=rw", _WAIT_SEC, uri=True)
    db.execute("PRAGMA secure_delete = OFF")
    return db


def _connect_if_sound(file: Path) -> sqlite3.Connection | None:
    """Return None if the file is missing or damaged. A lock or a full disk is no damage."""
    if not file.exists():
        return None
    db = None
    try:
        db = _connect(file)
        is_sound = db.execute("PRAGMA user_version").fetchone() == (VERSION,)
        is_sound = is_sound and db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        if is_sound and _has_sound_values(db):
            return db
    except sqlite3.Error as error:
        code = error.sqlite_errorcode & 0xFF
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise database_failure(file.parent, error) from error
    except ValueError:  # Bad text in a value, or in an error that quotes it.
        pass
    if db:
        db.close()
    return None


def _has_sound_values(db: sqlite3.Connection) -> bool:
    """SQLite's own check looks only at the structure. Bad text raises ValueError here."""
    db.text_factory = bytes.decode
    deque(db.execute("SELECT url, queued_at, sent_at FROM outbox"), maxlen=0)
    deque(db.execute(f"SELECT {', '.join(Target._fields)} FROM engines"), maxlen=0)
    return all(
        crc == checksum(key, value)
        for table, columns in CHECKSUMMED.items()
        for key, value, crc in db.execute(f"SELECT {columns}, crc FROM {table}")
    )


def _load(folder: Path) -> tuple[sqlite3.Connection, list[str]]:
    """Return a private copy of the database, and the files that are damaged or missing.

    It comes from the database, else from its backup, else from the files of version 1.
    """
    db, version = sqlite3.connect("", check_same_thread=False), require_known_version(folder)
    damage: list[str] = []
    for file in () if version == 1 else (folder / DATABASE, folder / BACKUP):
        if stored := _connect_if_sound(file):
            with closing(stored):
                stored.backup(db)
            return db, damage
        damage += [str(file)] * (file.exists() or version == VERSION)
    db.executescript(_SCHEMA)
    if version != VERSION:
        damage += map(str, version_1.migrate(folder, Catalog(folder, db)))
    return db, damage


def _install_database(folder: Path, repair_at: int | None) -> list[str]:
    """Make the database of a new, an old or a damaged catalog. Return what was set aside."""
    db, damage = _load(folder)
    with closing(db):
        if damage and repair_at is None:
            raise DamagedCatalog(damage[0])
        done = [set_file_aside(Path(file), repair_at or 0) for file in damage]
        if str(folder / BACKUP) in damage:  # Nothing says any more which of these were current.
            for file in folder.glob("*.*.parquet"):
                set_aside(file, repair_at or 0)
        _write_database(db, folder)
    return done


def _write_database(source: sqlite3.Connection, folder: Path) -> None:
    draft = folder / f".{DATABASE}.{os.urandom(6).hex()}{DRAFT_SUFFIX}"
    try:
        with closing(sqlite3.connect(draft)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        draft.unlink(missing_ok=True)
        raise database_failure(folder, error) from error
    # SQLite would roll the old file's journal back into the new one.
    (folder / f"{DATABASE}-journal").unlink(missing_ok=True)
    move_into_place(draft, folder / DATABASE)
    sync_folder(folder)


def _back_up(folder: Path) -> None:
    """Keep a second copy, so that damage to the one file costs nothing."""
    with (folder / DATABASE).open("rb") as file:
        replace_file(folder / BACKUP, iter(partial(file.read, MIB), b""))


def _remove_unused_files(catalog: Catalog) -> None:
    """Remove replaced tables, a crash's drafts and the files of version 1."""
    in_use = set(catalog.files().values())
    for file in catalog.folder.iterdir():
        is_replaced = file.suffix == ".parquet" and file not in in_use
        is_old = is_replaced and abs(time.time() - file.stat().st_mtime) > _KEPT_SEC
        if is_old or DRAFT_SUFFIX in file.name or file.name in version_1.MIGRATED_FILES:
            with suppress(PermissionError):  # On Windows, a reader still has it open.
                file.unlink()
