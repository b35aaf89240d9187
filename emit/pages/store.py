"""Inspection records on disk: a Parquet table, and a journal of what has been found since."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import get_args

from emit.core.catalog import Catalog
from emit.core.workspace import Workspace, literal
from emit.pages.record import PageRecord
from logpipe.files import MIB
from logpipe.ring.rows import DAY_SEC

_SQL_TYPES = {int: "BIGINT", str: "VARCHAR", bool: "BOOLEAN"}
_TYPES = {
    n: _SQL_TYPES[(*get_args(kind), kind)[0]] for n, kind in PageRecord.__annotations__.items()
}
RECORD_COLUMNS = ", ".join(f"inspected.{name}" for name in PageRecord._fields[1:])
# A page that expires and returns within this time keeps its lastmod.
_KEPT_SEC = 400 * DAY_SEC
_MAX_SORTED_DETAIL_BYTES = 16 * MIB


def show_inspected(work: Workspace, catalog: Catalog) -> None:
    """Make the view `inspected`."""
    work.load("journal", ", ".join(f"{name} {kind}" for name, kind in _TYPES.items()), [])
    if catalog.journal.exists():
        # A line torn by a crash reads as NULLs.
        lines = f"""read_json({literal(catalog.journal)}, columns = {_TYPES | {"serial": "BIGINT"}},
            format = 'newline_delimited', ignore_errors = true, maximum_object_size = {2 * MIB})"""
        # Not DISTINCT ON, which would hold every page's links in memory.
        work.run(f"""INSERT INTO journal SELECT * EXCLUDE (serial) FROM {lines}
            SEMI JOIN (SELECT url, max(serial) AS serial FROM {lines} GROUP BY url)
            USING (url, serial)""")
    folded = f"read_parquet({literal(catalog.inspections)}) ANTI JOIN journal USING (url)"
    has_table = catalog.inspections.exists()
    work.view("inspected", "FROM journal" + (f" UNION ALL BY NAME FROM {folded}" * has_table))


@contextmanager
def journaling(catalog: Catalog) -> Iterator[Callable[[PageRecord], None]]:
    with catalog.journal.open("ab", buffering=0) as file:
        file.write(b"\n")  # Ends any torn line.
        serials = count(time.time_ns())

        def save(record: PageRecord) -> None:
            fields = {**record._asdict(), "serial": next(serials)}
            file.write(json.dumps(fields, separators=(",", ":")).encode() + b"\n")

        yield save


def pieces_to_sort(work: Workspace, records: str) -> int:
    """Links and extras make rows long, and a sort of long rows does not spill well."""
    size = work.value(f"SELECT sum(strlen(concat(links, extras))) FROM {records}")
    return 1 + int(size or 0) // _MAX_SORTED_DETAIL_BYTES


def fold_journal(work: Workspace, catalog: Catalog, now: int) -> None:
    if catalog.journal.exists():
        kept = f"FROM inspected WHERE checked_at > {now - _KEPT_SEC} OR NOT by_origin"
        if pieces_to_sort(work, "inspected") == 1:  # The order only speeds up reading.
            kept += " ORDER BY url"
        catalog.save_table(work.parquet(kept), catalog.inspections)
        catalog.journal.unlink()
        show_inspected(work, catalog)
