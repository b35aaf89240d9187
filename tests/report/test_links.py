"""The link graph: links.dot, and what the page says of it."""

import html
import re
import subprocess
from xml.etree import ElementTree

import pytest

from emit.output.report.links import dot, survey, tree
from tests.support import needs
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.inspected import Inspected
from tests.support.linked import MARKUP, linked_site, plant_markup
from tests.support.logs import HOST, line
from tests.support.origin import Origin, page, redirect


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return linked_site(tmp_path_factory.mktemp("site"))


def folder_of(site):
    return site.data / "reports" / HOST


def section(folder, name):
    text = (folder / "report.html").read_text()
    inside = re.search(rf'<section id="{name}".*?</p>(.*?)</section>', text, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", inside)).split())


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
    folder = folder_of(site)
    caveat = "The links of 1 page have not been read"
    assert section(folder, "depths").endswith("Home page 1 1 click 3 2 clicks 1 No path 2")
    assert section(folder, "orphans").startswith(caveat)
    assert section(folder, "orphans").endswith("are read. /orphan.html 3")
    assert section(folder, "broken") == (
        "/missing.html no such file On /, /a.html /gone 404 or 410 On /docs/"
    )


def test_every_part_keeps_to_its_limit(site, tmp_path, monkeypatch):
    for module, name, limit in (
        (dot, "MAX_PAGES", 4),
        (dot, "MAX_LINKS", 2),
        (survey, "BROKEN_ROWS", 1),
        (survey, "HOLDERS", 1),
        (tree, "MAX_REACHED", 3),
        (tree, "MAX_STRAYS", 1),
        (tree, "MAX_BROKEN", 1),
    ):
        monkeypatch.setattr(module, name, limit)
    run(site.config, "report", "--out", tmp_path)
    assert (tmp_path / "links.dot").read_text().startswith("// 4 of 10 pages, 2 of 10 links\n")
    assert section(tmp_path, "broken") == "/missing.html no such file On / and 1 more"
    drawn = re.findall(r"(/\S*): ", section(tmp_path, "graph"))
    assert sorted(drawn) == ["/", "/docs/", "/docs/deep.html", "/missing.html", "/orphan.html"]

    run(site.config, "report", "--out", tmp_path, "--set", "LinkGraph=0")
    assert not (tmp_path / "links.dot").exists()
    assert 'id="graph"' not in (tmp_path / "report.html").read_text()


def test_a_site_without_a_generation_or_a_home_page_has_a_graph(tmp_path):
    site = ClockedSite(tmp_path, LinkGraph=1)
    site.visit("/program")
    run(site.config, "report")
    assert section(folder_of(site), "depths") == "No page is listed."
    site.generate()
    assert not site.heard.warnings
    assert section(folder_of(site), "depths").endswith("No path 1")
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
    assert section(folder_of(site), "broken") == (
        "/item?id=9 404 or 410 On / /old leads to /lost 404 or 410 On /"
    )
    assert section(folder_of(site), "orphans") == "No visited page lacks a link."
