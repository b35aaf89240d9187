"""Drops imported lastmods that only say when the file was generated. Pure."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from emit.sources.named import Named

_MIN_ENTRIES = 5
_ONE_RUN_SEC = 60  # A generator may take this long to write one file.
_SLACK_SEC = 2
_DAY_SEC = 86_400
_DATE_LASTS_SEC = 36 * 3600  # from a date's midnight in UTC to its end in the last time zone


def without_clock(entries: Sequence[Named], requests: Sequence[range]) -> Iterator[Named]:
    """Yield the entries, dropping lastmods that most share or that match the time of the fetch.

    `requests` are the seconds that the fetch took, by our clock and by the server's.
    """
    is_generated_at_once = _mostly_same_time([entry.lastmod for entry in entries if entry.lastmod])
    for entry in entries:
        moment = entry.lastmod
        is_clock = moment and (
            is_generated_at_once or any(_is_during(moment, one) for one in requests)
        )
        yield Named(entry.loc) if is_clock else entry


def _mostly_same_time(moments: list[int]) -> bool:
    if len(moments) < _MIN_ENTRIES:
        return False
    middle = median_low(moments)  # A time that most entries share must be near the median.
    return 2 * sum(abs(moment - middle) <= _ONE_RUN_SEC for moment in moments) > len(moments)


def _is_during(moment: int, request: range) -> bool:
    is_bare_date = moment % _DAY_SEC == 0
    early_sec = _DATE_LASTS_SEC if is_bare_date else _SLACK_SEC
    return request.start - early_sec <= moment < request.stop + _SLACK_SEC
