"""The merger's part of a round: heartbeats, what to fetch, and expiry."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

from emit.core.run import Run
from emit.core.workspace import Workspace
from emit.jobs.farm.fetching import Fetched, SegmentFetcher
from emit.jobs.farm.record import FarmRecord, sighted
from emit.jobs.farm.store import Shelf, Store
from emit.output.remote.folder import RemoteError
from emit.traffic.farm_ledger import FarmLedger
from emit.traffic.tidy import compact_ring
from logpipe.errors import Failure
from logpipe.ring.retention import first_live_day
from logpipe.ring.segments import list_segments

# Compaction costs the merger a generation, so it waits until it saves this many files.
WORTH_COMPACTING = 2000
_RETRY_SEC = 300


def first_day(run: Run, now: int) -> int:
    """By this machine's own ring and clock, so that no other's can erase anything."""
    days = (segment.day for segment in list_segments(run.data.ring))
    return first_live_day(days, now=now, timeout_sec=run.settings.longest_timeout_sec)


@dataclass(slots=True)
class Merger:
    """Remembers between rounds which shelves need no listing."""

    lists_all: bool = True
    _counts: dict[Shelf, int] = field(default_factory=dict)
    _refusals: dict[Shelf, list[str]] = field(default_factory=dict)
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
        record.refusals = []
        counts = _read_heartbeats(run, store, record, clock)
        shelves = {shelf for shelf, count in counts.items() if count != self._counts.get(shelf)}
        first = first_day(run, clock())
        if self.lists_all:
            self._counts, self._refusals = {}, {}
            shelves |= {s for day in store.days() if day >= first for s in store.shelves(day)}
        if abs(clock() - self._retried_at) >= _RETRY_SEC:
            self._retried_at = clock()
            shelves |= self._refusals.keys()
        fetcher = SegmentFetcher(run, work, ledger, store)
        for _, of_day in groupby(sorted(s for s in shelves if s.day >= first), lambda s: s.day):
            taken = 0
            for shelf in of_day:
                try:
                    fetched = fetcher.fetch(shelf, clock())
                except RemoteError as error:
                    fetched = Fetched(refusals=[_only_that(error, store)])
                taken += fetched.taken
                # A listing may trail behind the heartbeat. It is then made again.
                self._counts[shelf] = min(fetched.listed, counts.get(shelf, 0))
                self._refusals[shelf] = fetched.refusals[:1]
            if taken:
                compact_ring(run, work, clock(), least_saved=WORTH_COMPACTING)

        first = first_day(run, clock())
        self._counts = {s: count for s, count in self._counts.items() if s.day >= first}
        self._refusals = {s: why for s, why in self._refusals.items() if why and s.day >= first}
        record.refusals += [text for texts in self._refusals.values() for text in texts]
        if self.lists_all or first != self._cleared_before:
            for day in store.days():
                if day < first:
                    store.remove_day(day)
        self.lists_all, self._cleared_before = False, first


def _read_heartbeats(
    run: Run, store: Store, record: FarmRecord, clock: Callable[[], int]
) -> dict[Shelf, int]:
    """Brings `record.nodes` up to date, and returns how many segments each shelf should hold."""
    counts: dict[Shelf, int] = {}
    sightings = {}
    for node in store.nodes():
        try:
            beat = store.heartbeat(node)
        except Failure as error:
            record.refusals.append(_only_that(error, store))
            continue
        if beat is None:
            continue
        seen = sighted(record.nodes.get(node), beat, clock())
        if seen.read_at - seen.changed_at > run.settings.longest_timeout_sec:
            store.remove_heartbeat(node)
        else:
            sightings[node] = seen
            counts |= {Shelf(day, node): count for day, count in beat.shipped.items()}
    record.nodes = sightings
    return counts


def _only_that(error: Failure, store: Store) -> str:
    """One unreadable file must not hold up the others. Raises if the whole store is down."""
    store.check(may_be_new=False)
    return str(error)
