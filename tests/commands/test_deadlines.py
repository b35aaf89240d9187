"""No server can hold up a command by sending a response that never ends."""

import pytest

from logpipe.rules.agents import CRAWLERS
from tests.support.articles import article
from tests.support.logs import SITE, line
from tests.support.origin import Origin
from tests.support.project import Project
from tests.support.stalling import BEFORE_THE_BODY, PROCESSING, STALLS

LATE = "no complete answer in 0.5 seconds"


def each(stalls):
    return pytest.mark.parametrize("stall", stalls.values(), ids=stalls)


@pytest.fixture(autouse=True)
def short_deadlines(monkeypatch):
    for name in (
        "emit.inspect.origin.FETCH_SEC",
        "emit.inspect.robots._DEFAULT_ORIGIN_SEC",
        "emit.sources.fetch._FETCH_SEC",
        "emit.publish.notify.engines._REQUEST_SEC",
        "emit.run.crawler_ranges._FETCH_SEC",
    ):
        monkeypatch.setattr(name, 0.5)


@each(STALLS)
def test_robots_txt(tmp_path, stall):
    with Origin({"/robots.txt": stall, "/": article("home")}) as origin:
        project = Project(tmp_path, Origin=origin.url)
        done = project.build([line("/")], exit_code=1)
    assert "gives no readable answer for robots.txt" in done.stderr
    assert origin.asked() == []


def test_robots_txt_at_the_default_origin(tmp_path):
    with Origin({"/robots.txt": PROCESSING}) as origin:
        done = Project(tmp_path, SiteUrl=origin.url).build([line("/")], exit_code=1)
    assert f"cannot be reached ({LATE})" in done.stderr and "--origin none" in done.stderr


@each(STALLS)
def test_a_page(tmp_path, stall):
    with Origin({"/": article("home"), "/slow": stall}) as origin:
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        project.build(map(line, ["/", "/slow"]))
    assert "/slow" in origin.asked()
    assert project.paths() == ["/"]


@each(STALLS)
@pytest.mark.parametrize("is_on_site", [True, False])
def test_a_source(tmp_path, stall, is_on_site):
    with Origin({"/": article("home")}) as origin, Origin() as other:
        (origin if is_on_site else other).pages["/map"] = stall
        url = f"{SITE if is_on_site else other.url}/map"
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        done = project.build([line("/")], ImportSitemaps=url, exit_code=1)
    assert f"{url}: cannot be fetched ({LATE}). Check the address" in done.stderr
    assert project.paths() == ["/"]


@each(BEFORE_THE_BODY)
def test_indexnow_and_a_ping(tmp_path, stall):
    with Origin(fallback=stall) as engine:
        addresses = {"IndexNowEndpoint": f"{engine.url}/indexnow", "PingUrls": f"{engine.url}/ping"}
        project = Project(tmp_path, PingSearchEngines=1, **addresses)
        project.build([line("/")])
        (project.www / "new.html").write_text("<title>New</title>A new page")
        done = project.build(map(line, ["/", "/new.html"]), PingUrls=f"{engine.url}/other")
    assert f"IndexNow cannot be reached ({LATE})" in done.stderr
    assert f"{engine.url}/other cannot be reached ({LATE})" in done.stderr


def test_the_crawlers_ranges(tmp_path, monkeypatch):
    with Origin(fallback=PROCESSING) as engine:
        for name, crawler in CRAWLERS.items():
            monkeypatch.setitem(CRAWLERS, name, crawler._replace(ranges=engine.url))
        done = Project(tmp_path).build([line("/")], VerifyCrawlers=1)
    assert f"could not be updated ({engine.url}: {LATE})" in done.stderr
