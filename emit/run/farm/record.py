"""What the last round saw, kept for `status` and for the next round."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import msgspec

from emit.run.farm.store import Heartbeat
from logpipe.datadir import DataDir
from logpipe.files import aside_name, replace_file

_VERSION = 1
NOTICE_SEC = 86_400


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


def mend_record(data: DataDir, now: int) -> FarmRecord:
    """Read the record, or copy a damaged one aside and start anew. The caller saves it."""
    path = record_path(data)
    if record := _parsed(path):
        return record
    # Not renamed, since the file's date tells whether a missing ledger was lost.
    replace_file(aside := path.with_name(aside_name(path.name, now)), [path.read_bytes()])
    notice = f"{path}: damaged, and set aside as {aside.name}. It is written again. Check the disk."
    return FarmRecord(notices={notice: now})


def _parsed(path: Path) -> FarmRecord | None:
    """Return None if the file is damaged."""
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
