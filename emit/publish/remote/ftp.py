"""One folder on an FTP server, for uploading. fsspec's own class checks no certificate."""

import errno
import ftplib
import netrc
import os
import posixpath
import socket
import ssl
from contextlib import suppress
from io import BytesIO

from emit.publish.remote.backend import TIMEOUT_SEC, Backend, RemoteError, draft_name

PASSWORD_VARIABLE = "TRAFFIC_SITEMAP_FTP_PASSWORD"
# Latin-1 decodes any bytes, so an odd greeting or file name cannot stop an upload.
_ENCODING = "latin-1"
_ADVICE_BY_VERB = {
    "AUTH": "the server offers no TLS, so nothing was sent. Switch on explicit TLS there.",
    "USER": "the login was refused. Check the user, and whether the server demands ftps://.",
    "PASS": f"the login was refused. Check the password in ~/.netrc or {PASSWORD_VARIABLE}.",
    "RNTO": "the server would not rename a draft over it. Allow that (IIS: allowReplaceOnRename).",
}


class _Session(ftplib.FTP):
    verb = ""  # of the last command

    def putcmd(self, line: str) -> None:
        self.verb = line.partition(" ")[0]
        super().putcmd(line.encode().decode(_ENCODING))


class _TlsSession(_Session, ftplib.FTP_TLS):
    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        # vsftpd and others take a data connection only if it resumes the login's TLS session.
        assert isinstance(self.sock, ssl.SSLSocket)
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        session = self.sock.session
        return self.context.wrap_socket(plain, server_hostname=self.host, session=session), size


class _Files:
    """The part of fsspec's interface that we use, built on commands that every server has."""

    def __init__(self, session: _Session) -> None:
        self._session = session

    def ls(self, _path: str = "", detail: bool = False) -> list[str]:
        try:
            return [posixpath.basename(name) for name in self._session.nlst()]
        except (ftplib.error_perm, ftplib.error_temp) as error:
            if "no files" in str(error).lower():  # ProFTPD's word for an empty folder
                return []
            raise

    def info(self, name: str) -> dict[str, object]:
        self._session.voidcmd("TYPE I")
        try:
            return {"type": "file", "size": self._session.size(name)}
        except ftplib.error_perm:
            # FTP gives the same reply for a missing file and a forbidden one.
            if name in self.ls():
                raise PermissionError(errno.EACCES, "not a file that can be read") from None
            raise FileNotFoundError from None

    def cat_file(self, name: str) -> bytes:
        content = BytesIO()
        self._session.retrbinary(f"RETR {name}", content.write)
        return content.getvalue()

    def rm_file(self, name: str) -> None:
        self._session.delete(name)


class FtpFolder(Backend):
    root = ""  # The session stays in the folder.

    def __init__(
        self, host: str, port: int | None, user: str | None, path: str, *, tls: bool
    ) -> None:
        self._host, self._port, self._user = host, port or ftplib.FTP_PORT, user
        self._folder = path.removeprefix("/") or "."
        self._session = (
            _TlsSession(context=ssl.create_default_context(), encoding=_ENCODING)
            if tls
            else _Session(encoding=_ENCODING)
        )
        self.fs = _Files(self._session)

    def connect(self) -> None:
        user, password = _login(self._host, self._user)
        self._session.connect(self._host, self._port, TIMEOUT_SEC)
        self._session.login(user, password)
        if isinstance(self._session, _TlsSession):
            self._session.prot_p()
        with suppress(ftplib.error_perm):
            self._session.cwd(self._folder)
            self._folder = ""

    def close(self) -> None:
        if self._session.sock:
            with suppress(OSError):
                self._session.putcmd("QUIT")  # Don't wait for the reply.
        self._session.close()

    def has_root(self) -> bool:
        return not self._folder

    def store(self, name: str, data: bytes) -> None:
        draft = draft_name(name)
        with suppress(ftplib.error_perm):
            self._session.delete(draft)
        self._session.storbinary(f"STOR {draft}", BytesIO(data))
        if self._session.size(draft) != len(data):
            raise OSError(errno.EIO, "only a part of it arrived")
        with suppress(ftplib.error_perm):  # Some servers fix the modes themselves.
            self._session.sendcmd(f"SITE CHMOD 644 {draft}")
        self._session.rename(draft, name)

    def explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate was refused ({error.verify_message.rstrip('.')}). "
                "Use the host name that it was issued for; SSL_CERT_FILE can name a private CA."
            )
        if isinstance(error, ssl.SSLError | EOFError):
            return "the connection broke off. Check the network, and look in the server's log."
        if isinstance(error, ftplib.Error):
            # Show only the code: the reply may echo the password.
            verb, code = self._session.verb or "the connection", str(error)[:3]
            if isinstance(error, ftplib.error_perm) and verb in _ADVICE_BY_VERB:
                return _ADVICE_BY_VERB[verb]
            return (
                f"the server answered {verb} with {code if code.isdecimal() else 'no FTP'}. "
                "Check this user's rights and quota, and look in the server's log."
            )
        return super().explain(error)


def _login(host: str, user: str | None) -> tuple[str, str]:
    try:
        known_user, _, password = netrc.netrc().authenticators(host) or ("", "", "")
    except FileNotFoundError:
        known_user, password = "", ""
    except (netrc.NetrcParseError, OSError, ValueError):  # Its message may quote a password.
        raise RemoteError(
            "~/.netrc: can't be used. It must be this user's own, with mode 600, and hold lines "
            "like: machine HOST login USER password PASSWORD"
        ) from None
    user = user or known_user
    if user != known_user or not password:
        password = os.environ.get(PASSWORD_VARIABLE, "")
    if not (user and password):
        raise RemoteError(
            f"{host}: no FTP login is known. Put it in ~/.netrc, or write ftps://USER@HOST/PATH "
            f"and set {PASSWORD_VARIABLE}."
        )
    return user, password
