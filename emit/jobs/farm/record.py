"""What the last round saw, kept for `status` and for the next round."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from emit.core.stored import from_stored
from emit.jobs.farm.store import Heartbeat
from logpipe.datadir import DataDir
from logpipe.files import replace_file

_VERSION = 1


@dataclass(frozen=True, slots=True)
class NodeSighting:
    """What the merger last saw of a node. The times are by the merger's clock."""

    serial: int = 0
    changed_at: int = 0  # when the merger first saw this serial
    read_at: int = 0
    unshipped_sec: int = 0
    merges: bool = False  # set only after a second heartbeat shows that the node is alive
    skew_sec: int = 0  # its clock is at least this far ahead; negative if behind

    def lag_sec(self, now: int) -> int:
        return max(0, now - self.changed_at) + self.unshipped_sec


def update_sighting(before: NodeSighting | None, beat: Heartbeat, now: int) -> NodeSighting:
    if before and before.changed_at and before.serial == beat.serial:
        return replace(before, read_at=now)
    skew = 0
    if beat.clock is not None:
        # The heartbeat was written at some time between the previous reading and this one.
        behind = min(0, beat.clock - before.read_at) if before else 0
        skew = max(0, beat.clock - now) or behind
    return NodeSighting(
        beat.serial, now, now, beat.unshipped_sec, beat.merges and bool(before), skew
    )


@dataclass(slots=True)
class FarmRecord:
    node: str = ""
    round_at: int | None = None
    unshipped_since: int | None = None
    copied_at: dict[str, int] = field(default_factory=dict)  # by site
    nodes: dict[str, NodeSighting] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)  # errors in this machine's own work
    refusals: list[str] = field(default_factory=list)  # why other machines' files were refused

    def save(self, data: DataDir) -> None:
        replace_file(
            record_path(data), [json.dumps({"version": _VERSION, **asdict(self)}).encode()]
        )


def read_record(data: DataDir) -> FarmRecord:
    try:
        fields = json.loads(record_path(data).read_bytes())
        if fields["version"] != _VERSION:
            return FarmRecord()
        stored_nodes = fields.get("nodes") or {}
        nodes = {name: from_stored(NodeSighting, seen) for name, seen in stored_nodes.items()}
        return from_stored(FarmRecord, fields | {"nodes": nodes})
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        return FarmRecord()  # It is only a cache.


def record_path(data: DataDir) -> Path:
    return data.root / "farm.json"
