"""Shows the ring's rows to DuckDB as the view `visits`."""

from array import array
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from emit.core.progress import Progress
from emit.core.workspace import Workspace, literal
from logpipe.files import MIB
from logpipe.ring import frames
from logpipe.ring.reader import read_frames
from logpipe.ring.rows import Row
from logpipe.ring.segments import Segment

_TYPES = {
    name: "BIGINT" if kind is int else "VARCHAR" for name, kind in Row.__annotations__.items()
}
_TEXT_COLUMNS = [name for name, kind in _TYPES.items() if kind == "VARCHAR"]
# One thread reads one gzip file.
_FILES = 4
Offsets = dict[str, int]  # how far each segment has been read, by its id


class Chunk(NamedTuple):
    """Whole frames of a staged file, which are a gzip file by themselves."""

    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


def stage_visits(
    work: Workspace,
    segments: Sequence[Segment],
    progress: Progress,
    after: Mapping[str, int] | None = None,
    title: str = "Reading the ring",
) -> Offsets:
    """Copy the intact frames, still compressed, so that the ring may change during the merge."""
    offsets = {segment.id: (after or {}).get(segment.id, 0) for segment in segments}
    unread = [segment for segment in segments if segment.size > offsets[segment.id]]
    size = sum(segment.size - offsets[segment.id] for segment in unread)
    work.require_room(size)
    progress.stage(title, size)
    paths = _staged_paths(work)
    bounds = [array("Q") for _ in paths]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for file, ends in zip(files, bounds, strict=True):
            ends.append(file.write(frames.compress("")))
        turns = cycle(zip(files, bounds, strict=True))
        for segment in unread:
            for frame in read_frames(segment, progress.warn, start=offsets[segment.id]):
                file, ends = next(turns)
                ends.append(ends[-1] + file.write(frame.payload))
                offsets[segment.id] = frame.end
                progress.advance(len(frame.payload))
    for path, ends in zip(paths, bounds, strict=True):
        path.with_suffix(".ends").write_bytes(ends)
    show_visits(work, paths)
    return offsets


def staged_chunks(work: Workspace, size: int) -> list[Chunk]:
    """What was last staged, in chunks that pass `size` by one frame at most."""
    chunks = []
    for path in _staged_paths(work):
        start, *ends = array("Q", path.with_suffix(".ends").read_bytes())
        for end in ends:
            if end - start >= size or end == ends[-1]:
                chunks.append(Chunk(path, start, end - start))
                start = end
    return chunks


def show_visits(work: Workspace, paths: Sequence[Path]) -> None:
    work.view(
        "visits",
        f"""FROM read_csv([{", ".join(map(literal, paths))}], columns = {_TYPES},
            force_not_null = {_TEXT_COLUMNS}, delim = '\t', quote = '', escape = '',
            header = false, auto_detect = false, buffer_size = {4 * MIB})""",
    )


def _staged_paths(work: Workspace) -> list[Path]:
    return [work.folder / f"visits-{number}.tsv.gz" for number in range(_FILES)]
