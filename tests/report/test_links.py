"""The link graph: links.dot, and what the page says of it."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from emit.report.links import dot, picture
from tests.support import needs
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.inspected import Inspected
from tests.support.linked import MARKUP, linked_site, plant_markup
from tests.support.logs import HOST, line
from tests.support.origin import Origin, page, redirect
from tests.support.report import Report


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return linked_site(tmp_path_factory.mktemp("site"))


def folder_of(site):
    return site.data / "reports" / HOST


def rendered(folder):
    """The labels and the number of arrows that Graphviz draws."""
    command = [needs.program("dot"), "-Tsvg", folder / "links.dot"]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stderr == b""
    svg = ElementTree.fromstring(done.stdout)
    labels = {text.text for text in svg.iterfind(".//{*}text")}
    return labels, len(svg.findall(".//{*}g[@class='edge']"))


def test_graphviz_renders_the_graph_which_is_never_published(site):
    pages = {"/", "/a.html", "/docs/", "/docs/deep.html", "/orphan.html", "/island.html"}
    others = {"/missing.html", "/gone", "/routed.html", "/unvisited.html"}
    assert rendered(folder_of(site)) == (pages | others, 10)
    assert not list(site.www.rglob("*.dot"))


def test_the_page_names_depths_orphans_and_broken_links(site):
    report = Report(site)
    assert report.totals("depth-") == {"0": 1, "1": 3, "2": 1, "none": 2}
    assert "2 linked or listed pages were not read." in report.section("orphans")
    assert report.section("orphans").endswith("/orphan.html 3")
    assert report.urls("unread") == ["/routed.html"]
    assert report.section("broken").endswith(
        "/missing.html no such file On /, /a.html /gone 404 or 410 On /docs/"
    )
    uses = [(row["url"], row["link"]) for row in report.rows("broken-pages")]
    assert uses == [("/", "/missing.html"), ("/a.html", "/missing.html"), ("/docs/", "/gone")]
    assert len(report.csv("broken-pages.list.csv")) == 3
    assert not report.urls("unchecked-links")


def test_a_dead_link_is_checked_or_counted_as_unchecked(tmp_path):
    text = '<a href="/dead">x</a><a href="/dead-too">x</a><a href="/p0">x</a>'
    pages = {f"/p{n}": page(f"Page {'word ' * n}{text}") for n in range(8)}
    with Origin(pages | {"/": page(text)}) as origin:
        site = Inspected(tmp_path, origin, LinkGraph=1)
        site.generate(list(pages))
        report = Report(site)
        unchecked = {row["url"]: row["pages"] for row in report.rows("unchecked-links")}
        assert unchecked == {"/dead": 8, "/dead-too": 8}
        assert "0 links to repair, and 2 links not checked" in report.section("broken")
        assert "2 links Any of them may be broken. Set LinkDepth" in report.section("gaps")
        site.generate(LinkDepth=2)
    assert (Report(site).urls("broken"), Report(site).urls("unchecked-links")) == ([*unchecked], [])
    # Each page's visits are at stake once, however many of its links are broken.
    assert "18 links 8 visits" in Report(site).section("todo")


def test_every_part_keeps_to_its_limit(site, tmp_path, monkeypatch):
    for module, name, limit in (
        (dot, "MAX_PAGES", 4),
        (dot, "MAX_LINKS", 2),
        (picture, "MAX_REACHED", 3),
        (picture, "MAX_UNREACHABLE", 1),
        (picture, "MAX_BROKEN", 1),
    ):
        monkeypatch.setattr(module, name, limit)
    run(site.config, "report", "--out", tmp_path)
    assert (tmp_path / "links.dot").read_text().startswith("// 4 of 10 pages, 2 of 10 links\n")
    drawn = re.findall(r"(/\S*): ", Report(site, tmp_path).section("graph"))
    assert sorted(drawn) == ["/", "/docs/", "/docs/deep.html", "/missing.html", "/orphan.html"]

    run(site.config, "report", "--out", tmp_path, "--set", "LinkGraph=0")
    assert not (tmp_path / "links.dot").exists()
    assert 'id="graph"' not in (tmp_path / "report.html").read_text()


def test_a_site_without_a_generation_or_a_home_page_has_a_graph(tmp_path):
    site = ClockedSite(tmp_path, LinkGraph=1)
    site.visit("/program")
    run(site.config, "report")
    assert Report(site).section("depths").endswith("No page is listed.")
    site.generate()
    assert not site.heard.warnings
    assert Report(site).section("depths").endswith("No path 1")
    assert "/program" in rendered(folder_of(site))[0]


def test_urls_stay_text_in_graphviz(tmp_path):
    site = linked_site(tmp_path)
    plant_markup(site)
    assert {MARKUP, MARKUP + "\\"} < rendered(folder_of(site))[0]


def test_the_origin_and_the_log_find_broken_links_behind_redirects_and_parameters(tmp_path):
    links = "".join(f'<a href="{url}">x</a>' for url in ("/old", "/item?id=9", "/item", "/moved"))
    pages = {"/": page(links), "/item": page("Item"), "/new": page("New")}
    pages |= {"/old": redirect("/older"), "/older": redirect("/lost"), "/moved": redirect("/new")}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, LinkDepth=5)
        site.generate(["/new", line("/item?id=9", 404)])
    assert not site.warnings
    assert (
        Report(site)
        .section("broken")
        .endswith("/item?id=9 404 or 410 On / /old leads to /lost 404 or 410 On /")
    )
    assert Report(site).section("orphans").endswith("No listed page lacks a link.")
