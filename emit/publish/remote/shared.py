"""A folder that this machine has mounted."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from emit.publish.remote.backend import Tree
from logpipe.files import move_into_place, sync_folder


class SharedFolder(Tree):
    def __init__(self, folder: Path, *, public: bool) -> None:
        super().__init__(public=public)
        self.root = folder.absolute().as_posix()

    def connect(self) -> None:
        self.fs = LocalFileSystem()

    def close(self) -> None:
        """Nothing is held open."""

    def has_root(self) -> bool:
        return Path(self.root).is_dir()

    def make_folder(self, path: str) -> None:
        # The folder inherits the root's setgid bit. A chmod afterwards would have to name that
        # bit to keep it, which systemd's RestrictSUIDSGID forbids. So the mode is set at once.
        mode = 0o755 if self._public else self.root_mode() & 0o777
        umask = os.umask(0o777 & ~mode)
        try:
            Path(path).mkdir()
        finally:
            os.umask(umask)

    def create(self, path: str, data: bytes) -> None:
        with Path(path).open("xb") as out:
            out.write(data)
            out.flush()
            os.fsync(out.fileno())

    def rename(self, old: str, new: str) -> None:
        move_into_place(Path(old), Path(new))
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            sync_folder(Path(new).parent)

    def root_mode(self) -> int:
        return Path(self.root).stat().st_mode

    def chmod(self, path: str, mode: int) -> None:
        if sys.platform != "win32":
            Path(path).chmod(mode)
