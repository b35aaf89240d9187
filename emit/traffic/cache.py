"""Converts the ring to Parquet, with a cache, since a generation reads its rows several times.

Parsing the rows is what costs, and a sealed segment never changes. So the file of each large one
is kept in DataDir for the next generation. While in use it is in the scratch folder, so
anyone may delete the cache at any time.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from isal.isal_zlib import crc32

from emit.core.sql import parquet
from emit.core.workspace import Workspace
from emit.job import Run
from emit.traffic.visits import StagedFile, Visits, present_segments, read_staged, stage_frames
from logpipe import __version__
from logpipe.datadir import make_subfolder
from logpipe.files import MIB
from logpipe.ring.room import spare_bytes
from logpipe.ring.rows import Row
from logpipe.ring.segments import Segment, State

MIN_CACHED_BYTES = 200_000  # Smaller segments are parsed together.
_SUFFIX = ".ring.parquet"
_RELEASE = crc32(ascii([__version__, Row._fields]).encode())


@contextmanager
def ring_as_parquet(run: Run, work: Workspace) -> Iterator[Visits]:
    segments, folder = present_segments(run), work.new_file("")
    make_subfolder(folder)
    _move_files(run.data.cache, folder)
    large = [one for one in segments if run.settings.data_dir and _is_worth_keeping(one)]
    small = [one for one in segments if one not in large]
    run.progress.stage("Reading the ring", sum(one.size for one in segments))
    # All are copied before any is parsed, since the consumer may retire one meanwhile.
    offsets = dict.fromkeys((one.id for one in segments), 0)
    staged = {one.id: stage_frames(work, [one], run.progress, offsets) for one in large}
    rest = stage_frames(work, small, run.progress, offsets)
    kept = [_cached(work, folder, id_, files) for id_, files in staged.items()]
    for stale in {*folder.iterdir()} - {*kept}:
        stale.unlink()
    fresh = work.parquet(f"FROM {read_staged(work, rest)}")
    rows = work.view("visits", f"FROM {parquet(fresh, *kept)}", owns=[fresh])
    yield Visits(rows, offsets, [file for files in (*staged.values(), rest) for file in files])
    with suppress(OSError):
        if kept and spare_bytes(folder, run.settings) > sum(file.stat().st_size for file in kept):
            make_subfolder(run.data.cache)
            _move_files(folder, run.data.cache)


def _move_files(source: Path, target: Path) -> None:
    """Move our cache files, and no others: the cache may be a link to a shared folder."""
    with suppress(OSError):
        for file in list(source.glob(f"*{_SUFFIX}")):
            file.replace(target / file.name)


def _is_worth_keeping(segment: Segment) -> bool:
    return segment.state is State.SEALED and segment.size >= MIN_CACHED_BYTES


def _cached(work: Workspace, folder: Path, segment_id: str, staged: Sequence[StagedFile]) -> Path:
    """Return a segment's Parquet file, from the cache if it is valid.

    The file's name has the size of the segment's intact frames, and the file's checksum.
    """
    stem = f"{segment_id}-{sum(file.ends[-1] for file in staged if file.ends)}"

    def rightful_name(file: Path) -> Path:
        return folder / f"{stem}-{_checksum(file):08x}{_SUFFIX}"

    for file in folder.glob(f"{stem}-*"):
        with suppress(OSError):
            if rightful_name(file) == file:
                return file
    file = work.parquet(f"FROM {read_staged(work, staged)}")
    return file.replace(rightful_name(file))


def _checksum(path: Path) -> int:
    checksum = _RELEASE
    with path.open("rb") as file:
        while block := file.read(MIB):
            checksum = crc32(block, checksum)
    return checksum
