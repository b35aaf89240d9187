"""What inspection stores: a table of records, a journal of later ones, and the site model."""

import json
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import count
from typing import get_args

from emit.core.columns import Column, Schema
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.inspect.model.site import SiteModel, model_from_json, model_to_json
from emit.inspect.record import PageRecord
from emit.job import SiteRun
from emit.store.catalog import DAMAGE, Catalog
from logpipe.files import MIB, replace_file, set_aside
from logpipe.ring.rows import DAY_SEC

_SQL_TYPES = {int: "BIGINT", str: "VARCHAR", bool: "BOOLEAN"}
INSPECTIONS = Schema(
    *(
        Column(name, _SQL_TYPES[(*get_args(kind), kind)[0]])
        for name, kind in PageRecord.__annotations__.items()
    )
)
# A page that expires and returns within this time keeps its lastmod.
_KEPT_SEC = 400 * DAY_SEC
_TAIL_BYTES = 16_384
_MAX_SORTED_DETAIL_BYTES = 16 * MIB


def read_inspected(work: Workspace, catalog: Catalog) -> Relation:
    """Return the latest record of each inspected URL."""
    has_table = catalog.inspections.exists()
    table = INSPECTIONS.read(catalog.inspections) if has_table else INSPECTIONS.read()
    files = (path for path in (catalog.inspections, catalog.journal) if path.exists())
    is_small = sum(path.stat().st_size for path in files) < MIB // 2
    if not catalog.journal.exists():
        return work.table_if(is_small, "inspected", table)
    lines = f"({read_journal(catalog)})"
    # Not DISTINCT ON, which would hold every page's links in memory.
    latest = f"""SELECT {INSPECTIONS.names} FROM {lines}
        SEMI JOIN (SELECT url, max(serial) AS serial FROM {lines} GROUP BY url)
        USING (url, serial)"""
    journal = work.on_disk("journal", [latest])
    older = f" UNION ALL FROM ({table}) ANTI JOIN {journal} USING (url)" if has_table else ""
    return work.table_if(is_small, "inspected", f"FROM {journal}{older}")


def find_records(
    work: Workspace, inspected: Relation, urls: Collection[str]
) -> dict[str, PageRecord]:
    """Return the records of a few URLs. One that was never inspected is left out."""
    rows = work.rows(f"""SELECT {INSPECTIONS.names} FROM {inspected}
        WHERE url IN ({", ".join(map(literal, urls)) or "NULL"})""")
    return {record.url: record for record in map(PageRecord._make, rows)}


def read_journal(catalog: Catalog) -> str:
    """Query the records that are newer than the table, of which a URL may have several."""
    if not catalog.journal.exists():
        return INSPECTIONS.read()
    types = {column.name: column.type for column in INSPECTIONS.columns} | {"serial": "BIGINT"}
    # A line torn by a crash reads as NULLs.
    return f"""FROM read_json({literal(catalog.journal)}, columns = {types},
        format = 'newline_delimited', ignore_errors = true, maximum_object_size = {2 * MIB})
        WHERE url IS NOT NULL"""


@contextmanager
def journaling(catalog: Catalog) -> Iterator[Callable[[PageRecord], None]]:
    """Yield a function that appends a record to the journal."""
    with catalog.journal.open("a+b", buffering=0) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        last = max(map(int, re.findall(rb'"serial":([0-9]+)}', file.read())), default=0)
        file.write(b"\n")  # Ends any torn line.
        serials = count(max(time.time_ns(), last + 1))  # The clock may have been set back.

        def save(record: PageRecord) -> None:
            fields = {**record._asdict(), "serial": next(serials)}
            file.write(json.dumps(fields, separators=(",", ":")).encode() + b"\n")

        yield save


def pieces_to_sort(work: Workspace, records: Relation) -> int:
    """Return in how many pieces to sort the records, since long rows don't spill well."""
    details = "concat(links, extras, outline, link_hashes, id_links)"
    size = work.value(f"SELECT sum(strlen({details})) FROM {records}")
    return 1 + int(size or 0) // _MAX_SORTED_DETAIL_BYTES


def fold_journal(work: Workspace, catalog: Catalog, inspected: Relation, now: int) -> None:
    """Store `inspected`, which is up to date, as the table, and empty the journal."""
    if catalog.journal.exists():
        since = now - _KEPT_SEC - (catalog.state.leap_to - catalog.state.leap_from)
        kept = f"FROM {inspected} WHERE checked_at > {since} OR NOT by_origin"
        if pieces_to_sort(work, inspected) == 1:  # The order only speeds up reading.
            kept += " ORDER BY url"
        catalog.save_table(work.parquet(kept), catalog.inspections)
        catalog.journal.unlink()


def read_model(job: SiteRun, inspected: Relation) -> SiteModel:
    """Without a stored model, start one that knows which outlines were made before it."""
    path = job.catalog.model
    try:
        return model_from_json(json.loads(path.read_bytes()))
    except FileNotFoundError:
        pass
    except DAMAGE as error:
        job.run.progress.warn(
            f"{path}: damaged ({error}), and is now {set_aside(path, job.now).name}. The site's "
            "template is learned again; until then, text in a new place moves no lastmod."
        )
    epoch = job.work.value(f"SELECT coalesce(max(epoch) + 1, 0) FROM {inspected}")
    model = SiteModel(epoch=epoch, first_epoch=epoch)
    model.has_changed = True
    return model


def save_model(catalog: Catalog, model: SiteModel) -> None:
    if model.has_changed:
        text = json.dumps(model_to_json(model), separators=(",", ":"))
        replace_file(catalog.model, [text.encode()])
        model.has_changed = False
