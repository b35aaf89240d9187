"""Debian's sshd on loopback, and a home folder from which a client can log in to it."""

import getpass
import os
import subprocess
from pathlib import Path

from tests.support import needs
from tests.support.apache import free_port
from tests.support.waiting import wait_for

CONFIG = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {home}/.ssh/id_ed25519.pub
PidFile none
StrictModes no
UsePAM no
UseDNS no
PasswordAuthentication no
KbdInteractiveAuthentication no
DisableForwarding yes
ForceCommand internal-sftp {options}
Subsystem sftp internal-sftp
"""


def new_key(path: Path) -> str:
    """Returns its public half."""
    command = [needs.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return path.with_suffix(".pub").read_text()


class SshServer:
    def __init__(self, folder: Path, sftp_options=""):
        self._options = sftp_options
        self._sshd = needs.program("sshd")
        self._folder = folder
        self.port = free_port()
        self.home = folder / "home"
        (self.home / ".ssh").mkdir(parents=True)
        new_key(self.home / ".ssh/id_ed25519")
        self.known_host = f"[127.0.0.1]:{self.port} {new_key(folder / 'host')}"
        (self.home / ".ssh/known_hosts").write_text(self.known_host)
        # Keeps a client from the keys and the agent of whoever runs the tests.
        self.environment = {"HOME": str(self.home), "SSH_AUTH_SOCK": ""}

    def __enter__(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        config, log = self._folder / "sshd_config", self._folder / "sshd.log"
        config.write_text(
            CONFIG.format(
                port=self.port, folder=self._folder, home=self.home, options=self._options
            )
        )
        log.touch()
        self._process = subprocess.Popen([self._sshd, "-D", "-f", config, "-E", log])
        wait_for(lambda: self._process.poll() is not None or "listening" in log.read_text())
        assert self._process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_exception):
        self._process.terminate()
        self._process.wait()

    def url(self, folder: Path) -> str:
        return f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}{folder}"
