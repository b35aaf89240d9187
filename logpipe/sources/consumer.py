"""Takes requests from a feed that must never be kept waiting, and gets them into the ring.

The feed's thread touches only memory. The keeper thread does all that can block or fail: settings,
the disk and the error log. Between them is a bounded backlog; what doesn't fit is shed and counted.
"""

import heapq  # noqa: F401 - Counter would import it later, when root may have been given up.
import threading
import time
import zlib
from collections import deque
from contextlib import suppress

from logpipe.collect.tally import Tally, Totals
from logpipe.errors import describe
from logpipe.formats.lines import LineSplitter
from logpipe.formats.reader import LogReader
from logpipe.presence import Presence
from logpipe.reasons import Reason
from logpipe.ring.room import Room
from logpipe.ring.rows import Lane, Parcel
from logpipe.ring.segments import State
from logpipe.ring.writer import RingWriter
from logpipe.settings.load import require_data_dir
from logpipe.settings.schema import Settings
from logpipe.settings.sources import Options
from logpipe.sources.process import LiveSettings, Warnings, resident_bytes, working_bytes

FLUSH_SEC = 1.0
_CLOSING_SEC = 10
_DISPLACE_AFTER_SEC = 600
_PARCEL_BYTES = 200
_BACKLOG_SHARE = 0.35


class Consumer:
    def __init__(self, options: Options) -> None:
        self.warnings = Warnings()
        self._presence = Presence()
        self._live = LiveSettings(options, self.warnings, self._presence)
        self._lock = threading.Lock()  # over the state below; never held across I/O
        self._wake = threading.Event()
        self._tried_settings = threading.Event()
        self._closing = False

        self._baseline_bytes = resident_bytes()
        self._cap_mb = Settings(sites=()).max_memory_mb
        self._splitter = LineSplitter()
        self._unread: deque[bytes] = deque()  # compressed lines that wait for settings
        self._reader = LogReader(None)
        self._tally: Tally | None = None
        self._backlog: deque[Parcel] = deque()
        self._held_bytes = 0
        self._totals = Totals()
        self._shed = 0
        self._lost = 0
        self._fault: Exception | None = None

        self._writer: RingWriter | None = None
        self._failing_since: float | None = None
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def start(self) -> None:
        self._keeper.start()
        self._tried_settings.wait(0.5)

    def feed(self, data: bytes, splitter: LineSplitter | None = None) -> None:
        """Each of several streams brings its own splitter, so that their lines do not mix."""
        with self._lock:
            try:
                for block in (splitter or self._splitter).feed(data):
                    self._take(block)
            except Exception as error:  # A bug must not stop the reading: that hangs the site.
                self._fault = error

    def count_lost(self, events: int) -> None:
        """Requests that the feed knows it has missed."""
        with self._lock:
            self._lost += events

    def close(self) -> bool:
        """Whether all that was fed reached the ring."""
        self.feed(b"\n")
        self._closing = True
        self._wake.set()
        self._keeper.join(_CLOSING_SEC)
        is_failing = self._keeper.is_alive() or self._failing_since or not self._tally
        return not (is_failing or self._backlog or self._shed)

    def _take(self, block: str | None) -> None:
        if self._tally:
            self._tally.read(block, self._reader)
            if self._tally.estimated_bytes >= self._tally_bytes:
                self._drain(self._tally)
                self._wake.set()
        elif block and self._held_bytes < self._backlog_bytes:
            self._unread.append(zlib.compress(block.encode("latin-1"), 1))
            self._held_bytes += len(self._unread[-1]) + _PARCEL_BYTES
        else:
            self._shed += 1 if block is None else block.count("\n")

    def _drain(self, tally: Tally) -> None:
        parcels, totals = tally.drain(int(time.time()))
        for parcel in parcels:
            # The side lane may fill only half, so that a flood leaves room for pages.
            limit = self._backlog_bytes // (2 if parcel.lane is Lane.SIDE else 1)
            if self._held_bytes < limit:
                self._backlog.append(parcel)
                self._held_bytes += len(parcel.frame) + _PARCEL_BYTES
            else:
                self._shed += parcel.hits
        self._totals.add(totals)

    @property
    def _working_bytes(self) -> int:
        return working_bytes(self._cap_mb, self._baseline_bytes + self._reader.decoder_bytes)

    @property
    def _backlog_bytes(self) -> int:
        return int(self._working_bytes * _BACKLOG_SHARE)

    @property
    def _tally_bytes(self) -> int:
        # Draining stops the reading, so it must stay short however much memory there is.
        return min(int(self._working_bytes * (1 - _BACKLOG_SHARE)), 16_000_000)

    def _keep(self) -> None:
        reload_at = 0.0
        while True:
            closing = self._closing
            try:
                # A full tally wakes this thread early, and many sites have many files to look at.
                if closing or time.monotonic() >= reload_at:
                    reload_at = time.monotonic() + FLUSH_SEC / 2
                    self._reload()
                self._flush(closing=closing)
                self._presence.set_error("ring", None)
            except Exception as error:
                self._failing_since = self._failing_since or time.monotonic()
                self.warnings.say("ring", f"{describe(error)} (Holding visits in memory.)")
                self._presence.set_error("ring", f"Visits are not being stored. {describe(error)}")
            self._presence.beat()
            self._report(closing=closing)
            if closing:
                return
            self._wake.wait(FLUSH_SEC)
            self._wake.clear()

    def _reload(self) -> None:
        if loaded := self._live.poll():
            settings, screen = loaded
            room = Room(require_data_dir(settings), settings)
            if self._writer and self._writer.room.data == room.data:
                self._writer.room.settings = settings
            else:
                if self._writer:
                    self._writer.abandon()
                self._writer = RingWriter(room, State.OPEN)
            with self._lock:
                if self._tally:
                    self._drain(self._tally)
                else:
                    self._baseline_bytes = resident_bytes() - self._held_bytes
                self._cap_mb = settings.max_memory_mb
                self._reader.use_settings(settings.log_format, settings.json_keys)
                self._tally = Tally(screen)
                while self._unread:
                    self._held_bytes -= len(self._unread[0]) + _PARCEL_BYTES
                    self._take(zlib.decompress(self._unread.popleft()).decode("latin-1"))
        self._tried_settings.set()

    def _flush(self, *, closing: bool) -> None:
        if not (self._writer and self._tally):
            return
        if not closing:  # First, so that an error below can be reported. It may be that same error.
            with suppress(OSError):
                self._presence.show_consumer(self._writer.room.data)
        # While the disk fails, summing for longer fits more visits in the same memory.
        if self._backlog:
            self._write(self._writer, closing=closing)
        elif closing:
            self._writer.check_access()
        with self._lock:
            if self._shed:
                self._tally.skip(Reason.SHED, count=self._shed)
                self._shed = 0
            if self._lost:
                self._tally.skip(Reason.LOST, count=self._lost)
                self._lost = 0
            self._drain(self._tally)
        self._write(self._writer, closing=closing)
        self._writer.sync()
        if closing:
            self._writer.seal()
        else:
            self._writer.seal_due()
        if self._failing_since:
            self._failing_since = None
            self.warnings.say("recovered", "the ring is being written again.")

    def _write(self, writer: RingWriter, *, closing: bool) -> None:
        failing_sec = time.monotonic() - (self._failing_since or time.monotonic())
        pressed = self._held_bytes > self._backlog_bytes // 2 or failing_sec > _DISPLACE_AFTER_SEC
        try:
            writer.append(self._backlog, now=int(time.time()), displace=closing or pressed)
        finally:
            with self._lock:
                self._held_bytes = sum(len(p.frame) + _PARCEL_BYTES for p in self._backlog)

    def _report(self, *, closing: bool) -> None:
        with self._lock:
            totals, self._totals = self._totals, Totals()
            fault, self._fault = self._fault, None
        self.warnings.about_lines(totals)
        if fault:
            self.warnings.say("fault", f"lines were skipped after an error: {describe(fault)}")
        if shed := self._shed + totals.discarded[Reason.SHED]:
            self.warnings.say("shed", f"{shed} lines were shed while they could not be stored.")
        if lost := totals.discarded[Reason.LOST]:
            self.warnings.say("lost", f"Windows dropped {lost} events that were not read in time.")
        if self._writer and self._writer.room.evicted_bytes:
            self._writer.room.evicted_bytes = 0
            self.warnings.say("evicted", "unexpired visits were retired to make room.")
        if closing and (self._backlog or self._unread):
            self.warnings.say("closing", "the input has ended; the visits in memory are lost.")
