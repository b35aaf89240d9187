"""Whether a consumer or the service is alive, and what it is failing at.

Each holds a lock, which unlike a pid file cannot go stale, and rewrites the locked file every
second. The file is already open and keeps its size, so that still works on a full disk and in a
folder whose permissions have been taken away.
"""

import json
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

from logpipe.datadir import DataDir
from logpipe.errors import printable
from logpipe.files import open_lock, try_lock

HEARTBEAT_SEC = 1
# Longer than the 30 seconds for which a consumer may wait for the ring's lock.
_SILENT_SEC = 45
_VERSION = 1
_FILE_BYTES = 8192
_MAX_ERROR_CHARS = 600

Errors = dict[str, tuple[str, int]]  # by topic: the message, and when the error began


class Heartbeat(NamedTuple):
    is_running: bool
    at: int | None  # the last sign of life; None for a release that wrote none
    errors: Errors

    def is_silent(self, clock: float) -> bool:
        return self.at is None or abs(clock - self.at) > _SILENT_SEC


class Presence:
    def __init__(self) -> None:
        self._held: tuple[Path, IO[bytes]] | None = None
        self._errors: Errors = {}
        self._beat_at = 0.0

    def take(self, lock: Path) -> bool:
        """Hold this lock instead of any other. Return False if another process has it."""
        file = open_lock(lock)
        if not try_lock(file):
            file.close()
            return False
        self.close()
        self._held, self._beat_at = (lock, file), 0.0
        self.beat()
        return True

    def show_consumer(self, data: DataDir) -> None:
        """Several consumers may run at once, so each takes the first lock that is free."""
        if not (self._held and self._held[0].parent == data.root and self._held[0].exists()):
            data.create()
            any(self.take(data.lock(f"consumer-{number}")) for number in count(1))

    def set_error(self, topic: str, message: str | None) -> None:
        """Record what is failing, or with None that it works again."""
        errors = dict(self._errors)  # Another thread may be writing the old one.
        _, since = errors.pop(topic, ("", int(time.time())))
        if message:
            errors[topic] = printable(message, _MAX_ERROR_CHARS), since
        if errors != self._errors:
            self._errors, self._beat_at = errors, 0.0

    def beat(self) -> None:
        if not (held := self._held) or time.monotonic() < self._beat_at:
            return
        self._beat_at = time.monotonic() + HEARTBEAT_SEC / 2
        errors = dict(self._errors)
        fields = {"version": _VERSION, "at": int(time.time()), "errors": errors}
        while len(text := json.dumps(fields)) > _FILE_BYTES:
            errors.popitem()
        with suppress(OSError, ValueError):  # `status` reports a process that is silent.
            held[1].seek(0)
            held[1].write(text.ljust(_FILE_BYTES).encode())

    def close(self) -> None:
        if self._held:
            self._held[1].close()
        self._held = None


def consumer_locks(data: DataDir) -> list[Path]:
    return sorted(data.root.glob(data.lock("consumer-*").name))


def is_held(lock: Path) -> bool:
    return read_heartbeat(lock).is_running


def read_heartbeat(lock: Path) -> Heartbeat:
    try:
        with lock.open("rb") as file:
            is_running = not try_lock(file)
            for _ in range(3):  # A read may overlap a write.
                file.seek(0)
                with suppress(ValueError, TypeError, KeyError, AttributeError):
                    fields = json.loads(file.read(_FILE_BYTES))
                    errors = {k: (str(text), int(at)) for k, (text, at) in fields["errors"].items()}
                    return Heartbeat(is_running, int(fields["at"]), errors)
            return Heartbeat(is_running, None, {})
    except FileNotFoundError:
        return Heartbeat(False, None, {})
