"""Rebuilds a lost or damaged ledger from the ring and the store, so that no visit counts twice.

`replace_ledger` needs no store, and freezes the ring's sealed segments. `reconcile` then learns
from the store which were exchanged. Until it has finished, nothing is shipped or fetched.
"""

import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from emit.job import Run
from emit.run.farm.record import FarmRecord, record_path
from emit.run.farm.store import Store, StoredSegment, digest_of
from emit.traffic.farm_ledger import FarmLedger, Mark, ledger_path, open_ledger_at
from logpipe.datadir import DataDir, make_subfolder
from logpipe.files import aside_name, move_into_place, sync_folder
from logpipe.ring import frames
from logpipe.ring.reader import live_segments, replaced_ids
from logpipe.ring.room import ring_lock
from logpipe.ring.rows import Row, parse_rows
from logpipe.ring.segments import Segment, State, list_segments


def is_ledger_lost(data: DataDir) -> bool:
    """Whether the ledger is gone or empty, while the ring has segments that it may have known."""
    path = ledger_path(data)
    if (path.exists() and path.stat().st_size) or not record_path(data).exists():
        return False
    last_round = record_path(data).stat().st_mtime
    return any(s.modified_at <= last_round or replaced_ids(s) for s in list_segments(data.ring))


def replace_ledger(data: DataDir, draft: Path, record: FarmRecord, now: int) -> None:
    """Set the ledger aside for a new one. A crash leaves the old one or the new one."""
    path, cause = ledger_path(data), "missing"
    with open_ledger_at(draft) as ledger:
        ledger.start_recovery(record.node)
        for day, segments in _sealed_by_day(data):
            ledger.mark(day, (segment.id for segment in segments), Mark.OFFERED)
    aside = path.with_name(aside_name(path.name, now))
    if path.exists():
        shutil.copy(path, aside)
        cause = f"damaged, and set aside as {aside.name}"
    if (journal := Path(f"{path}-journal")).exists():  # SQLite would apply it to the new file.
        journal.replace(f"{aside}-journal")
    draft.chmod(0o600)
    move_into_place(draft, path)
    sync_folder(data.root)
    record.notices[f"{path}: {cause}. It is rebuilt from the store. Check the disk."] = now


def reconcile(run: Run, ledger: FarmLedger, store: Store, now: int) -> None:
    """Mark the segments that the store has as settled, and leave the others to be shipped.

    One that was compacted from exchanged segments is set aside: their ids are no longer known, so
    a merger fetches them again.
    """
    aside = run.data.root / aside_name(f"{ledger_path(run.data).name}-ring", now)
    for day, segments in _sealed_by_day(run.data):
        stored = [one for node_day in store.node_days(day) for one in store.segments(node_day)]
        ids = {one.id for one in stored}
        digests = {s.id: digest_of(s.path.read_bytes()) for s in segments if s.id in ids}
        same = (one for one in stored if digests.get(one.id) == one.digest)
        for node, files in groupby(same, lambda one: one.node_day.node):
            ledger.add_versions(day, node, ((one.id, one.digest) for one in files))
        ledger.mark(day, digests, Mark.SETTLED)
        for segment in segments:
            if segment.id in ids or not (replaced := replaced_ids(segment)):
                continue
            if ids.intersection(replaced) or _is_in_store(segment, stored, store):
                make_subfolder(aside)
                with ring_lock(run.data):
                    segment.path.replace(aside / segment.path.name)
    sync_folder(run.data.ring)
    if ledger.recovering_from:
        store.remove_heartbeat(ledger.recovering_from)
    ledger.end_recovery()


def _sealed_by_day(data: DataDir) -> Iterator[tuple[int, list[Segment]]]:
    sealed = (segment for segment in live_segments(data.ring) if segment.state is State.SEALED)
    for day, segments in groupby(sorted(sealed, key=lambda s: s.day), lambda s: s.day):
        yield day, list(segments)


def _is_in_store(segment: Segment, stored: list[StoredSegment], store: Store) -> bool:
    """Whether the store has most of the segment's latest visits, which compaction keeps.

    Not any, as two nodes may serve a URL in one second. Not all, as a file may be damaged.
    """
    unmatched = set(map(_visit, _rows(segment.path.read_bytes())))
    total = len(unmatched)
    for one in stored:
        if one.lane == segment.lane:
            unmatched.difference_update(map(_visit, _rows(store.remote.read(str(one)) or b"")))
            if 2 * len(unmatched) < total:
                return True
    return False


def _visit(row: Row) -> tuple[int, str, str]:
    return row.last_seen, row.site, row.url


def _rows(content: bytes) -> Iterator[Row]:
    if (frames.header_version(content) or 0) <= frames.VERSION:
        for item in frames.scan(content):
            if isinstance(item, frames.Frame) and item.kind == frames.ROWS:
                yield from parse_rows(frames.decompress(item.payload))
