"""Turns the sums of a tally into frames of rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain, compress, islice, repeat
from operator import and_, contains, gt, iadd, itemgetter
from typing import Any

from logpipe.collect import writes
from logpipe.collect.screen import Discard, Outcome, PageData, Screen, hashed_validators
from logpipe.formats import sizes
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC, MAX_SIZE, WRITE, Lane, Packer, Parcel, row_head
from logpipe.rules.content import Kind

_CHUNK_KEYS = 1024

# A request line's hits, then the time, size and validator of the latest, as they were logged.
# Plain types, since the interpreter has short cuts for those alone.
Visits = list[Any]
Bucket = dict[str, Visits]  # one site's requests
Group = dict[str | Discard, Bucket]  # all with one outcome on one day, by their site or its lack
_Columns = tuple[list[Any], ...]  # sites, URLs and visits


class Packing:
    """The rows of one drain."""

    def __init__(self, screen: Screen, quota: writes.PathQuota) -> None:
        self.discarded: Counter[str] = Counter()
        self.other_hosts: Counter[str] = Counter()
        self._screen, self._quota = screen, quota
        self._packer = Packer()
        # By the row's time, the reason and any other host's name, the hits of each site.
        self._discards: dict[tuple[int, Reason, str], dict[str, int]]
        self._discards = defaultdict(lambda: defaultdict(int))

    def add_unparsed(self, reason: Reason, hits: int, at: int) -> None:
        self._discards[at, reason, ""][""] += hits

    def add_future(self, day: int, group: Group) -> None:
        for site, bucket in group.items():
            key = "" if isinstance(site, Discard) else site
            self._discard(day, key, Discard(Reason.FUTURE), bucket)

    def add(self, day: int, outcome: Outcome | Discard, group: Group) -> None:
        # Sites are taken together where they can be, since a few rows cost almost as much as many.
        alike: dict[str, dict[str, Bucket]] = defaultdict(dict)
        for site, bucket in group.items():
            if isinstance(site, Discard):
                self._discard(day, "", site, bucket)
            elif isinstance(outcome, Discard):
                self._discard(day, site, outcome, bucket)
            else:
                alike[self._screen.representative[site]][site] = bucket
        if isinstance(outcome, Outcome):
            for buckets in alike.values():
                self._add_buckets(day, outcome, buckets)

    def finish(self) -> list[Parcel]:
        for (at, reason, host), by_site in self._discards.items():
            sites, hits, rows = list(by_site), list(by_site.values()), len(by_site)
            lane, head = Lane.SIDE if host else Lane.MAIN, row_head("", 0, reason)
            columns = ([at] * rows, None, None, None)
            self._packer.add_columns(
                at // DAY_SEC, lane, head, [host] * rows, hits, *columns, sites=sites
            )
            self.discarded[reason] += sum(hits)
            if host:
                self.other_hosts[host] += sum(hits)
        return self._packer.finish()

    def _discard(self, day: int, site: str, discard: Discard, bucket: Bucket) -> None:
        self._discards[day * DAY_SEC, discard.reason, discard.detail][site] += _hits(
            bucket.values()
        )
        if discard.may_be_write:
            self._add_writes(day, site, discard, bucket.items())

    def _add_buckets(self, day: int, outcome: Outcome, buckets: dict[str, Bucket]) -> None:
        keys = chain.from_iterable(buckets.values())
        values = chain.from_iterable(map(dict.values, buckets.values()))
        owners = chain.from_iterable(map(repeat, buckets, map(len, buckets.values())))
        while requests := list(islice(keys, _CHUNK_KEYS)):
            visits, sites = list(islice(values, _CHUNK_KEYS)), list(islice(owners, _CHUNK_KEYS))
            if outcome.is_crawl:
                requests = [key.rpartition("\n")[0] for key in requests]
            urls, is_stored, assets, others = self._screen.sort_out(requests, sites, outcome)
            if True in assets:
                self._count_assets(day, list(compress(sites, assets)), compress(visits, assets))
            is_data = [False] * len(requests)
            refused: dict[tuple[str, Reason], list[tuple[str, Visits]]] = defaultdict(list)
            for index, url in others:
                if isinstance(url, Reason):
                    refused[sites[index], url].append((requests[index], visits[index]))
                elif isinstance(url, PageData):
                    urls[index], is_data[index] = url.url, True
                else:
                    urls[index], is_stored[index] = url, True
            if True in is_stored:
                self._add_pages(day, outcome, (sites, urls, visits), is_stored)
            if others and True in is_data:
                as_data = outcome._replace(kind=Kind.DATA)
                self._add_rows(day, Lane.SIDE, as_data, (sites, urls, visits), is_data)
            for (site, reason), found in refused.items():
                self._add_refused(day, site, reason, outcome, found)

    def _count_assets(self, day: int, sites: list[str], visits: Iterable[Visits]) -> None:
        by_site = self._discards[day * DAY_SEC, Reason.ASSET, ""]
        if _is_one_site(sites):
            by_site[sites[0]] += _hits(visits)
            return
        for site, one in zip(sites, visits, strict=True):
            by_site[site] += one[0]

    def _add_pages(self, day: int, outcome: Outcome, columns: _Columns, chosen: list[bool]) -> None:
        lane, urls = Lane.MAIN if outcome.may_be_page else Lane.SIDE, columns[1]
        if lane is Lane.MAIN and "?" in "".join(compress(urls, chosen)):
            has_query = list(map(and_, chosen, map(contains, urls, repeat("?"))))
            self._add_rows(day, Lane.SIDE, outcome, columns, has_query)
            chosen = list(map(gt, chosen, has_query))
        self._add_rows(day, lane, outcome, columns, chosen)

    def _add_rows(
        self, day: int, lane: Lane, outcome: Outcome, columns: _Columns, chosen: list[bool]
    ) -> None:
        if True not in chosen:
            return
        if False in chosen:
            columns = tuple(list(compress(column, chosen)) for column in columns)
        sites, urls, visits = columns
        site, several = (sites[0], None) if _is_one_site(sites) else ("", sites)
        head, numbers = row_head(site, *outcome), _numbers(visits, outcome)
        self._packer.add_columns(day, lane, head, urls, *numbers, sites=several)

    def _add_refused(
        self, day: int, site: str, reason: Reason, outcome: Outcome, found: list[tuple[str, Visits]]
    ) -> None:
        hits = sum(visits[0] for _, visits in found)
        if outcome.crawler and reason is not Reason.ASSET:
            who = (outcome.crawler, outcome.proof, "", outcome.status)
            row = ("", hits, max(visits[1] for _, visits in found), 0, 0, 0)
            self._packer.add(day, Lane.MAIN, row_head(site, 0, reason, "", False, *who), [row])
            self.discarded[reason] += hits
        else:
            self._discards[day * DAY_SEC, reason, ""][site] += hits
        if reason is Reason.NOT_GET and outcome.status in writes.STATUSES:
            self._add_writes(day, site, outcome, found)

    def _add_writes(
        self, day: int, site: str, outcome: Outcome | Discard, visits: Iterable[tuple[str, Visits]]
    ) -> None:
        """Add rows for those of the requests that have a writing method."""
        found = (
            (path, hits, time)
            for request, (hits, time, _, _) in visits
            if request.startswith(writes.METHODS)
            and (path := self._screen.written_path(request, site, outcome)) is not None
        )
        rows = writes.write_rows(site, found, self._quota)
        self._packer.add(day, Lane.SIDE, row_head(site, 0, WRITE), rows)


def _is_one_site(sites: list[str]) -> bool:
    return sites[0] == sites[-1]  # A site's requests are next to each other.


def _hits(visits: Iterable[Visits]) -> int:
    return sum(map(itemgetter(0), visits))


def _numbers(
    visits: Iterable[Visits], outcome: Outcome
) -> tuple[Sequence[int], Sequence[int], Sequence[int] | None, Sequence[str] | None, None]:
    """The columns from `hits` on, for `Packer.add_columns`."""
    # Faster than zip(*visits), which makes an iterator for each request.
    flat: list[Any] = reduce(iadd, visits, [])
    hits, times, logged_sizes, validators = flat[::4], flat[1::4], flat[2::4], flat[3::4]
    has_validators = outcome.may_be_page and any(validators)
    # Any other status has no body, a part of it, or that of an error page.
    has_sizes = outcome.status == 200 and any(logged_sizes)
    return (
        hits,
        times,
        hashed_validators(validators) if has_validators else None,
        sizes.as_numbers(logged_sizes, at_most=MAX_SIZE) if has_sizes else None,
        None,
    )
