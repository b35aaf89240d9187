"""Tells whether a stored table can still be read."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from emit.core.columns import Schema
from emit.core.sql import parquet
from emit.core.workspace import Workspace
from emit.store.catalog import MAIN_TABLES, Catalog

# DuckDB's message may quote the bad bytes, and then can't be decoded.
READ_ERRORS = (duckdb.Error, UnicodeDecodeError)


def damaged_tables(work: Workspace, catalog: Catalog, *, thorough: bool = False) -> list[str]:
    return [t for t in MAIN_TABLES if not is_readable(work, catalog.file(t), thorough=thorough)]


def is_readable(
    work: Workspace,
    table: Path | None,
    *,
    thorough: bool = False,
    schema: Schema | None = None,
    required: Sequence[str] = (),
) -> bool:
    """Return whether the file, if there is one, is sound. No `required` column may be null.

    `thorough` reads every value, since a file with a good footer may still have a bad page.
    """
    if table is None:
        return True
    if not table.exists():
        return False
    rows = f"({schema.read(table)})" if schema else parquet(table)
    lacks = " OR ".join(f"{column} IS NULL" for column in required) or "false"
    measure = "max(hash(*COLUMNS(*)))" if thorough else "count(*)"
    try:
        return not work.value(f"SELECT count(*) FILTER ({lacks}), {measure} FROM {rows}")
    except duckdb.OutOfMemoryException:
        raise
    except READ_ERRORS:
        table.open("rb").close()  # A file that we may not read is not damaged.
        return False
