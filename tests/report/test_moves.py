"""A page that has moved is found by its content, and gets a redirect that catches no other URL."""

import re
from xml.etree import ElementTree

import httpx
import pytest

from emit.tools.redirects import Move, Server, redirects
from tests.support.apache import Apache
from tests.support.articles import article, framed
from tests.support.clocked import ClockedSite
from tests.support.logs import SITE
from tests.support.model_site import prose
from tests.support.nginx import Nginx
from tests.support.origin import Origin, redirect
from tests.support.report import Report

TERMS, SHIPPING = (f"<p>{prose(name, 60)}</p>" for name in ("terms", "shipping"))


def moves(site) -> dict[str, str]:
    return {row["url"]: row["leads_to"] for row in Report(site).rows("moved")}


def test_only_content_shows_where_a_page_went(tmp_path):
    pages = {url: article(url) for url in ("/", "/rye", "/oats", "/spelt", "/barley", "/quiet")}
    pages |= {f"/{name}": framed(name, TERMS) for name in ("red-mug", "blue-mug")}
    pages["/kettle"] = framed("Kettle", f"<div>The kettle boils fast.</div>{SHIPPING}")
    with Origin(pages) as origin:
        site = ClockedSite(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        site.visit(*pages)
        site.generate()
        old = {
            url: origin.pages.pop(url) for url in pages if url not in ("/", "/barley", "/blue-mug")
        }
        origin.pages |= {
            "/grain/rye": old["/rye"],
            "/porridge": framed("Another title", f"<p>{prose('/oats text', 60)}</p>"),
            "/grain/spelt": article("a like name, and other content"),
            "/green-mug": framed("green-mug", TERMS),
            "/dog-bed": framed("Dog bed", f"<div>The dog bed is soft.</div>{SHIPPING}"),
            "/still-quiet": old["/quiet"],
        }
        site.visit(*origin.pages)
        site.visit("/rye", "/rye", "/oats", "/spelt", "/red-mug", "/kettle", status=404)
        site.generate()
        assert moves(site) == {"/rye": "/grain/rye", "/oats": "/porridge"}
        assert "Moved pages that need a redirect 2 pages" in Report(site).section("todo")
        assert not {"/rye", "/oats"} & set(Report(site).urls("lost"))
        assert "#   /rye is now at /grain/rye\n" in site.run("suggest").stdout
        assert "The page is now at /grain/rye" in site.run("explain", "/rye").stdout

        origin.pages["/rye"] = redirect("/grain/rye")
        site.visit("/rye", status=301)
        site.generate()
        assert moves(site) == {"/oats": "/porridge"}


def test_a_static_file_that_was_renamed_is_found_without_an_origin(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html", "/b.html")
    site.write("/a.html", "What the first page says")
    site.generate()
    (site.www / "a.html").rename(site.www / "c.html")
    site.visit("/c.html")
    site.visit("/a.html", status=404)
    site.generate()
    assert moves(site) == {"/a.html": "/c.html"}


def test_a_moved_script_does_not_take_its_other_pages_along(tmp_path):
    with Origin({"/": article("home"), "/news.php": article("news")}) as origin:
        site = ClockedSite(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        site.visit(*origin.pages)
        site.generate()
        origin.pages["/articles.php"] = origin.pages.pop("/news.php")
        site.visit("/articles.php")
        site.visit("/news.php", status=404)
        site.generate()
    assert r'~ "^/news\.php$")' in site.run("suggest", "--redirects", "NGINX").stdout


ODD = [
    Move("/caf%C3%A9/a.b+(c)$'", "/th%C3%A9%20$1?a=b&c=d", 1, False),
    Move("/item.php?id=7&lang=de", "/seven", 1, False),
    Move("/item.php", "/all", 1, True),
]
# What is asked for, and where it must lead.
ANSWERS = {
    "/caf%c3%a9/a.b+(c)$'?utm_source=x": f"{SITE}/th%C3%A9%20%241?a=b&c=d",
    "/caf%C3%A9/a.b%2B(c)%24%27": f"{SITE}/th%C3%A9%20%241?a=b&c=d",
    "/caf%C3%A9/aXb+(c)$'": None,
    "/item.php?lang=de&id=7": f"{SITE}/seven",
    "/item.php?id=7&lang=de": f"{SITE}/seven",
    "/item.php?id=77&lang=de": None,
    "/item.php?id=7&lang=de&page=2": None,
    "/item.php": f"{SITE}/all",
    "/shop/item.php": None,
}


@pytest.mark.parametrize("kind", [Server.APACHE, Server.NGINX])
def test_odd_urls_are_redirected_and_no_others(kind):
    lines = "\n".join(redirects(kind, SITE, ODD))
    with Apache(modules=["rewrite"]) if kind is Server.APACHE else Nginx() as server:
        if kind is Server.APACHE:
            server.add_host("127.0.0.1", directives=lines)
        else:
            server.directives.append(lines)
        server.start()
        with httpx.Client(base_url=server.url(), trust_env=False) as client:
            assert {url: client.get(url).headers.get("location") for url in ANSWERS} == ANSWERS


def test_the_rules_for_iis_are_xml_with_the_same_effect():
    rules = ElementTree.fromstring(f"<rules>{''.join(redirects(Server.IIS, SITE, ODD))}</rules>")

    def location(url):
        fitting = (r for r in rules if re.search(r.find("conditions/add").get("pattern"), url))
        return next((rule.find("action").get("url") for rule in fitting), None)

    assert {url: location(url) for url in ANSWERS} == ANSWERS
