"""The layout of DataDir, and who may touch it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from logpipe.errors import UsageError


@dataclass(frozen=True, slots=True)
class DataDir:
    root: Path

    @property
    def ring(self) -> Path:
        return self.root / "ring"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.sqlite"

    @property
    def overview(self) -> Path:
        return self.root / "overview.json"

    @property
    def scratch(self) -> Path:
        """Temporary files; whatever no live process holds may be deleted."""
        return self.root / "scratch"

    @property
    def cache(self) -> Path:
        """What only saves the emitter time. It is the first to go when the disk runs low."""
        return self.root / "ring-cache"

    def catalog(self, site_key: str) -> Path:
        return self.root / "catalog" / _folder_name(site_key)

    def unpublished(self, site_key: str) -> Path:
        """Where sitemaps go with PublishSitemap=0."""
        return self.root / "sitemaps" / _folder_name(site_key)

    def lock(self, name: str) -> Path:
        return self.root / f"{name}.lock"

    def create(self) -> None:
        """Make the folders, closed to other users: the ring names unpublished URLs."""
        if self.ring.is_dir() and self.scratch.is_dir():
            return
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder shared with other things, such as /var/tmp, is not ours to close.
        if not any(self.root.iterdir()) and self.root.stat().st_mode & 0o007:
            self.root.chmod(0o700)
        make_subfolder(self.ring)
        make_subfolder(self.scratch)

    def new_scratch_folder(self) -> Path:
        folder = self.scratch / os.urandom(8).hex()
        make_subfolder(folder)
        return folder


def make_subfolder(folder: Path) -> None:
    """Make a folder inside DataDir, for the accounts that may use DataDir itself."""
    # On Windows 0o700, which tempfile also uses, replaces the inherited permissions. A folder made
    # by an administrator, and any file moved out of it, would be closed to the tasks' account.
    folder.mkdir(mode=0o777 if os.name == "nt" else 0o700, parents=True, exist_ok=True)


def _folder_name(site_key: str) -> str:
    return site_key.replace(":", "_")


def become(user: str | None, data: DataDir, *, to_read_logs: bool = False) -> None:
    """Give up root for `user`, first creating DataDir for them. Other callers stay as they are.

    `to_read_logs` keeps the way back that `as_started` takes, until the next call.
    """
    if sys.platform == "win32" or user is None or os.getuid() != 0:
        return
    import pwd

    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise UsageError(f"User is {user!r}, but no such account exists. Create it.") from None
    os.seteuid(0)
    if not data.root.exists():
        data.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chown(data.root, account.pw_uid, account.pw_gid, follow_symlinks=False)
    os.initgroups(user, account.pw_gid)
    os.setgid(account.pw_gid)
    (os.seteuid if to_read_logs else os.setuid)(account.pw_uid)


@contextmanager
def as_started() -> Iterator[None]:
    """Server logs are often closed to all but root."""
    if sys.platform == "win32" or os.getuid() == os.geteuid():
        yield
        return
    user = os.geteuid()
    os.seteuid(os.getuid())
    try:
        yield
    finally:
        os.seteuid(user)


def open_for_reading(path: Path) -> BufferedReader:
    with as_started():
        return path.open("rb")
