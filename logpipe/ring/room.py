"""Holds the ring to MaxSnapshotFileMB and the disk to DiskMinFreeMB."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from logpipe.datadir import DataDir
from logpipe.errors import NoRoom
from logpipe.files import MIB, Busy, locked
from logpipe.ring import frames
from logpipe.ring.retention import eviction_order, first_live_day, trusted_days
from logpipe.ring.rows import Parcel
from logpipe.ring.segments import Segment, list_segments, refuse_newer
from logpipe.settings.schema import Settings

_SEGMENT_OVERHEAD = frames.HEADER_BYTES + len(frames.END_FRAME)
_SCRATCH_LOCK = "in-use.lock"


def ring_lock(data: DataDir) -> AbstractContextManager[None]:
    """Held to add or remove bytes, so that the caps hold across writers."""
    return locked(data.lock("ring"), wait_sec=30, busy="another process keeps the ring locked.")


def spare_bytes(folder: Path, settings: Settings) -> int:
    """What may be written there before the disk falls below DiskMinFreeMB."""
    return int(psutil.disk_usage(str(folder)).free - settings.disk_min_free_mb * MIB)


def low_disk(folder: Path, settings: Settings) -> NoRoom:
    free_mb = psutil.disk_usage(str(folder)).free // MIB
    return NoRoom(
        f"{folder}: {free_mb} MB free leaves no room above "
        f"DiskMinFreeMB={settings.disk_min_free_mb:g}. Free some space, or lower the setting."
    )


@contextmanager
def scratch_folder(data: DataDir) -> Iterator[Path]:
    """A temporary folder that others remove if this process dies."""
    data.create()
    with ring_lock(data):
        remove_temporary(data)
        folder = data.new_scratch_folder()
        claim = locked(folder / _SCRATCH_LOCK, wait_sec=0, busy="in use.")
        claim.__enter__()
    try:
        yield folder
    finally:
        claim.__exit__(None, None, None)
        shutil.rmtree(folder, ignore_errors=True)


def remove_temporary(data: DataDir) -> None:
    """The caller holds the ring lock."""
    for folder in data.scratch.iterdir():
        with suppress(Busy, OSError):
            with locked(folder / _SCRATCH_LOCK, wait_sec=0, busy="in use."):
                pass
            shutil.rmtree(folder)


class Room:
    def __init__(self, data: DataDir, settings: Settings) -> None:
        self.data = data
        self.settings = settings
        self.evicted_bytes = 0
        self._checked_ids: set[str] = set()
        self._size_when_disk_filled: int | None = None

    @property
    def cap_bytes(self) -> int:
        """What writers may fill. The rest of MaxSnapshotFileMB is room to compact in."""
        return int(self.settings.max_snapshot_mb * MIB) - self.compaction_bytes

    @property
    def compaction_bytes(self) -> int:
        return min(64 * MIB, int(self.settings.max_snapshot_mb * MIB) // 16)

    def make_for(self, parcels: Sequence[Parcel], *, now: int, displace: bool = False) -> None:
        """Free space in order of least loss. The caller holds the ring lock.

        On a low disk the ring stops growing. With `displace`, new data then takes the place of
        earlier days'; the ring never shrinks just because something else has filled the disk.
        """
        segments = self._without_expired(now, [parcel.day for parcel in parcels])
        size = sum(segment.size + len(frames.END_FRAME) for segment in segments)
        needed = sum(len(parcel.frame) + _SEGMENT_OVERHEAD for parcel in parcels)
        if spare_bytes(self.data.ring, self.settings) < needed:
            remove_temporary(self.data)
            shutil.rmtree(self.data.cache, ignore_errors=True)
        if not needed or spare_bytes(self.data.ring, self.settings) >= needed:
            self._size_when_disk_filled = None
        else:
            self._size_when_disk_filled = self._size_when_disk_filled or size
            excess = size + needed - self._size_when_disk_filled
            first_day = min(parcel.day for parcel in parcels)
            older = [s for s in segments if displace and s.day < first_day]
            if sum(segment.size for segment in older) < excess:
                raise low_disk(self.data.root, self.settings)
            size -= self._evict(older, excess)
        excess = size + needed - self.cap_bytes
        if excess > 0 and self._evict(segments, excess) < excess:
            raise NoRoom(f"{self.data.ring}: nothing more can be retired. Raise MaxSnapshotFileMB.")

    def _without_expired(self, now: int, new_days: list[int]) -> list[Segment]:
        segments = list_segments(self.data.ring)
        refuse_newer([segment for segment in segments if segment.id not in self._checked_ids])
        self._checked_ids = {segment.id for segment in segments}
        timeout_sec = self.settings.longest_timeout_sec
        days = trusted_days([*new_days, *(segment.day for segment in segments)], timeout_sec)
        first_day = first_live_day(days, now=now, timeout_sec=timeout_sec)
        return [s for s in segments if s.day >= first_day or not _remove(s)]

    def _evict(self, segments: Sequence[Segment], excess: int) -> int:
        freed = 0
        for victim in eviction_order(segments):
            if freed >= excess:
                break
            if _remove(victim):
                freed += victim.size + len(frames.END_FRAME)
        self.evicted_bytes += freed
        return freed


def _remove(segment: Segment) -> bool:
    try:
        segment.path.unlink()
    except (FileNotFoundError, PermissionError):  # Windows keeps a file that is open.
        return False
    return True
