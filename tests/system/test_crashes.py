"""200 SIGKILLs at seeded moments: 50 each for the consumer, ingest, compaction and the emitter."""

import contextlib
import multiprocessing
import os
import random
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest
from lxml import etree

from tests.support import sitemaps
from tests.support.logs import NOON, line, log_bytes
from tests.support.project import Project
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and SIGKILL")
KILLS = 50
# With what the programs import late.
PRELOADED = [
    *("emit.cli.app", "emit.run.generation", "typer._adapters", "typer._click.decorators"),
    *(
        "emit.run.farm.merger",
        "emit.run.farm.rounds",
        "emit.report.render",
        "logpipe.sources.ingest",
    ),
    *("logpipe.cli", "logpipe.arguments", "logpipe.sources.consumer", __name__),
]


def test_our_preloaded_modules_exist():
    """The fork server passes over a wrong name in silence, and kills would land in start-up."""
    assert all(find_spec(name) for name in PRELOADED if name.startswith(("emit", "logpipe")))


def start(program, *args):
    """Forked with the imports done, so that kills land in the work and not in start-up."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=program, args=args)
    process.start()
    return process


def duration(program, *args) -> float:
    start(int).join()
    began = time.monotonic()
    process = start(program, *args)
    process.join()
    assert process.exitcode == 0
    return time.monotonic() - began


def kill_often(longest_sec, attempt, check) -> None:
    """A run that ends before its moment is no kill, and shortens the next delays."""
    moments, kills = random.Random(1), 0
    while kills < KILLS:
        process = attempt()
        process.join(moments.uniform(0, longest_sec))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        kills += process.exitcode == -9
        longest_sec *= 1.02 if process.exitcode else 0.9
        check()


def command(*words):
    from emit.cli.app import main

    sys.argv = ["traffic-sitemap", *map(str, words)]
    with open(os.devnull, "w") as sys.stdout:  # noqa: PTH123
        main()


def consume(config, pipe):
    from logpipe import cli
    from logpipe.sources import consumer

    consumer.FLUSH_SEC = 0.005  # Most moments are then within a flush.
    os.dup2(pipe.fileno(), 0)
    sys.argv = ["sitemap-logpipe", "--config", str(config)]
    cli.main()


def ingest_in_small_steps(config, log):
    from logpipe.datadir import DataDir
    from logpipe.ring.room import Room
    from logpipe.settings.load import load_settings
    from logpipe.settings.sources import Options
    from logpipe.sources.ingest import Ingest

    settings = load_settings(Options(config))
    ingest = Ingest(Room(DataDir(settings.data_dir), settings), tally_bytes=50_000)
    ingest.read([log])
    ingest.close()


def compact(config):
    from emit.core.progress import Progress
    from emit.job import Run, locked_workspace
    from emit.traffic.maintenance import maintain_ring
    from logpipe.datadir import DataDir
    from logpipe.settings.load import load_settings
    from logpipe.settings.sources import Options

    settings = load_settings(Options(config))
    run = Run(settings, DataDir(settings.data_dir), Progress())
    with locked_workspace(run) as work:
        maintain_ring(run, work, NOON + 30 * 86_400)


def test_a_killed_consumer_loses_only_what_it_had_not_flushed(tmp_path):
    project, moments = Project(tmp_path), random.Random(1)
    for run in range(KILLS):

        def stored(run=run):
            visits = project.visits().items()
            return {int(u.split("/")[2]): n for u, n in visits if u.startswith(f"/{run}/")}

        reader, writer = multiprocessing.Pipe(duplex=False)
        with reader, writer:
            process = start(consume, project.config, reader)
            os.write(writer.fileno(), log_bytes([line(f"/{run}/0")]))
            wait_for(stored, {0: 1})
            for number in range(1, moments.randrange(2, 60)):
                os.write(writer.fileno(), log_bytes([line(f"/{run}/{number}")]))
                time.sleep(0.001)
            flushed = stored()
            os.write(writer.fileno(), log_bytes([line(f"/{run}/{number + 1}")]))
            time.sleep(moments.uniform(0, 0.025))
            process.kill()
            process.join()
        survived = stored()
        assert survived == dict.fromkeys(range(max(len(survived), len(flushed))), 1)
    before = project.visits()
    project.emit()
    assert project.visits() == before
    assert project.paths() == sorted(before)


def test_ingest_ends_with_exact_counts_however_often_it_is_killed(tmp_path):
    project = Project(tmp_path)
    urls = [f"/page/{number % 701}" for number in range(8000)]
    log = project.log(line(url, at=NOON + number * 20) for number, url in enumerate(urls))
    whole_sec = duration(ingest_in_small_steps, project.config, log)
    finished = []

    def attempt():
        if project.visits().total() == len(urls):
            duration(ingest_in_small_steps, project.config, log)
            finished.append(project.visits())
            shutil.rmtree(project.data)
        return start(ingest_in_small_steps, project.config, log)

    kill_often(whole_sec / 2, attempt, project.visits)
    project.run("ingest", log)
    assert all(visits == Counter(urls) for visits in (*finished, project.visits()))


def test_a_killed_compaction_neither_loses_nor_doubles_a_visit(tmp_path):
    project = Project(tmp_path)
    for part in range(3):
        project.ingest(line(f"/{n % 50}", at=NOON + n * 1200 + part) for n in range(200))
    expected, uncompacted = project.visits(), tmp_path / "uncompacted"
    shutil.copytree(project.data, uncompacted)
    whole_sec = duration(compact, project.config)
    compacted = len(list((project.data / "ring").iterdir()))
    assert compacted * 3 == len(list((uncompacted / "ring").iterdir()))

    def attempt():
        if len(list((project.data / "ring").iterdir())) < 2 * compacted:
            shutil.rmtree(project.data)
            shutil.copytree(uncompacted, project.data)
        return start(compact, project.config)

    def check():
        assert project.visits() == expected

    kill_often(whole_sec, attempt, check)


@contextlib.contextmanager
def crawler(wwwroot):
    """Reads the index and its parts over and over."""
    faults, stop = [], threading.Event()

    def crawl():
        while not stop.wait(0.01):
            locs = sitemaps.index_locs(wwwroot)
            try:
                assert all(len(sitemaps.parse(wwwroot / loc.rpartition("/")[2])) for loc in locs)
            except (OSError, AssertionError, etree.XMLSyntaxError) as error:
                # A part may go once a newer index has dropped it.
                if sitemaps.index_locs(wwwroot) == locs:
                    faults.append(error)

    with ThreadPoolExecutor(1) as pool:
        crawling = pool.submit(crawl)
        try:
            yield
        finally:
            stop.set()
        crawling.result()
    assert not faults


def test_a_killed_emitter_always_leaves_a_valid_index_with_all_its_parts(tmp_path):
    project = Project(tmp_path, MaxUrlsPerSitemap=5, MaxLossPercent=100)
    project.build(line(f"/{section}/{n}") for section in "abcd" for n in range(25))
    runs = random.Random(2)

    def attempt():
        # Every run adds, rewrites and removes parts.
        (tmp_path / "disallow.txt").write_text(f"Disallow: /{runs.choice('abcd')}/\n")
        options = ["--now=latest", f"--set=CompressSitemaps={runs.choice('01')}"]
        return start(command, "emit", "--config", project.config, *options)

    def check():
        for loc in sitemaps.index_locs(project.www):
            assert len(sitemaps.parse(project.www / loc.rpartition("/")[2]))

    with crawler(project.www):
        began = time.monotonic()
        attempt().join()
        kill_often(time.monotonic() - began, attempt, check)
    (tmp_path / "disallow.txt").unlink()
    project.emit()
    assert len(project.paths()) == 100
    assert not list(project.www.glob(".*"))
