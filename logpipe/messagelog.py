"""--log-file: a service's messages in a small file, since Task Scheduler keeps none."""

import io
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from logpipe import __version__
from logpipe.files import MIB

HELP = (
    "Write messages to this file instead of printing them. It is rotated at 1 MiB, and one older "
    "file is kept."
)
ROTATE_BYTES = MIB
_STAMPED = re.compile(r"\[\d{4}-")


class MessageLog(io.TextIOBase):
    """Opens the file for each line: Windows can't rename or delete one that is held open.

    logging's RotatingFileHandler holds it, and drops messages while a viewer blocks the rotation.
    """

    def __init__(self, path: Path, otherwise: TextIO) -> None:
        self._path, self._otherwise = path, otherwise
        self._lock = threading.RLock()
        self._unfinished = ""

    def write(self, text: str) -> int:
        with self._lock:
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            for line in lines:
                stamp = "" if _STAMPED.match(line) else time.strftime("[%Y-%m-%d %H:%M:%S] ")
                try:
                    self._append(f"{stamp}{line}\n")
                except OSError as error:  # No reason to stop collecting or publishing.
                    with suppress(OSError, ValueError):
                        note = f"(Not written to {self._path}: {error.strerror}.)"
                        print(line, note, file=self._otherwise, flush=True)
        return len(text)

    def _append(self, line: str) -> None:
        size = self._path.stat().st_size if self._path.exists() else 0
        if size >= ROTATE_BYTES:
            try:
                self._path.replace(f"{self._path}.1")
            except OSError:
                if size >= 2 * ROTATE_BYTES:
                    raise
        # Closed to others: a message may quote an unpublished URL.
        with open(
            self._path,
            "a",
            encoding="utf-8",
            errors="backslashreplace",
            opener=lambda name, flags: os.open(name, flags, 0o600),
        ) as file:
            file.write(line)


def send_messages_to(path: Path | None, command: str) -> None:
    """For the rest of the process, so that the error or traceback that ends it is kept too."""
    if path:
        sys.stdout = sys.stderr = MessageLog(path, sys.stderr)
        print(f"{command} {__version__} has started.")
