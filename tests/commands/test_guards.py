"""The caps, and the refusals that protect a site and its data."""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from logpipe.ring import frames
from logpipe.ring.segments import list_segments
from tests.commands.test_pipe import consumer, send
from tests.support import disks, needs, sitemaps
from tests.support.commands import LOGPIPE
from tests.support.logs import DAY, NOON, iso, line
from tests.support.project import Project, snapshot
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's pipes and users")
MIB = 2**20


def noise(count, template, status=200, *, at=NOON):
    """Lines that don't compress."""
    letters, shape = random.Random(f"{template}{at}"), line(template, status, at=at)
    no_digits = str.maketrans("0123456789", "ghijklmnop")
    words = (letters.randbytes(32).hex("-", 4).translate(no_digits) for _ in range(count))
    return list(map(shape.format, words))


def ring_bytes(project) -> int:
    """Not a plain listing, since a writer may rename a segment meanwhile."""
    return sum(segment.size for segment in list_segments(project.data / "ring"))


def test_the_cap_holds_across_writers_and_the_oldest_days_go_first(tmp_path):
    project = Project(tmp_path, MaxSnapshotFileMB=0.25)
    with consumer(project) as one, consumer(project) as two:
        for day in range(8):
            for process, name in ((one, "one"), (two, "two")):
                send(process, *noise(600, f"/{day}/{name}/{{}}", at=NOON + day * DAY))
            wait_for(lambda day=day: sum(u[1] == str(day) for u in project.visits()), 1200)
            assert ring_bytes(project) <= 0.25 * MIB
    days = {url[1] for url in project.visits()}
    assert {"6", "7"} <= days
    assert "0" not in days


@pytest.mark.parametrize(("template", "status"), [("/{}", 404), ("/page/1?q={}", 200)])
def test_a_flood_does_not_push_real_pages_out(tmp_path, template, status):
    project = Project(tmp_path, MaxSnapshotFileMB=0.25)
    pages = [f"/page/{number}" for number in range(300)]
    project.ingest(map(line, pages))
    with consumer(project) as process:
        send(process, *noise(25_000, template, status, at=NOON + DAY))
    assert ring_bytes(project) <= 0.25 * MIB
    project.emit()
    assert project.paths() == sorted(pages)


def test_a_low_disk_loses_temporary_files_first_and_then_refuses(tmp_path):
    project = Project(tmp_path, DiskMinFreeMB=2)
    with disks.small_disk(project.data, 4):
        project.build([line("/a")])
        published = snapshot(project.www)
        leftover = project.data / "scratch" / "left-by-a-crash"
        leftover.mkdir()
        (leftover / "spill").write_bytes(bytes(MIB))
        (cache := project.data / "ring-cache").mkdir()
        (cache / "rows").write_bytes(bytes(MIB))
        project.ingest([line("/b")])
        assert not leftover.exists()
        assert not cache.exists()

        (project.data / "ballast").write_bytes(bytes(2 * MIB))
        log = project.log([line("/c")])
        for words in (["ingest", log], ["emit", "--now=latest"]):
            assert "DiskMinFreeMB=2" in project.run(*words, exit_code=1).stderr
        assert snapshot(project.www) == published
        (project.data / "ballast").unlink()
        project.run("ingest", log)
        assert project.visits() == {"/a": 1, "/b": 1, "/c": 1}


def test_what_does_not_fit_in_memory_is_shed_and_counted(tmp_path):
    project = Project(tmp_path)
    project.data.mkdir()
    lines = noise(200_000, "/{}", at=int(time.time()))
    with consumer(project) as process:
        with disks.stalled(project.data):
            send(process, *lines)
            assert psutil.Process(process.pid).memory_info().rss <= 32 * MIB
        wait_for(lambda: project.visits().total() + project.discarded().total(), len(lines))
    assert set(project.discarded()) == {"shed while the ring was unwritable"}
    assert project.visits().total() > 30_000


def test_edited_settings_apply_and_broken_ones_leave_the_last_good(tmp_path):
    project = Project(tmp_path)
    with consumer(project) as process:
        send(process, line("/a?utm_id=1"))
        wait_for(project.visits, {"/a": 1})

        def is_kept(url):
            send(process, line(url))
            return url in project.visits()

        (tmp_path / "normalization.txt").write_text("utm_id\n")
        wait_for(lambda: is_kept("/a?utm_id=2"))
        project.config.write_text("nonsense\n")
        wait_for(lambda: is_kept("/a?utm_id=3"))
        wait_for(lambda: is_kept("/a?utm_id=4"))


def test_root_is_given_up_for_the_configured_user():
    needs.root("switch to another user")
    # Not tmp_path, which other users may not enter.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        project = Project(folder, User="nobody")
        with consumer(project) as process:
            send(process, line("/a"))
            wait_for(project.visits, {"/a": 1})
            assert 0 not in psutil.Process(process.pid).uids()
        assert {path.owner() for path in project.data.rglob("*")} == {"nobody"}
        assert project.data.stat().st_mode & 0o077 == 0


def test_a_dead_consumer_never_empties_the_sitemap_unless_forced(tmp_path):
    project = Project(tmp_path)
    project.build([line(f"/{n}", at=NOON + (n >= 150) * 20 * DAY) for n in range(200)])
    published, later = snapshot(project.www), iso(NOON + 40 * DAY)
    done = project.run("emit", "--now", later, exit_code=1)
    assert "from 200 URLs to 50" in done.stderr
    project.run("emit", "--now", iso(NOON + 99 * DAY), "--force", exit_code=1)
    assert snapshot(project.www) == published
    project.run("emit", "--now", later, "--force")
    assert len(project.paths()) == 50


def test_nothing_is_written_through_a_planted_symlink(tmp_path):
    project = Project(tmp_path, WriteToRobots=1)
    victim = tmp_path / "victim"
    victim.write_text("precious")
    for name in (sitemaps.INDEX, f"{sitemaps.NAME}-pages-0001.xml", "robots.txt"):
        (project.www / name).symlink_to(victim)
    log = project.log([line("/a")])
    assert "symlink" in project.run("build", log, "--now=latest", exit_code=1).stderr
    (project.www / sitemaps.INDEX).unlink()
    assert "robots.txt: is a link" in project.emit().stderr
    assert victim.read_text() == "precious"
    assert sitemaps.index_locs(project.www)[0].endswith("-pages-0002.xml")


def newer_ring(data):
    (segment,) = (data / "ring").iterdir()
    segment.write_bytes(frames.segment_header(99) + b"unknown")


def newer_ledger(data):
    with closing(sqlite3.connect(data / "ledger.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")


def newer_catalog(data):
    (state,) = data.glob("catalog/*/state.json")
    state.write_text(json.dumps({"version": 99}))


@pytest.mark.parametrize(
    ("upgrade", "commands"),
    [(newer_ring, "ingest emit pipe"), (newer_ledger, "ingest emit"), (newer_catalog, "emit")],
)
def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path, upgrade, commands):
    project = Project(tmp_path)
    project.build([line("/a")])
    upgrade(project.data)

    def stored():
        return {
            p: p.read_bytes()
            for p in project.data.rglob("*")
            if p.is_file() and p.suffix != ".lock"
        }

    before, later = stored(), line("/b", at=NOON + 90 * DAY)
    for name in commands.split():
        if name == "pipe":
            command = [LOGPIPE, "--config", project.config]
            done = subprocess.run(command, input=later, capture_output=True, text=True)
        else:
            done = project.run(name, *[project.log([later])] * (name == "ingest"), exit_code=1)
        assert "format version 99" in done.stderr
        assert stored() == before


def test_a_generation_that_is_published_but_cannot_be_recorded_says_so(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("emit.store.catalog.Catalog.save", full)
    done = Project(tmp_path).build([line("/a")], exit_code=1)
    assert "engines were not notified. No space left" in done.stderr
