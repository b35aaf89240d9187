"""Stores the results of the farm's last round, and finds the problems that they show."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import msgspec

from emit.run.farm.store import Heartbeat
from logpipe.datadir import DataDir
from logpipe.files import aside_name, replace_file
from logpipe.settings.schema import Settings

_VERSION = 1
NOTICE_SEC = 86_400

_MAX_LAG_SEC = 900
_MAX_SKEW_SEC = 300


@dataclass(frozen=True, slots=True)
class NodeState:
    """A node's state as of its last heartbeat. The times are by the merger's clock."""

    serial: int = 0
    changed_at: int = 0  # when the merger first saw this serial
    read_at: int = 0
    unshipped_sec: int = 0
    merges: bool = False  # set only after a second heartbeat shows that the node is alive
    skew_sec: int = 0  # its clock is at least this far ahead; negative if behind

    def lag_sec(self, now: int) -> int:
        return max(0, now - self.changed_at) + self.unshipped_sec


def update_node_state(before: NodeState | None, beat: Heartbeat, now: int) -> NodeState:
    if before and before.changed_at and before.serial == beat.serial:
        return replace(before, read_at=now)
    skew = 0
    if beat.clock is not None:
        # The heartbeat was written at some time between the previous reading and this one.
        behind = min(0, beat.clock - before.read_at) if before else 0
        skew = max(0, beat.clock - now) or behind
    return NodeState(beat.serial, now, now, beat.unshipped_sec, beat.merges and bool(before), skew)


@dataclass(slots=True)
class FarmRecord:
    node: str = ""
    round_at: int | None = None
    unshipped_since: int | None = None
    copied_at: dict[str, int] = field(default_factory=dict)  # by site
    nodes: dict[str, NodeState] = field(default_factory=dict)  # on the merger
    merger: dict[str, NodeState] = field(default_factory=dict)  # on a node; one name at most
    failures: list[str] = field(default_factory=list)  # errors in this machine's own work
    refusals: list[str] = field(default_factory=list)  # why other machines' files were refused
    # Damage that was set aside, and when. Each is reported for NOTICE_SEC.
    notices: dict[str, int] = field(default_factory=dict)
    damaged_since: dict[str, int] = field(default_factory=dict)  # by segment in the store

    def recent_notices(self, now: int) -> dict[str, int]:
        return {text: at for text, at in self.notices.items() if abs(now - at) < NOTICE_SEC}

    def save(self, data: DataDir) -> None:
        replace_file(
            record_path(data), [json.dumps({"version": _VERSION, **asdict(self)}).encode()]
        )


def read_record(data: DataDir) -> FarmRecord:
    """Read the record and change nothing. A damaged one has only that failure."""
    return _parsed(record_path(data)) or FarmRecord(
        failures=[
            f"{record_path(data)}: damaged. Start the service, or run emit: the next round sets "
            "it aside."
        ]
    )


def repair_record(data: DataDir, now: int) -> FarmRecord:
    """Read the record, or copy a damaged one aside and start anew. The caller saves it."""
    path = record_path(data)
    if record := _parsed(path):
        return record
    # Not renamed, since the file's date tells whether a missing ledger was lost.
    replace_file(aside := path.with_name(aside_name(path.name, now)), [path.read_bytes()])
    notice = f"{path}: damaged, and set aside as {aside.name}. It is written again. Check the disk."
    return FarmRecord(notices={notice: now})


def _parsed(path: Path) -> FarmRecord | None:
    """Parse the record's file, or return None if it is damaged."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != _VERSION:
            return FarmRecord()
        fields = {key: value for key, value in fields.items() if value is not None}
        return msgspec.convert(fields, FarmRecord)
    except FileNotFoundError:
        return FarmRecord()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def record_path(data: DataDir) -> Path:
    return data.root / "farm.json"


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
        yield (
            "This machine is late in sending its visits to the store. Check the service or the "
            "cron job."
        )
    elif not record.failures:
        for name, merger in record.merger.items():
            if merger.read_at - merger.changed_at > _max_lag_sec(settings):
                yield (
                    f"The merger {name} has been silent for over {_max_lag_sec(settings) // 60} "
                    "minutes, so the sitemaps are not being updated. Run status there."
                )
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
