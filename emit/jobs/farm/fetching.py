"""Fetches other machines' segments from the store into the merger's ring, keeping their ids."""

from dataclasses import dataclass, field

from emit.core.run import Run
from emit.core.workspace import Workspace
from emit.jobs.farm.store import NodeDay, Store, StoredSegment, digest_of
from emit.traffic.farm_ledger import FarmLedger, Mark
from logpipe.files import MIB, move_into_place, sync_folder, write_draft
from logpipe.ring import frames
from logpipe.ring.room import Room, ring_lock
from logpipe.ring.rows import DAY_SEC, Parcel
from logpipe.ring.segments import State, list_segments, new_path

_BATCH_BYTES = 16 * MIB


@dataclass(slots=True)
class Fetched:
    listed: int = 0
    taken: int = 0
    refusals: list[str] = field(default_factory=list)


class SegmentFetcher:
    def __init__(self, run: Run, work: Workspace, ledger: FarmLedger, store: Store) -> None:
        self._run, self._work, self._ledger, self._store = run, work, ledger, store
        self._room = Room(run.data, run.settings)
        self._in_ring = {segment.id for segment in list_segments(run.data.ring)}

    def fetch(self, node_day: NodeDay, now: int) -> Fetched:
        listing = self._store.segments(node_day)
        result = Fetched(listed=len(listing))
        wanted = [stored for stored in listing if self._is_wanted(stored.id)]
        if wanted and node_day.day > now // DAY_SEC + 1:
            result.refusals.append(
                f"{self._store.place(node_day)}: dated in the future, so it is not merged. "
                f"Set the clock of {node_day.node}, then delete that folder."
            )
            return result
        batch: dict[str, Parcel] = {}
        size = 0
        for stored in wanted:
            if stored.id in batch or not self._is_wanted(stored.id):
                continue
            if (content := self._store.remote.read(str(stored))) is None:
                result.listed -= 1
            elif reason := self._reason_to_refuse(stored, content):
                result.refusals.append(reason)
            else:
                if size + len(content) > min(_BATCH_BYTES, self._room.compaction_bytes):
                    self._add_to_ring(node_day.day, batch, now)
                    batch, size = {}, 0
                batch[stored.id] = Parcel(node_day.day, stored.lane, content, 0)
                size += len(content)
                result.taken += 1
        self._add_to_ring(node_day.day, batch, now)
        return result

    def _is_wanted(self, id_: str) -> bool:
        return id_ not in self._in_ring and self._ledger.mark_of(id_) is not Mark.SETTLED

    def _reason_to_refuse(self, stored: StoredSegment, content: bytes) -> str | None:
        place = self._store.place(stored)
        if digest_of(content) != stored.digest:
            return (
                f"{place}: incomplete or damaged, so it is not merged. If it stays so, delete it."
            )
        if (version := frames.header_version(content) or 0) > frames.VERSION:
            return str(self._store.newer(stored, version, frames.VERSION))
        if len(content) > self._room.cap_bytes // 2:  # Making room would empty the ring.
            return f"{place}: too large for this ring. Raise MaxSnapshotFileMB on the merger."
        return None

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
                "Unexpired visits were retired to make room for other machines'. "
                "Raise MaxSnapshotFileMB on the merger."
            )
