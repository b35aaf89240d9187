"""Keeps files as they were at one moment, for a command that reads them without the lock.

DuckDB opens a file by name more than once in a query. If it is replaced in between, the query
fails, or silently mixes the two versions.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from logpipe.files import MIB

# Smaller files are copied, so that hundreds of sites don't use up the descriptors.
_MIN_SHARED_BYTES = 4 * MIB
_ATTEMPTS = 10


def take_snapshot(
    target: Path, held: ExitStack, *, replaced: Sequence[Path], appended: Sequence[Path]
) -> None:
    """Fill a new folder with those of the files that exist. It is valid until `held` closes."""

    def identities() -> list[object]:
        return [*map(_identity, replaced), *map(Path.exists, appended)]

    for attempts_left in reversed(range(_ATTEMPTS)):
        target.mkdir(parents=True)
        with ExitStack() as opened:
            before = identities()
            for file in (*replaced, *appended):
                with suppress(FileNotFoundError):
                    if file in appended or not _share(file, target / file.name, opened):
                        shutil.copyfile(file, target / file.name)
            # Under a writer that never pauses, each file is at least whole.
            if identities() == before or not attempts_left:
                held.push(opened.pop_all())
                return
        shutil.rmtree(target)


def _identity(file: Path) -> tuple[int, int] | None:
    """Return what changes when a file is replaced. An inode's number alone may be reused."""
    try:
        found = file.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns


def _share(file: Path, name: Path, opened: ExitStack) -> bool:
    """Try to give a large file a second name, which outlasts its replacement."""
    if file.stat().st_size < _MIN_SHARED_BYTES:
        return False
    with suppress(OSError):
        os.link(file, name)
        return True
    # A hard link needs one filesystem, and on Linux the right to write to the file.
    if sys.platform == "linux" and (descriptors := Path("/proc/self/fd")).is_dir():
        name.symlink_to(descriptors / str(opened.enter_context(file.open("rb")).fileno()))
        return True
    return False
