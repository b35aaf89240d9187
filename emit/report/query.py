"""Counts each list's rows, and chooses those that the HTML page holds, within a size limit."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypeVar

from emit.core.workspace import Workspace
from emit.report.lists import Listing, Sheet

SHEET_ROWS = 10_000  # A sheet up to this size is read whole.
PAGE_BYTES = 3_500_000  # for the rows of all sheets
_LIST_ROWS = 2000  # the most that one list gets of a larger sheet
_KEY_BITS, _MAX_WEIGHT = 40, 2**23 - 1
_T = TypeVar("_T")


class Row(NamedTuple):
    rank: int
    stake: int
    marks: str  # for each list of the sheet, 1 if the row is on it
    cells: tuple[Any, ...]


@dataclass(slots=True, eq=False)
class ListResult:
    listing: Listing
    sheet: Sheet
    total: int = 0
    stake: int = 0
    rows: list[Row] = field(default_factory=list)  # those in the page, the heaviest first
    file: str | None = None  # a CSV file that has all its rows

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.total

    def records(self, limit: int | None = None) -> list[dict[str, Any]]:
        names = [one.name for one in self.sheet.fields]
        return [dict(zip(names, row.cells, strict=True)) for row in self.rows[:limit]]


def query_lists(work: Workspace, sheets: Sequence[Sheet]) -> dict[str, ListResult]:
    """Run the query of every list, and return the results by the list's id."""
    lists = {one.id: ListResult(one, sheet) for sheet in sheets for one in sheet.lists}
    for sheet in sheets:
        if own := [lists[one.id] for one in sheet.checked]:
            _query_sheet(work, sheet, own)
    # Limit the page's size, and share it fairly among the lists.
    queues = [one.rows for one in lists.values()]
    kept = _take_turns(queues, PAGE_BYTES, key=id, cost=_bytes_in_page)
    for one in lists.values():
        one.rows = [row for row in one.rows if id(row) in kept]
    return lists


def as_json(value: object) -> str:
    """Return JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _bytes_in_page(row: Row) -> int:
    return len(as_json(row.cells)) + 6 * row.marks.count("1")  # Each list has its number.


def _query_sheet(work: Workspace, sheet: Sheet, lists: Sequence[ListResult]) -> None:
    size = work.value(f"SELECT count(*) FROM {sheet.rows}") if sheet.size is None else sheet.size
    is_small = size <= SHEET_ROWS
    wanted = "true" if is_small else _count_and_choose(work, sheet, lists)
    rows = _read(work, sheet, wanted) if size else []
    for place, one in enumerate(lists):
        one.rows = [row for row in rows if row.marks[place] == "1"]
        if is_small:
            one.total, one.stake = len(one.rows), sum(row.stake for row in one.rows)


def _count_and_choose(work: Workspace, sheet: Sheet, lists: Sequence[ListResult]) -> str:
    """Count all lists in one pass, without a sort. Return a condition for their heaviest rows."""
    marks = ", ".join(f"({one.listing.where}) AS on_{n}" for n, one in enumerate(lists))
    # Not FILTER, which copies every input for every aggregate.
    measures = ", ".join(
        f"count_if(on_{n}), sum(if(on_{n}, stake, 0)), max(if(on_{n}, rank, NULL), {_LIST_ROWS})"
        for n in range(len(lists))
    )
    (found,) = work.rows(f"""SELECT {measures} FROM (
        SELECT {_rank(sheet)} AS rank, {_stake(sheet)} AS stake, {marks} FROM {sheet.rows})""")
    for one, total, stake in zip(lists, found[::3], found[1::3], strict=True):
        one.total, one.stake = total or 0, stake or 0
    ranks = _take_turns([heaviest or [] for heaviest in found[2::3]], SHEET_ROWS, key=int)
    chosen = work.load("chosen", "chosen BIGINT", (f"{rank}\n" for rank in ranks))
    return f"{_rank(sheet)} IN (FROM {chosen})"


def _read(work: Workspace, sheet: Sheet, where: str) -> list[Row]:
    marks = ", ".join(f"if({one.where}, '1', '0')" for one in sheet.checked)
    values = ", ".join(one.value for one in sheet.fields)
    found = work.rows(f"""SELECT {_rank(sheet)}, {_stake(sheet)}, concat({marks}), {values}
        FROM {sheet.rows} WHERE {where}""")
    rows = [Row(row[0], row[1], row[2], row[3:]) for row in found]
    return sorted(rows, key=lambda row: (-(row.rank >> _KEY_BITS), row.cells[0] or "", row.rank))


def _rank(sheet: Sheet) -> str:
    """Return SQL for a number that both sorts a row by weight and identifies it."""
    weight = f"least(coalesce({sheet.weight}, 0), {_MAX_WEIGHT})::BIGINT"
    return f"({weight} * {2**_KEY_BITS} + (hash({sheet.key}) >> {64 - _KEY_BITS})::BIGINT)"


def _stake(sheet: Sheet) -> str:
    return f"coalesce({sheet.stake or sheet.weight}, 0)::BIGINT"


def _take_turns(
    queues: Iterable[Sequence[_T]],
    budget: int,
    *,
    key: Callable[[_T], int],
    cost: Callable[[_T], int] = lambda _: 1,
) -> set[int]:
    """Take each queue's first item, then each one's second, and so on. Return their keys."""
    taken: set[int] = set()
    for item in chain.from_iterable(zip_longest(*queues)):
        if item is not None and key(item) not in taken:
            if (budget := budget - cost(item)) < 0:
                break
            taken.add(key(item))
    return taken
