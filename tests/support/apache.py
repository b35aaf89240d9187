"""Debian's real apache2, on a loopback port, with a configuration of its own.

with Apache(mpm="prefork", modules=["rewrite"]) as apache:
    wwwroot = apache.add_host("localhost", directives="RewriteEngine On")
    apache.pipe_logs(config_ini)
    apache.start()
    apache.request("/", host="localhost")
"""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.support.commands import LOGPIPE
from tests.support.needs import CHECKOUT, program

MODULE_FOLDER = Path("/usr/lib/apache2/modules")
# A subset of those that Debian enables, so a pass here needs nothing that a stock server lacks.
STOCK_MODULES = (
    *("alias", "auth_basic", "authn_core", "authn_file", "authz_core", "authz_host"),
    *("authz_user", "deflate", "dir", "env", "filter", "mime", "setenvif"),
)
# Two, so that outside clients can reach two sites with no name server.
ADDRESSES = ("127.0.0.1", "127.0.0.2")
SHIPPED_PROGRAM = "/opt/traffic-sitemap/bin/sitemap-logpipe"
SHIPPED_CONFIG = "/etc/traffic-sitemap/config.ini"
READY_MESSAGE = "resuming normal operations"
PATIENCE_SEC = 30
SERVER_USER = "www-data"

SERVER_CONFIG = r"""
ServerRoot "{root}"
ServerName localhost
DefaultRuntimeDir "{root}"
PidFile apache.pid
ErrorLog error.log
LogFormat "%h %l %u %t \"%r\" %>s %O \"%{{Referer}}i\" \"%{{User-Agent}}i\"" combined
TypesConfig /etc/mime.types
AddType application/x-gzip .gz
AddOutputFilterByType DEFLATE text/html text/plain application/xml
DirectoryIndex index.html index.php
<Directory />
    Require all denied
</Directory>
<Directory "{root}/www">
    Options FollowSymLinks
    AllowOverride All
    Require all granted
</Directory>
"""

# Each host has its own CustomLog, as Debian's default site does: that hides it from a
# server-level CustomLog, and the pipe must see it all the same.
HOST_CONFIG = """\
<VirtualHost *:{port}>
    ServerName {name}
    {aliases}
    DocumentRoot "{wwwroot}"
    CustomLog "{access_log}" combined
    {directives}
</VirtualHost>
"""


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def piped_directive(config, logpipe=LOGPIPE) -> str:
    """The shipped conf/apache.conf, with nothing changed but its two paths."""
    text = (CHECKOUT / "conf" / "apache.conf").read_text()
    for shipped, actual in ((SHIPPED_PROGRAM, logpipe), (SHIPPED_CONFIG, config)):
        assert shipped in text, f"conf/apache.conf no longer names {shipped}"
        text = text.replace(shipped, f"'{actual}'" if " " in str(actual) else str(actual))
    return text


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((ADDRESSES[0], 0))
        return probe.getsockname()[1]


def is_running(process) -> bool:
    # In a container nobody may reap an orphan, which then stays a zombie.
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survives_sigterm(process) -> bool:
    try:
        status = Path(f"/proc/{process.pid}/status").read_text()
    except OSError:
        return False
    masks = re.findall(r"^Sig(?:Ign|Cgt):\s+(\w+)", status, re.MULTILINE)
    return any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)


class Apache:
    """Owns a temporary folder and one server. Leaving the `with` block removes both."""

    def __init__(self, *, mpm="event", modules=(), directives=""):
        self.program = program("apache2")
        self.modules = [f"mpm_{mpm}", *STOCK_MODULES, *modules]
        self.directives = [directives]  # Server level; read again at each start and reload.
        self.port = free_port()
        self.ports = [self.port]
        self.process = None
        self.is_piped = False
        # Not pytest's tmp_path: www-data may not enter that.
        self.root = Path(tempfile.mkdtemp(prefix="apache-"))
        self.root.chmod(0o755)
        (self.root / "www").mkdir()
        (self.root / "error.log").touch()

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        try:
            self.stop(graceful=False)
        finally:
            shutil.rmtree(self.root)

    def add_port(self) -> int:
        """Listen on one more port, such as a TLS host needs."""
        self.ports.append(free_port())
        return self.ports[-1]

    def add_host(self, name, *, aliases=(), directives="", port=None) -> Path:
        """Add a virtual host and return its document root. The first one gets unknown names."""
        wwwroot = self.root / "www" / name
        wwwroot.mkdir(exist_ok=True)
        if "rewrite" in self.modules:  # Or the host would not inherit the server's rules.
            directives = f"RewriteEngine On\n{directives}"
        self.directives.append(
            HOST_CONFIG.format(
                name=name,
                port=port or self.port,
                aliases=f"ServerAlias {' '.join(aliases)}" if aliases else "",
                wwwroot=wwwroot,
                access_log=self.access_log(name),
                directives=directives,
            )
        )
        return wwwroot

    def pipe_logs(self, config) -> None:
        """Send every request to sitemap-logpipe. Starts and reloads then wait for it too."""
        self.is_piped = True
        self.directives.append(piped_directive(config))

    def access_log(self, host) -> Path:
        return self.root / f"{host}-access.log"

    def error_log(self) -> str:
        return (self.root / "error.log").read_text(errors="replace")

    def url(self, host=ADDRESSES[0], target="") -> str:
        return f"http://{host}:{self.port}{target}"

    def start(self) -> None:
        config = self._write_config()
        with self._until_ready(), (self.root / "error.log").open("ab") as errors:
            self.process = subprocess.Popen(
                [self.program, "-f", config, "-DFOREGROUND"],
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                env={"PATH": os.defpath, "LANG": "C"},  # As bare as under Debian's service.
                start_new_session=True,  # Apache signals its whole process group.
            )

    def reload(self, *, graceful=True) -> None:
        """Return once the new generation serves. Old workers and their logger may live on."""
        self._write_config()
        with self._until_ready():
            self.process.send_signal(signal.SIGUSR1 if graceful else signal.SIGHUP)

    def stop(self, *, graceful=True) -> None:
        """Return once the loggers have exited too, so that all they read is on disk."""
        if self.process is None:
            return
        family = []
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            family = [parent, *parent.children(recursive=True)]
        self.process.send_signal(signal.SIGWINCH if graceful else signal.SIGTERM)
        try:
            self.wait_until(lambda: not any(map(is_running, family)), "all its processes to exit")
        finally:
            for member in filter(is_running, family):
                member.kill()
            self.process.wait()
            self.process = None

    def loggers(self) -> list[psutil.Process]:
        """The running consumers: two while a graceful reload overlaps them."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if str(LOGPIPE) in child.cmdline():
                    found.append(child)
        return found

    def request(
        self, target, *, host=ADDRESSES[0], method="GET", headers=None, body=b""
    ) -> Response:
        """One request, following no redirect. `host` goes in the header and is never looked up.

        A target given as bytes is sent as it is, which http.client would refuse to do.
        """
        fields = {"Host": f"{host}:{self.port}", "User-Agent": "Mozilla/5.0", "Connection": "close"}
        if body:
            fields["Content-Length"] = len(body)
        head = "".join(f"{name}: {text}\r\n" for name, text in (fields | (headers or {})).items())
        raw_target = target if isinstance(target, bytes) else target.encode("ascii")
        with socket.create_connection((ADDRESSES[0], self.port), PATIENCE_SEC) as connection:
            connection.sendall(
                b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method.encode(), raw_target, head.encode(), body)
            )
            with http.client.HTTPResponse(connection, method=method) as response:
                response.begin()
                answer = Response(response.status, response.headers, response.read())
            # Apache logs before it closes, so the line is in the pipe when this returns.
            connection.recv(1)
        return answer

    def wait_until(self, condition, what) -> None:
        deadline = time.monotonic() + PATIENCE_SEC
        while not condition():
            if time.monotonic() > deadline:
                pytest.fail(f"Gave up waiting for {what}. Apache's error log:\n{self.error_log()}")
            time.sleep(0.02)

    @contextlib.contextmanager
    def _until_ready(self):
        # Apache's own word, not a probing request, which would land in the logs under test.
        before = self.error_log().count(READY_MESSAGE)
        old_loggers = self.loggers() if self.process else []
        yield

        def is_ready():
            if self.process.poll() is not None:
                pytest.fail(f"Apache exited. Its error log:\n{self.error_log()}")
            return self.error_log().count(READY_MESSAGE) > before

        def has_new_logger():
            return any(survives_sigterm(new) for new in self.loggers() if new not in old_loggers)

        self.wait_until(is_ready, "Apache to serve")
        if self.is_piped:
            # A test can reload or stop sooner than Python starts, and no program can handle a
            # signal before its first line has run.
            self.wait_until(has_new_logger, "the consumer to start")

    def _write_config(self) -> Path:
        lines = [load_module(name) for name in dict.fromkeys(self.modules)]
        lines += [f"Listen {address}:{port}" for port in self.ports for address in ADDRESSES]
        if os.geteuid() == 0:
            lines += [f"User {SERVER_USER}", f"Group {SERVER_USER}"]
        lines += [SERVER_CONFIG.format(root=self.root), *self.directives]
        config = self.root / "apache.conf"
        config.write_text("\n".join(lines) + "\n")
        return config


def load_module(name) -> str:
    # PHP's file is named for its version, unlike any other module's.
    pattern = "libphp*.so" if name == "php" else f"mod_{name}.so"
    library = max(MODULE_FOLDER.glob(pattern), default=None)
    if library is None:
        pytest.skip(f"needs the Apache module {MODULE_FOLDER / pattern}")
    return f"LoadModule {name}_module {library}"
