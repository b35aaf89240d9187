"""The page in Chromium. `opened` fails a test on any console message or outside request."""

import duckdb
import pytest

from tests.support import linked
from tests.support.browser import chromium, opened
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY, GOOGLEBOT, HOST, SITE

MARKUP = "/</script><img src=//example.net/x onerror=alert(1)>\"'{{7*7}}/"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def page_of(site):
    return site.data / "reports" / HOST / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    site = ClockedSite(tmp_path_factory.mktemp("site"))
    posts = [f"/en/blog/{number:02}" for number in range(30)]
    site.visit(*posts, *["/en/shop/caf%C3%A9"] * 10, *["/"] * 9, "/lost", "/" + "long-" * 200)
    site.visit(*posts, "/", agent=GOOGLEBOT)
    site.generate()
    site.now += DAY
    site.visit("/new")
    site.visit("/lost", "/never-there", status=404)
    site.generate()
    assert not site.heard.warnings
    return page_of(site)


def column(page, number=1):
    return page.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_the_table_searches_sorts_filters_and_pages(browser, report):
    with opened(browser, report) as page:
        assert column(page)[:2] == ["/en/shop/caf%C3%A9", "/"]
        page.get_by_role("button", name="Next").click()
        assert page.get_by_role("status").inner_text() == "26 to 36 of 36"
        page.get_by_role("button", name="Visits").click()
        assert column(page, 3)[:2] == ["0", "1"]
        page.get_by_label("Search URLs").fill("BLOG/1")
        page.get_by_role("button", name="URL", exact=True).press("Enter")
        page.get_by_role("button", name="URL", exact=True).press("Enter")
        assert column(page) == [f"/en/blog/{number}" for number in range(19, 9, -1)]
        page.get_by_label("Search URLs").fill("café")
        assert page.locator("tbody a").get_attribute("href") == f"{SITE}/en/shop/caf%C3%A9"
        page.get_by_label("Outcome").select_option("404 or 410")
        assert page.get_by_role("status").inner_text() == "No URL matches."
        page.get_by_label("Search URLs").fill("")
        assert column(page) == ["/never-there", "/lost"]
        assert page.locator("tbody a").count() == 0


def test_the_sections_show_what_was_decided_and_fit_a_dark_phone(browser, report):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with opened(browser, report, **phone) as page:

        def texts(selector):
            return page.locator(selector).all_text_contents()

        assert texts("#problem") == []
        assert texts(".value") == ["34", "1", "3", "2"]
        assert texts("#changes .key") == ["1 added", "0 changed", "1 removed"]
        assert len(texts("#growth circle")) == 2
        assert texts("#folders title") == [
            "/en/blog/: 30 URLs, 30 visits",
            "top level: 3 URLs, 11 visits",
            "/en/shop/: 1 URL, 10 visits",
        ]
        assert texts("#left-out li :is(span, b)") == ["404 or 410", "2"]
        assert texts("#top a")[:2] == ["/en/shop/caf%C3%A9", "/"]
        assert texts("#uncrawled a")[::2] == ["/en/shop/caf%C3%A9", "/new"]
        assert texts("#lost a") == ["/lost"]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 18, 26)"


def test_it_says_first_why_nothing_was_published(browser, tmp_path):
    site = ClockedSite(tmp_path)
    (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    site.visit("/a")
    site.generate()
    with opened(browser, page_of(site)) as page:
        assert "Check the site's robots.txt." in page.locator("main > :first-child").inner_text()
        assert column(page, 2) == ["robots.txt"]


def test_markup_stays_text_even_if_it_reached_the_catalog_unencoded(browser, tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/a")
    site.generate()
    catalog = site.catalog()
    with duckdb.connect() as db:
        query = "SELECT * REPLACE (? AS url) FROM read_parquet(?)"
        db.sql(query, params=[MARKUP, str(catalog.urls)]).to_parquet(str(catalog.refused))
    catalog.update(problem=f"\x1b[2J{MARKUP}")
    site.run("report")
    assert "\x1b" not in page_of(site).read_text()
    with opened(browser, page_of(site)) as page:
        assert column(page) == page.locator("#top a").all_text_contents() == [MARKUP]
        assert MARKUP in page.locator("#problem").inner_text()
        assert page.locator("img").count() == 0


def test_the_policy_forbids_requests(browser, report):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        violated = page.evaluate("""new Promise((resolve) => {
            addEventListener("securitypolicyviolation", (e) => resolve(e.violatedDirective));
            setTimeout(resolve, 10000);
            fetch("data:,").catch(() => {});
        })""")
        assert violated == "connect-src"


def test_the_link_sections_fit_a_phone_and_keep_markup_as_text(browser, tmp_path):
    site = linked.linked_site(tmp_path)
    linked.plant_markup(site)
    with opened(browser, page_of(site), viewport={"width": 360, "height": 700}) as page:
        titles = page.locator("#graph .node title").all_text_contents()
        assert "/docs/deep.html: listed, 2 clicks, 5 visits" in titles
        assert "/orphan.html: nothing links to it, no path, 3 visits" in titles
        assert f"{linked.MARKUP}\\: broken" in titles
        assert linked.MARKUP in page.locator("#broken a").all_text_contents()
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
