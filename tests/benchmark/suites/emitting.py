"""Suites of the emitter: generations, the refresh between them, and questions."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tests.benchmark.logs import Log
from tests.benchmark.measure import BenchmarkError, Case, run_once
from tests.benchmark.rings import STATIC_URLS, visit, write_and_visit_static_pages
from tests.benchmark.suites.checks import check_sitemaps, emit_untimed, expect, write_config
from tests.benchmark.targets import EMITTER_MEMORY, max_figure, max_ratio, max_sec
from tests.support import sitemaps
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.needs import CHECKOUT

_REPORT_MB = "MB of report"


def first_emit(ring, *targets, once=False) -> Case:
    def prepare(folder):
        write_config(folder)
        shutil.copytree(ring.path, folder / "data/ring")

    name = f"emit, {ring.pages:,} URLs"
    command = [TRAFFIC_SITEMAP, "emit", "--config", "config.ini"]
    return Case(name, ring, command, check_sitemaps, prepare, once=once, targets=targets)


@contextmanager
def emit(logs):
    """A first generation from a ring of distinct URLs, and from one ten times as large."""
    targets = (max_ratio(12), EMITTER_MEMORY, max_figure(_REPORT_MB, 200))
    large = first_emit(logs.large_ring, *targets, once=True)
    yield [first_emit(logs.ring, EMITTER_MEMORY), replace(large, figures=report_size)]


def report_size(_log, folder) -> dict[str, float]:
    files = (folder / "data/reports").glob("*/*")
    return {_REPORT_MB: sum(file.stat().st_size for file in files) / 10**6}


def check_delta(log, folder) -> None:
    check_sitemaps(log, folder)
    if (delta := sitemaps.paths(folder / "www", "delta")) != sorted(STATIC_URLS):
        raise BenchmarkError(f"the delta's {len(delta):,} URLs are not just the changed ones")


def check_untouched(before, folder) -> None:
    """Copies keep their times, so a part with another time has been written."""
    for old in sitemaps.parts(before / "www"):
        new, content = folder / "www" / old.name, old.read_bytes()
        is_same = new.exists() and new.stat().st_mtime_ns == old.stat().st_mtime_ns
        if not is_same and not any(url.encode() in content for url in STATIC_URLS):
            raise BenchmarkError(f"{old.name} was touched, but none of its pages changed")


def check_explained(_log, folder) -> None:
    if not json.loads((folder / "output").read_text())["is_listed"]:
        raise BenchmarkError("it says that a listed page is left out")


def check_status(log, folder) -> None:
    (site,) = json.loads((folder / "output").read_text())["sites"]
    expect("pages listed", site["listed"], log.pages)


def timed_by_itself(case, folder) -> tuple[float, float]:
    peak_mb = run_once(case, folder)[1]
    return float((folder / "seconds").read_text()), peak_mb


@contextmanager
def answers(logs):
    """A published site on which 100 static pages change, and the questions asked of it."""
    with tempfile.TemporaryDirectory(prefix="benchmark-site-") as temporary:
        # Every run gets a copy at the same path: a site that moves needs a generation.
        live, published = Path(temporary, "live"), Path(temporary, "published")
        shutil.copytree(logs.ring.path, live / "data/ring")
        write_and_visit_static_pages(live, "The first text")
        config = write_config(live, wwwhost="pages")
        emit_untimed(config)
        shutil.copytree(live, published)
        urls = logs.ring.pages + len(STATIC_URLS)
        site, more = Log(published, urls, urls), Log(published, urls, urls + 100)

        def restore(_folder):
            shutil.rmtree(live)
            shutil.copytree(published, live)

        def edit(folder):
            restore(folder)
            write_and_visit_static_pages(live, "A new text")

        def add(folder):
            """They are spread over the whole site, so that every part changes."""
            restore(folder)
            listed = sitemaps.paths(live / "www")
            visit(live, [f"{url}-new/" for url in listed[:: len(listed) // 100][:100]])

        def check_emit(log, _folder):
            check_delta(log, live)

        def check_refresh(log, _folder):
            check_delta(log, live)
            check_untouched(published, live)

        def question(name, *arguments, check):
            command = [TRAFFIC_SITEMAP, name, *arguments, "--json", "--config", config]
            return Case(name, site, command, check, edit, rated=False, targets=(max_sec(1),))

        full = [TRAFFIC_SITEMAP, "emit", "--config", config]
        paths = filter(None, [os.environ.get("PYTHONPATH"), str(CHECKOUT)])
        python = ["env", f"PYTHONPATH={os.pathsep.join(paths)}", sys.executable]

        def unpublish(folder):
            restore(folder)
            for made in ("data/catalog", "data/reports", "www"):
                shutil.rmtree(live / made)
            shutil.rmtree(live / "data/ring-cache", ignore_errors=True)  # A tiny ring has none.
            (live / "www").mkdir()

        def check_first(log, _folder):
            check_sitemaps(log, live)

        after_changes = (EMITTER_MEMORY,)
        yield [
            Case("emit, the first", site, full, check_first, unpublish),
            Case("emit, after 100 edits", site, full, check_emit, edit, targets=after_changes),
            Case("emit, after 100 new URLs", more, full, check_first, add, targets=after_changes),
            Case(
                "the refresh of run",
                site,
                [*python, "-m", "tests.benchmark.refresher", live],
                check_refresh,
                restore,
                measure=timed_by_itself,
                rated=False,
                targets=(max_ratio(0.1),),
            ),
            question("explain", STATIC_URLS[0], check=check_explained),
            question("status", check=check_status),
        ]
