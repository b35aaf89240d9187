"""`sitemap-logpipe etw`: keeps a trace of IIS's events running, and feeds them to the consumer."""

import os
import threading
import time
import zlib
from collections.abc import Callable

from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.files import locked
from logpipe.formats import events
from logpipe.formats.lines import MAX_LINE_BYTES
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from logpipe.sources.consumer import Consumer
from logpipe.sources.trace import OnEvent, Trace

_TICK_SEC = 0.5
_FIRST_PAUSE_SEC = 1
_LONGEST_PAUSE_SEC = 60


def trace_name(data: DataDir) -> str:
    """The same after a restart, and apart from that of a bridge to another DataDir."""
    folder = os.path.normcase(data.root.resolve())
    return f"traffic-sitemap-{zlib.crc32(os.fsencode(folder)):08x}"


class Bridge:
    def __init__(
        self,
        options: Options,
        start_trace: Callable[[str, OnEvent], Trace] = Trace,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._data = require_data_dir(load_settings(options))
        self._start_trace, self._sleep = start_trace, sleep
        self._consumer = Consumer(options)
        self._lock = threading.Lock()
        self._block = bytearray(events.HEADER)

    def serve(self) -> None:
        """Until interrupted. A trace that can't start is an error only the first time."""
        self._data.create()
        busy = "another `sitemap-logpipe etw` is writing to it, and one is enough."
        # Before the trace is touched, since starting one stops its namesake.
        with locked(self._data.lock("etw"), wait_sec=0, busy=busy):
            self._consumer.start()
            try:
                self._keep_tracing(trace_name(self._data))
            finally:
                self._hand_over()
                self._consumer.close()

    def _keep_tracing(self, name: str) -> None:
        say = self._consumer.warnings.say
        lived_sec = self._watch(self._start_trace(name, self._take))
        pause_sec = _FIRST_PAUSE_SEC
        while True:
            say("trace", f"the trace {name} has ended. Visits are missed until it is restarted.")
            if lived_sec >= _LONGEST_PAUSE_SEC:
                pause_sec = _FIRST_PAUSE_SEC
            self._sleep(pause_sec)
            pause_sec = min(2 * pause_sec, _LONGEST_PAUSE_SEC)
            try:
                lived_sec = self._watch(self._start_trace(name, self._take))
            except Failure as error:
                lived_sec = 0
                say("restart", f"{error} (Trying again.)")

    def _watch(self, trace: Trace) -> float:
        """Returns how long the trace lived."""
        counted, lived_sec = 0, 0.0
        try:
            while (lost := trace.poll()) is not None:
                self._consumer.count_lost(lost - counted)
                counted = lost
                self._hand_over()
                self._sleep(_TICK_SEC)
                lived_sec += _TICK_SEC
        finally:
            self._consumer.count_lost((trace.stop() or counted) - counted)
            self._hand_over()
        return lived_sec

    def _take(self, event_id: int, version: int, payload: bytes) -> None:
        """On the trace's thread. Like Consumer.feed, it touches only memory."""
        line = events.line_of_payload(event_id, version, payload)
        with self._lock:
            self._block += line
        if len(self._block) >= MAX_LINE_BYTES:
            self._hand_over()

    def _hand_over(self) -> None:
        with self._lock:
            block, self._block = bytes(self._block), bytearray()
            self._consumer.feed(block)
