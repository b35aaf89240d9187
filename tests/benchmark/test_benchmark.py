"""The benchmark can be trusted. Nothing here depends on how fast anything runs."""

import os
import shutil
import sys
from collections import Counter
from dataclasses import replace

import pytest

from tests.benchmark import report, suites, targets, traffic
from tests.benchmark.__main__ import main
from tests.benchmark.logs import Log, Logs
from tests.benchmark.measure import BenchmarkError, Case, Result, compare, run_once
from tests.benchmark.rings import STATIC_URLS
from tests.benchmark.shapes import SHAPES
from tests.benchmark.suites import emitting, reading, site_model
from tests.benchmark.suites.inspecting import PYTHON_DOCS
from tests.support import sitemaps
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.needs import installed, program

ENDS_AT = 1_741_608_000


def generated(folder, *, seed):
    logs = Logs(folder, lines=1000, seed=seed, ends_at=ENDS_AT)
    busy = logs.busy("ids", traffic.combined_line, traffic.tagged_line)
    return [log.path.read_bytes() for log in (*busy, logs.distinct("uuids"))]


def test_the_seed_alone_decides_the_logs(tmp_path):
    first = generated(tmp_path / "a", seed=1)
    assert generated(tmp_path / "b", seed=1) == first
    # The same folder, so this also shows that logs of another recipe are not reused.
    assert not set(generated(tmp_path / "a", seed=2)) & set(first)


def test_zipf_traffic_has_the_mix_of_a_real_site():
    requests = list(traffic.zipf_traffic(lines=10_000, pages=1000, seed=1, ends_at=ENDS_AT))
    assert 4800 < sum(request.content_type != "text/html" for request in requests) < 5200
    assert {request.status for request in requests} == {200, 301, 304, 404}
    assert any("utm_source=" in request.target for request in requests)
    visits = sorted(Counter(r.page for r in requests if r.page).values(), reverse=True)
    assert visits[0] > 5 * visits[9] > 25 * visits[99]


def test_distinct_traffic_never_repeats_a_url():
    requests = traffic.distinct_traffic(lines=5000, seed=1, ends_at=ENDS_AT)
    assert len({request.target for request in requests}) == 5000


def test_peak_memory_is_the_commands_own_and_not_its_parents(tmp_path):
    program("time")

    def peak_mb(code):
        return run_once(Case("python", None, [sys.executable, "-c", code], None), tmp_path)[1]

    ballast = b"x" * 2**27
    assert peak_mb("pass") < 64 < peak_mb("b'x' * 2**26") < len(ballast) / 2**20


@pytest.mark.parametrize(
    ("after", "complaint"),
    [
        ({"/edited": 1, "/other": 1}, "1 edits missed, 0 lastmods moved"),
        ({"/edited": 2, "/other": 2}, "0 edits missed, 1 lastmods moved"),
    ],
)
def test_an_inspection_that_moves_the_wrong_lastmods_gets_no_figure(after, complaint):
    with pytest.raises(BenchmarkError, match=complaint):
        site_model.check_moved({"/edited": 1, "/other": 1}, after, ["/edited"])


def test_a_command_that_loses_a_page_gets_no_figure(tmp_path):
    program("time")
    log = Logs(tmp_path, lines=100, seed=1).distinct("plain")
    case = reading.consumer("consumer", replace(log, pages=log.pages + 1))
    with pytest.raises(BenchmarkError, match="consumer: 50 pages listed, where the log has 51"):
        compare([case], repeats=1)


def test_a_refresh_may_touch_only_the_part_of_a_changed_page(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    (before / "www").mkdir(parents=True)
    for number, url in enumerate([STATIC_URLS[0], "/other"]):
        (before / f"www/{sitemaps.NAME}-pages-{number:04}.xml").write_text(url)
    changed, unchanged = sitemaps.parts(shutil.copytree(before, after) / "www")
    os.utime(changed, (0, 0))
    emitting.check_untouched(before, after)
    os.utime(unchanged, (0, 0))
    with pytest.raises(BenchmarkError, match=f"{unchanged.name} was touched"):
        emitting.check_untouched(before, after)


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        (targets.max_ratio(2), "ratio <= 2: met"),
        (targets.max_ratio(1.9), "ratio <= 1.9: MISSED"),
        (targets.max_mb(32), "MiB <= 32: MISSED"),
        (targets.max_sec(1), "s <= 1: MISSED"),
        (targets.max_figure("bytes", 1000), "bytes <= 1,000: met"),
        (targets.max_figure("bytes", 999), "bytes <= 999: MISSED"),
        (targets.min_rate(300), "lines/s >= 300: met"),
        (targets.min_rate(301), "lines/s >= 301: MISSED"),
        (targets.min_speed(0.5, "peer"), "speed >= 0.5 x peer: met"),
        (targets.min_speed(0.9, "peer"), "speed >= 0.9 x peer: MISSED"),
        (targets.min_speed(10, "skipped"), "speed >= 10 x skipped: not run"),
    ],
)
def test_each_target_is_marked_met_or_missed(target, verdict):
    case = Case("ours", Log(None, lines=600, pages=600), [], None, targets=(target,))
    peer = Result(replace(case, name="peer"), (1.0,), 1)
    ours = Result(case, (2.0,), 32.1, {"bytes": 1000})
    assert report.verdicts(ours, [peer, ours]) == verdict


def test_every_suite_runs_at_a_tiny_size(capsys, monkeypatch):
    for name in suites.PROGRAMS:
        program(name)
    installed(PYTHON_DOCS, "python3.11-doc")
    # Each costs a second, and is like another case but for its input.
    alike = (
        "sitemap-logpipe, combined",
        "emit, 500 URLs",
        "build, no inspection",
        "of 5,000 rules",
        "twelve tables, from files",
        "twelve tables, from Apache",
        "release 2f5f046",
        "ingest, ALB",
        "ingest, Caddy",
    )
    alike += tuple(f", {shape}" for shape in SHAPES.keys() - {"queries", "uuids"})
    monkeypatch.setattr(
        "tests.benchmark.__main__.compare",
        lambda cases, **how: compare([c for c in cases if not c.name.endswith(alike)], **how),
    )
    # A checkout may come without its history.
    for name in ("release", "suites.sites"):
        module = sys.modules[f"tests.benchmark.{name}"]
        monkeypatch.setattr(module, "release_command", lambda _: [TRAFFIC_SITEMAP])
    main(["--lines", "1000", "--repeats", "1"])
    printed = capsys.readouterr().out
    for name in suites.SUITES:
        assert f"## {name}\n" in printed
    for command in ("goaccess", "emit, 5,000 URLs", "the refresh", "status", "pipe to cat"):
        assert f"| {command}" in printed
    assert "- 300 slots, changed: " in printed
