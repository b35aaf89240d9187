"""Sizes and writes in the ring: what the emitter sees of them, and that a write is no visit."""

import json
import random
import shutil
from collections import Counter

import pytest

from emit.core.progress import Progress
from emit.core.workspace import open_workspace
from emit.traffic.visits import stage_visits
from logpipe.formats import events
from logpipe.reasons import Reason
from logpipe.ring.reader import live_segments
from logpipe.settings.schema import Settings
from tests.support.events import event, xml
from tests.support.in_process import run
from tests.support.logs import DAY, HOST, NOON, iso, line, ring_rows, tagged
from tests.support.needs import CHECKOUT
from tests.support.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def selected(project, columns, where="true") -> set[tuple]:
    (folder := project.folder / "work").mkdir(exist_ok=True)
    with open_workspace(folder, Settings(sites=(), disk_min_free_mb=0)) as work:
        visits = stage_visits(work, live_segments(project.data / "ring"), Progress()).rows
        return set(work.rows(f"SELECT {columns} FROM {visits} WHERE {where}"))


def test_an_unknown_size_is_null_to_the_emitter(project):
    lines = [tagged("/v1"), tagged("/v2", size=512), line("/dash", size="-"), line("/gone", 404)]
    project.ingest([*lines, line("/edit", 303, method="POST")])
    assert selected(project, "url, size, writes", "url > ''") == {
        ("/v1", None, 0),
        ("/v2", 512, 0),
        ("/dash", None, 0),
        ("/gone", None, 0),
        ("/edit", None, 1),
    }


def test_the_sample_of_version_2_keeps_its_sizes_and_writes(project):
    shutil.copytree(CHECKOUT / "tests" / "samples" / "ring-v2", project.data)
    assert selected(project, "url, size", "url = '/about/' AND status = 200") == {("/about/", 5120)}
    assert selected(project, "url, hits, writes", "kind = 'write'") == {("/contact/", 0, 1)}


@pytest.mark.parametrize("seed", range(3))
def test_compaction_keeps_the_latest_known_size_and_sums_the_writes(project, seed):
    chance = random.Random(seed)
    latest, writes = {}, Counter()
    for at in chance.sample(range(NOON, NOON + 100), 6):
        lines = []
        for url in chance.sample(["/a", "/b", "/c", "/d"], 3):
            size, count = chance.choice([None, chance.randrange(1, 2**24)]), chance.randrange(3)
            lines += [tagged(url, at=at, size=size), *[tagged(url, at=at, method="PUT")] * count]
            writes[url] += count
            if size:
                latest[url] = max(latest.get(url, (0, 0)), (at, size))
        project.ingest(lines)
    project.emit(now=iso(NOON + 2 * DAY))
    assert len(list(project.data.glob("ring/*"))) == 2
    assert selected(project, "url, size", "size IS NOT NULL") == {
        (url, size) for url, (_, size) in latest.items()
    }
    assert selected(project, "url, writes", "writes > 0") == set((+writes).items())


def test_writes_are_visits_nowhere(tmp_path):
    def outputs(name, status):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name)
        posts = [line(url, status, method="POST", at=NOON + 3600) for url in ("/a", "/form") * 9]
        project.ingest([line("/a"), line("/b"), line("/b"), *posts])
        unread = project.run("explain", "/form").stdout
        summary = project.emit().stdout
        status = json.loads(project.run("status", "--json", "--now=latest").stdout)
        del status["ring_bytes"], status["disk_spare_bytes"]
        explained = [project.run("explain", url).stdout for url in ("/a", "/form")]
        texts = [text.replace(str(project.folder), "") for text in (unread, summary, *explained)]
        written = sum(row.writes for row in ring_rows(project.data))
        return written, (project.priorities(), project.discarded(), texts, status)

    (written, succeeded), (none, failed) = outputs("succeeded", 302), outputs("failed", 403)
    assert (written, none) == (18, 0)
    assert succeeded == failed
    assert (list(succeeded[0]), succeeded[1]) == (["/a", "/b"], {Reason.NOT_GET: 18})


def test_a_bad_line_is_quoted_without_its_address(project):
    bad = tagged("/a", "teapot", size=512, client="203.0.113.77")
    done = project.ingest([tagged("/b", size=512), bad])
    assert "(address)" in done.stdout
    assert "203.0" not in done.stdout + done.stderr


@pytest.mark.parametrize(("lacking", "sized"), [(2, ["/d"]), (1, ["/a", "/b", "/c", "/d"])])
def test_an_export_that_was_read_with_fewer_columns_does_not_count_again(project, lacking, sized):
    old, new = [event("/a"), event("/b")], event("/c")
    lines = [
        events.HEADER,
        *(events.line_of_fields({k: str(v) for k, v in e.items()}) for e in old),
    ]
    (log := project.folder / "as-converted-before.log").write_bytes(
        b"".join(events.without_last(lacking, one) for one in lines)
    )
    project.run("ingest", log)
    for name, exported in (("grown.xml", [*old, new]), ("other.xml", [event("/d")])):
        (project.folder / name).write_text("".join(map(xml, exported)))
        project.run("ingest", project.folder / name)
    assert project.visits() == {"/a": 1, "/b": 1, "/c": 1, "/d": 1}
    assert selected(project, "url, size", "size > 0") == {(url, 5000) for url in sized}
    stored = (path.read_bytes() for path in project.data.rglob("*") if path.is_file())
    assert not any(b"192.0.2.1" in content for content in stored)


def test_doctor_warns_while_the_tagged_lines_are_of_version_1(project):
    def warnings():
        lines = run(project.config, "doctor", "--now=latest").stdout.splitlines()
        return [one for one in lines if f"{HOST} sizes" in one]

    project.ingest([tagged("/missing", 404)])
    assert warnings() == []
    project.build([tagged("/a")])
    (warning,) = warnings()
    assert warning.startswith("warning")
    assert "run the installer again" in warning
    project.ingest([tagged("/a", size=512, at=NOON + 1)])
    assert warnings() == []
    project.ingest([tagged("/a", at=NOON + 2 * DAY)])
    assert warnings() == [warning]
