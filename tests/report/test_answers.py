"""The page as a site's owner uses it, in Chromium: it agrees with itself, and answers any URL."""

import pytest

from emit.core.remedies import REMEDIES, remedy
from emit.report import lookup
from logpipe.reasons import Reason
from tests.support.articles import article, links
from tests.support.browser import BOTH_WIDTHS, column, exported, opened, status
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.logs import DAY, GOOGLEBOT, NOON, SITE, iso
from tests.support.origin import Origin, redirect
from tests.support.report import Report
from tests.support.tokens import UUID

POSTS = [f"/blog/{word}{other}" for word in "abcdef" for other in "abcde"]
DATED = f'<meta property="article:modified_time" content="{iso(NOON - 3600)}">'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A first generation, of a site whose pages were fetched."""
    pages = {url: article(url) for url in (*POSTS, "/hidden")}
    pages |= {
        "/": article("home", links(*POSTS, "/only-linked", "/also-only-linked")),
        "/dated": article("dated", head=DATED),
        "/old": redirect("/blog/aa"),
        "/dead-end": redirect("/lost"),
        "/secret-hop": redirect(f"/share/{UUID}"),
        "/mine": redirect("/u/jane@example.com/"),
    }
    with Origin(pages) as origin:
        folder = tmp_path_factory.mktemp("site")
        site = ClockedSite(folder, Origin=origin.url, InspectionsPerSecond=0, LinkGraph=1)
        site.visit("/", agent=GOOGLEBOT)
        site.visit(*pages, "/lost", f"/share/{UUID}")
        site.visit("/hidden", agent="bingbot/2.0")
        site.visit("/wp-admin/", user="editor")
        site.visit("/.env", status=404)
        site.generate()
    return Report(site)


def answer(page, text) -> str:
    page.get_by_label("Search URLs").fill(text)
    return " ".join(page.locator("#answer").inner_text().split())


def fits(page, viewport) -> bool:
    return page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_every_reason_has_a_remedy_of_its_own():
    assert REMEDIES.keys() >= set(Reason)
    assert len(set(map(remedy, REMEDIES))) == len(REMEDIES)


@BOTH_WIDTHS
def test_the_first_screen_agrees_with_itself(browser, report, viewport):
    with opened(browser, report.page, viewport=viewport) as page:
        tasks = page.locator("#todo li b").all_inner_texts()
        count = page.locator("#todo li").count()
        assert count > 1 and page.locator("#verdict h2").inner_text() == f"{count} things to do"
        # A first date is no news.
        assert any(row["lastmod"] for row in report.rows("listed"))
        assert page.locator("#figures .value").nth(1).inner_text() == "0"
        assert not any(task.startswith("Changed since") for task in tasks)
        assert f"{SITE}/trafficbasedsspsitemap.xml" in page.locator("#address").inner_text()
        assert page.get_by_role("link", name="Google Search Console").is_visible()
        # The pages that might link to it were not read.
        assert not any("Orphan" in task for task in tasks)
        said = " ".join(page.locator("#orphans").inner_text().split())
        assert said.startswith("No link found") and "2 linked or listed pages were not read" in said
        assert fits(page, viewport)


@BOTH_WIDTHS
def test_any_url_gets_a_true_answer(browser, report, viewport):
    with opened(browser, report.page, viewport=viewport) as page:
        assert answer(page, f"{SITE}/blog/aa?utm_source=x#top").startswith("Listed: /blog/aa It is")
        assert answer(page, "/only-linked").startswith(
            f"Not listed: /only-linked {remedy('never seen')}"
        )
        assert "it would count as /blog/aa." in answer(page, "/blog/aa?sort=up")
        assert answer(page, "/blog/aa/feed/").endswith(remedy(Reason.FEED, "/blog/aa/feed/"))
        assert answer(page, "/wp-admin/").endswith(remedy(Reason.ADMIN, "/wp-admin/"))
        assert answer(page, "/logo.png").endswith(remedy(Reason.ASSET, "/logo.png"))
        assert answer(page, "/lost").endswith(remedy(Reason.GONE))
        assert answer(page, "/.env").endswith("on every site. Nothing to do.")
        assert "It redirects to /blog/aa," in answer(page, "/old")
        assert "It redirects to /lost, which is gone" in answer(page, "/dead-end")
        assert "one of the URLs like /share/{random}" in answer(page, f"/share/{UUID}")
        assert UUID not in report.text and "jane@" not in report.text
        for text in ("/?p=123", f"{SITE}/blog/a", "/BLOG/AA", "blog/a", "/blog%2Faa"):
            assert answer(page, text).startswith("Not listed")
            assert page.locator("tbody .badge.good").count() == 0
            assert page.locator("tbody .similar").count() == len(column(page)) > 0
        for text in ("https://example.org/blog/aa", "example.com/blog/aa"):
            assert answer(page, text) == f"Not listed: {text} {remedy(Reason.OTHER_HOST)}"
            assert column(page) == []
        assert fits(page, viewport)


@BOTH_WIDTHS
def test_the_view_survives_back_and_reload_and_is_exported_as_shown(browser, report, viewport):
    with opened(browser, report.page, viewport=viewport) as page:
        page.get_by_label("List", exact=True).select_option("listed")
        page.get_by_label("Search URLs").fill("blog")
        for _ in range(2):
            page.get_by_role("button", name="URL", exact=True).click()
        page.get_by_role("button", name="Next").click()
        address = page.url
        assert address.endswith("#list=listed&q=blog&sort=-url&page=2")

        def is_as_left():
            return (column(page), status(page)) == (POSTS[4::-1], "26 to 30 of 30")

        assert is_as_left()
        page.get_by_label("List", exact=True).select_option("uncrawled-googlebot")
        assert page.get_by_role("button", name="Crawls by all bots").is_visible()
        page.go_back()
        page.get_by_role("heading", name="Listed pages", exact=True).wait_for()
        assert is_as_left()
        page.reload()
        assert is_as_left() and page.get_by_label("Search URLs").input_value() == "blog"
        assert [row["url"] for row in exported(page)] == [SITE + url for url in POSTS[::-1]]


@BOTH_WIDTHS
def test_find_focuses_the_box_and_next_goes_to_the_first_row(browser, report, viewport):
    with opened(browser, report.page, viewport=viewport) as page:
        page.get_by_role("link", name="Find a URL").click()
        page.keyboard.type("o")
        assert page.locator("#search:focus").input_value() == "o"
        page.get_by_role("button", name="Next").click()
        assert status(page).startswith("26 to")
        assert 0 <= page.locator("tbody tr").first.bounding_box()["y"] < viewport["height"]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Five weeks of generations, 10,500 pages, and a sitemap that has been deleted."""
    site = ClockedSite(tmp_path_factory.mktemp("large"), VisitTimeoutSec=90 * DAY)
    for week in range(5):
        site.visit(*(f"/week-{'abcde'[week]}/caf%C3%A9-{number}" for number in range(2100)))
        site.visit("/week-a/caf%C3%A9-0", status=404)
        site.generate()
        site.now += 7 * DAY * (week < 4)
    for file in site.www.glob("*.xml"):
        file.unlink()
    run(site.config, "report", "--now", iso(site.now))
    return site


@BOTH_WIDTHS
def test_a_large_site_in_trouble_has_a_red_verdict_a_history_and_answers(
    browser, troubled, viewport
):
    report = Report(troubled)
    held = {row["url"] for row in report.rows("all")}
    unheld = next(url for n in range(2100) if (url := f"/week-c/caf%C3%A9-{n}") not in held)
    with opened(browser, report.page, viewport=viewport) as page:
        tasks = page.locator("#todo li").count()
        verdict = page.locator("#verdict.bad h2").inner_text()
        assert verdict == f"1 problem with the sitemap, and {tasks} things to do"
        assert page.locator("#growth .dot").count() == 5
        assert "From 2,099 to 10,499" in page.locator("#growth").inner_text()
        assert answer(page, SITE + unheld).startswith("Listed: /week-c/café-")
        assert "of the list's 10,500 rows" in status(page)
        assert answer(page, "/week-c/café-2100").startswith("Not listed")
        assert fits(page, viewport)


def test_a_site_too_large_for_the_page_admits_it(browser, troubled, tmp_path, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_CHECKSUMS", 10_000)
    run(troubled.config, "report", "--out", tmp_path, "--now", iso(troubled.now))
    with opened(browser, Report(troubled, tmp_path).page) as page:
        assert answer(page, "/nowhere").startswith("Not in this report")
