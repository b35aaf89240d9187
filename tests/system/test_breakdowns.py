"""Under `run`, whatever breaks turns status, doctor, the report and the metrics red together."""

import json
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from logpipe.files import locked
from tests.support import needs
from tests.support.articles import article
from tests.support.commands import LOGPIPE, TRAFFIC_SITEMAP
from tests.support.logs import line
from tests.support.origin import Origin, reply
from tests.support.project import InstalledProject, Project
from tests.support.report import Report

# The product takes a minute at most. The rest is for a busy machine.
PATIENCE_SEC = 150


class Installation(Project):
    """A piped consumer and the service, as the user nobody, and one way to break them."""

    def __init__(self, folder, stack, *follow, **settings):
        folder.mkdir()
        super().__init__(folder, **{"User": "nobody", "Origin": "none"} | settings)
        shutil.chown(self.www, "nobody")
        self._stack = stack
        self.start_consumer()
        self.visit("/a")
        self.service = self._start(TRAFFIC_SITEMAP, "run", *follow)

    def _start(self, *command):
        out = self._stack.enter_context((self.folder / "messages.log").open("a"))
        command = [*command, "--config", self.config]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_consumer(self):
        self.consumer = self._start(LOGPIPE)

    def visit(self, url):
        self.consumer.stdin.write(f"{line(url, at=int(time.time()))}\n".encode())
        self.consumer.stdin.flush()

    def verdict(self):
        try:
            return Report(self).section("verdict")
        except FileNotFoundError:
            return ""

    def wait_for(self, text):
        """Wait for the report, which the service rewrites. Then the other three must agree."""
        deadline = time.monotonic() + PATIENCE_SEC
        is_red, metrics = text != "All is well", self.folder / "metrics.prom"
        shown = text if is_red else "is published"  # The report may have things to do.
        while shown not in self.verdict() and time.monotonic() < deadline:
            time.sleep(0.2)
        assert shown in self.verdict(), (self.folder / "messages.log").read_text()
        assert text in self.run("status", "--prometheus", metrics, exit_code=is_red).stdout
        assert ("traffic_sitemap_problem{" in metrics.read_text()) == is_red
        assert ("traffic_sitemap_problems 0.0" in metrics.read_text()) != is_red
        with metrics.open() as file:
            subprocess.run([needs.program("promtool"), "check", "metrics"], stdin=file, check=True)
        examined = self.run("doctor", exit_code=is_red).stdout
        assert not is_red or text in examined


@pytest.fixture
def install():
    needs.root("run the service as another user")
    needs.program("promtool")
    with tempfile.TemporaryDirectory(prefix="breakdowns-") as folder, ExitStack() as stack:
        Path(folder).chmod(0o755)
        yield lambda name, *follow, **how: Installation(Path(folder) / name, stack, *follow, **how)


# Each of these starts an installation. Then it breaks one thing and yields the alert's words.
# Then it repairs that thing.


def wwwroot(install):
    yield (site := install("wwwroot"))
    site.www.chmod(0o555)
    yield f"nobody may not write to {site.www}"
    site.www.chmod(0o755)


def data_dir(install):
    yield (site := install("data"))
    (site.data / "ring").chmod(0o500)
    site.visit("/b")
    yield f"nobody may not write to {site.data / 'ring'}"
    (site.data / "ring").chmod(0o700)


def consumer(install):
    yield (site := install("consumer"))
    site.consumer.kill()
    yield "No consumer is running"
    site.start_consumer()


def followed_log(install):
    with tempfile.TemporaryDirectory(prefix="logs-") as folder:
        (log := Path(folder, "access.log")).touch()
        yield install("followed", "--follow", log)
        log.unlink()
        yield f"{log} is missing"
        log.touch()
        yield


def origin(install):
    def serve(request):
        if (file := site.www / request.target[1:]).is_file():
            return reply(200, file.read_bytes(), content_type="application/xml")
        return article(request.target) if request.target in ("/", "/a") else reply(404)

    with Origin(fallback=serve) as server:
        site = install("origin", Origin=server.url)
        yield site
        server.fallback = reply(502)
        yield "The origin answers 502"
        server.fallback = serve
        yield


def upload(install):
    with tempfile.TemporaryDirectory(prefix="upload-") as folder:
        shutil.chown(folder, "nobody")
        yield install("upload", UploadUrl=folder)
        Path(folder).rename(away := f"{folder}-away")
        yield f"{folder} is not a folder"
        Path(away).rename(folder)
        yield


def test_each_breakdown_shows_everywhere_and_clears_after_its_repair(install):
    """The installations run side by side, since each wait is for the service's next turn."""
    cases = [case(install) for case in (wwwroot, data_dir, consumer, upload, followed_log, origin)]
    sites = [next(case) for case in cases]
    for site in sites:
        site.wait_for("All is well")
    for site, alert in zip(sites, [next(case) for case in cases], strict=True):
        site.wait_for(alert)
    for case in cases:
        next(case, None)
    for site in sites:
        site.wait_for("All is well")

    site = sites[0]
    for name in ("disallow.txt", "include.txt", "normalization.txt", "priority.txt"):
        (site.folder / name).write_bytes(b"\xff\n")
        site.wait_for(f"{name}:1: not UTF-8 text")
        (site.folder / name).unlink()
        site.wait_for("All is well")

    site.service.kill()
    site.service.wait()
    killed_at = time.time()
    (alert,) = json.loads(site.run("status", "--json", exit_code=1).stdout)["alerts"]
    assert alert["cause"] == "The service has stopped."
    assert killed_at - 10 < alert["since"] <= killed_at


def test_a_consumer_that_cannot_store_says_why_and_one_of_an_older_release_is_named(tmp_path):
    project = Project(tmp_path, Origin="none")
    project.build([line("/a", at=int(time.time()))])
    with locked(project.data / "consumer-1.lock", wait_sec=0, busy=""):  # It wrote nothing there.
        assert "of an older release" in project.run("status", exit_code=1).stdout

    command = [LOGPIPE, "--config", project.config, "--set", "DiskMinFreeMB=999999999"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(f"{line('/b', at=int(time.time()))}\n".encode())
        process.stdin.flush()
        assert b"Holding visits in memory" in process.stderr.readline()
        while b"ring" not in (project.data / "consumer-1.lock").read_bytes():
            assert process.poll() is None
        assert "Visits are not being stored" in project.run("status", exit_code=1).stdout
        process.kill()


@contextmanager
def systemd_socket():
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener,
    ):
        listener.bind(path := f"{folder}/notify")
        listener.settimeout(PATIENCE_SEC)
        yield path, listener


def test_the_service_tells_systemd_that_it_is_ready_alive_and_stopping(tmp_path, monkeypatch):
    project = InstalledProject(tmp_path, Origin="none")
    with systemd_socket() as (path, listener):
        monkeypatch.setenv("NOTIFY_SOCKET", path)
        with subprocess.Popen([TRAFFIC_SITEMAP, "run", "--config", project.config]) as service:
            try:
                assert [listener.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            finally:
                service.send_signal(signal.SIGTERM)
            while (message := listener.recv(99)) != b"STOPPING=1":
                assert message == b"WATCHDOG=1"
    assert service.returncode == 0


def test_promtool_accepts_the_alert_rules():
    rules = needs.CHECKOUT / "conf" / "prometheus-alerts.yml"
    subprocess.run([needs.program("promtool"), "check", "rules", rules], check=True)
