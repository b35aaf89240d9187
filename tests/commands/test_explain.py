"""`explain` and `emit --dry-run`."""

import json
import os
import re

import pytest

from emit.core.workspace import side_workspace
from emit.tools.explain.url import Explainer
from logpipe.datadir import DataDir
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from logpipe.spelling import undo_log_escapes
from tests.support import sitemaps
from tests.support.in_process import run
from tests.support.logs import DAY, GOOGLEBOT, NOON, SITE, line
from tests.support.machine import tree
from tests.support.needs import shared
from tests.support.project import Project

LOGS = {
    "logs/blog-combined.log": "",
    "logs/wordpress-combined.log": "",
    "logs/shop-nginx.log": "",
    "logs/vhost-combined.log": "www.varonathe.org",
    "iis/iis80.log": "",
    "iis/iis85.log": "",
    "iis/iis10-custom-field.log": "",
}


def requested(log) -> set[str]:
    text = log.read_text("latin-1")
    if "#Fields" not in text:
        return set(map(undo_log_escapes, re.findall(r'"[A-Z]+ (/\S*) HTTP', text)))
    stems = re.findall(r" [A-Z]+ (/\S*) (\S+)", text)
    return {
        p.replace("%", "%25").replace("+", "%20") + (f"?{q}" if q != "-" else "") for p, q in stems
    }


@pytest.mark.parametrize("name", LOGS)
def test_explain_agrees_with_the_sitemap_on_every_request_of_a_real_log(tmp_path, name):
    log = shared(f"data/{name}")
    # So little memory gets one DuckDB thread, which is quicker at single lookups.
    project = Project(tmp_path, Aliases=LOGS[name], MergeCacheMemoryMB=256)
    run(project.config, "build", log, "--now=latest")
    published, gone = set(sitemaps.entries(project.www)), set(sitemaps.entries(project.www, "404"))
    settings = load_settings(Options(project.config))
    accounted_for = set()
    with side_workspace(settings) as work:
        explainer = Explainer(work, DataDir(project.data), settings.sites[0])
        # Thousands of lookups are quicker in memory.
        explainer._urls = work.table("urls", f"FROM {explainer._urls}")
        explainer._inspected = work.table("inspected", f"FROM {explainer._inspected}")
        for found in map(explainer.explain, requested(log)):
            # These two show that the catalog and the files disagree.
            assert found.reason != "not published yet"
            assert "Due to go" not in found.facts
            assert found.is_listed == (found.url in published) == (found.reason is None)
            assert ("-404-" in found.facts.get("Part", "")) == (found.url in gone)
            assert found.facts["To change"]
            accounted_for.add(found.url if found.is_listed else found.listed_as)
    assert accounted_for - {None} == published


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("site"), VisitTimeoutSec=DAY * 10)
    (project.folder / "disallow.txt").write_text("# Ours\nDisallow: /d\nDisallow: /drafts/\n")
    (project.folder / "normalization.txt").write_text("\n/p id\n")
    (project.www / "robots.txt").write_text(
        "User-agent: other\nDisallow: /hidden/long\n\nUser-agent: *\nDisallow: /hidden/\n"
    )
    (project.www / "a.html").write_text("<p>A")
    (project.www / "copy.html").write_text('<link rel="canonical" href="/a.html"><p>A')
    os.utime(project.www / "a.html", (NOON - DAY, NOON - DAY))
    targets = ["/a.html", "/a.html?x=1", "/copy.html", "/drafts/1", "/hidden/long", "/p?id=1&y=2"]
    lines = [*map(line, targets), line("/a.html", agent=GOOGLEBOT), *[line("/gone", 404)] * 2]
    project.build([*lines, line("/old", at=NOON - DAY * 10 - 1)])
    project.ingest([line("/late")])
    return project


def explained(project, url) -> str:
    return " ".join(run(project.config, "explain", url).stdout.split())


def test_a_listed_page_comes_with_all_its_facts(project):
    said = explained(project, "HTTP://WWW.example.com/x/../%61.html?utm_source=x#top")
    for fact in (
        f"{SITE}/a.html: listed Spelled: /a.html",
        "3 by people, 1 by crawlers, 2 of them to duplicates",
        "Last status: 200 at 2025-03-10 12:00:00 UTC",
        "Expiry: 2025-03-20 12:00:00 UTC",
        "lastmod: 2025-03-09 12:00:00 UTC (file time)",
        "Priority: 0.75",
        "-pages-0001.xml",
        "Disallow: /a.html$",
    ):
        assert fact in said


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("/drafts/1", r"left out: disallow.txt Rule: \S+disallow.txt:3: Disallow: /drafts/ "),
        ("/drafts/unseen", r"disallow.txt:3"),
        ("/hidden/long", r"left out: robots.txt Rule: \S+robots.txt:5: Disallow: /hidden/ "),
        ("/old", r"no recent visit Rule: \S+config.ini:5: VisitTimeoutSec=864000"),
        ("/copy.html", "Canonical: /a.html .*Stands for: /a.html, which is listed"),
        ("/a.html?unseen=1", "Stands for: /a.html, which is listed"),
        ("/p?id=1", r": listed .*normalization.txt:2"),
        ("/gone", "left out: 404 or 410 .*-404-0001.xml"),
        ("/style.css", r"left out: asset Rule: \S+files.toml:\d+: css .*not stored"),
        ("/r?reset_token=1", r"secret parameter Rule: \S+parameters.toml:\d+: \*token"),
        ("/en/cart/", r"left out: cart Rule: \S+paths.toml:\d+: cart .*Allow"),
        ("/a.html/", "never seen .*Similar: /a.html is listed"),
        ("/nowhere", "left out: never seen"),
        ("/late", "not decided yet .*1 since the emitter last ran"),
        ("https://other.example/", "left out: other host .*Aliases"),
        ("/\x1b[2J'; --", "malformed URL"),
    ],
)
def test_the_deciding_rule_is_named_with_its_place(project, url, pattern):
    said = explained(project, url)
    assert re.search(pattern, said), said
    assert "\x1b" not in said


def test_a_new_rule_and_a_lost_sitemap_are_named(tmp_path):
    project = Project(tmp_path)
    run(project.config, "build", project.log([line("/a"), line("/b")]), "--now=latest")
    (project.folder / "disallow.txt").write_text("Disallow: /a\n")
    assert re.search(r"listed Rule: \S+disallow.txt:1.*Due to go", explained(project, "/a"))
    for file in project.www.iterdir():
        file.unlink()
    assert "Run emit" in explained(project, "/b")


def test_an_empty_sitemap_is_explained_too(tmp_path):
    project = Project(tmp_path)
    (project.www / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    run(project.config, "build", project.log([line("/a")]), "--now=latest")
    found = json.loads(run(project.config, "explain", "/a", "--json").stdout)
    assert (found["is_listed"], found["reason"]) == (False, "robots.txt")
    assert "published nothing" in found["facts"]["Warning"]


def test_a_dry_run_touches_nothing_and_foretells_the_real_one(tmp_path):
    project = Project(tmp_path)
    page = project.www / "a.html"
    page.write_text("<p>One")
    os.utime(page, (NOON - DAY, NOON - DAY))
    project.build(map(line, ["/a.html", "/b&c", "/same"]))
    project.ingest([line("/new"), line("/b&c", 410, at=NOON + 1)])
    page.write_text("<p>Two")
    os.utime(page, (NOON, NOON))
    before = tree(tmp_path)
    said = run(project.config, "emit", "--dry-run", "--now=latest").stdout.splitlines()
    assert tree(tmp_path) == before
    assert said[:3] == [
        f"+ {SITE}/new",
        f"~ {SITE}/a.html  (lastmod 2025-03-09T12:00:00+00:00 to 2025-03-10T12:00:00+00:00)",
        f"- {SITE}/b&c  (404 or 410)",
    ]
    assert run(project.config, "emit", "--now=latest", "--quiet").output == ""
    again = run(project.config, "emit", "--dry-run", "--now=latest").stdout
    assert "0 added, 0 removed, 0 changed, 0 reprioritised" in again
