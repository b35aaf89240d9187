"""Successful writes, such as a POST, as rows that hint at an edit.

Anyone can POST to any number of paths. So only so many are stored for a site in an hour, and
writes to the others are stored without a path.
"""

from collections.abc import Iterable

from logpipe.ring.rows import RowTail

METHODS = ("POST ", "PUT ", "PATCH ", "DELETE ")
# The others ask for the request to be sent elsewhere, or say that nothing has changed.
STATUSES = frozenset(range(200, 400)) - {301, 304, 307, 308}

_HOUR_SEC = 3600
# Both count a path's own text and what CPython spends on keeping it.
_SITE_HOUR_BYTES = 40_000
_ALL_BYTES = 400_000
_PATH_BYTES = 130
_ENTRY_BYTES = 400


class PathQuota:
    """Which paths may be stored. It outlives a drain, or a flood would get a share each second."""

    def __init__(self) -> None:
        self._paths: dict[tuple[str, int], set[str]] = {}
        self._spent: dict[tuple[str, int], int] = {}
        self._total = 0

    def admits(self, site: str, path: str, time: int) -> bool:
        key = (site, time // _HOUR_SEC)
        if path in self._paths.get(key, ()):
            return True
        spent = self._spent.get(key, 0)
        cost = len(path) + _PATH_BYTES + (0 if spent else _ENTRY_BYTES)
        if spent + cost > _SITE_HOUR_BYTES:
            return False
        if self._total + cost > _ALL_BYTES:
            self._keep_only(key[1])
            if self._total + cost > _ALL_BYTES:
                return False
        self._paths.setdefault(key, set()).add(path)
        self._spent[key] = spent + cost
        self._total += cost
        return True

    def _keep_only(self, hour: int) -> None:
        for key in [key for key in self._spent if key[1] != hour]:
            del self._paths[key]
            self._total -= self._spent.pop(key)


def write_rows(
    site: str, writes: Iterable[tuple[str, int, int]], quota: PathQuota
) -> list[RowTail]:
    """Sum (path, count, latest time) into one row for each path that the quota admits."""
    sums: dict[str, tuple[int, int]] = {}
    for path, count, time in writes:
        url = path if path and quota.admits(site, path, time) else ""
        total, latest = sums.get(url, (0, 0))
        sums[url] = (total + count, max(latest, time))
    return [(url, 0, latest, 0, 0, total) for url, (total, latest) in sums.items()]
