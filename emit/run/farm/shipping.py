"""Uploads this machine's sealed segments and its heartbeat to the store."""

import time

from emit.run.farm.store import Heartbeat, NodeDay, Store, digest_of
from emit.traffic.farm_ledger import FarmLedger, Mark
from logpipe.datadir import DataDir
from logpipe.ring.reader import live_segments
from logpipe.ring.segments import Segment, State


def ship(data: DataDir, ledger: FarmLedger, store: Store) -> int:
    """Upload the sealed segments that the store lacks, and return their number."""
    shipped = 0
    for segment in _unshipped(data, ledger):
        if segment.state is State.SEALED:
            try:
                content = segment.path.read_bytes()
            except FileNotFoundError:
                continue  # Retired since it was listed.
            # Mark it first, or after a crash compaction could give uploaded rows a second id.
            ledger.mark(segment.day, [segment.id], Mark.OFFERED)
            store.put(NodeDay(segment.day, ledger.node), segment.lane, segment.id, content)
            ledger.mark_shipped(segment.day, segment.id, digest_of(content))
            shipped += 1
    return shipped


def write_heartbeat(
    data: DataDir, ledger: FarmLedger, store: Store, now: int, *, merges: bool
) -> None:
    age = unshipped_sec(data, ledger) or 0
    beat = Heartbeat(ledger.next_serial(), now, age, merges, ledger.shipped(), ledger.token)
    store.write_heartbeat(ledger.node, beat)


def unshipped_sec(data: DataDir, ledger: FarmLedger) -> int | None:
    """Return the seconds since the oldest unshipped segment was written, or None without one."""
    oldest = min((segment.modified_at for segment in _unshipped(data, ledger)), default=None)
    return None if oldest is None else max(0, int(time.time() - oldest))


def _unshipped(data: DataDir, ledger: FarmLedger) -> list[Segment]:
    return [s for s in live_segments(data.ring) if ledger.mark_of(s.id) is not Mark.SETTLED]
