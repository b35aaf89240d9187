"""Reading typed files, replacing files atomically, and locks that die with their process."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from logpipe.errors import Failure, UsageError

DRAFT_SUFFIX = ".traffic-sitemap-draft"
MIB = 1024 * 1024
_MAX_TYPED_BYTES = 4 * MIB


def read_typed_file(path: Path, *, errors: str = "strict") -> str:
    """The text of a file that a person wrote."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_TYPED_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Check its path and permissions.") from error
    if len(data) > _MAX_TYPED_BYTES:
        raise UsageError(f"{path}: larger than 4 MiB. Check that it is the right file.")
    if b"\0" in data:
        raise UsageError(f"{path}: not UTF-8 text (UTF-16, perhaps). Save it as UTF-8.")
    try:
        return data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: not UTF-8 text. Save the file as UTF-8.") from error


def write_draft(target: Path, chunks: Iterable[bytes], *, mode: int = 0o600) -> Path:
    """Write a durable file beside `target`, ready to be renamed over it."""
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}{DRAFT_SUFFIX}")
    try:
        # Exclusive creation never follows a symlink.
        with draft.open("xb") as out:
            if sys.platform != "win32":
                os.fchmod(out.fileno(), mode)
            out.writelines(chunks)
            out.flush()
            os.fsync(out.fileno())
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return draft


def move_into_place(draft: Path, target: Path) -> None:
    """Rename, or remove the draft and keep the old file."""
    try:
        # Windows refuses while a reader, such as IIS, holds the target open.
        for pause_sec in (0.1, 0.2, 0.5, 1, 2, 4) if os.name == "nt" else ():
            with suppress(PermissionError):
                draft.replace(target)
                return
            time.sleep(pause_sec)
        draft.replace(target)
    except PermissionError as error:
        if os.name == "nt":
            error.strerror = "access is denied, or another program has it open. It was not replaced"
        raise
    finally:
        draft.unlink(missing_ok=True)


def replace_file(target: Path, chunks: Iterable[bytes], *, mode: int = 0o600) -> None:
    """Readers see the old file or the new one."""
    move_into_place(write_draft(target, chunks, mode=mode), target)


def sync_folder(folder: Path) -> None:
    """Make the folder's renames survive a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def try_lock(file: IO[bytes]) -> bool:
    """Take an exclusive lock, held until the file is closed."""
    if sys.platform == "win32":
        import msvcrt

        # Windows locks also block readers, so lock a byte far past any data.
        position = file.tell()
        file.seek(2**31 - 2)
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        finally:
            file.seek(position)
    else:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


class Busy(Failure):
    """Another process holds a lock."""


def open_lock(path: Path) -> IO[bytes]:
    """Open it without emptying it. Others may not, since whoever can open it can hold it."""
    return open(path, "wb", 0, opener=lambda name, flags: os.open(name, flags & ~os.O_TRUNC, 0o600))


@contextmanager
def locked(path: Path, *, wait_sec: float, busy: str) -> Iterator[None]:
    deadline = time.monotonic() + wait_sec
    with open_lock(path) as file:
        while not try_lock(file):
            if time.monotonic() >= deadline:
                raise Busy(f"{path.parent}: {busy}")
            time.sleep(0.02)
        yield


def aside_name(name: str, now: int) -> str:
    return f"{name}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(now))}"


def set_aside(path: Path, now: int) -> Path:
    """Rename a file that must no longer be read. It is never deleted."""
    target = path.with_name(aside_name(path.name, now))
    while target.exists():
        target = target.with_name(f"{target.name}+")
    return path.rename(target)
