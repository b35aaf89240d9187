"""`sitemap-logpipe follow`: ingests log files again whenever they grow or rotate."""

import glob
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from logpipe.account import as_started
from logpipe.collect.tally import Totals
from logpipe.errors import UsageError, describe
from logpipe.presence import Presence
from logpipe.ring.room import Room
from logpipe.settings.load import require_data_dir
from logpipe.settings.schema import Settings
from logpipe.settings.sources import Options
from logpipe.sources.fifo import FifoFollower
from logpipe.sources.ingest import Ingest
from logpipe.sources.logfile import expand
from logpipe.sources.process import (
    LiveSettings,
    Warnings,
    file_stamp,
    resident_bytes,
    working_bytes,
)
from logpipe.sources.watch import Watcher

_POLL_SEC = 1.0
# A busy log wakes us at once, and each pass costs a sync.
_GATHER_SEC = 0.5
_IDLE_PASS_SEC = 30
_RETRY_SEC = 20
_ROTATION_SEC = 20  # how long a log may be missing while it is rotated


def with_rotated(path: Path) -> list[Path]:
    """The files in a folder, or a log with its copies: access.log.1, access.log-20250310.gz."""
    if path.is_dir():
        return expand([path])
    copies = sorted(path.parent.glob(f"{glob.escape(path.name)}[.-][0-9]*"))
    return [file for file in (*copies, path) if file.is_file()]


class Follower:
    """Follows log files and folders, or else named pipes."""

    def __init__(self, options: Options, paths: Sequence[Path]) -> None:
        fifos = [path for path in paths if path.is_fifo()]
        if 0 < len(fifos) < len(paths):
            raise UsageError(
                f"{fifos[0]} is a named pipe, and must not wait while files are read. "
                "Run one follow for the pipes, and another for the files."
            )
        self._follower = FifoFollower(options, paths) if fifos else _FileFollower(options, paths)

    def serve(self, on_caught_up: Callable[[], None] = lambda: None) -> None:
        """Until interrupted. `on_caught_up` is called once, when the logs so far have been read."""
        if isinstance(self._follower, _FileFollower):
            self._follower.serve(on_caught_up)
        else:
            on_caught_up()
            self._follower.serve()

    def close(self) -> None:
        self._follower.close()


class _FileFollower:
    def __init__(self, options: Options, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._warnings = Warnings()
        self._presence = Presence()
        self._live = LiveSettings(options, self._warnings, self._presence, to_read_logs=True)
        self._baseline_bytes = resident_bytes()
        # Stamps, not names: a file that was only renamed is not opened again.
        self._done: set[object] = set()
        self._retry_at: dict[object, float] = {}
        self._passed_at = self._all_present_at = time.monotonic()
        self._unread: dict[Path, str] = {}  # why each of these logs could not be read
        for path in paths:
            if not path.is_dir() and not with_rotated(path):
                raise UsageError(f"{path}: no such file or folder. Check the path.")
        self._ingest = self._reader(self._live.load()[0])

    def serve(self, on_caught_up: Callable[[], None] | None) -> None:
        with as_started():
            watcher = Watcher()
            watcher.watch({path if path.is_dir() else path.parent for path in self._paths})
        with closing(watcher):
            while True:
                try:
                    self._read_news()
                    self._presence.set_error("ring", None)
                except Exception as error:  # The logs stay on disk, so waiting loses nothing.
                    self._warnings.say("ring", f"{describe(error)} (The logs will be read later.)")
                    message = f"Visits are not being stored. {describe(error)}"
                    self._presence.set_error("ring", message)
                self._presence.beat()
                if on_caught_up:
                    on_caught_up()
                    on_caught_up = None
                if watcher.wait(_POLL_SEC):
                    time.sleep(_GATHER_SEC)

    def close(self) -> None:
        with suppress(OSError):
            self._ingest.close()

    def _reader(self, settings: Settings) -> Ingest:
        self._data = require_data_dir(settings)
        working = working_bytes(settings.max_memory_mb, self._baseline_bytes)
        # A drained tally and its frames are in memory together.
        return Ingest(
            Room(self._data, settings),
            tally_bytes=working * 2 // 3,
            on_progress=lambda _: self._presence.beat(),
        )

    def _read_news(self) -> None:
        if loaded := self._live.poll():
            self.close()
            self._ingest, self._done = self._reader(loaded[0]), set()
        self._presence.show_consumer(self._data)
        with as_started():
            stamps = {file: file_stamp(file) for path in self._paths for file in with_rotated(path)}
        now, present = time.monotonic(), set(stamps.values())
        self._done &= present
        self._retry_at = {stamp: at for stamp, at in self._retry_at.items() if stamp in present}
        for file, stamp in stamps.items():
            if stamp not in self._done and now >= self._retry_at.get(stamp, now):
                self._read(file, stamp)
        self._unread = {file: why for file, why in self._unread.items() if file in stamps}
        self._presence.set_error("log", next(iter(self._unread.values()), None))
        self._report_missing(now)
        if now > self._passed_at + _IDLE_PASS_SEC:
            self._passed_at = now
            self._ingest.read([])  # Seals the segments of a quiet log.

    def _report_missing(self, now: float) -> None:
        """A server goes on writing to a log that was deleted, and nobody can read that."""
        with as_started():
            missing = [path for path in self._paths if not file_stamp(path)]
        self._all_present_at = self._all_present_at if missing else now
        message = None
        if now - self._all_present_at > _ROTATION_SEC:
            message = f"{missing[0]} is missing. Make the server reopen its logs, as by a reload."
            self._warnings.say("missing", message)
        self._presence.set_error("missing", message)

    def _read(self, file: Path, stamp: object) -> None:
        ingest = self._ingest
        ingest.totals, ingest.problems, ingest.known, ingest.unfinished = Totals(), [], [], []
        ingest.read([file], growing=[file])
        self._warnings.about_lines(ingest.totals)
        with as_started():
            if file_stamp(file) != stamp:
                return  # What was read may have been its successor.
        if not ingest.problems:
            self._done.add(stamp)
            self._unread.pop(file, None)
            return
        # An archive that is still being written looks damaged, so only a repeat is reported.
        if stamp in self._retry_at or "archive" not in ingest.problems[0]:
            self._warnings.say("log", ingest.problems[0])
            self._unread[file] = ingest.problems[0]
        self._retry_at[stamp] = time.monotonic() + _RETRY_SEC
