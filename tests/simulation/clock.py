"""The true time, and the machine's clock, which may be wrong."""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

# 2020-03-02 12:00 UTC. Even a year ahead of it is in the past, so a file's time shows whether
# the kernel set it or `stamp_files` did.
START = 1_583_150_400


class Clock:
    """It stands still during a step, so a seed gives the same times on any machine."""

    def __init__(self):
        self.now = START
        self.ahead_sec = 0
        self._readings = 0
        self._real_start = time.time()

    @property
    def machine(self) -> int:
        return self.now + self.ahead_sec

    def advance(self, seconds):
        self.now += seconds
        self._readings = 0

    def _time_ns(self) -> int:
        self._readings += 1
        return self.machine * 10**9 + self._readings * 10**5

    @contextmanager
    def installed(self):
        with patch.multiple(time, time=lambda: float(self.machine), time_ns=self._time_ns):
            yield self

    def stamp_files(self, folder: Path):
        """Give newly written files the machine's time, as its kernel would have."""
        for path in folder.rglob("*"):
            if path.is_file() and path.stat().st_mtime > self._real_start - 60:
                os.utime(path, (self.machine, self.machine))
