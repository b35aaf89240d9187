"""The commands on the logs of CDNs, proxies and containers, and on named pipes."""

import json
import time

import pytest

from tests.commands.test_status import status
from tests.support import needs
from tests.support.logs import line, log_bytes
from tests.support.project import Project
from tests.support.waiting import wait_for
from tests.system.test_follow import following
from tests.unit.test_formats import rows

SAMPLES = needs.CHECKOUT / "tests" / "samples" / "formats"


def test_every_outside_sample_gives_its_expected_sitemaps(tmp_path):
    folder, found, built = needs.shared("data/formats"), {}, {}
    expected = json.loads((folder / "expected.json").read_text())
    for name in expected:
        log = folder / f"{name}.log"
        # A build is slow, and most samples store the same visits.
        visits = frozenset((r.url, r.status, r.kind) for r in rows(log.read_bytes().splitlines()))
        if visits not in built:
            (tmp_path / name).mkdir()
            project = Project(tmp_path / name)
            project.run("build", log, "--now", "latest")
            built[visits] = {kind: sorted(project.paths(kind)) for kind in ("pages", "404")}
        found[name] = built[visits]
    assert found == {n: {k: sorted(v) for k, v in e.items()} for n, e in expected.items()}


def test_a_format_gets_one_warning_however_many_files_have_it(tmp_path):
    done = Project(tmp_path).run("ingest", SAMPLES / "haproxy.log", SAMPLES / "haproxy-clf.log")
    (warning,) = done.stderr.splitlines()
    assert "(HAProxy) shows no host" in warning


def test_a_log_is_read_again_once_json_keys_is_set(tmp_path):
    project = Project(tmp_path)
    log = project.log(['{"at":1741608000,"method":"GET","url":"/a","status":200}'])
    assert "Set JsonKeys" in project.launch("ingest", log, "--config", project.config).stderr
    project.run("ingest", log, JsonKeys="time=at")
    assert project.visits() == {"/a": 1}


@pytest.mark.parametrize(
    ("has_visit", "later", "expected"),
    [
        (False, ["junk"], "none fits a known format"),
        (True, [f"junk {n}" for n in range(10)], "none fits a known format"),
        (False, ["web-1  | ready"], "none is a request"),
        (True, ["junk"], None),
    ],
)
def test_status_says_when_lines_arrive_and_none_is_read(tmp_path, has_visit, later, expected):
    project = Project(tmp_path)
    if has_visit:
        project.ingest([line("/a", at=int(time.time()) - 3600)])
    project.launch("ingest", project.log(later), "--config", project.config)
    found = status(project)
    assert [expected in problem for problem in found["problems"]] == [True] * bool(expected)
    if "junk" in later[0]:
        assert found["last_line_at"] > time.time() - 600


def test_follow_reads_a_named_pipe_from_one_writer_after_another(tmp_path):
    os = pytest.importorskip("posix")
    project, fifo, now = Project(tmp_path), tmp_path / "pipe", int(time.time())
    os.mkfifo(fifo)
    with following(project, fifo):
        fifo.write_bytes(line("/a", at=now).encode())
        wait_for(project.visits, {"/a": 1})
        fifo.write_bytes(log_bytes([line("/a", at=now)] * 2000))
    assert project.visits() == {"/a": 2001}
