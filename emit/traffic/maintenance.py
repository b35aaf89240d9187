"""Maintains the ring: seals abandoned segments, expires old ones, and compacts small ones."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from emit.core.columns import VALIDATOR
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.job import Run
from emit.traffic.farm_ledger import FarmLedger, Mark, ledger_path, open_farm_ledger
from emit.traffic.visits import Visits, stage_visits
from logpipe.errors import NoRoom
from logpipe.files import Busy, move_into_place, sync_folder, write_draft
from logpipe.ring import frames
from logpipe.ring.reader import MAX_REPLACED, live_segments
from logpipe.ring.room import Room, ring_lock
from logpipe.ring.rows import DAY_SEC, MAX_SIZE, TEXT_COLUMNS, Lane, Packer, Row, row_head
from logpipe.ring.segments import Segment, State, list_segments, new_id, new_path, seal_if_abandoned
from logpipe.rules.agents import Proof
from logpipe.sources.ledger import open_ledger

_ROWS_AT_ONCE = 1024
_CHEAP_BYTES = 100_000
_EXACT_CRAWLS = 48  # of one URL by one crawler in a day. More are summed by the half hour
_HEAD = ", ".join(
    f"coalesce({name}, {literal('') if name in TEXT_COLUMNS else 0})"
    for name in Row._fields[: Row._fields.index("url")]
)
# How the columns after `url` are combined. Rows are merged only if all the others are equal.
_COMBINED = {
    "hits": "sum(hits)",
    "last_seen": "max(last_seen)",
    "validator": f"coalesce(max({VALIDATOR.pack('nullif(validator, 0)')}) % {VALIDATOR.base}, 0)",
    "size": f"coalesce(max(last_seen * {MAX_SIZE + 1} + size) % {MAX_SIZE + 1}, 0)",
    "writes": "coalesce(sum(writes), 0)",
}


def maintain_ring(run: Run, work: Workspace, now: int) -> None:
    clean_ring(run, now)
    compact_ring(run, work, now)


def clean_ring(run: Run, now: int) -> None:
    data = run.data
    with ring_lock(data):
        Room(data, run.settings).make_for([], now=now)
        live = {segment.id for segment in live_segments(data.ring)}
        for segment in list_segments(data.ring):
            if segment.id not in live:
                _remove(segment)  # Left by a compaction that was cut short.
            elif segment.state is State.OPEN:
                with suppress(OSError):
                    seal_if_abandoned(segment)
    if data.ledger.exists():
        with suppress(Busy), open_ledger(data, wait_sec=0):
            pass  # Opening it recovers the segments of a dead `ingest`.


def compact_ring(run: Run, work: Workspace, now: int, *, least_saved: int = 1) -> None:
    """Merge small segments, if that leaves the ring at least `least_saved` fewer files."""
    data, max_bytes = run.data, Room(run.data, run.settings).compaction_bytes
    segments = list_segments(data.ring)
    if not run.settings.data_dir or len(segments) <= least_saved:
        return
    # A replacement that is compacted in turn would forget what it replaces.
    if not {s.id for s in live_segments(data.ring)}.issuperset(s.id for s in segments):
        return
    # Also with no Store set just now: it may be set again.
    with open_farm_ledger(data) if ledger_path(data).exists() else nullcontext() as ledger:
        # A farm knows rows by their segment's id, so shipped and unshipped ones stay apart.
        by_mark: dict[Mark | None, list[Segment]] = defaultdict(list)
        for segment in segments:
            by_mark[ledger.mark_of(segment.id) if ledger else None].append(segment)
        unshipped, settled = (
            list(compaction_batches(by_mark[mark], max_bytes, now)) for mark in (None, Mark.SETTLED)
        )
        if sum(len(batch) - 1 for batch in unshipped + settled) >= least_saved:
            with suppress(NoRoom):
                for batch in unshipped:
                    _compact(run, work, batch, None)
                for batch in settled:
                    _compact(run, work, batch, ledger)


def compaction_batches(
    segments: Sequence[Segment], max_bytes: int, now: int
) -> Iterator[list[Segment]]:
    """Yield groups of sealed segments, each of one day and lane, that are worth merging."""
    groups: dict[tuple[int, Lane], list[Segment]] = defaultdict(list)
    for segment in segments:
        if segment.state is State.SEALED:
            groups[segment.day, segment.lane].append(segment)
    for (day, _), group in groups.items():
        # Today's are merged in fours, or each run would rewrite the whole day.
        least = 2 if day < now // DAY_SEC else 4
        batches: list[list[Segment]] = [[]]
        for segment in sorted(group, key=lambda segment: segment.size):
            size = segment.size + sum(member.size for member in batches[-1])
            if size > max_bytes or len(batches[-1]) == MAX_REPLACED:
                batches.append([])
            batches[-1].append(segment)
        for batch in batches:
            # A large segment is rewritten only with a fair amount of news, not for every few rows.
            while batch and batch[-1].size > _CHEAP_BYTES + 4 * sum(s.size for s in batch[:-1]):
                batch.pop()
            if len(batch) >= least:
                yield batch


def _compact(run: Run, work: Workspace, batch: list[Segment], settle_in: FarmLedger | None) -> None:
    """Merge segments into one that lists their ids. Once it is in place, readers ignore them."""
    work.require_room(2 * sum(segment.size for segment in batch))
    with work.temporary():
        visits = stage_visits(work, batch, run.progress, title="Compacting the ring")
        # Rewriting a later release's rows would lose the columns that this one doesn't know.
        if visits.columns <= set(Row._fields):
            draft = _write_merged(work, batch, visits)
            _commit(run, batch, draft, settle_in)


def redate_future_segments(run: Run, work: Workspace, now: int, last_day: int) -> None:
    """Move the visits that a wrong clock has dated after `last_day` to the present."""
    future = [segment for segment in live_segments(run.data.ring) if segment.day > last_day]
    for segment in future:
        batch = [replace(segment, day=now // DAY_SEC)]
        with work.temporary():
            visits = stage_visits(work, batch, run.progress)
            query = f"SELECT * REPLACE ({now}::BIGINT AS last_seen) FROM {visits.rows}"
            if visits.columns <= set(Row._fields):
                redated = replace(visits, rows=work.view("redated", query))
                _commit(run, batch, _write_merged(work, batch, redated), None)


def _write_merged(work: Workspace, batch: list[Segment], visits: Visits) -> Path:
    combined = ", ".join(_COMBINED[name] for name in Row._fields if name in _COMBINED)
    day, lane, packer = batch[0].day, batch[0].lane, Packer()
    rows = work.stream(f"""SELECT head, url, {combined}
        FROM (SELECT *, ({_HEAD}) AS head FROM ({_with_moments(visits.rows)}))
        GROUP BY head, url, moment ORDER BY ALL""")
    for head, same in groupby(rows, key=itemgetter(0)):
        while chunk := [row[1:] for row in islice(same, _ROWS_AT_ONCE)]:
            packer.add(day, lane, row_head(*head), chunk)
    replaces = frames.frame(frames.REPLACES, " ".join(segment.id for segment in batch).encode())
    body = (parcel.frame for parcel in packer.finish())
    content = [frames.segment_header(), replaces, *body, frames.END_FRAME]
    return write_draft(work.new_file(".seg"), content)


def _with_moments(visits: Relation) -> str:
    """Return SQL that adds a `moment` to each row. Only rows of one moment are merged.

    So crawls keep their exact times, up to a number for each URL and day.
    """
    is_crawl = f"(crawler <> '' AND status > 0 AND proof <> '{Proof.IMPOSTOR}')"
    return f"""SELECT *, 0 AS moment FROM {visits} WHERE {is_crawl} IS NOT true
        UNION ALL SELECT *, if(count(*) OVER (PARTITION BY site, url, crawler) <= {_EXACT_CRAWLS},
            last_seen, last_seen * {_EXACT_CRAWLS} // {DAY_SEC})
        FROM {visits} WHERE {is_crawl}"""


def _commit(run: Run, batch: list[Segment], draft: Path, settle_in: FarmLedger | None) -> None:
    day, lane, id_ = batch[0].day, batch[0].lane, new_id()
    if settle_in:
        settle_in.mark(day, [id_], Mark.SETTLED)
    elif run.settings.store:  # A node's lag is the age of this file.
        os.utime(draft, (min(segment.modified_at for segment in batch),) * 2)
    with ring_lock(run.data):
        if all(segment.path.exists() for segment in batch):  # None was retired meanwhile.
            move_into_place(draft, new_path(run.data.ring, day, lane, State.SEALED, id_))
            sync_folder(run.data.ring)
            for segment in batch:
                _remove(segment)


def _remove(segment: Segment) -> None:
    with suppress(FileNotFoundError, PermissionError):
        segment.path.unlink()
