"""The page in Chromium. `opened` fails a test on any console message or outside request."""

import time
from contextlib import contextmanager

import duckdb
import pytest

from emit.core.remedies import Finding, remedy
from emit.report import export, query
from emit.store.catalog import Table
from emit.store.state import Troubles
from tests.support import linked
from tests.support.browser import BOTH_WIDTHS, PHONE, column, exported, opened, status
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.logs import DAY, GOOGLEBOT, HOST, SITE, iso
from tests.support.report import Report, read_csv

MARKUP = "/</script><img src=//example.net/x onerror=alert(1)>\"'{{7*7}}/;=1"
CHINESE = "/%E6%96%87%E6%A1%A3/"
LONG_FOLDER = "/a-section-with-a-name-far-too-long-for-a-box-or-for-one-line-of-a-phone/"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = ClockedSite(tmp_path_factory.mktemp("site"))
    posts = [f"/blog/{number:02}" for number in range(30)]
    others = [f"{CHINESE}{n}" for n in range(12)] + [f"{LONG_FOLDER}{n}" for n in range(4)]
    site.visit(*posts, *others, *[CHINESE] * 10, *["/"] * 9, "/lost", "/" + "long-" * 200)
    site.visit(*posts, "/", agent=GOOGLEBOT)
    site.generate()
    site.now += DAY
    site.visit("/new", "/blog/01?sort=up")
    site.visit("/lost", *["/never-there"] * 12, status=404)
    site.generate()
    assert not site.heard.warnings
    return site


@contextmanager
def shown(browser, site, folder=None, **options):
    with opened(browser, Report(site, folder).page, **options) as page:
        yield page


def tab_to(page, target):
    for _ in range(200):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            return
    pytest.fail("The keyboard never reaches it.")


@BOTH_WIDTHS
def test_every_count_leads_to_its_urls_and_nothing_overflows(browser, site, viewport):
    lists = Report(site).lists
    with shown(browser, site, viewport=viewport) as page:
        links = page.locator("a[href^='#list']:not([href*='&q=']):not(.button):visible").all()
        assert len(links) > 20
        for link in links:
            one = lists[link.get_attribute("href").removeprefix("#list=")]
            if not (link.get_attribute("class") == "coverage" or link.get_attribute("tabindex")):
                assert str(one["total"]) in link.text_content()
            link.dispatch_event("click")
            page.get_by_role("heading", name=one["title"], exact=True).last.wait_for()
            assert page.locator("#urls-title").inner_text() == one["title"]
            assert len(column(page)) == min(25, one["total"])
            assert page.locator("#remedy").inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


@BOTH_WIDTHS
def test_the_keyboard_opens_searches_sorts_pages_and_exports_a_list(browser, site, viewport):
    with shown(browser, site, viewport=viewport) as page:
        tab_to(page, page.locator("#figures a").first)
        page.keyboard.press("Enter")
        page.locator("#urls-title:focus").wait_for()
        assert column(page)[:2] == ["/文档/", "/"]
        page.keyboard.press("Tab")
        page.keyboard.type("BLOG/1")
        tab_to(page, page.get_by_role("button", name="URL", exact=True))
        page.keyboard.press("Enter")
        page.keyboard.press("Space")
        assert column(page) == [f"/blog/{number}" for number in range(19, 9, -1)]
        page.get_by_label("Search URLs").fill("")
        tab_to(page, page.get_by_role("button", name="Next"))
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        assert status(page) == "26 to 50 of 50"
        assert len(exported(page)) == 50
        page.get_by_label("List", exact=True).press("ArrowUp")
        assert page.locator("#urls-title").inner_text() == "All URLs"


def test_an_exported_list_has_the_cells_of_the_file_beside_the_page(browser, site):
    beside = [{k: v for k, v in row.items() if k != "lists"} for row in Report(site).csv()]
    with shown(browser, site) as page:
        assert sorted(exported(page), key=lambda row: row["url"]) == beside


def test_a_pasted_url_is_found_however_it_is_spelt_and_the_host_matches_nothing(browser, site):
    with shown(browser, site) as page:

        def found(text):
            page.get_by_label("Search URLs").fill(text)
            return column(page)

        for text in (
            f"{SITE}/blog/02#part",
            f" {SITE}/blog/02?utm_source=x ",
            f"http://{HOST}/blog/02",
            f"{HOST}/blog/02",
            "/blog/02?utm_source=x#part",
            f"{SITE}/blog/02/",
            "/blog/02/index.html",
        ):
            assert found(text) == ["/blog/02"]
        assert found(f"{SITE}/文档/") == found(SITE + CHINESE.lower()) == ["/文档/"]
        assert page.locator("tbody a").get_attribute("href") == SITE + CHINESE
        assert found(SITE) == ["/"]
        assert found(f"{SITE}/blog/01?sort=up") == ["/blog/01?sort=up"]
        assert "the same page as /blog/01," in page.locator("#answer").inner_text()
        assert found("example") == found("https") == []
        assert found("never") == ["/never-there"] and column(page, 5) == ["12"]
        assert page.locator("tbody a").count() == 0

        page.get_by_label("List", exact=True).select_option("listed")
        assert status(page) == "No URL in this list has those words."
        page.get_by_role("button", name="Search all URLs").click()
        assert column(page) == ["/never-there"]


def test_a_top_page_leads_to_its_own_row(browser, site):
    with shown(browser, site) as page:
        for number, url in enumerate(["/文档/", "/"]):
            page.locator("#top a").nth(number).click()
            page.locator("#urls-title:focus").wait_for()
            assert column(page) == [url]


def test_a_part_is_said_to_be_one_and_its_export_is_the_whole(browser, site, tmp_path, monkeypatch):
    monkeypatch.setattr(query, "SHEET_ROWS", 10)
    monkeypatch.setattr(export, "ALL_ROWS", 0)
    monkeypatch.setattr(export, "MIN_OWN_ROWS", 20)
    run(site.config, "report", "--out", tmp_path, "--now", iso(site.now))
    with shown(browser, site, tmp_path) as page:
        page.get_by_label("Search URLs").fill("/nowhere")
        assert "This page holds only 10 of the list's 53 rows" in status(page)
        page.get_by_label("Search URLs").fill("")
        link = page.get_by_role("link", name="Export CSV")
        for name, size, note in (
            ("uncrawled-googlebot", 19, "uncrawled-googlebot.list.csv, beside this page."),
            ("listed", 53, "urls.csv, beside this page, in the rows where listed is true."),
        ):
            page.get_by_label("List", exact=True).select_option(name)
            assert page.locator("#partial").inner_text().endswith(note)
            assert len(read_csv(tmp_path / link.get_attribute("href"))) == size


@BOTH_WIDTHS
def test_every_sections_name_can_be_read_whole(browser, site, viewport):
    with shown(browser, site, viewport=viewport, color_scheme="dark") as page:
        names = page.locator("#folders :is(.name, li span):visible")
        assert sorted(names.all_text_contents()) == [LONG_FOLDER, "/blog/", "/文档/", "top level"]
        assert names.evaluate_all("""(names) => names.every((name) => {
            const box = name.closest("li") ?? name.parentNode.querySelector("rect");
            return name.getBoundingClientRect().right <= box.getBoundingClientRect().right;
        })""")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 18, 26)"


def test_the_page_says_by_the_readers_clock_when_it_is_old(browser, site):
    with browser.new_context() as context:
        page = context.new_page()
        for days, first in ((0, "4 things to do"), (19, "This report is 19 days old")):
            page.clock.set_fixed_time(time.time() + days * DAY + 600)
            page.goto(Report(site).page.as_uri())
            (verdict,) = page.locator(".verdict:visible").all_inner_texts()
            assert verdict.startswith(first)


def test_a_missing_file_gets_no_advice_on_rules_and_exports_agree_on_formulas(browser, tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a;=1", "/a;=1?sort=up")
    site.visit("/logo.png", status=404)
    site.generate()
    with shown(browser, site) as page:
        stands_for = {row["stands_for"] for row in exported(page)}
        assert stands_for == {row["stands_for"] for row in Report(site).csv()}
        assert f"{SITE}/a%3B=1" in stands_for
        page.get_by_label("Search URLs").fill("logo")
        assert column(page, 2) == ["asset" + remedy(Finding.MISSING_FILE)]
        assert page.get_by_role("button", name="Logged status").is_visible()
        page.locator("#left-out .note a").first.click()
        page.get_by_role("heading", name="Left out", exact=True).wait_for()


def test_it_says_first_why_nothing_was_published(browser, tmp_path):
    site = ClockedSite(tmp_path)
    (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    site.visit("/a")
    site.generate()
    with shown(browser, site) as page:
        assert "published nothing" in page.locator("#verdict:visible").inner_text()
        assert remedy("robots.txt") in page.locator("#verdict + #problem").inner_text()
        assert column(page, 2) == ["robots.txt" + remedy("robots.txt")]


def test_markup_stays_text_even_if_it_reached_the_catalog_unencoded(browser, tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a")
    site.generate()
    with site.open_catalog() as catalog, duckdb.connect() as db:
        query, file = "SELECT * REPLACE (? AS url) FROM read_parquet(?)", tmp_path / "marked"
        db.sql(query, params=[MARKUP, str(catalog.file(Table.URLS))]).to_parquet(str(file))
        catalog.save(Table.REFUSED, file)
        catalog.change(Troubles, problem=f"\x1b[2J{MARKUP}")
    run(site.config, "report")
    assert "\x1b" not in Report(site).text
    with shown(browser, site) as page:
        assert column(page) == page.locator("#top a span").all_text_contents() == [MARKUP]
        assert MARKUP in page.locator("#verdict").inner_text()
        assert page.locator("img").count() == 0
        (row,), (beside,) = exported(page), Report(site).csv()
        assert row["url"] == SITE + MARKUP and row.items() < beside.items()


def test_the_policy_forbids_requests(browser, site):
    with browser.new_page() as page:
        page.goto(Report(site).page.as_uri())
        violated = page.evaluate("""new Promise((resolve) => {
            addEventListener("securitypolicyviolation", (e) => resolve(e.violatedDirective));
            setTimeout(resolve, 10000);
            fetch("data:,").catch(() => {});
        })""")
        assert violated == "connect-src"


def test_the_link_sections_fit_a_phone_and_keep_markup_as_text(browser, tmp_path):
    site = linked.linked_site(tmp_path)
    linked.plant_markup(site)
    with shown(browser, site, viewport=PHONE) as page:
        titles = page.locator("#graph .node title").all_text_contents()
        assert "/docs/deep.html: listed, 2 clicks, 5 visits" in titles
        assert "/orphan.html: no link found, no path, 3 visits" in titles
        assert f"{linked.MARKUP}\\: broken" in titles
        page.locator("#graph .node", has_text="/docs/deep.html").dispatch_event("click")
        page.locator("#urls-title:focus").wait_for()
        assert column(page) == ["/docs/deep.html"]
        assert linked.MARKUP in page.locator("#broken a").all_text_contents()
        page.get_by_label("List", exact=True).select_option("broken-pages")
        page.get_by_label("Search URLs").fill(f"{SITE}/missing.html")
        assert column(page) == ["/", linked.MARKUP]
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
