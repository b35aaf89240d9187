"""A folder on an SSH server whose key is known. Logs in by the agent or the usual key files."""

import logging
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from threading import Timer
from typing import NamedTuple

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from emit.publish.remote.backend import TIMEOUT_SEC, Tree, draft_name

_SYSTEM_KNOWN_HOSTS = Path("/etc/ssh/ssh_known_hosts")

# Without a handler, paramiko's thread prints a traceback for failures that we report anyway.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _UnknownHost(paramiko.SSHException):
    def __init__(self, key: paramiko.PKey) -> None:
        self.key = key


class _CannotReplace(Exception):
    pass


class _RefuseUnknown(paramiko.MissingHostKeyPolicy):
    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        raise _UnknownHost(key)


class _SessionFileSystem(SFTPFileSystem):  # type: ignore[misc]
    """fsspec's SFTP over a session that we open, since its own login ignores known_hosts."""

    cachable = False

    def _connect(self) -> None:
        self.ftp = self.ssh_kwargs["session"]


class SftpFolder(Tree):
    def __init__(
        self, host: str, port: int | None, user: str | None, path: str, *, public: bool
    ) -> None:
        super().__init__(public=public)
        self._host, self._port, self._user = host, port or 22, user
        self.root = path.rstrip("/") or "/"
        self._client = paramiko.SSHClient()
        self._known = KnownHost([], [], has_authority=False)

    def connect(self) -> None:
        name = self._host if self._port == 22 else f"[{self._host}]:{self._port}"
        own = Path(os.path.expanduser("~/.ssh/known_hosts"))  # noqa: PTH111 - never raises
        self._known = _look_up_host(name, [_SYSTEM_KNOWN_HOSTS, own])
        trusted = self._client.get_host_keys()
        for key in self._known.keys:
            if key.get_name() not in (trusted.lookup(name) or ()):  # It holds one of each type.
                trusted.add(name, key.get_name(), key)
        self._client.set_missing_host_key_policy(_RefuseUnknown)
        # Starting the session has no time-out of its own.
        deadline = Timer(2 * TIMEOUT_SEC, self._client.close)
        deadline.start()
        try:
            self._client.connect(
                self._host,
                self._port,
                self._user,
                timeout=TIMEOUT_SEC,
                banner_timeout=TIMEOUT_SEC,
                auth_timeout=TIMEOUT_SEC,
            )
            self._session = self._client.open_sftp()
        finally:
            deadline.cancel()
        if channel := self._session.get_channel():
            channel.settimeout(TIMEOUT_SEC)
        self.fs = _SessionFileSystem(self._host, session=self._session)

    def close(self) -> None:
        self._client.close()

    def load(self, path: str) -> bytes:
        with self._session.open(path, "rb") as file:
            # Ask the open file for its size: the path may name a newer file by now.
            file.prefetch(file.stat().st_size)
            return file.read()

    def make_folder(self, path: str) -> None:
        self._session.mkdir(path)

    def create(self, path: str, data: bytes) -> None:
        self._session.putfo(BytesIO(data), path, confirm=True)

    def rename(self, old: str, new: str) -> None:
        try:
            self._session.posix_rename(old, new)
        except (FileNotFoundError, TimeoutError):
            raise
        except OSError:  # Servers without this extension answer in various ways.
            self._rename_plainly(old, new)

    def _rename_plainly(self, old: str, new: str) -> None:
        """SFTP's own rename replaces no file, so a file that is in the way is first moved aside."""
        aside = draft_name(f"{new}.old")
        try:
            self._session.rename(old, new)
        except OSError:
            if not self._is_file(new):
                raise
            if not self._public:  # A farm's machines would take the missing file for a loss.
                raise _CannotReplace from None
            with suppress(FileNotFoundError):
                self._session.remove(aside)
            self._session.rename(new, aside)
            try:
                self._session.rename(old, new)
            except OSError:
                self._session.rename(aside, new)
                raise
        with suppress(FileNotFoundError):
            self._session.remove(aside)

    def _is_file(self, path: str) -> bool:
        with suppress(FileNotFoundError):
            return not stat.S_ISDIR(self._session.lstat(path).st_mode or 0)
        return False

    def root_mode(self) -> int:
        return self._session.stat(self.root).st_mode or 0o700

    def chmod(self, path: str, mode: int) -> None:
        self._session.chmod(path, mode)

    def explain(self, error: Exception) -> str:
        if isinstance(error, _CannotReplace):
            return (
                "the server would not replace this file in one step, which a farm's store needs. "
                "Check the file's owner, and that the server allows posix-rename, as OpenSSH does."
            )
        is_untrusted = isinstance(error, paramiko.BadHostKeyException | _UnknownHost)
        if is_untrusted and getattr(error, "key", None) in self._known.revoked:
            return (
                "the server's key is marked @revoked in known_hosts, so nothing was sent. "
                "Give the server a new key, and put that in ~/.ssh/known_hosts."
            )
        if isinstance(error, _UnknownHost) and self._known.has_authority:
            return (
                "known_hosts has only a @cert-authority line for the server, and host certificates "
                "are not checked, so nothing was sent. Add the server's own key to "
                "~/.ssh/known_hosts: ssh-keyscan prints it. Check its fingerprint."
            )
        if isinstance(error, paramiko.BadHostKeyException):
            return (
                "the server's key differs from the one in known_hosts, so nothing was sent. "
                "If the server has a new key, put that in ~/.ssh/known_hosts."
            )
        if isinstance(error, _UnknownHost):
            return (
                "the server's key is not in ~/.ssh/known_hosts, so nothing was sent. "
                "Connect once with ssh as this user, and check the fingerprint."
            )
        if isinstance(error, paramiko.SSHException):
            return (
                "could not log in, or lost the connection. Check the server, and that it accepts "
                "a key from the SSH agent, or one in ~/.ssh that has no passphrase."
            )
        return super().explain(error)


class KnownHost(NamedTuple):
    keys: list[paramiko.PKey]  # without the revoked ones
    revoked: list[paramiko.PKey]
    has_authority: bool  # a @cert-authority line covers the server


def _look_up_host(name: str, files: Iterable[Path]) -> KnownHost:
    """Look up `name`, which is "host" or "[host]:port". Skip unreadable lines, as ssh does.

    paramiko's own reader of known_hosts gives up on a marker line, and knows no wildcards.
    """
    keys: list[paramiko.PKey] = []
    revoked: list[paramiko.PKey] = []
    has_authority = False
    for file in files:
        try:
            lines = file.read_text("utf-8", "replace").splitlines()
        except OSError:
            continue
        for fields in map(str.split, lines):
            marker = fields.pop(0) if fields and fields[0][0] in "@#" else ""
            if len(fields) < 3:
                continue
            # A key that is revoked for any host is trusted for none.
            if marker == "@revoked":
                revoked += _key_of(fields)
            elif marker == "@cert-authority":
                has_authority = has_authority or _covers(fields[0], name)
            elif not marker and _covers(fields[0], name):
                keys += _key_of(fields)
    return KnownHost([key for key in keys if key not in revoked], revoked, has_authority)


def _key_of(fields: list[str]) -> list[paramiko.PKey]:
    with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
        entry = HostKeyEntry.from_line(" ".join(fields))
        return [entry.key] if entry and entry.key else []
    return []


def _covers(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        with suppress(ValueError, AssertionError):  # paramiko asserts the salt's length.
            return paramiko.HostKeys.hash_host(name, patterns) == patterns
        return False
    matching = [one for one in patterns.split(",") if _matches(one.removeprefix("!"), name)]
    return bool(matching) and not any(one.startswith("!") for one in matching)


def _matches(pattern: str, name: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, name, re.IGNORECASE) is not None
