"""Sums requests in memory until they are drained as frames."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, repeat, starmap
from operator import getitem

from logpipe.collect import writes
from logpipe.collect.packing import Bucket, Group, Packing
from logpipe.collect.screen import (
    OUTCOME_ROLES,
    SITE_ROLES,
    Discard,
    Outcome,
    Screen,
    chosen_validators,
)
from logpipe.formats.batch import Batch, Column, Role
from logpipe.formats.masking import sample_of
from logpipe.formats.reader import LogReader, ServerMessage
from logpipe.memo import Memo
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC, Parcel
from logpipe.rules.agents import CRAWLERS, Proof, classify, with_proof
from logpipe.rules.networks import Network, are_all_outside, network_of

# What CPython spends beyond a request's own text.
_KEY_BYTES = 200
_FIELD_BYTES = 60  # for a size or a validator
_TIME_BYTES = 32
_GROUP_BYTES = 800
_BUCKET_BYTES = 220
_MAX_OTHER_HOSTS = 20
_IMPOSTOR, _OUTSIDE = str(Proof.IMPOSTOR), str(Network.OUTSIDE)


@dataclass(slots=True)
class Totals:
    lines: int = 0
    discarded: Counter[str] = field(default_factory=Counter)
    other_hosts: Counter[str] = field(default_factory=Counter)
    first_unreadable: str | None = None  # shown to the operator, never stored
    warnings: dict[str, str] = field(default_factory=dict)  # of what a format lacks, by its name

    def add(self, other: "Totals") -> None:
        self.lines += other.lines
        self.discarded += other.discarded
        hosts = self.other_hosts + other.other_hosts
        self.other_hosts = Counter(dict(hosts.most_common(_MAX_OTHER_HOSTS)))
        self.first_unreadable = self.first_unreadable or other.first_unreadable
        self.warnings = other.warnings | self.warnings


_Sites = Memo[tuple[str, ...], str | Discard]
_Groups = Memo[tuple[str, ...], Group]


class Tally:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self._agents = Memo(classify)
        self._proofs = Memo(self._check, max_bytes=100_000)
        self._networks = Memo(network_of, max_bytes=100_000)
        self._quota = writes.PathQuota()
        self._reset()

    def _reset(self) -> None:
        self.estimated_bytes = 0
        self._groups: dict[tuple[int, Outcome | Discard], Group] = {}
        self._route_key: object = None
        self._routes: tuple[_Sites, _Groups] | None = None
        self._other_hosts: set[str] = set()
        self._unparsed: Counter[Reason] = Counter()
        self._first_unreadable: str | None = None
        self._warnings: dict[str, str] = {}

    def read(self, block: str | None, reader: LogReader) -> None:
        """Count one result of LineSplitter.feed."""
        if block is None:
            self.skip(Reason.OVERLONG)
            return
        for item in reader.read(block):
            if isinstance(item, ServerMessage):
                self.skip(Reason.SERVER_MESSAGE)
            elif isinstance(item, str):
                self.skip(Reason.UNREADABLE, item)
            else:
                self.add(item)
        self._warnings |= reader.gaps.take()

    def add(self, batch: Batch) -> None:
        # A log is nearly in order, so this is faster than min() and max().
        in_order = sorted(batch.times)
        first, last = in_order[0], in_order[-1]
        is_one_day = first // DAY_SEC == last // DAY_SEC
        parts = [(first // DAY_SEC, batch)] if is_one_day else _by_day(batch)
        new_keys = sum(starmap(self._add_day, parts))
        key_bytes = _KEY_BYTES + _FIELD_BYTES * (Role.SIZE in batch.fields)
        if validators := batch.fields.get(Role.ETAG) or batch.fields.get(Role.LAST_MODIFIED):
            key_bytes += _FIELD_BYTES + len(validators[0])
        self.estimated_bytes += new_keys * key_bytes + min(new_keys, last - first + 1) * _TIME_BYTES

    def skip(self, reason: Reason, line: str | None = None, *, count: int = 1) -> None:
        self._unparsed[reason] += count
        if self._first_unreadable is None and line is not None:
            self._first_unreadable = sample_of(line)

    def drain(self, now: int) -> tuple[list[Parcel], Totals]:
        groups, unparsed = self._groups, self._unparsed
        totals = Totals(first_unreadable=self._first_unreadable, warnings=self._warnings)
        self._reset()
        today = now // DAY_SEC
        # Lines without a usable time are filed beside their neighbours.
        usual_day = max((day for day, _ in groups if day <= today), default=today)
        packing = Packing(self.screen, self._quota)
        for reason, hits in (+unparsed).items():
            # With no neighbours, their time tells `status` that lines arrive and none is read.
            at = now if reason is Reason.UNREADABLE and not groups else usual_day * DAY_SEC
            packing.add_unparsed(reason, hits, at)
        while groups:
            (day, outcome), group = groups.popitem()
            if day > today + 1:
                packing.add_future(usual_day, group)
            else:
                packing.add(day, outcome, group)
        parcels = packing.finish()
        totals.lines = sum(parcel.hits for parcel in parcels)
        totals.discarded, totals.other_hosts = packing.discarded, packing.other_hosts
        return parcels, totals

    def _add_day(self, day: int, batch: Batch) -> int:
        """Sum the batch's requests, and return how many were not seen before."""
        fields = batch.fields
        agents, requests = self._identify(batch)
        classified = {Role.AGENT: agents, Role.ADDRESS: self._locate(fields.get(Role.ADDRESS, ()))}
        sites, groups = self._routes_for(day, tuple(fields), batch.from_iis)
        of_outcome = [classified.get(r) or fields[r] for r in OUTCOME_ROLES if r in fields]
        of_site = [fields[role] for role in SITE_ROLES if role in fields]
        found = map(groups.__getitem__, zip(*of_outcome, strict=True))
        buckets = list(map(getitem, found, _sites_of(sites, of_site)))
        absent = [""] * len(buckets)
        kept = (fields.get(Role.SIZE) or absent, chosen_validators(fields) or absent)
        lines = zip(buckets, requests, batch.times, *kept, strict=True)
        new = []
        # This loop runs for every line, so it calls no Python function.
        for bucket, request, time, size, validator in lines:
            if (visits := bucket.get(request)) is None:
                bucket[request] = [1, time, size, validator]
                new.append(request)
            else:
                visits[0] += 1
                if time >= visits[1]:
                    visits[1] = time
                    visits[2] = size
                    visits[3] = validator
        self.estimated_bytes += len("".join(new))
        return len(new)

    def _identify(self, batch: Batch) -> tuple[list[str], Sequence[str]]:
        """Return who made each request, and the keys under which the requests are summed.

        A crawl's key ends in its time, since the first one after an edit must not be summed away.
        """
        agents = list(map(self._agents.__getitem__, batch.fields.get(Role.AGENT, ())))
        keys, addresses = list(batch.requests), batch.fields.get(Role.ADDRESS)
        checked, times = self.screen.ranges.networks if addresses else (), batch.times
        for index in compress(count(), map(CRAWLERS.__contains__, agents)):
            if addresses and agents[index] in checked:
                agents[index] = self._proofs[agents[index], addresses[index]]
            if not agents[index].endswith(_IMPOSTOR):
                keys[index] = f"{keys[index]}\n{times[index]}"
        return agents, keys

    def _locate(self, addresses: Sequence[str]) -> list[str]:
        if are_all_outside(addresses):
            return [_OUTSIDE] * len(addresses)
        return list(map(self._networks.__getitem__, addresses))

    def _check(self, claim: tuple[str, str]) -> str:
        return with_proof(claim[0], self.screen.ranges.proof(*claim))

    def _routes_for(
        self, day: int, roles: tuple[Role, ...], from_iis: bool
    ) -> tuple[_Sites, _Groups]:
        """Return what finds a line's site and its group, from the values of their roles."""

        def named(wanted: tuple[Role, ...], values: tuple[str, ...]) -> dict[Role, str]:
            return dict(zip(filter(roles.__contains__, wanted), values, strict=True))

        def site_for(values: tuple[str, ...]) -> str | Discard:
            site = self.screen.site(named(SITE_ROLES, values))
            if isinstance(site, Discard) and site.detail:
                if len(self._other_hosts) < _MAX_OTHER_HOSTS:  # Anyone can invent more.
                    self._other_hosts.add(site.detail)
                if site.detail not in self._other_hosts:
                    return site._replace(detail="")
            return site

        def group_for(values: tuple[str, ...]) -> Group:
            key = day, self.screen.outcome(named(OUTCOME_ROLES, values), from_iis=from_iis)
            if key not in self._groups:
                self._groups[key] = defaultdict(self._new_bucket)
                self.estimated_bytes += _GROUP_BYTES
            return self._groups[key]

        if self._routes is None or self._route_key != (day, roles, from_iis):
            self._routes = Memo(site_for, max_bytes=150_000), Memo(group_for, max_bytes=250_000)
            self._route_key = day, roles, from_iis
        return self._routes

    def _new_bucket(self) -> Bucket:
        self.estimated_bytes += _BUCKET_BYTES
        return {}


def _sites_of(memo: _Sites, columns: list[Column]) -> Iterable[str | Discard]:
    """Return each line's site. Often all lines have the same."""
    if all(column.count(column[0]) == len(column) for column in columns):
        return repeat(memo[tuple(column[0] for column in columns)])
    return map(memo.__getitem__, zip(*columns, strict=True))


def _by_day(batch: Batch) -> Iterator[tuple[int, Batch]]:
    positions = defaultdict(list)
    for position, time in enumerate(batch.times):
        positions[time // DAY_SEC].append(position)
    for day, chosen in positions.items():
        times, requests = [batch.times[p] for p in chosen], [batch.requests[p] for p in chosen]
        fields = {role: [column[p] for p in chosen] for role, column in batch.fields.items()}
        yield day, Batch(times, requests, fields, batch.from_iis)
