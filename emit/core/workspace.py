"""A DuckDB database for one run, which spills to a scratch folder and is then thrown away.

Each table or view gets a name of its own and is handed around as a `Relation`. So a stage's inputs
are its arguments, and nothing can replace them behind its back.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from emit.core.sql import literal, parquet
from logpipe.errors import Failure
from logpipe.files import MIB
from logpipe.ring.room import low_disk, spare_bytes
from logpipe.settings.schema import Settings

# MergeCacheMemoryMB covers the whole process; DuckDB's own limit covers only its buffers.
_OUTSIDE_DUCKDB_MB = 110
_DUCKDB_SHARE = 0.62
_MB_PER_THREAD = 110
_BATCH_ROWS = 8192
SMALL_ROWS = 2000


@dataclass(frozen=True, slots=True)
class Relation:
    """A table or a view. In an f-string it is its SQL name."""

    name: str
    cuts: tuple[str, ...] = ()  # where a large one divides into slices: see slices.py

    def __str__(self) -> str:
        return self.name


class Workspace:
    def __init__(self, db: duckdb.DuckDBPyConnection, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self._db = db
        self._numbers = count()
        # What takes up room, oldest first: tables, and views with the scratch files they own.
        self._held: dict[str, Sequence[Path]] = {}
        self._views: dict[str, str] = {}  # by query. Making one takes milliseconds.

    def run(self, sql: str, *parameters: object) -> None:
        self._db.execute(sql, parameters)

    def table(self, hint: str, query: str, *parameters: object) -> Relation:
        """Run the query now, and keep its rows. `hint` only makes the name readable."""
        name = f"{hint}_{next(self._numbers)}"
        self.run(f"CREATE TABLE {name} AS {query}", *parameters)
        self._held[name] = ()
        return Relation(name)

    def view(
        self, hint: str, query: str, *, cuts: Sequence[str] = (), owns: Sequence[Path] = ()
    ) -> Relation:
        """Name a query, which runs at each use. Dropping the view deletes the files it `owns`."""
        if not (name := self._views.get(query)):
            name = f"{hint}_{next(self._numbers)}"
            self.run(f"CREATE VIEW {name} AS {query}")
            self._views[query] = name
        if owns:
            self._held[name] = owns
        return Relation(name, tuple(cuts))

    def table_if(self, is_small: bool, hint: str, query: str) -> Relation:
        """A view is planned anew at each use, which on a small site is most of the cost."""
        return self.table(hint, query) if is_small else self.view(hint, query)

    def on_disk(self, hint: str, queries: Iterable[str], *, cuts: Sequence[str] = ()) -> Relation:
        """Like `table`, but in scratch files, which leaves the memory to the joins."""
        files = list(map(self.parquet, queries))
        return self.view(hint, f"FROM {parquet(*files)}", cuts=cuts, owns=files)

    def load(self, hint: str, columns: str, lines: Iterable[str] = ()) -> Relation:
        """Make a table from tab-separated lines, in which an empty value is NULL."""
        path = self.new_file(".tsv")
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(lines)
        name = f"{hint}_{next(self._numbers)}"
        self.run(f"CREATE TABLE {name} ({columns})")
        self._held[name] = ()
        if path.stat().st_size:
            options = "DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false, AUTO_DETECT false"
            self.run(f"COPY {name} FROM {literal(path)} ({options}, BUFFER_SIZE {4 * MIB})")
        path.unlink()
        return Relation(name)

    def drop(self, *relations: Relation) -> None:
        for relation in relations:
            if files := self._held.pop(relation.name):
                for file in files:
                    file.unlink(missing_ok=True)
            else:
                self.run(f"DROP TABLE {relation}")

    def checkpoint(self) -> frozenset[str]:
        return frozenset(self._held)

    def made_since(self, checkpoint: frozenset[str]) -> list[Relation]:
        return list(map(Relation, self._held.keys() - checkpoint))

    def drop_since(self, checkpoint: frozenset[str], *, keep: Relation | None = None) -> None:
        self.drop(*self.made_since(checkpoint | {keep.name} if keep else checkpoint))

    @contextmanager
    def temporary(self) -> Iterator[None]:
        """Drop what is made within this, unless an error ends it."""
        checkpoint = self.checkpoint()
        yield
        self.drop_since(checkpoint)

    def count(self, rows: Relation, where: str = "true") -> int:
        return int(self.value(f"SELECT count(*) FROM {rows} WHERE {where}"))

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, parameters).fetchall()

    def records(self, query: str) -> list[dict[str, Any]]:
        result = self._db.execute(query)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, query: str, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]

    def stream(self, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        with closing(self._db.cursor()) as cursor:
            cursor.execute(query, parameters)
            while batch := cursor.fetchmany(_BATCH_ROWS):
                yield from batch

    def parquet(self, query: str) -> Path:
        self.require_room(1)
        path = self.new_file(".parquet")
        # A row group is held in memory until it is whole.
        options = "FORMAT parquet, ROW_GROUP_SIZE 32768, ROW_GROUP_SIZE_BYTES '16MB'"
        options += ", PARQUET_VERSION v2"  # Its encodings make times smaller, and faster to read.
        self.run(f"COPY ({query}) TO {literal(path)} ({options})")
        return path

    def joined_parquet(self, queries: Iterable[str]) -> Path:
        """Write the queries' rows to one file, in which each one's mostly stay together."""
        pieces = list(map(self.parquet, queries))
        if len(pieces) == 1:
            return pieces[0]
        joined = self.parquet(f"FROM {parquet(*pieces)}")
        for piece in pieces:
            piece.unlink()
        return joined

    def new_file(self, suffix: str) -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def require_room(self, size: int, folder: Path | None = None) -> None:
        if spare_bytes(folder or self.folder, self.settings) < size:
            raise low_disk(folder or self.folder, self.settings)


@contextmanager
def side_workspace(settings: Settings) -> Iterator[Workspace]:
    """Open a workspace outside DataDir, for commands that only read."""
    with (
        tempfile.TemporaryDirectory(prefix="traffic-sitemap-") as folder,
        open_workspace(Path(folder), replace(settings, disk_min_free_mb=0)) as work,
    ):
        yield work


@contextmanager
def open_workspace(folder: Path, settings: Settings) -> Iterator[Workspace]:
    limit_mb = int((settings.merge_memory_mb - _OUTSIDE_DUCKDB_MB) * _DUCKDB_SHARE)
    config: dict[str, Any] = {
        "memory_limit": f"{limit_mb}MiB",
        # The web server needs some of the cores.
        "threads": max(1, min(limit_mb // _MB_PER_THREAD, max(2, (os.cpu_count() or 1) // 2))),
        "temp_directory": str(folder / "spill"),
        "max_temp_directory_size": f"{max(0, spare_bytes(folder, settings))}B",
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    try:
        with duckdb.connect(config=config) as db:
            db.execute("SET enable_progress_bar = false")
            db.execute("SET partitioned_write_flush_threshold = 65536")
            yield Workspace(db, folder, settings)
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.InvalidInputException) as error:
        raise as_failure(error, folder, settings) from error


def as_failure(error: duckdb.Error, folder: Path, settings: Settings) -> Failure:
    if not isinstance(error, duckdb.OutOfMemoryException):
        return Failure(
            f"{error}. Check the disk that holds DataDir; emit repairs a damaged catalog."
        )
    if "max_temp_directory_size" in str(error):
        return low_disk(folder, settings)
    return Failure(
        f"The merge does not fit in MergeCacheMemoryMB={settings.merge_memory_mb}. Raise it."
    )
