"""`follow` on named pipes. Their writer waits for us, so they are read like Apache's pipe."""

import os
import select
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from logpipe.errors import describe
from logpipe.formats.lines import MAX_LINE_BYTES, LineSplitter
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from logpipe.sources.consumer import Consumer

_POLL_SEC = 0.2
_NO_WRITER_SEC = 0.1
_LAST_READS = 16  # as much as a pipe can hold
_FLAGS = os.O_RDONLY
if sys.platform != "win32":
    _FLAGS |= os.O_NONBLOCK


class _Fifo:
    """Stays open between writers, so that one which restarts never finds it without a reader."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, _FLAGS)
        self._splitter = LineSplitter()

    def fileno(self) -> int:
        return self._descriptor

    def read_into(self, consumer: Consumer) -> bool:
        """Whether there was anything to read."""
        try:
            data = os.read(self._descriptor, MAX_LINE_BYTES)
        except BlockingIOError:
            return False
        if data or self._splitter.unfinished_bytes:
            # The next writer's first line must not continue the last one's.
            consumer.feed(data or b"\n", self._splitter)
        if not data:
            self._reopen_if_replaced()
        return bool(data)

    def _reopen_if_replaced(self) -> None:
        with suppress(OSError):
            is_same = os.path.samestat(self._path.stat(), os.fstat(self._descriptor))
            if not is_same and self._path.is_fifo():
                old, self._descriptor = self._descriptor, os.open(self._path, _FLAGS)
                os.close(old)


class FifoFollower:
    def __init__(self, options: Options, paths: Sequence[Path]) -> None:
        require_data_dir(load_settings(options))
        self._fifos = [_Fifo(path) for path in paths]  # before root is given up
        self._consumer = Consumer(options)
        self._consumer.start()
        self._stopping = threading.Event()
        # On the main thread, a signal could drop half a block and join the lines around it.
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def serve(self) -> None:
        while True:
            time.sleep(_POLL_SEC)

    def close(self) -> None:
        self._stopping.set()
        self._reader.join()
        for _ in range(_LAST_READS):
            self._read()
        self._consumer.close()
        for fifo in self._fifos:
            os.close(fifo.fileno())

    def _keep_reading(self) -> None:
        while not self._stopping.is_set():
            try:
                # A pipe whose writer has left is always ready.
                is_ready = any(select.select(self._fifos, [], [], _POLL_SEC))
                if not self._read() and is_ready:
                    time.sleep(_NO_WRITER_SEC)
            except OSError as error:
                self._consumer.warnings.say("pipe", f"{describe(error)} (Trying again.)")
                time.sleep(_POLL_SEC)

    def _read(self) -> int:
        return sum(fifo.read_into(self._consumer) for fifo in self._fifos)
