"""Debian's real MariaDB, with a data folder of its own and no network port."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.apache import PATIENCE_SEC, SERVER_USER
from tests.support.needs import program


class MariaDB:
    """Owns a temporary folder and one server. Leaving the `with` block removes both."""

    def __init__(self):
        self._server, self._client = program("mariadbd"), program("mariadb")
        self._databases = 0

    def __enter__(self):
        # There are no passwords: the folder's mode keeps out all but Apache's user and root.
        self.root = Path(tempfile.mkdtemp(prefix="mariadb-"))
        self.socket = self.root / "socket"
        self.start()
        return self

    def __exit__(self, *_exception):
        self._process.kill()  # Its data is about to go, so there is nothing to shut down for.
        self._process.wait()
        shutil.rmtree(self.root, ignore_errors=True)  # A failed start has removed it already.

    def start(self) -> None:
        options = [f"--datadir={self.root}", f"--socket={self.socket}", "--skip-networking"]
        options += ["--skip-grant-tables", "--innodb-log-file-size=8M"]
        options += ["--innodb-flush-log-at-trx-commit=0"]
        if os.geteuid() == 0:
            shutil.chown(self.root, SERVER_USER)
            options.append(f"--user={SERVER_USER}")
        with (self.root / "error.log").open("wb") as log:
            self._process = subprocess.Popen(
                [self._server, "--no-defaults", *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + PATIENCE_SEC
        while "ready for connections" not in (said := (self.root / "error.log").read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                pytest.fail(f"MariaDB did not start. Its error log:\n{said}")
            time.sleep(0.05)

    def stop(self) -> None:
        """Shut down, and keep the data for the next `start`."""
        self._process.terminate()
        self._process.wait(PATIENCE_SEC)

    def query(self, statement) -> str:
        """The result's rows, one a line."""
        client = [self._client, "--no-defaults", f"--socket={self.socket}", "--skip-column-names"]
        return subprocess.check_output([*client, "-e", statement], text=True, timeout=PATIENCE_SEC)

    def create_database(self) -> str:
        self._databases += 1
        name = f"site{self._databases}"
        self.query(f"CREATE DATABASE {name}")
        return name
