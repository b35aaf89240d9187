"""Cuts a large site into ranges of URLs, each of which is grouped, joined and sorted in memory.

DuckDB would spill instead, at a cost per URL that grows with the site.
"""

import shutil
from collections.abc import Iterator, Sequence

from emit.core.sql import literal
from emit.core.workspace import Workspace

_ONE_IN = 2048
_URLS_PER_MB = 800


def choose_cuts(work: Workspace, rows: str) -> list[str]:
    """Return the URLs at which slices begin, after the first."""
    step = int(work.settings.merge_memory_mb * _URLS_PER_MB / _ONE_IN)
    sample = work.rows(
        f"SELECT DISTINCT url FROM ({rows}) WHERE hash(url) % {_ONE_IN} = 0 ORDER BY 1"
    )
    return [url for (url,) in sample[step::step]]


def cut_up(work: Workspace, rows: str, cuts: Sequence[str]) -> Iterator[str]:
    """Yield a query for each slice, reading `rows` only once. Each is valid until the next."""
    if not cuts:
        yield rows
        return
    folder = work.new_file("")
    work.require_room(1)
    work.run(f"""COPY (SELECT *, {_slice_number(cuts, 0)} AS slice FROM ({rows}))
        TO {literal(folder)} (FORMAT parquet, PARTITION_BY slice, ROW_GROUP_SIZE 4096)""")
    for part in sorted(folder.iterdir()):
        yield f"FROM read_parquet({literal(part / '*')}, hive_partitioning = false)"
        shutil.rmtree(part)


def by_slice(rows: str, cuts: Sequence[str]) -> list[str]:
    """Return a query for each slice, in order. A range of `rows` should be cheap to find."""
    return [
        f"FROM ({rows}) WHERE {between(start, end)}"
        for start, end in zip(["", *cuts], [*cuts, None], strict=True)
    ]


def between(start: str, end: str | None) -> str:
    return f"url >= {literal(start)}" + (f" AND url < {literal(end)}" if end else "")


def _slice_number(cuts: Sequence[str], first: int) -> str:
    if not cuts:
        return str(first)
    half = len(cuts) // 2
    below, above = (
        _slice_number(cuts[:half], first),
        _slice_number(cuts[half + 1 :], first + half + 1),
    )
    return f"if(url < {literal(cuts[half])}, {below}, {above})"
