"""Real Apache under load: the site never suffers, and the ring matches the access log."""

import contextlib
import re
import signal
import subprocess

import pytest

from tests.support import disks, needs
from tests.support.apache import ADDRESSES, Apache
from tests.support.logs import HOST
from tests.support.project import InstalledProject
from tests.support.waiting import PATIENCE_SEC, wait_for

# A logger that doesn't read hangs the site after about 4,300, even with the pipe enlarged.
REQUESTS = 12_000


@contextlib.contextmanager
def serving(project):
    with Apache(directives="MaxKeepAliveRequests 0") as apache:
        (apache.add_host(HOST) / "page.html").write_text("<p>Hello")
        apache.pipe_logs(project.config)
        apache.start()
        yield apache


def load(apache, *options):
    """ab counts an unanswered request as failed, and gives up on one that hangs."""
    command = [needs.program("ab"), "-q", "-c8", "-s20", "-H", f"Host: {HOST}", *options]
    url = apache.url(ADDRESSES[0], "/page.html")
    return subprocess.Popen([*command, url], stdout=subprocess.PIPE, text=True)


def answered(process) -> int:
    report = process.communicate(timeout=PATIENCE_SEC)[0]
    assert re.search(r"Failed requests: +0\n", report), report
    assert "Non-2xx" not in report
    return int(re.search(r"Complete requests: +(\d+)", report)[1])


def logged(apache) -> int:
    return apache.access_log(HOST).read_bytes().count(b"GET /page.html")


def test_five_graceful_reloads_fail_no_request_and_lose_no_line(tmp_path):
    project = InstalledProject(tmp_path)
    with serving(project) as apache, load(apache, "-t60", "-n1000000") as process:
        for _ in range(5):
            goal = logged(apache) + 1000
            wait_for(lambda goal=goal: logged(apache) > goal)
            apache.reload()
        process.send_signal(signal.SIGINT)
        requests = answered(process)
        apache.stop()
        assert project.visits() == {"/page.html": logged(apache)}
        assert logged(apache) >= requests > 4900  # ab may not have read its last answers.
        print(f"{logged(apache)} requests")


@contextlib.contextmanager
def broken_config(project):
    good = project.config.read_text()
    project.config.write_text(f"{good}[unclosed\n")
    yield
    project.config.write_text(good)


@contextlib.contextmanager
def missing_folder(project):
    """Nothing can be made below a file."""
    project.data.write_text("")
    yield
    project.data.unlink()


TROUBLES = {
    "full disk": (lambda project: disks.full(project.data), "DiskMinFreeMB"),
    "read-only disk": (lambda project: disks.read_only(project.data), "Read-only"),
    "stalled disk": (lambda project: disks.stalled(project.data), None),
    "broken config": (broken_config, "config.ini:5"),
    "missing DataDir": (missing_folder, "Holding visits in memory"),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_trouble_fails_no_request_and_passes_without_a_restart(tmp_path, name):
    project = InstalledProject(tmp_path)
    trouble, warning = TROUBLES[name]
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as troubled:
        if "disk" in name:
            stack.enter_context(disks.small_disk(project.data, 2))
        troubled.enter_context(trouble(project))
        apache = stack.enter_context(serving(project))
        assert answered(load(apache, "-k", f"-n{REQUESTS}")) == REQUESTS
        consumers = apache.loggers()
        if warning:
            wait_for(lambda: warning in apache.error_log())
        assert not project.data.is_dir() or not project.visits()
        troubled.close()
        wait_for(project.visits, {"/page.html": REQUESTS})
        assert apache.loggers()[-1] == consumers[-1]
        assert apache.error_log().count("sitemap-logpipe:") <= 5
