"""known_hosts as OpenSSH writes it, and a server that refuses posix-rename."""

import pytest
from paramiko import HostKeys

from emit.publish.remote.folder import RemoteError, open_remote
from tests.support.sshd import SshServer


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    with SshServer(tmp_path, sftp_options="-P posix-rename") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def test_marker_lines_hashes_and_wildcards_in_known_hosts(ssh, tmp_path):
    name, key = ssh.known_host.strip().split(" ", 1)

    def connect(*lines):
        (ssh.home / ".ssh/known_hosts").write_text("\n".join(lines))
        with open_remote(ssh.url(tmp_path)):
            pass

    connect(f"@cert-authority * {key}", "* ssh-rsa not-a-key", f"{HostKeys.hash_host(name)} {key}")
    connect(f"other,[127.0.0.?]:*  {key}")
    for message, lines in {
        "only a @cert-authority": [f"@cert-authority * {key}"],
        "@revoked": [f"{name} {key}", f"@revoked * {key}"],
        "is not in": [f"*,!{name} {key}", f"# {name} {key}", f"@cert-authority other {key}"],
    }.items():
        with pytest.raises(RemoteError, match=message):
            connect(*lines)


def test_without_posix_rename_an_upload_works_and_a_store_says_why_not(ssh, tmp_path):
    (root := tmp_path / "www").mkdir()
    with open_remote(ssh.url(root), public=True) as remote:
        remote.write("a.xml", b"old")
        remote.write("a.xml", b"new")
    assert {file.name: file.read_bytes() for file in root.iterdir()} == {"a.xml": b"new"}
    with open_remote(ssh.url(root)) as store, pytest.raises(RemoteError, match="posix-rename"):
        store.write("a.xml", b"newer")
    assert (root / "a.xml").read_bytes() == b"new"
