"""Fetches other machines' segments from the store into the merger's ring, keeping their ids."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from emit.core.workspace import Workspace
from emit.job import Run
from emit.publish.remote.folder import RemoteError
from emit.run.farm.store import NodeDay, Store, StoredSegment, digest_of
from emit.traffic.farm_ledger import FarmLedger, Mark
from logpipe.errors import Failure
from logpipe.files import MIB, move_into_place, sync_folder, write_draft
from logpipe.ring import frames
from logpipe.ring.room import Room, ring_lock
from logpipe.ring.rows import DAY_SEC, Parcel
from logpipe.ring.segments import State, list_segments, new_path

_BATCH_BYTES = 16 * MIB
_DAMAGE_WAIT_SEC = 3600  # Until then, the file may still be on its way, or be shipped again.


@dataclass(slots=True)
class Fetched:
    listed: int = 0
    taken: int = 0
    refusals: list[str] = field(default_factory=list)


class SegmentFetcher:
    def __init__(
        self,
        run: Run,
        work: Workspace,
        ledger: FarmLedger,
        store: Store,
        damaged_since: dict[str, int],
    ) -> None:
        self._run, self._work, self._ledger, self._store = run, work, ledger, store
        self._damaged_since = damaged_since
        self._room = Room(run.data, run.settings)
        self._in_ring = {segment.id for segment in list_segments(run.data.ring)}

    def fetch(self, node_day: NodeDay, now: int) -> Fetched:
        listing = self._store.segments(node_day)
        result = Fetched(listed=len(listing))
        wanted = [s for s in listing if self._is_wanted(s.id) or self._is_other_version(s)]
        if wanted and node_day.day > now // DAY_SEC + 1:
            result.refusals.append(
                f"{self._store.place(node_day)}: dated in the future, so it is not merged. "
                f"Set the clock of {node_day.node}, then delete that folder."
            )
            return result
        batch: dict[str, Parcel] = {}
        size = 0
        other_versions = []
        for stored in wanted:
            if stored.id in batch or not self._is_wanted(stored.id):
                other_versions.append(stored)
            elif content := self._read(stored, result, now):
                if size + len(content) > min(_BATCH_BYTES, self._room.compaction_bytes):
                    self._add_whole(node_day, batch, now)
                    batch, size = {}, 0
                batch[stored.id] = Parcel(node_day.day, stored.lane, content, 0)
                size += len(content)
                result.taken += 1
        self._add_whole(node_day, batch, now)
        for stored in filter(self._is_other_version, other_versions):
            if content := self._read(stored, result, now):
                self._add_unseen_part(stored, content, result, now)
        return result

    def _is_wanted(self, id_: str) -> bool:
        return id_ not in self._in_ring and self._ledger.mark_of(id_) is not Mark.SETTLED

    def _is_other_version(self, stored: StoredSegment) -> bool:
        """Whether the ring has had a segment of this id, but with other content."""
        versions = self._ledger.versions(stored.id)
        return bool(versions) and stored.digest not in versions

    def _read(self, stored: StoredSegment, result: Fetched, now: int) -> bytes | None:
        """Return the content to merge, or record in `result` why there is none."""
        try:
            content = self._store.remote.read(str(stored))
            if content is None:
                result.listed -= 1
                return None
            return self._checked(stored, content, now)
        except Failure as error:
            self._store.check(may_be_new=False)  # Raises if it is the store that fails.
            result.refusals.append(str(error))
            result.listed -= isinstance(error, RemoteError)  # So that the next round tries again.
            return None

    def _checked(self, stored: StoredSegment, content: bytes, now: int) -> bytes:
        if (version := frames.header_version(content) or 0) > frames.VERSION:
            raise self._store.newer(stored, version, frames.VERSION)
        if len(content) > self._room.cap_bytes // 2:  # Making room would empty the ring.
            raise Failure(
                f"{self._store.place(stored)}: too large for this ring. "
                "Raise MaxSnapshotFileMB on the merger."
            )
        return (
            content if digest_of(content) == stored.digest else self._repair(stored, content, now)
        )

    def _repair(self, stored: StoredSegment, content: bytes, now: int) -> bytes:
        """Replace a file that has stayed damaged by its intact frames, and return those."""
        name = str(stored)
        since = self._damaged_since[name] = min(now, self._damaged_since.get(name, now))
        if now - since < _DAMAGE_WAIT_SEC:
            raise Failure(
                f"{self._store.place(stored)}: incomplete or damaged, so it is not merged. Check "
                "the store's disk. After an hour, what is intact in it is merged."
            )
        intact = _intact_part(content)
        # First, so that a crash leaves the rows in the store.
        self._store.put(stored.node_day, stored.lane, stored.id, intact)
        if digest_of(intact) != stored.digest:  # Otherwise the file is whole again.
            self._store.set_aside(name, now, "What was intact in it is merged.")
        return intact

    def _add_whole(self, node_day: NodeDay, batch: dict[str, Parcel], now: int) -> None:
        self._add_to_ring(node_day.day, batch, now)
        digests = ((id_, digest_of(parcel.frame)) for id_, parcel in batch.items())
        self._ledger.add_versions(node_day.day, node_day.node, digests)

    def _add_unseen_part(
        self, stored: StoredSegment, content: bytes, result: Fetched, now: int
    ) -> None:
        """Merge the rows that the other versions lack, under an id that follows from this one."""
        (day, node), others = stored.node_day, []
        for digest, its_node in self._ledger.versions(stored.id).items():
            other = stored._replace(node_day=NodeDay(day, its_node), digest=digest)
            others.append(self._store.remote.read(str(other)) or b"")
            if digest_of(others[-1]) != digest:
                result.refusals.append(
                    f"{self._store.place(stored)}: not merged, as it may repeat visits of "
                    f"{other}, which is gone or damaged. Restore that file, or delete this one."
                )
                return
        digest = digest_of(content)
        id_ = hashlib.sha256(f"{stored.id}-{digest}".encode()).hexdigest()[: len(stored.id)]
        if self._is_wanted(id_) and (unseen := _unseen_part(content, others)):
            self._add_to_ring(day, {id_: Parcel(day, stored.lane, unseen, 0)}, now)
            result.taken += 1
        self._ledger.add_versions(day, node, [(stored.id, digest)])

    def _add_to_ring(self, day: int, batch: dict[str, Parcel], now: int) -> None:
        if not batch:
            return
        data = self._run.data
        self._work.require_room(sum(len(parcel.frame) for parcel in batch.values()))
        # Write before taking the ring lock, so that a consumer does not wait for the disk.
        drafts = [write_draft(self._work.new_file(".seg"), [p.frame]) for p in batch.values()]
        # Mark them first, or after a crash they would be compacted as this machine's own.
        self._ledger.mark(day, batch, Mark.OFFERED)
        with ring_lock(data):
            self._room.make_for(list(batch.values()), now=now)
            for draft, (id_, parcel) in zip(drafts, batch.items(), strict=True):
                move_into_place(draft, new_path(data.ring, day, parcel.lane, State.SEALED, id_))
        sync_folder(data.ring)
        self._ledger.mark(day, batch, Mark.SETTLED)
        if self._room.evicted_bytes:
            self._run.progress.warn(
                "Visits that had not yet expired were deleted to make room for those of other "
                "machines. Raise MaxSnapshotFileMB on the merger."
            )


def _intact_part(content: bytes) -> bytes:
    """Return a damaged segment without the frames that fail their checksums."""
    return _segment(frame for frame in _frames(content) if frame.kind != frames.END)


def _unseen_part(content: bytes, others: Iterable[bytes]) -> bytes | None:
    """Return a segment of the rows that no other version of this segment has, if there are any.

    Versions arise when a machine is cloned while it writes a segment, and by `_intact_part`.
    """
    seen = Counter[bytes]()
    for other in others:
        seen |= Counter(frame.payload for frame in _frames(other))
    unseen = []
    for frame in _frames(content):
        if seen[frame.payload]:
            seen[frame.payload] -= 1
        elif frame.kind == frames.ROWS:
            unseen.append(frame)
    return _segment(unseen) if unseen else None


def _frames(content: bytes) -> list[frames.Frame]:
    return [item for item in frames.scan(content) if isinstance(item, frames.Frame)]


def _segment(kept: Iterable[frames.Frame]) -> bytes:
    body = (frames.frame(frame.kind, frame.payload) for frame in kept)
    return b"".join([frames.segment_header(), *body, frames.END_FRAME])
