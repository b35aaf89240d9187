"""Sums requests in memory until they are drained as frames."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, repeat

from logpipe.collect.screen import (
    OUTCOME_ROLES,
    Discard,
    Outcome,
    Screen,
    chosen_validators,
    hashed_validators,
)
from logpipe.formats.batch import Batch, Role
from logpipe.formats.reader import LogReader
from logpipe.memo import Memo
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC, Lane, Packer, Parcel, RowTail, row_head
from logpipe.rules.agents import classify

# What CPython spends beyond a request's own text.
_KEY_BYTES = 120
_VALIDATOR_BYTES = 100
_TIME_BYTES = 32
_BUCKET_BYTES = 800
_MAX_OTHER_HOSTS = 20
_CHUNK_KEYS = 1024
# A request's visits are one number: its latest time, and above that how often it came again.
_TIME_BITS = 38
_REPEAT = 1 << _TIME_BITS
_TIME_MASK = _REPEAT - 1


@dataclass(slots=True)
class Totals:
    lines: int = 0
    discarded: Counter[str] = field(default_factory=Counter)
    other_hosts: Counter[str] = field(default_factory=Counter)
    first_unreadable: str | None = None  # shown to the operator, never stored

    def add(self, other: "Totals") -> None:
        self.lines += other.lines
        self.discarded += other.discarded
        hosts = self.other_hosts + other.other_hosts
        self.other_hosts = Counter(dict(hosts.most_common(_MAX_OTHER_HOSTS)))
        self.first_unreadable = self.first_unreadable or other.first_unreadable


# For one outcome on one day: each request line's visits and, if it may be a page, its validator.
# Plain types, since the interpreter has short cuts for those alone.
_Bucket = tuple[dict[str, int], dict[str, str] | None]
_Route = Memo[tuple[str, ...], _Bucket]


class Tally:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self._agents = Memo(classify)
        self._reset()

    def _reset(self) -> None:
        self.estimated_bytes = 0
        self._buckets: dict[tuple[int, Outcome | Discard], _Bucket] = {}
        self._route_key: object = None
        self._route: _Route | None = None
        self._other_hosts: set[str] = set()
        self._keys = self._validators = 0
        self._unparsed: Counter[Reason] = Counter()
        self._first_unreadable: str | None = None

    def read(self, block: str | None, reader: LogReader) -> None:
        """Count one result of LineSplitter.feed."""
        if block is None:
            self.skip(Reason.OVERLONG)
            return
        for item in reader.read(block):
            if isinstance(item, str):
                self.skip(Reason.UNREADABLE, item)
            else:
                self.add(item)

    def add(self, batch: Batch) -> None:
        bucket_count = len(self._buckets)
        moments = set(batch.times)
        for day, part in _by_day(batch, moments):
            self._add_day(day, part)
        keys = sum([len(visits) for visits, _ in self._buckets.values()])
        new_keys, self._keys = keys - self._keys, keys
        lines, text_bytes = len(batch.times), sum(map(len, batch.requests))
        self.estimated_bytes += (
            new_keys * _KEY_BYTES
            + min(text_bytes, new_keys * 3 * text_bytes // (2 * lines))
            + min(new_keys, len(moments)) * _TIME_BYTES
            + (len(self._buckets) - bucket_count) * _BUCKET_BYTES
        )
        if validators := batch.fields.get(Role.ETAG) or batch.fields.get(Role.LAST_MODIFIED):
            kept = sum([len(known) for _, known in self._buckets.values() if known])
            added, self._validators = kept - self._validators, kept
            self.estimated_bytes += added * (_VALIDATOR_BYTES + len(validators[0]))

    def skip(self, reason: Reason, line: str | None = None, *, count: int = 1) -> None:
        self._unparsed[reason] += count
        if self._first_unreadable is None and line is not None:
            self._first_unreadable = line[:300]

    def drain(self, now: int) -> tuple[list[Parcel], Totals]:
        buckets, unparsed = self._buckets, self._unparsed
        totals = Totals(first_unreadable=self._first_unreadable)
        self._reset()
        today = now // DAY_SEC
        # Lines without a usable time are filed beside their neighbours.
        usual_day = max((day for day, _ in buckets if day <= today), default=today)
        packer = Packer()
        discards = Counter({(usual_day, Discard("", r)): n for r, n in unparsed.items()})
        while buckets:
            (day, outcome), bucket = buckets.popitem()
            if day > today + 1:
                day, outcome = usual_day, Discard(outcome.site, Reason.FUTURE)
            if isinstance(outcome, Discard):
                discards[day, outcome] += _hits(bucket[0].values())
                continue
            for reason, hits in self._pack(day, outcome, bucket, packer).items():
                discards[day, Discard(outcome.site, reason)] += hits
        for (day, (site, reason, host)), hits in (+discards).items():
            row = (host, hits, day * DAY_SEC, 0, 0, 0)
            packer.add(day, Lane.SIDE if host else Lane.MAIN, row_head(site, 0, reason), [row])
            totals.discarded[reason] += hits
            if host:
                totals.other_hosts[host] += hits
        parcels = packer.finish()
        totals.lines = sum(parcel.hits for parcel in parcels)
        return parcels, totals

    def _add_day(self, day: int, batch: Batch) -> None:
        fields = batch.fields
        roles = tuple(role for role in OUTCOME_ROLES if role in fields)
        columns = [
            map(self._agents.__getitem__, fields[role]) if role is Role.AGENT else fields[role]
            for role in roles
        ]
        route = self._route_for(day, roles, batch.from_iis)
        buckets = list(map(route.__getitem__, zip(*columns, strict=True)))
        # These loops run for every line, so they call no Python function.
        for (visits, _), request, time in zip(buckets, batch.requests, batch.times, strict=True):
            if (packed := visits.get(request)) is None:
                visits[request] = time
            elif time > (latest := packed & _TIME_MASK):
                visits[request] = packed + _REPEAT + (time - latest)
            else:
                visits[request] = packed + _REPEAT
        if validators := chosen_validators(fields):
            for (_, known), request, value in zip(buckets, batch.requests, validators, strict=True):
                if known is not None:
                    known[request] = value

    def _route_for(self, day: int, roles: tuple[Role, ...], from_iis: bool) -> _Route:
        def bucket_for(values: tuple[str, ...]) -> _Bucket:
            outcome = self.screen.outcome(dict(zip(roles, values, strict=True)), from_iis=from_iis)
            if isinstance(outcome, Discard) and outcome.detail:
                if len(self._other_hosts) < _MAX_OTHER_HOSTS:  # Anyone can invent more.
                    self._other_hosts.add(outcome.detail)
                if outcome.detail not in self._other_hosts:
                    outcome = outcome._replace(detail="")
            may_be_page = isinstance(outcome, Outcome) and outcome.may_be_page
            return self._buckets.setdefault((day, outcome), ({}, {} if may_be_page else None))

        if self._route is None or self._route_key != (day, roles, from_iis):
            self._route, self._route_key = Memo(bucket_for), (day, roles, from_iis)
        return self._route

    def _pack(self, day: int, outcome: Outcome, bucket: _Bucket, packer: Packer) -> Counter[Reason]:
        """Add the bucket's rows, and return how many of its requests were discarded."""
        head = row_head(*outcome)
        lane = Lane.MAIN if outcome.may_be_page else Lane.SIDE
        discarded: Counter[Reason] = Counter()
        summed, known = bucket
        keys, values = iter(summed), iter(summed.values())
        while requests := list(islice(keys, _CHUNK_KEYS)):
            visits = list(islice(values, _CHUNK_KEYS))
            urls, assets, others = self.screen.sort_out(requests, outcome)
            discarded[Reason.ASSET] += _hits(list(compress(visits, assets)))
            validators: Sequence[int] = [0] * len(requests)
            if known:
                validators = hashed_validators(map(known.get, requests, repeat("")))
            with_query: list[str | None] = [None] * len(requests)
            for index, url in others:
                if isinstance(url, Reason):
                    discarded[url] += _hits([visits[index]])
                else:
                    (with_query if "?" in url else urls)[index] = url
            packer.add(day, lane, head, _rows(urls, visits, validators))
            if others:
                packer.add(day, Lane.SIDE, head, _rows(with_query, visits, validators))
        return discarded


def _hits(visits: Collection[int]) -> int:
    return len(visits) + sum([packed >> _TIME_BITS for packed in visits])


def _rows(urls: list[str | None], visits: list[int], validators: Sequence[int]) -> list[RowTail]:
    return [
        (url, (packed >> _TIME_BITS) + 1, packed & _TIME_MASK, validator, 0, 0)
        for url, packed, validator in zip(urls, visits, validators, strict=True)
        if url
    ]


def _by_day(batch: Batch, moments: set[int]) -> Iterator[tuple[int, Batch]]:
    if (day := min(moments) // DAY_SEC) == max(moments) // DAY_SEC:
        yield day, batch
        return
    positions = defaultdict(list)
    for position, time in enumerate(batch.times):
        positions[time // DAY_SEC].append(position)
    for day, chosen in positions.items():
        times, requests = [batch.times[p] for p in chosen], [batch.requests[p] for p in chosen]
        fields = {role: [column[p] for p in chosen] for role, column in batch.fields.items()}
        yield day, Batch(times, requests, fields, batch.from_iis)
