"""Tells the lastmods of an imported file from its generator's clock. Pure."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from emit.pages.sources.named import Named

_ENOUGH_ENTRIES = 5
_ONE_RUN_SEC = 60  # The clock goes on while a generator writes.
_SLACK_SEC = 2
_DAY_SEC = 86_400
_DATE_LASTS_SEC = 36 * 3600  # from its midnight in UTC until it ends in the last time zone


def without_clock(entries: Sequence[Named], requests: Sequence[range]) -> Iterator[Named]:
    """`requests` are the seconds in which the file was asked for, by each known clock."""
    is_stamped = _share_a_moment([entry.lastmod for entry in entries if entry.lastmod])
    for entry in entries:
        moment = entry.lastmod
        is_clock = moment and (is_stamped or any(_is_during(moment, one) for one in requests))
        yield Named(entry.loc) if is_clock else entry


def _share_a_moment(moments: list[int]) -> bool:
    if len(moments) < _ENOUGH_ENTRIES:
        return False
    middle = median_low(moments)  # What most of them share lies in the middle.
    return 2 * sum(abs(moment - middle) <= _ONE_RUN_SEC for moment in moments) > len(moments)


def _is_during(moment: int, request: range) -> bool:
    is_bare_date = moment % _DAY_SEC == 0
    early_sec = _DATE_LASTS_SEC if is_bare_date else _SLACK_SEC
    return request.start - early_sec <= moment < request.stop + _SLACK_SEC
