"""Logged times to Unix seconds."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count, islice, repeat
from operator import floordiv, sub
from typing import Any

from logpipe.formats.batch import NO_TIME
from logpipe.memo import Memo

TimeParser = Callable[[str], int]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLF_MINUTE = re.compile(r"(\d\d)/(\w{3})/(\d{4}):(\d\d:\d\d): ([+-]\d{4})")
_SECONDS = {f"{second:02}": second for second in range(61)}
_EPOCH = datetime.fromtimestamp(0, UTC)
_MAX_CACHED = 600
_LAST_SECOND = 253_370_764_800  # the year 9999


def _clf_minute(text: str) -> int:
    if not (match := _CLF_MINUTE.fullmatch(text)):
        raise ValueError(text)
    day, month, year, clock, zone = match.groups()
    return iso(f"{year}-{_MONTHS.index(month.lower()) + 1:02}-{day}T{clock}{zone}")


_clf_minutes = Memo(_clf_minute, max_bytes=20_000)


def clf(text: str) -> int:
    """10/Mar/2025:12:00:00 +0000"""
    return _clf_minutes[text[:18] + text[20:]] + _SECONDS[text[18:20]]


def local_clf(text: str) -> int:
    """10/Mar/2025:12:00:00, in this machine's time zone."""
    as_utc = datetime.fromtimestamp(clf(f"{text} +0000"), UTC)
    return int(as_utc.replace(tzinfo=None).timestamp())


def _rest_of_clf_minute(text: str, seconds: int) -> Iterable[tuple[str, int]]:
    minute, zone = text[:18], text[20:]
    spelled = islice(_SECONDS, _SECONDS[text[18:20]], 60)
    return zip([f"{minute}{second}{zone}" for second in spelled], count(seconds))


def iso(text: str) -> int:
    """ISO 8601; UTC unless it names a zone."""
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def epoch(text: str) -> int:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970."""
    value = int(text.partition(".")[0])
    return value // _unit(value)


def _unit(count: int) -> int:
    """Return the ticks per second of a count since 1970."""
    unit = 1
    while count >= 10**11 * unit:
        unit *= 1000
    return unit


def any_notation(text: str) -> int:
    if text.replace(".", "", 1).isdecimal():
        return epoch(text)
    if text[-4:-2] == "e+":  # Caddy's console format writes seconds as 1.7416e+09.
        return int(float(text))
    # Caddy's wall clock is 2025/03/10 12:00:00.
    return clf(text) if text[2:3] == "/" else iso(text.replace("/", "-"))


def in_bulk(values: Sequence[Any]) -> list[int] | None:
    """Like `any_notation`, for values that are all numbers of one unit, or all ISO 8601 with zones.

    Return None for any others. A cache is no help with times that have fractions of a second.
    """
    try:
        if type(values[0]) is str:
            return _each_once(_iso_in_bulk, values)
        kinds = set(map(type, values))
        # Past 1e16, a float is written with an exponent.
        is_plain = kinds == {int} or (kinds <= {int, float} and max(values) < 1e16)
        return _epoch_in_bulk(values) if is_plain else None
    except (ValueError, TypeError):
        return None


def _each_once(parse: Callable[[Iterable[str]], list[int]], texts: Sequence[str]) -> list[int]:
    distinct = set(texts)
    return list(map(dict(zip(distinct, parse(distinct), strict=True)).__getitem__, texts))


def _iso_in_bulk(texts: Iterable[str]) -> list[int]:
    # Subtracting fails for a time without a zone.
    spans = map(sub, map(datetime.fromisoformat, texts), repeat(_EPOCH))
    seconds = list(map(int, map(timedelta.total_seconds, spans)))
    if min(seconds) < 0 or max(seconds) >= _LAST_SECOND:
        raise ValueError("out of range")
    return seconds


def _epoch_in_bulk(values: Iterable[Any]) -> list[int]:
    counts = list(map(int, values))
    unit = _unit(least := min(counts))
    if least < 1 or unit != _unit(max(counts)):
        raise ValueError("out of range, or in several units")
    return counts if unit == 1 else list(map(floordiv, counts, repeat(unit)))


def strftime(pattern: str) -> TimeParser:
    """Without %z the time is this machine's local time, as Apache wrote it."""
    return lambda text: int(datetime.strptime(text, pattern).timestamp())


class Cached(dict[str, int]):
    """Lines share their seconds. Answers NO_TIME for what is not a time."""

    def __init__(self, parse: TimeParser) -> None:
        self._parse = parse
        self._latest = NO_TIME

    def column(self, texts: Sequence[str]) -> list[int]:
        if self._parse is epoch:
            with suppress(ValueError):  # One has a fraction, or is no time.
                return _each_once(_epoch_in_bulk, texts)
        return list(map(self.__getitem__, texts))

    def __missing__(self, text: str) -> int:
        try:
            seconds = self._parse(text)
        except (ValueError, KeyError, OverflowError, OSError):
            return NO_TIME
        if not 0 <= seconds < _LAST_SECOND:
            return NO_TIME
        if len(self) >= _MAX_CACHED:
            self.clear()
        self[text] = seconds
        # A busy log will ask for the next seconds too, and they are far cheaper together.
        if self._parse is clf and seconds == self._latest + 1:
            self.update(_rest_of_clf_minute(text, seconds))
        self._latest = seconds
        return seconds
