"""Every node's part of a round: keep its name unique, and upload its segments and heartbeat."""

import time

from emit.run.farm.store import Damaged, Heartbeat, NodeDay, Store, digest_of
from emit.traffic.farm_ledger import FarmLedger, Mark
from logpipe.datadir import DataDir
from logpipe.errors import Failure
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


def is_from_clone(beat: Heartbeat, *, serial: int, token: str | None) -> bool:
    """Whether a heartbeat is from another machine that has our name, such as a clone.

    A lower serial may be our own, after a failed write. If it is a clone's, the clone sees ours.
    """
    return beat.serial > serial or (beat.serial == serial and beat.token != token)


def claim_name(ledger: FarmLedger, store: Store, now: int) -> str | None:
    """Take a new name if another machine uses ours, and then return the old one.

    Nothing is shipped again: the merger finds segments in any folder, and knows them by their ids.
    """
    name = ledger.node
    try:
        beat = store.heartbeat(name)
    except Damaged:
        store.set_aside_heartbeat(name, now)
        return None
    except Failure:
        return None  # Writing the heartbeat repairs it, or reports it.
    if beat and is_from_clone(beat, serial=ledger.serial, token=ledger.token):
        ledger.rename()
        return name
    return None
