"""What the origin's answers keep out of the sitemaps. One site holds all the cases."""

import pytest

from tests.support.inspected import Inspected
from tests.support.logs import HOST, NOON, line
from tests.support.origin import PROBE, Origin, html, page, redirect, reply

PASSWORD_FORM = '<form><input name="user"><input type="password"></form>'
ARTICLE = "A paragraph that is worth reading. " * 20
# Every URL here got a 200 in the log, as it would for a visitor with a login cookie.
CASES = {
    "/": (page("Home", set_cookie="session=1"), None),
    "/caf%C3%A9/a%2Fb": (page("Spelled"), None),
    "/report": (reply(200, b"%PDF-1.4", content_type="application/pdf"), None),
    "/untyped": (reply(200, "\ufeff" + html("Untyped")), None),
    "/broken": (reply(200, b"<p><b \xff\x00<<</html", content_type="text/html"), None),
    "/odd-charset": (page("Odd é", content_type="text/html; charset=nonsense"), None),
    "/wrong-charset": (page("Wrong é", content_type="text/html; charset=utf-16"), None),
    "/with-login-box": (page(ARTICLE + PASSWORD_FORM), None),
    "/for-another-bot": (page("Open", x_robots_tag="otherbot: noindex"), None),
    "/more-for-another-bot": (page("Open too", x_robots_tag="otherbot: nofollow, noindex"), None),
    "/two-headers": (
        page("Two")._replace(headers={"X-Robots-Tag": "otherbot: none", "x-robots-tag": "noindex"}),
        "noindex",
    ),
    "/expired": (page("Over", x_robots_tag="unavailable_after: 2020-01-01"), "noindex"),
    "/draft": (reply(404), "404 or 410"),
    "/withdrawn": (reply(410), "404 or 410"),
    "/staff": (reply(401), "401 or 403"),
    "/board": (reply(403), "401 or 403"),
    "/moved": (redirect("/never-asked"), "redirect"),
    "/moved-for-now": (redirect("/never-asked", 302), "redirect"),
    "/refresh": (page("", head='<meta http-equiv=refresh content="0; url=/">'), "redirect"),
    "/minutes": (redirect("/login?next=/minutes", 302), "login wall"),
    "/payroll": (page(PASSWORD_FORM), "login wall"),
    "/meta-noindex": (page("No", head='<meta name="ROBOTS" content="NoIndex,follow">'), "noindex"),
    "/header-noindex": (page("No", x_robots_tag="noindex"), "noindex"),
    "/numbers": (reply(200, "{}", content_type="application/json"), "not a page"),
    "/blank": (reply(200, "\n", content_type="text/html"), "not a page"),
    "/no-content": (reply(204), "never answered 200"),
    "/crashing": (reply(500), "not yet confirmed by the origin"),
    "/shop/": (page("The shop"), None),
    "/shop/hats": (page("Hats"), None),
    "/shop/anything": (page("The shop"), "catch-all page"),
    "/made-up": (page("Nothing at /made-up"), "catch-all page"),
}
EXCLUDED = {"/by-robots/a": "robots.txt", "/by-disallow/a": "disallow.txt", "/wp-admin/": "admin"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {url: answer for url, (answer, _) in CASES.items()}
    pages["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /by-robots/\n")
    pages[f"/shop/{PROBE}"] = page("The shop")
    with (
        Origin(pages, fallback=lambda request: page(f"Nothing at {request.target}")) as origin,
        Origin() as elsewhere,
    ):
        origin.pages["/away"] = redirect(f"{elsewhere.url}/")
        site = Inspected(tmp_path_factory.mktemp("findings"), origin)
        (site.folder / "disallow.txt").write_text("Disallow: /by-disallow/\n")
        site.elsewhere = elsewhere
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HTTP_PROXY", elsewhere.url)
            site.generate([*CASES, *EXCLUDED, "/away", "/?token=abc", line("/own", user="ann")])
        site.reasons = site.column("reason")
        yield site


@pytest.mark.parametrize("url", CASES)
def test_each_answer_has_its_reason(site, url):
    assert site.reasons[url] == CASES[url][1]


def test_only_confirmed_urls_are_in_any_sitemap(site):
    assert site.paths() == sorted(url for url, (_, reason) in CASES.items() if reason is None)
    assert site.paths("404") == site.paths("delta") == []


def test_nothing_excluded_is_fetched_and_no_redirect_or_proxy_is_followed(site):
    assert {url: site.reasons[url] for url in EXCLUDED} == EXCLUDED
    assert sorted(site.origin.asked()) == sorted([*CASES, "/away"])
    assert site.elsewhere.requests == []


def test_requests_are_anonymous_gets_with_the_sites_host(site):
    assert site.origin.requests[0].target == "/robots.txt"
    for method, _, headers, _ in site.origin.requests:
        assert (method, headers["Host"], headers["X-Forwarded-Proto"]) == ("GET", HOST, "https")
        assert headers["User-Agent"].startswith("traffic-sitemap/")
        assert "Cookie" not in headers and "Authorization" not in headers


def test_pages_leave_and_return_and_only_once_public_ones_reach_the_404_sitemap(tmp_path):
    urls = ["/", "/deleted", "/moved", "/for-now", "/hidden", "/tagged", "/logged-gone"]
    with Origin({url: page(f"Text {n}", etag='"1"') for n, url in enumerate(urls)}) as origin:
        site = Inspected(tmp_path, origin)
        origin.pages["/private"] = reply(403)
        site.generate([*urls, "/private", line("/draft", at=NOON - 9), line("/draft", 404)])
        assert (site.paths(), site.paths("404")) == (sorted(urls), [])

        public = dict(origin.pages)
        origin.pages |= {
            "/deleted": reply(410),
            "/moved": redirect("/", 308),
            "/for-now": redirect("/", 302),
            "/hidden": redirect("/login", 302),
            "/tagged": page("Text 5", etag='"1"', x_robots_tag="noindex"),
        }
        gone = [line(url, 404, at=NOON + 60) for url in ("/private", "/logged-gone")]
        site.generate(gone, now=NOON + 60)
        assert site.paths() == ["/", "/logged-gone"]
        site.generate(now=NOON + 3660)
        assert site.paths("404") == ["/deleted"]

        origin.pages |= {url: public[url] for url in ("/deleted", "/tagged")}
        site.generate(now=NOON + 3720)
        assert site.paths() == ["/", "/deleted", "/logged-gone", "/tagged"]
        assert site.paths("delta") == []
        assert set(site.lastmods().values()) == {None}


def test_a_busy_answer_to_the_probe_confirms_no_catch_all_page(tmp_path):
    with Origin({f"/{PROBE}": reply(503)}, fallback=page("Welcome", etag='"1"')) as origin:
        site = Inspected(tmp_path, origin)
        site.generate(["/", "/made-up"])
        assert site.paths() == ["/"]
        origin.pages.clear()
        site.generate(now=NOON + 600)
        assert site.column("reason")["/made-up"] == "catch-all page"
