"""The rows inside a frame, and the frames on their way to a segment."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from logpipe.ring import frames

DAY_SEC = 86_400
MAX_SIZE = 2**24 - 1
WRITE = "write"  # the `kind` of a row of writes
_FRAME_TEXT_BYTES = 128 * 1024


class Row(NamedTuple):
    """Requests with one outcome. Status 0 counts discarded lines, with their reason as `kind`.

    A row of writes also has status 0, but no hits: its lines are among the discarded ones.
    Frames name these columns, so one can be added. It is null in the rows that lack it.
    """

    site: str
    status: int
    kind: str
    agent: str
    from_iis: int
    crawler: str  # its name, if it is counted by name
    proof: str  # whether it was that crawler
    network: str  # whether the client had a private address
    answered: int  # the status that a crawler's discarded requests got
    url: str
    hits: int
    last_seen: int
    validator: int
    size: int  # bytes of the latest GET that answered 200, at most MAX_SIZE; 0 if unknown
    writes: int  # successful POSTs and the like; 0 unless `kind` is WRITE


TEXT_COLUMNS = [name for name, kind in Row.__annotations__.items() if kind is str]
RowTail = tuple[str, int, *tuple[int, ...]]  # the columns from `url` on
_TAIL_COLUMNS = len(Row._fields) - Row._fields.index("url")


class Lane(StrEnum):
    """What anyone can generate without limit goes in the side lane, which is retired first."""

    MAIN = "main"
    SIDE = "side"


class Parcel(NamedTuple):
    day: int
    lane: Lane
    frame: bytes
    hits: int


def row_head(
    site: str,
    status: int,
    kind: str,
    agent: str = "",
    from_iis: bool = False,
    crawler: str = "",
    proof: str = "",
    network: str = "",
    answered: int = 0,
) -> str:
    """The columns that many rows share."""
    client = f"{crawler}\t{proof}\t{network}"
    return f"{site}\t{status}\t{kind}\t{agent}\t{from_iis:d}\t{client}\t{answered}"


def parse_rows(text: str) -> list[Row]:
    """Read the text of `frames.decompress`, passing over columns that this release doesn't know."""
    names, *lines = (line.split("\t") for line in text.removeprefix("#").splitlines())
    named = (dict(zip(names, line, strict=True)) for line in lines)
    return [Row._make(_typed(name, row.get(name)) for name in Row._fields) for row in named]


def _typed(name: str, value: str | None) -> Any:
    return value if name in TEXT_COLUMNS else int(value) if value else None


class _Pending:
    __slots__ = ("hits", "lines", "size")

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.size = self.hits = 0


class Packer:
    """Sorts rows into frames of one day and lane."""

    def __init__(self) -> None:
        self._pending: dict[tuple[int, Lane], _Pending] = defaultdict(_Pending)
        self._parcels: list[Parcel] = []

    def add(self, day: int, lane: Lane, head: str, rows: Sequence[RowTail]) -> None:
        if rows:
            self.add_columns(day, lane, head, *zip(*rows, strict=True))

    def add_columns(
        self,
        day: int,
        lane: Lane,
        head: str,
        urls: Sequence[str],
        hits: Sequence[int],
        *numbers: Sequence[int] | Sequence[str] | None,
        sites: Sequence[str] | None = None,
    ) -> None:
        """Like `add`, column by column. A number may be given as digits, and None is all zeros.

        Rows of several `sites` have a `head` whose site is "".
        """
        columns = (urls, hits, *numbers)
        if len(columns) != _TAIL_COLUMNS:
            raise ValueError(f"{len(columns)} columns from url on, not {_TAIL_COLUMNS}")
        given = [column for column in (sites, *columns) if column is not None]
        values: list[object] = [None] * (len(given) * len(urls))
        for place, column in enumerate(given):
            values[place :: len(given)] = column
        tail = "".join("\t0" if column is None else "\t%s" for column in columns)
        start = "%s" * (sites is not None) + head.replace("%", "%%")
        text = (f"{start}{tail}\n" * len(urls)) % tuple(values)
        pending = self._pending[day, lane]
        pending.lines.append(text)
        pending.hits += sum(hits)
        pending.size += len(text)
        if pending.size >= _FRAME_TEXT_BYTES:
            self._close((day, lane))

    def finish(self) -> list[Parcel]:
        for key in list(self._pending):
            self._close(key)
        return self._parcels

    def _close(self, key: tuple[int, Lane]) -> None:
        pending = self._pending.pop(key)
        payload = frames.compress("".join(pending.lines), Row._fields)
        self._parcels.append(Parcel(*key, frames.frame(frames.ROWS, payload), pending.hits))
