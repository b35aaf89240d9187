"""Writes the report's CSV files. urls.js formats the same cells for exports from the page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from emit.core.sql import literal
from emit.core.workspace import Workspace
from emit.report.lists import Field, Kind, Sheet, file_for
from emit.report.query import ListResult
from emit.report.text import escape_formulas_sql
from logpipe.files import move_into_place, write_draft
from logpipe.settings.schema import Site

_SORTED_ROWS = 100_000
# Lists get files of their own while all files stay within this many rows, or the smaller allowance.
ALL_ROWS, MIN_OWN_ROWS = 400_000, 50_000
_CELL_BYTES, _URL_BYTES = 12, 100


class Export(NamedTuple):
    name: str
    query: str
    size: int  # about that of the file
    lists: Sequence[ListResult]  # whose rows it has


def exports(
    work: Workspace, site: Site, sheet: Sheet, lists: Sequence[ListResult]
) -> Iterator[Export]:
    """Yield the sheet's file, then one for each short list that the page holds only in part."""
    total = max(one.total for one in lists) if sheet.size is None else sheet.size
    cells = ", ".join(f"{_cell(one, site)} AS {one.name}" for one in sheet.exported)
    if named := [one for one in sheet.checked if not one.in_csv]:
        marks = ", ".join(f"if({one.where}, '{one.id}', NULL)" for one in named)
        cells_and_lists = f"{cells}, nullif(concat_ws(' ', {marks}), '') AS lists"
    else:
        cells_and_lists = cells
    row_bytes = _row_bytes(site, sheet, lists)
    query = f"SELECT {cells_and_lists} FROM {sheet.rows}"
    yield Export(sheet.file, _in_order(query, total), total * row_bytes, lists)

    own, room = [], max(MIN_OWN_ROWS, ALL_ROWS - total)
    for one in sorted(lists, key=lambda one: (not one.listing.is_task, one.total)):
        if not one.is_whole and one.total <= min(room, total - 1):
            own.append(one)
            room -= one.total
    if own:  # One pass finds the rows of them all.
        marks = ", ".join(f"({one.listing.where}) AS on_{n}" for n, one in enumerate(own))
        wanted = " OR ".join(f"({one.listing.where})" for one in own)
        rows = work.on_disk("own", [f"SELECT {cells}, {marks} FROM {sheet.rows} WHERE {wanted}"])
        names = ", ".join(one.name for one in sheet.exported)
        for n, one in enumerate(own):
            query = _in_order(f"SELECT {names} FROM {rows} WHERE on_{n}", one.total)
            yield Export(file_for(one.listing.id), query, one.total * row_bytes, [one])


def write_csv(work: Workspace, sheet: Sheet, export: Export, target: Path) -> None:
    quoted = ", ".join(one.name for one in sheet.exported if one.kind is Kind.URL)
    draft = write_draft(target, [])
    try:
        work.run(f"""COPY ({export.query}) TO {literal(draft)}
            (FORMAT csv, HEADER, FORCE_QUOTE ({quoted}), USE_TMP_FILE false)""")
        draft.chmod(0o600)
        move_into_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _in_order(query: str, rows: int) -> str:
    return f"{query} ORDER BY ALL" if rows <= _SORTED_ROWS else query


def _row_bytes(site: Site, sheet: Sheet, lists: Sequence[ListResult]) -> int:
    """Estimate a CSV row's size from the rows in the page, to save a query."""
    rows = max(lists, key=lambda one: one.total).rows[:1000]
    text = sum(len(cell) for row in rows for cell in row.cells if isinstance(cell, str))
    fixed = _CELL_BYTES * len(sheet.exported) + 2 * len(str(site.url))
    return fixed + (text // len(rows) if rows else _URL_BYTES)


def _cell(field: Field, site: Site) -> str:
    """Return SQL for a field's CSV cell. URLs are made absolute, so none can start a formula."""
    value = field.value
    if field.kind is Kind.URL:
        # A spreadsheet that splits at semicolons honours the quotes of the first column only.
        if field.name != "url":
            value = escape_formulas_sql(value)
        return f"{literal(site.url)} || {value}"
    if field.kind is Kind.TIME:
        return f"strftime(make_timestamp({value} * 1000000), '%Y-%m-%dT%H:%M:%SZ')"
    return f"({value} * 0.01)::DECIMAL(3, 2)" if field.kind is Kind.HUNDREDTHS else value
