"""A site with no news gets no refresh, and every kind of news gets one."""

import json
import os
import time
from dataclasses import replace

import pytest

from emit.core import workspace
from emit.run.reporting import follow_alerts
from emit.run.service.edits import Edits
from emit.run.service.schedule import REFRESH_SEC, Step
from emit.run.service.sites import Sites
from emit.store.catalog import Table
from logpipe.ring.reader import live_segments, replaced_ids
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY, HOST, SITE, iso
from tests.support.origin import Origin, page, reply

OTHER = "other.example.com"


class Served:
    """The service's work on its sites, pass by pass, on clocks that the test moves."""

    def __init__(self, site, monkeypatch):
        self.site, self.skipped_sec, self.stepped_sec = site, 0, 0
        self.workspaces, self.refreshed, self.generated = 0, [], []
        self.errors_expected = False
        # The wall clock stands still between passes, or real seconds would decide a test at a
        # deadline. The monotonic one must run, since the fetcher sleeps by it.
        wall, monotonic, opened = int(time.time()), time.monotonic, workspace.open_workspace

        def counted(*arguments):
            self.workspaces += 1
            return opened(*arguments)

        def fail(error):
            if not self.errors_expected:
                raise error

        monkeypatch.setattr(time, "time", lambda: wall + self.skipped_sec + self.stepped_sec)
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + self.skipped_sec)
        monkeypatch.setattr(workspace, "open_workspace", counted)
        self.run = replace(site.context(), now=None, is_service=True)
        self.sites = Sites(
            self.run,
            lambda done: self.generated.extend(result.site.key for result in done.sites),
            lambda one, _: self.refreshed.append(one.key),
            fail,
            time.monotonic,
        )

    def after(self, seconds=2 * REFRESH_SEC) -> list[str]:
        """Return the sites that were refreshed."""
        self.skipped_sec += seconds
        self.site.now = int(time.time())
        self.workspaces, self.refreshed, self.generated = 0, [], []
        if due := self.sites.due(Step.GENERATE):
            self.sites.generate(due)
        self.sites.refresh(after_generation=bool(due))
        return self.refreshed

    def settled(self):
        for _ in range(8):
            if not self.after(120) and not self.generated:
                return self
        pytest.fail("It never becomes idle.")


@pytest.fixture
def serve(monkeypatch):
    return lambda site: Served(site, monkeypatch).settled()


@pytest.fixture
def site(site):
    site.now = int(time.time()) - 60
    for url in ("/a.html", "/b.html"):
        site.write(url, f"The first text of {url}")
    site.visit("/a.html", "/b.html")
    return site


@pytest.fixture
def two(site):
    (site.folder / "other").mkdir()
    sections = f"[one]\nSiteUrl={SITE}\n[other]\nSiteUrl=https://{OTHER}\nwwwroot=other\n"
    site.configure(PingSearchEngines=0)
    shared = site.config.read_text().replace(f"SiteUrl={SITE}\n", "")
    site.config.write_text(f"[DEFAULT]\n{shared}{sections}")
    site.visit("/x", host=OTHER)
    return site


def test_idle_sites_open_no_workspace_and_traffic_wakes_only_its_own_site(two, serve):
    served = serve(two)
    assert (served.after(), served.workspaces) == ([], 0)
    two.visit("/style.css", content_type="text/css")
    two.visit("/a.html", agent="traffic-sitemap/1.0")
    assert (served.after(), served.workspaces) == ([], 0)
    two.visit("/new")
    assert served.after() == [HOST]
    assert two.paths("delta") == ["/new"]
    assert served.after() == []


def test_a_site_that_was_never_visited_costs_nothing_until_it_is(tmp_path, serve):
    site = ClockedSite(tmp_path)
    served = serve(site)
    assert (served.after(3600), served.workspaces) == ([], 0)
    site.visit("/a")
    served.settled()
    assert site.paths() == ["/a"]


def test_one_sites_compaction_costs_the_other_no_generation_and_no_visit(two, serve):
    served = serve(two)
    for number in range(4):
        two.visit(f"/x{number}", host=OTHER)
    served.after()
    two.visit("/before")
    served.after()
    served.sites.generate(served.run.settings.sites[1:])
    assert any(map(replaced_ids, live_segments(served.run.data.ring)))
    assert HOST not in served.after()
    two.visit("/after")
    assert HOST in served.after()
    assert two.paths("delta") == ["/after", "/before"]


def test_a_visit_that_is_compacted_before_its_refresh_is_not_lost(two, serve):
    served = serve(two)
    for number in range(4):
        two.visit(f"/new{number}")
    served.sites.generate(served.run.settings.sites[1:])
    served.settled()
    assert len(two.paths()) == 6


def test_an_unwatched_edit_enters_the_delta_and_leaves_it_on_time(site, serve):
    site.configure(DeltaWindowSec=3000)
    served = serve(site)
    site.write("/a.html", "Another text")
    served.after()
    assert site.paths("delta") == ["/a.html"]
    assert served.after(2000) == []
    assert served.after(1000) == []
    assert site.paths("delta") == ["/a.html"]  # The window includes its last second.
    assert served.after(REFRESH_SEC) == [HOST]
    assert site.paths("delta") == []


def test_an_article_leaves_the_news_on_time(site, serve):
    site.configure(Extensions="news")
    dated = iso(site.now - 2 * DAY + 3000)
    article = {"@type": "NewsArticle", "headline": "Rain", "publisher": "Daily", "inLanguage": "en"}
    facts = json.dumps(article | {"datePublished": dated})
    site.write("/a.html", "It rains", f'<script type="application/ld+json">{facts}</script>')
    served = serve(site)
    assert (served.after(2000), site.paths("news")) == ([], ["/a.html"])
    served.after(1000)
    assert site.paths("news") == []


def test_a_refused_notification_is_sent_again(site, engines, serve):
    served = serve(site)
    engines.answers.append(503)
    site.write("/a.html", "Another text")
    served.after()
    served.after()
    assert engines.batches()[-1] == ["/a.html"]
    assert served.after() == []


@pytest.mark.parametrize("name", ["*-pages-0001.xml", "trafficbasedsspsitemap.xml", "*.txt"])
def test_what_a_deploy_removes_is_put_back(site, serve, name):
    site.configure(WriteToRobots=0)
    served = serve(site)
    (file,) = site.www.glob(name)
    file.unlink()
    served.after()
    assert file.exists()


def test_a_damaged_catalog_is_repaired(site, serve):
    served = serve(site)
    served.errors_expected = True
    site.catalog().file(Table.URLS).write_bytes(b"rubbish")
    served.settled()
    assert list(site.catalog().folder.glob("urls.*.damaged-*"))


def test_a_clock_that_goes_back_is_noticed(site, serve):
    served = serve(site)
    served.stepped_sec = -7200
    served.settled()
    assert any("clock has gone back" in warning for warning in site.heard.warnings)


def test_an_origin_is_asked_only_for_robots_txt_until_that_changes_or_a_page_is_due(
    tmp_path, serve
):
    with Origin({f"/{name}": page(f"All about {name}") for name in "abc"}) as origin:
        site = ClockedSite(tmp_path, now=int(time.time()), Origin=origin.url)
        site.configure(InspectionsPerSecond=0)
        site.visit("/a", "/b", "/c")
        served = serve(site)
        origin.requests.clear()
        assert served.after(700) == []
        assert [request.target for request in origin.requests] == ["/robots.txt"]
        origin.pages["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /a\n")
        served.after(700)
        served.settled()
        assert site.paths() == ["/b", "/c"]
        origin.pages["/b"] = page("Something else altogether")
        served.after(20 * 3600)
        assert (served.generated, site.paths("delta")) == ([], ["/b"])


def test_a_first_inspection_goes_on_without_a_pause_and_status_follows_it(tmp_path, monkeypatch):
    urls = [f"/{first}{second}" for first in "abcdefgh" for second in "abcdefgh"]

    def slowly(request):
        served.skipped_sec += 2
        return page(f"All about {request.target}")

    with Origin(dict.fromkeys(urls, slowly)) as origin:
        site = ClockedSite(tmp_path, now=int(time.time()), Origin=origin.url)
        site.configure(InspectionsPerSecond=0)
        site.visit(*urls)
        served = Served(site, monkeypatch)
        monkeypatch.setattr("emit.run.news._MAX_NEW_RECORDS_BYTES", 0)
        served.after(0)
        done = len(site.paths())
        assert 0 < done < len(urls)
        assert not site.heard.warnings
        progress = f"First inspection: {done} of 64 pages ({100 * done // 64}%); "
        shown = site.run("status", InspectionsPerSecond=0.5).stdout
        assert f"{progress}{2 * (64 - done)} seconds of fetching left" in shown
        (figures,) = json.loads(site.run("status", "--json").stdout)["sites"]
        assert (figures["inspected"], figures["never_inspected"]) == (done, 64 - done)
        assert served.after(0) == [HOST]
        served.after(0)
        served.after(0)
        assert site.paths() == urls
        assert sorted(origin.asked()) == urls


def test_an_edited_robots_txt_concerns_only_its_own_site(two):
    edits = Edits(two.context().settings)
    (two.folder / "other/robots.txt").write_text("User-agent: *\n")
    assert edits.poll() == (False, {OTHER})
    edits = Edits(two.context().settings)
    os.utime(two.config, (0, 0))
    assert edits.poll() == (True, set())


@pytest.mark.with_report
def test_a_verdict_is_worked_out_again_only_if_its_site_or_the_machine_has_changed(site):
    site.generate()
    run, report = site.context(), next(site.data.rglob("*.html"))
    shown = follow_alerts(run)
    (site.www / "trafficbasedsspsitemap.xml").unlink()
    follow_alerts(run, (), shown)
    assert "is missing" not in report.read_text()
    follow_alerts(run, [HOST], shown)
    assert "is missing" in report.read_text()
