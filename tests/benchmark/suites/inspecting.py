"""Suites that read ordinary pages for the first time, from files and from Apache."""

import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.benchmark.logs import Log
from tests.benchmark.measure import BenchmarkError, Case, run_for_cpu
from tests.benchmark.pages import write_own_sitemap, write_site
from tests.benchmark.release import by_release
from tests.benchmark.suites.checks import check_inspected, check_sitemaps, expect
from tests.benchmark.targets import EMITTER_MEMORY, max_ratio, min_rate, min_speed
from tests.benchmark.traffic import SITE
from tests.support.apache import Apache
from tests.support.commands import TRAFFIC_SITEMAP

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
_LINES_PER_PAGE = 100
_PARSE_ONLY = """
import pathlib, sys
from selectolax.lexbor import LexborHTMLParser
files = pathlib.Path(sys.argv[1]).rglob("*.html")
print(sum(bool(LexborHTMLParser(file.read_bytes()).body.text()) for file in files))
"""


@contextmanager
def folder(logs):
    """A first `build --folder` of Debian's python3.11-doc, in CPU seconds, beside a bare parser."""
    files = sorted(set(PYTHON_DOCS.rglob("*.html")) - {PYTHON_DOCS / "search.html"})
    if not files:
        raise BenchmarkError("the pages are missing. On Debian: apt-get install python3.11-doc")
    files = files[: max(1, logs.lines // _LINES_PER_PAGE)]

    def check_parsed(log, run):
        expect("pages parsed", int((run / "output").read_text()), log.pages)

    with tempfile.TemporaryDirectory(prefix="benchmark-pages-") as pages:
        for file in files:
            copy = pages / file.relative_to(PYTHON_DOCS)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)
        site, parse = Log(Path(pages), len(files), len(files)), [sys.executable, "-c", _PARSE_ONLY]
        build = [TRAFFIC_SITEMAP, "build", "--folder", pages, "--site", SITE, "--wwwroot", "www"]
        targets = (max_ratio(6), EMITTER_MEMORY)
        yield [
            Case("selectolax", site, [*parse, pages], check_parsed, measure=run_for_cpu),
            Case("build", site, build, check_inspected, measure=run_for_cpu, targets=targets),
        ]


@contextmanager
def inspection(logs):
    """A first read of 20 KB pages, one to a line. The time is that of the whole build."""
    with Apache() as apache:
        pages, count = apache.add_host("pages"), logs.lines // _LINES_PER_PAGE
        log = write_site(pages, pages=count, seed=logs.seed, ends_at=logs.ends_at)
        write_own_sitemap(pages)
        apache.start()
        build = [TRAFFIC_SITEMAP, "build", log.path, "--site", SITE, "--wwwroot", "www"]

        def looking(name, options, target):
            targets = (target, EMITTER_MEMORY)
            return Case(name, log, [*build, *options], check_inspected, targets=targets)

        origin = ["--origin", apache.url(), "--set", "InspectionsPerSecond=0"]
        served = looking("build, from Apache", origin, min_speed(3, f"release {logs.release}"))
        yield [
            by_release(logs, served),
            served,
            looking("build, from files", ["--set", f"wwwhost={pages}"], min_rate(2000)),
            Case("build, no inspection", log, build, check_sitemaps),
        ]
