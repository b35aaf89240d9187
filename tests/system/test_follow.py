"""`follow` beside the real logrotate."""

import contextlib
import gzip
import itertools
import re
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest

from tests.support import needs
from tests.support.commands import LOGPIPE
from tests.support.logs import NOON, line, log_bytes
from tests.support.project import InstalledProject
from tests.support.waiting import PATIENCE_SEC, wait_for


@contextlib.contextmanager
def following(project, path, stop=signal.SIGTERM):
    with subprocess.Popen([LOGPIPE, "follow", path, "--config", project.config]) as process:
        try:
            yield
            process.send_signal(stop)
            assert process.wait(PATIENCE_SEC) == (0 if stop == signal.SIGTERM else -stop)
        finally:
            process.kill()


class Server(threading.Thread):
    """Appends lines that all differ, and keeps writing to a renamed log until told to reopen it."""

    def __init__(self, log):
        super().__init__()
        self.log, self.stopping, self.file = log, False, log.open("ab", buffering=0)
        self.writing = threading.Lock()

    def run(self):
        for number in itertools.count():
            with self.writing:
                if self.stopping:
                    return self.file.close()
                self.file.write(log_bytes([line(f"/{number}", at=NOON + number)]))
            time.sleep(0.0005)

    def reopen(self):
        with self.writing:
            self.file.close()
            self.file = self.log.open("ab", buffering=0)


def kept(folder) -> Counter[str]:
    texts = [(gzip.open if p.suffix == ".gz" else open)(p, "rt").read() for p in folder.iterdir()]
    return Counter(url for text in texts for url in re.findall(r'"GET (\S+) .*\n', text))


@pytest.mark.parametrize(
    "mode", ["create", "copytruncate", "create compress delaycompress", "copytruncate compress"]
)
def test_every_line_that_logrotate_kept_counts_once(tmp_path, mode):
    logrotate, project = needs.program("logrotate"), InstalledProject(tmp_path)
    logs = tmp_path / "logs"
    logs.mkdir(mode=0o755)
    log, rules = logs / "access.log", tmp_path / "logrotate.conf"
    rules.write_text("\n".join([f"{log} {{", "rotate 50", *mode.split(), "}", ""]))
    rules.chmod(0o644)
    server = Server(log)

    def rotate():
        subprocess.check_call([logrotate, "--force", "--state", tmp_path / "state", rules])
        time.sleep(0.1)
        if "create" in mode:
            server.reopen()
        time.sleep(0.1)

    server.start()
    try:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with following(project, log, stop):
                for _ in range(2):
                    before = project.visits().total()
                    wait_for(lambda before=before: project.visits().total() > before)
                    rotate()
            rotate()
    finally:
        server.stopping = True
        server.join()
    with log.open("ab") as file:  # So that the last start has news, however much was read.
        file.write(log_bytes([line("/last")]))
    expected = kept(logs)
    with following(project, log):
        wait_for(lambda: expected - project.visits(), {})
    project.run("ingest", logs)
    assert set(project.visits().values()) == {1}
    # copytruncate drops what is written while it copies, which `follow` may have seen first.
    assert "copytruncate" in mode or project.visits() == expected
    assert len(list(logs.iterdir())) == 7


def test_a_half_written_line_waits_and_new_files_in_a_folder_are_found(tmp_path):
    project, logs = InstalledProject(tmp_path), tmp_path / "logs"
    logs.mkdir()
    whole = line("/b").encode()
    (logs / "one.log").write_bytes(log_bytes([line("/a")]) + whole[:-18])
    with following(project, logs):
        wait_for(project.visits, {"/a": 1})
        with (logs / "one.log").open("ab") as file:
            file.write(whole[-18:] + b"\n")
        (logs / "two.log").write_bytes(log_bytes([line("/c")]))
        wait_for(project.visits, {"/a": 1, "/b": 1, "/c": 1})
    assert not project.discarded()


def test_a_missing_log_is_named(tmp_path):
    command = [LOGPIPE, "follow", "nowhere.log", "--config", InstalledProject(tmp_path).config]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SEC)
    assert (done.returncode, done.stderr.count("nowhere.log: no such file")) == (2, 1)
