"""Turns the farm record into what `status` shows. The fields are public, as JSON. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from emit.run.farm.record import FarmRecord
from logpipe.settings.schema import Settings

_MAX_LAG_SEC = 900
_MAX_SKEW_SEC = 300


@dataclass(frozen=True, slots=True)
class NodeStatus:
    name: str
    lag_sec: int
    heard_at: int


@dataclass(frozen=True, slots=True)
class FarmStatus:
    node: str
    is_merger: bool
    last_round_at: int | None
    lag_sec: int  # how long this machine's oldest unshipped data has waited
    last_copy_at: int | None  # when every site's sitemaps last agreed with the store's
    nodes: list[NodeStatus]  # on the merger


def farm_status(settings: Settings, record: FarmRecord, now: int) -> FarmStatus:
    copies = [record.copied_at.get(site.key, 0) for site in settings.sites if site.publish]
    nodes = record.nodes if settings.merger else {}
    return FarmStatus(
        node=record.node,
        is_merger=settings.merger,
        last_round_at=record.round_at,
        lag_sec=max(0, now - (record.unshipped_since or now)),
        last_copy_at=min(copies, default=0) or None,
        nodes=[NodeStatus(name, s.lag_sec(now), s.changed_at) for name, s in nodes.items()],
    )


def farm_problems(settings: Settings, record: FarmRecord, now: int) -> Iterator[str]:
    if record.round_at is None:
        yield from record.failures or [
            "Nothing has been exchanged with the store. Start the service, or run emit."
        ]
        return
    yield from record.failures
    yield from record.recent_notices(now)
    if settings.merger:
        yield from node_warnings(settings, record)
    elif now - record.round_at > _max_lag_sec(settings):
        yield "Shipping is overdue. Check the service or the cron job."
    elif not record.failures:
        for site in settings.sites:
            if site.publish and now - record.copied_at.get(site.key, 0) > _max_lag_sec(settings):
                yield f"The store has no complete sitemaps of {site.base_url}. Check the merger."


def node_warnings(settings: Settings, record: FarmRecord) -> Iterator[str]:
    """Yield warnings about other machines.

    Lag counts only up to the last reading, so that a long generation here is not blamed on them.
    """
    yield from record.refusals
    limit_sec = _max_lag_sec(settings)
    for name, seen in record.nodes.items():
        if seen.lag_sec(seen.read_at) > limit_sec:
            yield (
                f"Node {name} lags by more than {limit_sec // 60} minutes. Run status there; "
                f"if it is retired, delete nodes/{name}.json from the store."
            )
        elif seen.merges and name != record.node:
            yield f"Node {name} merges too. Leave Merger=1 on one machine only."
        if abs(seen.skew_sec) > _MAX_SKEW_SEC:
            side = "ahead of" if seen.skew_sec > 0 else "behind"
            yield f"The clock of node {name} is {side} the merger's. Keep both set by NTP."


def _max_lag_sec(settings: Settings) -> int:
    return max(_MAX_LAG_SEC, 2 * settings.ship_every_sec)
