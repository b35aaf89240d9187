"""Makes the ring's rows readable by DuckDB, whichever release wrote them."""

import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import IO, NamedTuple

from emit.core.progress import Progress
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.job import Run
from logpipe.files import MIB
from logpipe.ring import frames
from logpipe.ring.reader import live_segments, read_frames
from logpipe.ring.rows import DAY_SEC, TEXT_COLUMNS, Row
from logpipe.ring.segments import Segment

_TYPES = {name: "VARCHAR" if name in TEXT_COLUMNS else "BIGINT" for name in Row._fields}
# One thread reads one gzip file, so the rows are dealt out to several.
_FILES = 4
Offsets = dict[str, int]  # how far each segment has been read, by its id
Layout = tuple[str, ...]  # the columns that a frame names


class StagedFile(NamedTuple):
    """The gzip members of frames that have one layout."""

    layout: Layout
    path: Path
    ends: "array[int]"  # where each member ends


class Chunk(NamedTuple):
    """Whole members of a staged file, which are a gzip file by themselves."""

    file: StagedFile
    start: int
    size: int

    def read(self) -> bytes:
        with self.file.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


@dataclass(frozen=True, slots=True)
class Visits:
    rows: Relation  # with the columns of logpipe's Row
    offsets: Offsets
    files: Sequence[StagedFile]

    @property
    def columns(self) -> set[str]:
        """The columns that the frames name, known or not."""
        return {name for file in self.files for name in file.layout}

    def chunks(self, size: int) -> Iterator[Chunk]:
        """Yield chunks that pass `size` by one frame at most."""
        for file in self.files:
            start = 0
            for end in file.ends:
                if end - start >= size or end == file.ends[-1]:
                    yield Chunk(file, start, end - start)
                    start = end


def present_segments(run: Run) -> list[Segment]:
    """Return the live segments, except those that a wrong clock has dated in the future."""
    now = max(int(time.time()), run.now if isinstance(run.now, int) else 0)
    segments = live_segments(run.data.ring)
    return [s for s in segments if s.day <= now // DAY_SEC + 1 or run.now == "latest"]


def stage_visits(
    work: Workspace,
    segments: Sequence[Segment],
    progress: Progress,
    after: Mapping[str, int] | None = None,
    title: str = "Reading the ring",
) -> Visits:
    offsets = {segment.id: (after or {}).get(segment.id, 0) for segment in segments}
    progress.stage(title, _unread_bytes(segments, offsets))
    staged = stage_frames(work, segments, progress, offsets)
    return Visits(read_staged(work, staged), offsets, staged)


def _unread_bytes(segments: Sequence[Segment], offsets: Offsets) -> int:
    return sum(max(0, segment.size - offsets[segment.id]) for segment in segments)


def stage_frames(
    work: Workspace, segments: Sequence[Segment], progress: Progress, offsets: Offsets
) -> list[StagedFile]:
    """Copy the intact frames, still compressed, so that the ring may change during the merge.

    It begins at `offsets`, and advances them.
    """
    work.require_room(_unread_bytes(segments, offsets))
    unread = [segment for segment in segments if segment.size > offsets[segment.id]]
    staged: list[StagedFile] = []
    turns: dict[Layout, Iterator[tuple[StagedFile, IO[bytes]]]] = {}

    def open_files(layout: Layout) -> Iterator[tuple[StagedFile, IO[bytes]]]:
        for _ in range(_FILES):
            staged.append(StagedFile(layout, work.new_file(".tsv.gz"), array("Q")))
            yield staged[-1], stack.enter_context(staged[-1].path.open("wb"))

    with ExitStack() as stack:
        for segment in unread:
            for frame in read_frames(segment, progress.warn, start=offsets[segment.id]):
                layout, member = frames.split_payload(frame.payload)
                if layout not in turns:
                    turns[layout] = cycle(open_files(layout))
                file, output = next(turns[layout])
                output.write(member)
                file.ends.append(output.tell())
                offsets[segment.id] = frame.end
                progress.advance(len(frame.payload))
    return staged


def read_staged(work: Workspace, staged: Sequence[StagedFile]) -> Relation:
    layouts = dict.fromkeys(file.layout for file in staged)
    return read_visits(work, {one: [f.path for f in staged if f.layout == one] for one in layouts})


def read_visits(work: Workspace, paths: Mapping[Layout, Sequence[Path]]) -> Relation:
    """Return the files' rows. A column that they lack is null, and an unknown one is ignored."""
    typed = ", ".join(f"NULL::{kind} AS {name}" for name, kind in _TYPES.items())
    queries = [f"SELECT {typed} WHERE false", *(_read(*pair) for pair in paths.items())]
    # An unknown size is stored as 0, which must not pass for a page that has shrunk.
    columns = ("nullif(size, 0) AS size" if name == "size" else name for name in _TYPES)
    return work.view(
        "visits",
        f"SELECT {', '.join(columns)} FROM ({' UNION ALL BY NAME '.join(queries)})",
        owns=[path for files in paths.values() for path in files],
    )


def _read(layout: Layout, paths: Sequence[Path]) -> str:
    # An unknown name may come from another machine, so it never enters the SQL.
    names = [n if n in _TYPES and n not in layout[:i] else f"_{i}" for i, n in enumerate(layout)]
    types = {name: _TYPES.get(name, "VARCHAR") for name in names}
    # Not force_not_null, which DuckDB applies to the wrong columns when only some are read.
    values = (f"coalesce({n}, '') AS {n}" if n in TEXT_COLUMNS else n for n in names)
    return f"""SELECT {", ".join(values)}
        FROM read_csv([{", ".join(map(literal, paths))}], columns = {types},
        delim = '\t', quote = '', escape = '', header = false, auto_detect = false,
        buffer_size = {4 * MIB})"""
