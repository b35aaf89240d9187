"""The guard against other hosts. Only audit events are raised, so a broken guard sends nothing."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.needs import CHECKOUT

ELSEWHERE = ("192.0.2.1", 80)
REFUSED = [
    ("socket.connect", None, ELSEWHERE),
    ("socket.connect", None, ("2001:db8::1", 80, 0, 0)),
    ("socket.connect", None, ("::ffff:192.0.2.1", 80)),
    ("socket.sendto", None, ELSEWHERE),
    ("socket.sendmsg", None, ELSEWHERE),
    ("socket.getnameinfo", ELSEWHERE),
    ("socket.getaddrinfo", b"www.example.com", 443, 0, 0, 0),
    ("socket.getaddrinfo", "127.0.0.1.example.com", 443, 0, 0, 0),
    ("socket.gethostbyname", "localhost.example.com"),
    ("socket.gethostbyaddr", "192.0.2.1"),
]
ALLOWED = [
    ("socket.connect", None, ("127.0.0.2", 80)),
    ("socket.connect", None, ("::1", 80, 0, 0)),
    ("socket.connect", None, ("::ffff:127.0.0.1", 80)),
    ("socket.connect", None, "/run/database.sock"),
    ("socket.sendmsg", None, None),
    ("socket.getaddrinfo", "localhost", 80, 0, 0, 0),
    ("socket.getaddrinfo", None, 80, 0, 0, 0),
]
# These run in a pytest of their own, since most of them must fail.
SAMPLE = f"""
import os, subprocess, sys
import pytest

STRAY = "import sys; sys.audit(*{REFUSED[0]!r})"

@pytest.mark.parametrize("event", {REFUSED!r}, ids=lambda _: "")
def test_swallowed(event):
    try:
        sys.audit(*event)
    except OSError:
        print("The call was stopped.")

def test_child():
    subprocess.run([sys.executable, "-c", STRAY])

def test_other_user():
    change = "import _socket, os; os.name == 'posix' and os.getuid() == 0 and os.setuid(65534); "
    subprocess.run([sys.executable, "-c", change + STRAY])

@pytest.mark.xfail
def test_expected_failure():
    exec(STRAY)

def test_allowed():
    for event in {ALLOWED!r}:
        sys.audit(*event)
    assert "https_proxy" not in os.environ
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stray_call_is_refused_and_fails_its_own_test_even_if_swallowed(tmp_path, workers):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.support.loopback", "-rA", f"-n{workers}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT), "https_proxy": "http://127.0.0.1:1"},
        capture_output=True,
        text=True,
    )
    failures = len(REFUSED) + 3
    assert f"{failures} failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "PASSED test_sample.py::test_allowed" in done.stdout
    assert len(re.findall(r"^socket\.\w+ for ", done.stdout, re.MULTILINE)) >= failures
    assert done.stdout.count("The call was stopped.") == len(REFUSED)
    assert done.stdout.count("PermissionError: Tests may reach only loopback") >= 2


def test_this_run_is_guarded(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tests.support.loopback")
    probe = [sys.executable, "-c", "import sitecustomize; print(sitecustomize.REFUSALS)"]
    assert os.access(subprocess.check_output(probe, text=True).strip(), os.W_OK)
