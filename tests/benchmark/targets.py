"""What a result must reach. Each target sees its suite's results, the yardstick first."""

from collections.abc import Callable
from typing import NamedTuple


class Target(NamedTuple):
    label: str
    is_met: Callable[..., bool | None]  # None if what it compares with was not run.


def ratio(result, results) -> float:
    named = (other for other in results if other.case.name == result.case.yardstick)
    return result.median_sec / next(named, results[0]).median_sec


def max_ratio(limit) -> Target:
    return Target(f"ratio <= {limit}", lambda result, results: ratio(result, results) <= limit)


def max_sec(limit) -> Target:
    return Target(f"s <= {limit}", lambda result, _: result.median_sec <= limit)


def max_mb(limit) -> Target:
    return Target(f"MiB <= {limit}", lambda result, _: result.peak_mb <= limit)


def max_figure(name, limit) -> Target:
    return Target(f"{name} <= {limit:,}", lambda result, _: result.figures[name] <= limit)


def min_rate(limit) -> Target:
    return Target(f"lines/s >= {limit:,}", lambda result, _: result.lines_per_sec >= limit)


def min_speed(times, other_name) -> Target:
    def is_met(result, results):
        other = next((other for other in results if other.case.name == other_name), None)
        return other and other.median_sec >= times * result.median_sec

    return Target(f"speed >= {times} x {other_name}", is_met)


CONSUMER_MEMORY = max_mb(32)  # The default MaxMemoryCacheMB.
EMITTER_MEMORY = max_mb(512)  # The default MergeCacheMemoryMB.
