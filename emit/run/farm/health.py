"""Finds a farm's problems in the record of its last round, for the health model. Pure."""

from collections.abc import Iterator

from emit.run.farm.record import FarmRecord
from logpipe.settings.schema import Settings

_MAX_LAG_SEC = 900
_MAX_SKEW_SEC = 300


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
