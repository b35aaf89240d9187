"""The commands on Windows Python, under Wine. `.ci/windows-python` sets that up."""

import os
import pickle
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from logpipe.reasons import Reason
from logpipe.ring.reader import read_rows
from tests.support import needs, sitemaps
from tests.support.commands import TIMEOUT_SEC
from tests.support.events import W3C_HEADER, event, payload, w3c
from tests.support.logs import line, log_bytes
from tests.support.project import Project
from tests.support.waiting import wait_for

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HOME = CACHE / "traffic-sitemap-ci" / "windows"
COMMAND = Path(__file__).with_name("command.py")
IIS = "{7e8ad27f-b271-4ea2-a783-a47bde29143b}"
TRACE_ITSELF = "{68fdd900-4a3e-11d1-84f4-0000f80464e3}"
ENVIRONMENT = os.environ | {
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=",
    "PYTHONPATH": f"Z:{needs.CHECKOUT};Z:{HOME / 'site'}",
    "LC_ALL": "C.UTF-8",
}


@pytest.fixture(scope="module", autouse=True)
def wine():
    needs.program("wine")
    if not (HOME / "site.done").exists():
        pytest.skip("needs Windows Python: run .ci/windows-python")
    # Wine's own services start with its first program, and would hold that program's pipes open.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": ENVIRONMENT}
    with subprocess.Popen(["wine", "cmd", "/c", "pause"], stdin=subprocess.PIPE, **quiet):
        subprocess.run(["wine", "cmd", "/c", "exit"], stdin=subprocess.DEVNULL, **quiet)
        yield


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "not in cp1252 日本"
    folder.mkdir()
    return Project(folder)


def python(project, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["wine", HOME / "python" / "python.exe", *args]
    return subprocess.Popen(command, cwd=project.folder, env=ENVIRONMENT, **pipes)


def start(project, *args):
    return python(project, f"Z:{COMMAND}", *args, "--config", "config.ini")


def finish(process, *, input=b"", exit_code=0) -> tuple[str, str]:
    out, err = (data.decode("cp1252") for data in process.communicate(input, TIMEOUT_SEC))
    assert process.returncode == exit_code, out + err
    assert "Traceback" not in err
    return out, err


@contextmanager
def serving(project, *args):
    """Yields a list, which gets the command's output and its errors once it has been stopped."""
    process, said = start(project, *args), []
    try:
        yield said
    finally:
        (project.folder / "stop").touch()
        said += finish(process)


def stored(project):
    """The URLs and reasons in a ring that is being written."""
    return {row.url or row.kind for row in read_rows(project.data / "ring", lambda _: None)}


def test_the_pipe_writes_the_ring_byte_for_byte(project):
    lines = [line("/a"), line("/café"), line("/b", agent="\x1a\r"), line("/a")]
    consumer = start(project, "sitemap-logpipe")
    said = consumer.communicate(log_bytes(lines), TIMEOUT_SEC)
    # On a busy machine, Wine sometimes ends a process that is already exiting with SIGKILL.
    assert (consumer.returncode in (0, -9), said) == (True, (b"", b""))
    assert project.visits() == {"/a": 2, "/caf%C3%A9": 1, "/b": 1}
    assert {path.suffix for path in (project.data / "ring").iterdir()} == {".seg"}


def test_follow_reads_a_folder_as_it_grows_while_run_publishes(project):
    logs = project.folder / "W3SVC1"
    logs.mkdir()
    (logs / "u_ex250310.log").write_text(W3C_HEADER + w3c("/one"))
    with project.config.open("a") as config:
        config.write("VisitTimeoutSec=3000000000\n")
    with serving(project, "sitemap-logpipe", "follow", "W3SVC1"):
        wait_for(lambda: stored(project), {"/one"})
        with (logs / "u_ex250310.log").open("a") as log:
            log.write(w3c("/two"))
        (logs / "u_ex250311.log").write_text(W3C_HEADER + w3c("/three"))
        wait_for(lambda: stored(project), {"/one", "/two", "/three"})
        with serving(project, "traffic-sitemap", "run"):
            wait_for(lambda: sorted(project.paths()), ["/one", "/three", "/two"])
    assert project.visits() == {"/one": 1, "/two": 1, "/three": 1}


def test_the_bridge_takes_records_from_pywintrace_and_looks_after_its_trace(project):
    good = payload(event("/café+menu"))
    records = [(TRACE_ITSELF, 0, b"x"), (IIS, 6200, good), (IIS, 6200, b""), (IIS, 1, good)]
    (project.folder / "events.pickle").write_bytes(pickle.dumps(records))
    (project.folder / "played").touch()
    with serving(project, "sitemap-logpipe", "etw") as said:
        wait_for(lambda: stored(project), {"/caf%C3%A9%20menu", Reason.UNREADABLE, Reason.LOST})
        out, err = finish(start(project, "sitemap-logpipe", "etw"), exit_code=1)
        assert (out, "one is enough" in err) == ("", True)
    assert said[0].split() == ["stopped", "started", "started", "stopped"]
    assert project.discarded() == {Reason.UNREADABLE: 2, Reason.LOST: 3}


def test_the_bridge_says_who_may_trace(project):
    (project.folder / "played").touch()
    (project.folder / "denied").touch()
    _, err = finish(start(project, "sitemap-logpipe", "etw"), exit_code=1)
    assert "Performance Log Users" in err


def test_the_bridge_calls_the_tracing_functions_of_wine_and_ends_with_their_failure(project):
    _, err = finish(start(project, "sitemap-logpipe", "etw"), exit_code=1)
    assert "could not start" in err
    assert "has ended" not in err


def test_build_publishes_and_keeps_the_old_sitemap_while_that_is_open(project):
    def build(stems, exit_code=0):
        (project.folder / "u_ex.log").write_text(W3C_HEADER + w3c(*stems))
        command = start(project, "traffic-sitemap", "build", "u_ex.log", "--now", "latest")
        return finish(command, exit_code=exit_code)

    stems = ["/About", "/about", "/About", "/日本"]
    build(stems)
    before = ["/%E6%97%A5%E6%9C%AC", "/About"]
    assert project.paths() == before
    (part,) = project.www.glob("*-pages-*")
    hold = f"file = open('www/{part.name}'); print(flush=True); input()"
    with python(project, "-c", hold) as reader:
        reader.stdout.readline()
        assert f"{part.name}: access is denied, or another" in build([*stems, "/new"], 1)[1]
        assert project.paths() == before
        assert not list(project.www.glob(".*"))
        retry = start(project, "traffic-sitemap", "emit", "--now", "latest")
        wait_for(lambda: any(project.www.glob(".*")))
    finish(retry)
    assert project.paths() == [*before, "/new"]
    sitemaps.assert_schema_valid(project.www)
