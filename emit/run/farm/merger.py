"""The merger's part of a round: read heartbeats, fetch new segments, remove expired days."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from posixpath import dirname

from emit.core.workspace import Workspace
from emit.job import Run
from emit.publish.remote.folder import RemoteError
from emit.run.farm.fetching import Fetched, SegmentFetcher
from emit.run.farm.record import FarmRecord, update_node_state
from emit.run.farm.store import Damaged, Heartbeat, NodeDay, Store
from emit.traffic.farm_ledger import FarmLedger
from emit.traffic.maintenance import compact_ring
from logpipe.errors import Failure
from logpipe.ring.retention import first_live_day
from logpipe.ring.segments import list_segments

# Compaction costs the merger a generation, so it waits until it saves this many files.
WORTH_COMPACTING = 2000
_RETRY_SEC = 300


def first_day(run: Run, now: int) -> int:
    """Return the oldest day to keep, by our own ring and clock: a node's clock may be wrong."""
    days = (segment.day for segment in list_segments(run.data.ring))
    return first_live_day(days, now=now, timeout_sec=run.settings.longest_timeout_sec)


@dataclass(slots=True)
class Merger:
    """Fetches the nodes' segments. Remembers each folder's count, to list only changed ones."""

    lists_all: bool = True
    _counts: dict[NodeDay, int] = field(default_factory=dict)
    _refusals: dict[NodeDay, list[str]] = field(default_factory=dict)
    _retried_at: int = 0
    _cleared_before: int | None = None

    def gather(
        self,
        run: Run,
        work: Workspace,
        ledger: FarmLedger,
        store: Store,
        record: FarmRecord,
        clock: Callable[[], int],
    ) -> None:
        record.refusals, known = [], set(record.nodes)
        counts = _read_heartbeats(run, store, record, clock)
        # A new name may be a clone's, whose segments no heartbeat counts in its former folders.
        self.lists_all |= not known.issuperset(record.nodes)
        node_days = {
            node_day for node_day, count in counts.items() if count != self._counts.get(node_day)
        }
        first = first_day(run, clock())
        if self.lists_all:
            self._counts, self._refusals = {}, {}
            node_days |= _all_node_days(store, record, first)
        if abs(clock() - self._retried_at) >= _RETRY_SEC:
            self._retried_at = clock()
            node_days |= self._refusals.keys()
        fetcher = SegmentFetcher(run, work, ledger, store, record.damaged_since)
        for _, of_day in groupby(sorted(s for s in node_days if s.day >= first), lambda s: s.day):
            taken = 0
            for node_day in of_day:
                try:
                    fetched = fetcher.fetch(node_day, clock())
                except RemoteError as error:
                    fetched = Fetched(refusals=[_describe_file_error(error, store)])
                taken += fetched.taken
                # A listing may lag behind the heartbeat. The lower count forces a retry.
                self._counts[node_day] = min(fetched.listed, counts.get(node_day, 0))
                self._refusals[node_day] = fetched.refusals[:1]
            if taken:
                compact_ring(run, work, clock(), least_saved=WORTH_COMPACTING)

        first = first_day(run, clock())
        self._counts = {s: count for s, count in self._counts.items() if s.day >= first}
        self._refusals = {s: why for s, why in self._refusals.items() if why and s.day >= first}
        refused = set(map(str, self._refusals))
        record.damaged_since = {
            name: at for name, at in record.damaged_since.items() if dirname(name) in refused
        }
        record.refusals += [text for texts in self._refusals.values() for text in texts]
        if self.lists_all or first != self._cleared_before:
            for day in store.days():
                if day < first:
                    store.remove_day(day)
        self.lists_all, self._cleared_before = False, first


def _all_node_days(store: Store, record: FarmRecord, first: int) -> set[NodeDay]:
    found: set[NodeDay] = set()
    for day in store.days():
        try:
            found.update(store.node_days(day) if day >= first else ())
        except RemoteError as error:
            record.refusals.append(_describe_file_error(error, store))
    return found


def _heartbeat(store: Store, node: str, now: int) -> Heartbeat | None:
    try:
        return store.heartbeat(node)
    except Damaged:
        store.set_aside_heartbeat(node, now)
        return None


def _read_heartbeats(
    run: Run, store: Store, record: FarmRecord, clock: Callable[[], int]
) -> dict[NodeDay, int]:
    """Update `record.nodes`, and return how many segments each node has shipped on each day."""
    counts: dict[NodeDay, int] = {}
    states = {}
    for node in store.nodes():
        try:
            beat = _heartbeat(store, node, clock())
        except Failure as error:
            record.refusals.append(_describe_file_error(error, store))
            continue
        if beat is None:
            continue
        seen = update_node_state(record.nodes.get(node), beat, clock())
        if seen.read_at - seen.changed_at > run.settings.longest_timeout_sec:
            store.remove_heartbeat(node)
        else:
            states[node] = seen
            counts |= {NodeDay(day, node): count for day, count in beat.shipped.items()}
    record.nodes = states
    return counts


def _describe_file_error(error: Failure, store: Store) -> str:
    """Return one file's error as text, so that the rest go on. Raise if the store is down."""
    store.check(may_be_new=False)
    return str(error)
