"""Following links, and click depth."""

import pytest

from tests.support.in_process import emit
from tests.support.inspected import Inspected
from tests.support.logs import NOON
from tests.support.origin import Origin, page, redirect
from tests.support.project import Project


def linking(name, *hrefs, **more):
    return page(name + "".join(f'<a href="{href}">more</a>' for href in hrefs), **more)


@pytest.fixture
def site(tmp_path):
    pages = {
        "/": linking("Home", "a#top", "/old", "/hidden", "/broken", "//other.example/x", "/x.css"),
        "/a": linking("A", "/b", "/shut/x", "/wp-admin/", "/?logout=1", "mailto:a@example.com"),
        "/b": page('B<a rel="ugc NoFollow" href="/unfollowed">x</a><a href=c>c</a>'),
        "/c": linking("C", "/unfollowed", head='<meta name="robots" content="nofollow">'),
        "/old": redirect("/new"),
        "/new": linking("New", "/unfollowed", x_robots_tag="nofollow"),
        "/hidden": linking("Hidden", "/behind", x_robots_tag="noindex"),
        "/behind": page("Behind"),
        "/unfollowed": page("Unfollowed"),
        "/orphan": page("Orphan"),
    }
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, LinkDepth=10, PriorityMethod="depth")
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /shut/\n")
        yield site


def test_links_lead_from_the_home_page_to_what_the_rules_allow(site):
    site.generate(["/orphan"])
    depths = {"/": "1.00", "/a": "0.50", "/new": "0.50", "/b": "0.30", "/behind": "0.30"}
    assert site.priorities() == depths | {"/c": "0.20", "/orphan": "0.20"}
    assert sorted(site.origin.asked()) == sorted([*site.paths(), "/old", "/hidden", "/broken"])
    assert site.column("depth")["/orphan"] is None


def test_linked_pages_stay_while_the_origin_is_down_and_go_with_their_link(site):
    site.generate()
    site.origin.pages["/b"] = linking("B, rewritten", "/orphan")
    site.generate(now=NOON + 60)
    assert site.paths() == ["/", "/a", "/b", "/behind", "/new", "/orphan"]
    assert site.paths("delta") == ["/b", "/orphan"]
    site.origin.stop()
    assert site.generate(now=NOON + 120).listed == 6


def test_depth_and_budget_bound_the_crawl(site):
    site.generate(LinkDepth=1)
    assert site.paths() == ["/", "/a"]
    site.generate(MaxLinkedUrls=5)
    assert site.paths() == ["/", "/a", "/b"]
    assert "MaxLinkedUrls=5" in site.warnings[0]


def test_pages_that_were_read_without_their_links_are_read_again(tmp_path):
    pages = {"/": linking("Home", "/a", etag='"1"'), "/a": page("A")}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin)
        site.generate(["/"])
        site.generate(LinkDepth=1)
    assert (site.paths(), site.paths("delta")) == (["/", "/a"], [])


def test_without_an_origin_only_a_file_vouches_for_a_link(tmp_path):
    project = Project(tmp_path, LinkDepth=3)
    (project.www / "index.html").write_text("<a href=a.html?x=1>a</a><a href=missing.html>b</a>")
    (project.www / "a.html").write_text("<base href=/sub/><a href=b.html>b</a><a href=/index.html>")
    (project.www / "sub").mkdir()
    (project.www / "sub/b.html").write_text("B")
    emit(project.config)
    assert project.paths() == ["/", "/a.html", "/sub/b.html"]


@pytest.mark.with_report
def test_on_iis_a_link_leads_to_its_page_in_any_case(tmp_path):
    pages = {
        "/": linking("Home", "/DOCS/a?from=home", "/Old", "/shop/Default.htm"),
        "/Docs/A": linking("A", "/C", "/unvisited"),
        "/old": redirect("/B"),
        **{url: page(url) for url in ("/b", "/c", "/Shop/", "/unvisited")},
    }
    log = ["#Software: Microsoft Internet Information Services 10.0"]
    log += ["#Fields: date time cs-method cs-uri-stem cs-uri-query sc-status"]
    log += [f"2025-03-10 12:00:00 GET {url} - 200" for url in pages if url != "/unvisited"]
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, LinkGraph=1)
        site.generate(log)
        depths = {"/": 0, "/Docs/A": 1, "/Shop/": 1, "/b": 1, "/c": 2}
        assert {url: site.column("depth")[url] for url in site.paths()} == depths
        assert '"/Docs/A" -> "/c"' in next(site.data.rglob("links.dot")).read_text()

        # A known page in another case takes none of the budget.
        origin.pages["/"] = linking("Home", "/DOCS/a", "/B")
        site.generate(now=NOON + 1, LinkDepth=2, MaxLinkedUrls=1)
    assert "/unvisited" in site.paths()
