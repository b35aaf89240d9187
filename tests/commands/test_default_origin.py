"""Pages are confirmed at SiteUrl unless the owner says otherwise."""

import socket

import pytest

from emit.cli import terminal
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support import in_process, sitemaps
from tests.support.articles import article, links
from tests.support.clocked import ClockedSite
from tests.support.logs import NOON, line, write_log
from tests.support.origin import Origin, redirect, reply
from tests.support.project import Project
from tests.support.tokens import uuids


def listed(folder, site_url) -> dict[str, str | None]:
    entries = sitemaps.entries(folder)
    return {loc.removeprefix(site_url): entry["lastmod"] for loc, entry in entries.items()}


@pytest.mark.parametrize(
    ("site", "given", "origin"),
    [
        ("https://shop.my-example.com/en/", None, "https://shop.my-example.com"),
        ("http://localhost:8000", "", "http://localhost:8000"),
        ("http://127.0.0.1", "None", "None"),
        ("https://www.example.org", None, "None"),
        ("https://shop.test", None, "None"),
        ("https://shop.test", "http://127.0.0.1", "http://127.0.0.1"),
    ],
)
def test_the_default_is_site_url_unless_its_name_is_reserved(site, given, origin):
    assert str(load_settings(Options(site=site, origin=given)).sites[0].origin) == origin


def test_a_page_that_only_members_get_is_not_listed(tmp_path):
    pages = {"/": article("home"), "/wiki/Staff": redirect("/login", 302)}
    with Origin(pages) as origin:
        project = Project(tmp_path, SiteUrl=origin.url)
        done = project.build(map(line, pages))
    assert list(listed(project.www, origin.url)) == ["/"]
    assert "no page was fetched" not in done.stdout


@pytest.mark.parametrize("has_data", [True, False])
@pytest.mark.parametrize("how", ["refuses", "hangs"])
def test_an_origin_out_of_reach_keeps_what_is_published(tmp_path, monkeypatch, how, has_data):
    monkeypatch.setattr("emit.inspect.robots._DEFAULT_ORIGIN_SEC", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if how == "hangs":
            server.listen()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        project = Project(tmp_path, SiteUrl=url, DataDir="data" * has_data)
        project.build(map(line, ["/", "/a"]), Origin="none")
        done = project.build(map(line, ["/", "/a", "/new"]))
    assert list(listed(project.www, url)) == ["/", "/a"]
    assert "cannot be reached" in done.stderr
    assert "--origin http://127.0.0.1" in done.stderr and "--origin none" in done.stderr


def test_a_folder_alone_needs_no_network_but_a_log_beside_it_does(tmp_path):
    (tmp_path / "index.html").write_text("<title>Home</title>Welcome")
    with Origin({"/": article("home")}) as origin:
        words = ["build", "--folder", tmp_path, "--site", origin.url, "--wwwroot", tmp_path / "out"]
        assert in_process.traffic_sitemap(*words).returncode == 0
        assert origin.requests == []
        log = write_log(tmp_path / "access.log", [line("/members")])
        assert in_process.traffic_sitemap(*words, log, "--now", "latest").returncode == 0
    assert list(listed(tmp_path / "out", origin.url)) == ["/"]


def test_pages_listed_from_the_log_stay_while_they_are_confirmed_and_keep_their_lastmods(tmp_path):
    pages = {"/": article("home", links("/item/1")), "/a.html": article("a")}
    pages |= {"/item/2": article("item"), "/order/7": article("order"), "/members": reply(403)}
    with Origin(pages | {(secret := uuids("/d/{}", 1)[0]): article("d")}) as origin:
        project = Project(tmp_path, SiteUrl=origin.url, InspectionsPerSecond=0)
        (project.www / "a.html").write_text("<title>A</title>An old file")
        project.build(
            map(line, [*pages, secret]), Origin="none", now="2030-01-01", VisitTimeoutSec=10**9
        )
        before = listed(project.www, origin.url)
        assert before["/a.html"] and before.keys() == pages.keys()
        project.emit(now="2030-01-02", MaxInspectionSec=0, VisitTimeoutSec=10**9)
        assert listed(project.www, origin.url) == before
        project.emit(now="2030-01-03", VisitTimeoutSec=10**9)
    assert listed(project.www, origin.url) == {u: before[u] for u in ("/", "/a.html", "/item/2")}
    assert {"/order/7", secret}.isdisjoint(origin.asked())
    assert sitemaps.entries(project.www, "delta") == {}


def test_refreshes_alone_finish_the_confirming_and_withdraw_what_has_no_proof(tmp_path):
    pages = {"/": article("home", links("/a")), "/a": article("a"), "/order/7": article("order")}
    with Origin(pages) as origin:
        site = ClockedSite(tmp_path, Origin="none", InspectionsPerSecond=0)
        site.visit(*pages)
        site.generate()
        site.configure(Origin=origin.url, MaxInspectionSec=0)
        site.generate()
        assert site.paths() == sorted(pages)
        assert not site.refresh(after=20).needs_generation
        site.refresh(after=20)
    assert site.paths() == ["/", "/a"]
    assert "/order/7" not in origin.asked()


def test_a_long_inspection_says_how_far_it_is_without_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "_FIRST_LINE_SEC", 0)
    with Origin({f"/{name}": article(name) for name in "abcd"}) as origin:
        project = Project(tmp_path, SiteUrl=origin.url, InspectionsPerSecond=0)
        done = project.build(line(url, at=NOON) for url in origin.pages)
    assert f"Inspecting {origin.url.removeprefix('http://')}: 25%, about " in done.stdout
