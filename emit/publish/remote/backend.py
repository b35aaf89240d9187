"""The base classes for each kind of remote folder. Paths here are the backend's full paths."""

import posixpath
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

from logpipe.errors import Failure
from logpipe.files import DRAFT_SUFFIX

TIMEOUT_SEC = 10


class RemoteError(Failure):
    """A failure that is safe to print. It quotes no library, whose text may hold a credential."""


def draft_name(name: str) -> str:
    """Return a file's temporary name. It is fixed, so the next write clears a leftover draft."""
    folder, bare = posixpath.split(name)
    return posixpath.join(folder, f".{bare}{DRAFT_SUFFIX}")


class Backend(ABC):
    fs: Any  # an fsspec file system
    root: str

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def has_root(self) -> bool: ...

    @abstractmethod
    def store(self, name: str, data: bytes) -> None:
        """Write a file atomically: readers see the old file or the new one."""

    def load(self, path: str) -> bytes:
        return bytes(self.fs.cat_file(path))

    def remove_folder(self, path: str) -> None:
        self.fs.rmdir(path)

    def path(self, name: str) -> str:
        return posixpath.join(self.root, name) if name else self.root

    def explain(self, error: Exception) -> str:
        """Describe an error's cause and remedy, without quoting the library."""
        if isinstance(error, TimeoutError):
            return "no answer in time. Check the server and the network."
        cause = isinstance(error, OSError) and error.strerror
        return (
            f"{cause or type(error).__name__}. "
            "Check that the place can be reached, has room, and is open to this user."
        )


class Tree(Backend):
    """A backend with real folders, which replaces a file by renaming a draft."""

    def __init__(self, *, public: bool) -> None:
        self._public = public

    @abstractmethod
    def make_folder(self, path: str) -> None: ...

    @abstractmethod
    def create(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def rename(self, old: str, new: str) -> None: ...

    @abstractmethod
    def root_mode(self) -> int: ...

    @abstractmethod
    def chmod(self, path: str, mode: int) -> None: ...

    def has_root(self) -> bool:
        try:
            return bool(self.fs.info(self.root + "/.")["type"] != "file")
        except (FileNotFoundError, NotADirectoryError):
            return False

    def store(self, name: str, data: bytes) -> None:
        # Copy the root's mode, since the machines may write as different users.
        mode = 0o755 if self._public else self.root_mode() & 0o2777
        parent = self.root
        for folder in name.split("/")[:-1]:
            parent = posixpath.join(parent, folder)
            self._ensure_folder(parent, mode)
        draft = self.path(draft_name(name))
        with suppress(FileNotFoundError):
            self.fs.rm_file(draft)
        self.create(draft, data)
        self._try_chmod(draft, mode & 0o666)
        self.rename(draft, self.path(name))

    def _ensure_folder(self, path: str, mode: int) -> None:
        try:
            self.fs.info(path)
        except FileNotFoundError:
            try:
                self.make_folder(path)
            except OSError:
                if not self.fs.isdir(path):  # Another machine may have been quicker.
                    raise
            else:
                self._try_chmod(path, mode)

    def _try_chmod(self, path: str, mode: int) -> None:
        with suppress(PermissionError):  # Some shares fix the modes themselves.
            self.chmod(path, mode)
