"""What the lists hold, and what the page admits that it does not know."""

import json

from emit.report import week
from emit.run.reporting import follow_alerts
from emit.store.catalog import Table
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.inspected import Inspected
from tests.support.logs import DAY, GOOGLEBOT, SITE, iso, line
from tests.support.origin import Origin, page
from tests.support.report import Report

BINGBOT = "Mozilla/5.0 (compatible; bingbot/2.0)"


def status_causes(site):
    done = run(site.config, "status", "--json", "--now", iso(site.now))
    return [alert["cause"] for alert in json.loads(done.stdout)["alerts"]]


def test_the_verdict_is_that_of_status_as_alerts_come_and_go(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a.html", agent=GOOGLEBOT)
    site.start("/a.html")
    before = Report(site)
    assert "All is well" in before.section("verdict") and not status_causes(site)

    for file in site.www.glob("*.xml"):
        file.unlink()
    follow_alerts(site.context())
    (cause,) = status_causes(site)
    assert cause in Report(site).section("verdict") and "All is well" not in Report(site).text
    assert Report(site).data == before.data

    site.refresh()  # That puts the files back.
    follow_alerts(site.context())
    assert "All is well" in Report(site).section("verdict")
    written = before.page.stat().st_ino
    site.now += 60
    follow_alerts(site.context())
    assert before.page.stat().st_ino == written

    site.now += 19 * DAY
    run(site.config, "report", "--now", iso(site.now))
    assert "Generations are overdue." in status_causes(site)
    assert all(cause in Report(site).section("verdict") for cause in status_causes(site))


def test_a_report_that_cannot_be_made_still_gets_the_verdict(tmp_path, monkeypatch):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    monkeypatch.setattr("emit.run.reporting.build_report", lambda *_: 1 / 0)
    site.generate(after=3 * DAY)
    assert "No log line has arrived for two days." in Report(site).section("verdict")


def test_a_visited_page_that_the_first_build_finds_gone_is_named(tmp_path):
    with Origin({"/": page("Home"), "/hidden": page("Hidden")}) as origin:
        site = Inspected(tmp_path, origin)
        site.generate(["/", *["/was-here"] * 30])
    report = Report(site)
    assert [(row["url"], row["visits"]) for row in report.rows("lost")] == [("/was-here", 30)]
    assert "first Once a page, now 404 1 URL 30 visits The server" in report.section("todo")
    assert "What pages answer" not in report.section("gaps")


def test_tasks_are_ordered_by_visits_and_a_404_shows_its_requests(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit(*["/busy"] * 20, *["/lost"] * 3, "/failing")
    site.visit("/failing", agent=GOOGLEBOT)
    site.visit(*["/typo"] * 12, "/lost", status=404)
    site.visit("/failing", status=503)
    site.generate()
    report = Report(site)
    todo = report.section("todo")
    tasks = ["Googlebot 1 page 20 visits", "never there 1 URL 12 visits", "404 1 URL 4 visits"]
    places = [todo.index(task) for task in (*tasks, "server error 1 URL 1 visit")]
    assert places == sorted(places)
    assert report.rows("never-there")[0]["failed_requests"] == 12
    assert {row["url"]: row["failed_requests"] for row in report.csv()}[f"{SITE}/typo"] == "12"


def test_missing_files_are_a_task_and_probes_are_none(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a")
    site.visit("/img/logo.png", "/font.woff?v=3", "/guide.pdf", "/apple-touch-icon.png", status=404)
    site.visit("/guide.pdf", status=404)
    site.visit(*["/files/tool.jar"] * 12, "/files/once.jar", status=404, agent="curl/8.0")
    site.now += 600
    probes = ["/wp-login.php", "/.git/HEAD", "/js/shell.js", *["/backup.zip", "/x/db.sql"] * 12]
    site.visit(*probes, status=404)
    site.generate()
    report = Report(site)
    wanted = ["/files/tool.jar", "/font.woff?v=3", "/img/logo.png"]
    assert report.urls("missing-files") == wanted
    assert "Missing files 3 files 14 visits The file" in report.section("todo")
    assert report.urls("never-there") == ["/guide.pdf"]  # It could be listed, like a page.
    assert "Allow" not in report.lists["reason-asset"]["remedy"]


def test_only_a_report_on_an_old_log_says_that_the_log_is_old(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    run(site.config, "report", "--now", "latest")
    assert "The log is old: it ends on 2025-03-10" in Report(site).text
    run(site.config, "report")
    assert "The log is old" not in Report(site).text


def test_a_variant_of_a_page_that_is_left_out_has_that_pages_reason(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/search?q=a", "/shoes", "/shoes?sort=up", "/docs/", "/docs/index.html?x=1")
    site.generate()
    report = Report(site)
    found = {row["url"]: (row["reason"], row["stands_for"]) for row in report.rows("left-out")}
    assert found["/search?q=a"] == ("search results", "/search")
    assert found["/shoes?sort=up"] == ("listed under another URL", "/shoes")
    assert found["/docs/index.html?x=1"] == ("listed under another URL", "/docs/")
    assert [row["reason"] for row in report.csv() if "q=a" in row["url"]] == ["search results"]


def test_what_was_not_checked_is_named_with_its_setting(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a")
    site.generate()
    gaps = Report(site).section("gaps")
    assert all(name in gaps for name in ("set Origin", "set LinkGraph=1", "CrawlerRanges"))
    assert "second generation" in gaps


def test_without_a_log_nothing_is_said_to_be_uncrawled(tmp_path):
    site = ClockedSite(tmp_path, LinkDepth=1)
    site.write("/index.html", "Home")
    site.generate()
    assert "Whether search engines came" in Report(site).section("gaps")
    assert not Report(site).totals("uncrawled-")


def test_each_crawlers_lists_agree_with_the_crawls_command(tmp_path):
    (ranges := tmp_path / "ranges").mkdir()
    (ranges / "googlebot.json").write_text('{"prefixes": [{"ipv4Prefix": "66.249.64.0/19"}]}')
    site = ClockedSite(tmp_path, CrawlerRanges=ranges)
    pages, google = [f"/p{n}.html" for n in range(60)], {"agent": GOOGLEBOT, "size": 9}
    site.start(*pages)
    site.visit(*pages[:8], client="66.249.66.1", **google)
    site.visit(*pages[50:], client="45.1.1.1", **google)
    site.visit(*pages[:35], agent=BINGBOT)
    site.visit("/old", "/old", status=301, client="66.249.66.1", **google)
    site.visit("/new")
    site.generate()
    report = Report(site)
    assert set(report.urls("uncrawled-googlebot")) == {*pages[8:], "/new"}
    printed = run(site.config, "crawls", "--uncrawled", "bingbot", "--now", iso(site.now)).stdout
    assert {SITE + url for url in report.urls("uncrawled-bingbot")} == set(printed.split())
    assert report.totals("uncrawled-") == {"googlebot": 53, "bingbot": 26}
    assert [(row["url"], row["redirects"]) for row in report.rows("wasted-googlebot")] == [
        ("/old", 2)
    ]
    assert "Impostors, ignored10" in report.section("crawlers")
    assert report.csv()[2]["crawled_by"] == "bingbot googlebot"
    assert site.catalog().file(Table.CRAWLS)


def test_an_edit_waits_until_the_crawler_comes_again(tmp_path):
    pages = {"/a": page("First of a"), "/b": page("First of b")}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin)
        start = 1_741_608_000
        site.generate([line(url, at=start, agent=GOOGLEBOT) for url in pages], now=start)
        origin.pages.update({"/a": page("Second of a"), "/b": page("Other words for b")})
        site.generate(now=start + 2 * DAY)
        assert sorted(Report(site).urls("waiting-googlebot")) == ["/a", "/b"]
        site.generate([line("/a", at=start + 3 * DAY, agent=GOOGLEBOT)], now=start + 3 * DAY)
    assert Report(site).urls("waiting-googlebot") == ["/b"]


def test_the_weeks_changes_have_their_urls_and_are_bounded(tmp_path, monkeypatch):
    site = ClockedSite(tmp_path)
    site.start("/a.html", "/b.html", "/c.html")
    site.visit("/old-news")
    site.generate()
    site.now += 3 * DAY
    site.edit("/a.html")
    (site.www / "b.html").unlink()
    site.visit("/b.html", status=404)
    site.visit("/new")
    site.generate()
    site.generate(after=5 * DAY)
    site.visit("/by-refresh")
    site.refresh("/by-refresh")
    run(site.config, "report", "--now", iso(site.now))
    report = Report(site)
    assert (report.urls("added"), report.urls("edited")) == (["/by-refresh", "/new"], ["/a.html"])
    assert [(row["url"], row["reason"]) for row in report.rows("withdrawn")] == [
        ("/b.html", "404 or 410")
    ]
    assert len(report.csv("changes.list.csv")) == 4 and "not kept" not in report.text

    monkeypatch.setattr(week, "MAX_ROWS", 1)
    site.generate()
    assert Report(site).urls("added") == ["/by-refresh"]
    assert "The URLs of 1 more were not kept." in Report(site).section("changes")


def test_damaged_changes_are_said_to_be_so_and_then_set_aside(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    site.visit("/first")
    site.generate()
    site.catalog().file(Table.CHANGES).write_bytes(b"PAR1 cut")
    run(site.config, "report", "--now", iso(site.now))
    assert "cannot be read" in Report(site).section("gaps")
    site.visit("/new")
    assert site.generate().published
    assert ".parquet was damaged" in site.heard.warnings[0]
    assert Report(site).urls("added") == ["/new"]


def test_the_sections_setting_decides_the_sections(tmp_path):
    site = ClockedSite(tmp_path, Sections="/blog/ /blog/de/")
    site.visit("/", "/blog", "/blog/a", "/blog/de/a", "/shop/a", "/shop/b")
    site.generate()
    assert Report(site).totals("section-") == {"blog": 2, "blog--de": 1}
    assert Report(site).urls("top") == ["/", "/shop/a", "/shop/b"]
