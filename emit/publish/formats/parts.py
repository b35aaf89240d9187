"""Divides sorted URLs into parts. Each part owns a range of URLs, so a URL stays where it is."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from sortedcontainers import SortedDict


@dataclass(frozen=True, slots=True)
class Limits:
    entries: int
    bytes: int


class Ranges:
    """Finds the part that owns a URL. A range runs from its first URL to the next part's."""

    def __init__(self, first_urls: Mapping[int, str]) -> None:
        self._starts: SortedDict[str, int] = SortedDict({u: n for n, u in first_urls.items()})

    def __bool__(self) -> bool:
        return bool(self._starts)

    def around(self, url: str) -> tuple[int | None, str, str | None]:
        """Return the number of the part that owns `url`, and the start and end of its range."""
        if not self._starts:
            return None, "", None
        position = max(0, self._starts.bisect_right(url) - 1)
        start, number = self._starts.peekitem(position)
        is_last = position + 1 == len(self._starts)
        end = None if is_last else self._starts.peekitem(position + 1)[0]
        return number, start if position else "", end


def divide(
    entries: Iterable[tuple[str, bytes]], ranges: Ranges, limits: Limits
) -> Iterator[tuple[int | None, list[bytes]]]:
    """Split sorted (URL, entry) pairs into parts. Yield (number, entries); a new part has None."""
    number: int | None = None
    end: str | None = ""
    full: list[bytes] = []  # a full part, held back until its overflow is known
    current: list[bytes] = []
    size = 0

    def flush() -> Iterator[tuple[int | None, list[bytes]]]:
        # Split evenly to leave room, or a full part would spill a tiny new one at every run.
        pieces = _split_evenly(full, current, limits) if ranges and full else (full, current)
        yield from zip((number, None), filter(None, pieces), strict=False)

    for url, entry in entries:
        if end is not None and url >= end:
            yield from flush()
            number, _, end = ranges.around(url)
            full, current, size = [], [], 0
        size += len(entry)
        if current and (size > limits.bytes or len(current) == limits.entries):
            if full:
                yield number, full
                number = None
            full, current, size = current, [], len(entry)
        current.append(entry)
    yield from flush()


def _split_evenly(
    full: list[bytes], overflow: list[bytes], limits: Limits
) -> tuple[list[bytes], list[bytes]]:
    kept, size = len(full), sum(map(len, overflow))
    half = (len(full) + len(overflow) + 1) // 2
    while kept > half and size + len(full[kept - 1]) <= limits.bytes:
        kept -= 1
        size += len(full[kept])
    return full[:kept], full[kept:] + overflow
