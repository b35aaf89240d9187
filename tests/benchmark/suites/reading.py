"""Suites that read logs, beside mawk and GoAccess."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tests.benchmark import cdn_lines
from tests.benchmark.measure import BenchmarkError, Case
from tests.benchmark.shapes import ALLOW_LINES, NORMALIZATION, SHAPES
from tests.benchmark.suites.checks import (
    check_ring,
    check_sitemaps,
    count_listed,
    emit_untimed,
    expect,
)
from tests.benchmark.targets import CONSUMER_MEMORY, EMITTER_MEMORY, max_ratio, min_speed
from tests.benchmark.traffic import SITE, combined_line, host_names, tagged_line
from tests.support.commands import LOGPIPE, TRAFFIC_SITEMAP

ROBOTS = Path(__file__).parent.with_name("robots.txt")
HOSTS = 50


def mawk(log, name="mawk") -> Case:
    def check(log, folder):
        if int((folder / "output").read_text()) < log.pages // 2:
            raise BenchmarkError("it has not counted the log's URLs")

    return Case(name, log, ["mawk", "$9==200{c[$7]++}END{print length(c)}", log.path], check)


def goaccess(log) -> Case:
    def check(log, folder):
        report = json.loads((folder / "report.json").read_text(errors="replace"))
        expect("lines read", report["general"]["valid_requests"], log.lines)

    options = ["--no-global-config", "--no-progress", "--log-format=COMBINED", "-o", "report.json"]
    return Case("goaccess", log, ["goaccess", log.path, *options], check, once=True)


def consumer(name, log, *targets) -> Case:
    command = [LOGPIPE, "--site", SITE, "--data", "data"]
    return Case(name, log, command, check_ring, piped=True, targets=(*targets, CONSUMER_MEMORY))


def ingest(name, log, *targets) -> Case:
    command = [TRAFFIC_SITEMAP, "ingest", log.path, "--site", SITE, "--data", "data"]
    return Case(name, log, command, check_ring, targets=targets)


def build(name, log, *targets, robots=True, allow="") -> Case:
    def prepare(folder):
        (folder / "www").mkdir()
        (folder / "names.txt").write_text(NORMALIZATION)
        (folder / "allow.txt").write_text(allow)
        if robots:
            shutil.copy(ROBOTS, folder / "www")

    command = [TRAFFIC_SITEMAP, "build", log.path, "--site", SITE, "--wwwroot", "www"]
    command += ["--set", "NormalizationFile=names.txt", "--set", "DisallowFile=allow.txt"]
    return Case(name, log, command, check_sitemaps, prepare, targets=(*targets, EMITTER_MEMORY))


@contextmanager
def zipf(logs):
    """A busy site's mixed traffic, with ids in its URLs, read from a file and from a pipe."""
    combined, tagged = logs.busy("ids", combined_line, tagged_line)
    yield [
        mawk(combined),
        goaccess(combined),
        ingest("ingest", combined, max_ratio(1.5), min_speed(10, "goaccess")),
        consumer("sitemap-logpipe, combined", combined, max_ratio(2.5)),
        consumer("sitemap-logpipe, tagged", tagged, max_ratio(3)),
    ]


@contextmanager
def distinct(logs):
    """A new URL with an id on every line, through the pipe and all the way to sitemaps."""
    log = logs.distinct("ids")
    yield [
        mawk(log),
        consumer("sitemap-logpipe, combined", log),
        build("build", log, max_ratio(3.5), robots=False),
        build("build, 30 robots.txt rules", log, max_ratio(3.5)),
    ]


@contextmanager
def shapes(logs):
    """Each shape of URL: half the busy traffic through the pipe, and a build of distinct URLs."""
    cases = []
    for shape in SHAPES:
        (busy,), new = logs.busy(shape, combined_line, share=0.5), logs.distinct(shape)
        allow = ALLOW_LINES.get(shape, "")
        piped = consumer(f"pipe, {shape}", busy, *([max_ratio(3.5)] if shape == "queries" else []))
        piped = replace(piped, check=partial(_check_with_rules, allow))
        for case in (piped, build(f"build, {shape}", new, max_ratio(3.5), allow=allow)):
            cases += [mawk(case.log, f"mawk for {case.name}")]
            cases += [replace(case, yardstick=cases[-1].name)]
    yield cases


def _check_with_rules(allow, log, folder) -> None:
    (folder / "disallow.txt").write_text(allow)
    (folder / "normalization.txt").write_text(NORMALIZATION)
    check_ring(log, folder)


@contextmanager
def formats(logs):
    """The same traffic at a quarter of the size, in other formats, and spread over many hosts."""
    as_text = {
        "combined": combined_line,
        "ALB": cdn_lines.alb_line,
        "CloudFront": cdn_lines.cloudfront_line,
    }
    as_json = {
        "Cloudflare": cdn_lines.cloudflare_line,
        "Caddy": cdn_lines.caddy_line,
        "nginx JSON": cdn_lines.nginx_json_line,
    }
    spellings = as_text | as_json
    named = dict(zip(spellings, logs.busy("ids", *spellings.values(), share=0.25), strict=True))
    (spread,) = logs.busy("ids", tagged_line, share=0.25, hosts=(hosts := _hosts(logs)))

    def configure(folder):
        sites = "".join(f"[{h}]\nSiteUrl=https://{h}\nwwwroot={h}\n" for h in host_names(hosts))
        (folder / "config.ini").write_text(f"DataDir=data\n{sites}")
        for host in host_names(hosts):
            (folder / host).mkdir()

    def check_hosts(log, folder):
        emit_untimed(folder / "config.ini")
        expect("pages listed", sum(count_listed(folder / h) for h in host_names(hosts)), log.pages)

    piped = consumer(f"pipe, tagged, {hosts} hosts", spread, max_ratio(4))
    yield [
        mawk(named["combined"]),
        *(ingest(f"ingest, {name}", named[name]) for name in as_text),
        *(ingest(f"ingest, {name}", named[name], max_ratio(3)) for name in as_json),
        consumer("pipe, Caddy", named["Caddy"]),
        replace(
            piped, command=[LOGPIPE, "--config", "config.ini"], check=check_hosts, prepare=configure
        ),
    ]


def _hosts(logs) -> int:
    return max(2, min(HOSTS, logs.lines // 10_000))
