"""A folder on an SSH server whose key is known. Logs in by the agent or the usual key files."""

import logging
from io import BytesIO
from pathlib import Path
from threading import Timer

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from emit.output.remote.backend import TIMEOUT_SEC, Tree

_SYSTEM_KNOWN_HOSTS = Path("/etc/ssh/ssh_known_hosts")

# Without a handler, paramiko's thread prints a traceback for failures that we report anyway.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _UnknownHost(paramiko.SSHException):
    pass


class _RefuseUnknown(paramiko.MissingHostKeyPolicy):
    def missing_host_key(self, client: object, hostname: str, key: object) -> None:
        raise _UnknownHost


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

    def connect(self) -> None:
        if _SYSTEM_KNOWN_HOSTS.exists():
            self._client.load_system_host_keys(str(_SYSTEM_KNOWN_HOSTS))
        self._client.load_system_host_keys()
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
        self._session.posix_rename(old, new)

    def root_mode(self) -> int:
        return self._session.stat(self.root).st_mode or 0o700

    def chmod(self, path: str, mode: int) -> None:
        self._session.chmod(path, mode)

    def explain(self, error: Exception) -> str:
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
