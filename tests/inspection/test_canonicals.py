"""rel=canonical, and the query variants that it makes into pages. One site holds all the cases."""

import itertools

import pytest

from tests.support.inspected import Inspected
from tests.support.logs import DAY, NOON, SITE
from tests.support.origin import Origin, page, redirect, reply

SERIALS = itertools.count()
DUPLICATE, OUT = "listed under another URL", "canonical is left out"


def naming(canonical=None, **more):
    return page(f"Text {next(SERIALS)}", canonical=canonical, **more)


# A visited URL: its answer, its reason, and the URL that is listed in its place.
CASES = {
    "/absolute": (naming(f"{SITE}/t/absolute#top"), DUPLICATE, "/t/absolute"),
    "/t/x/relative": (naming("../relative"), DUPLICATE, "/t/relative"),
    "/based": (naming("based", head='<base href="/t/">'), DUPLICATE, "/t/based"),
    "/header": (
        naming(link='</a,b.css>; rel=preload, </t/header>; rel="canonical"'),
        DUPLICATE,
        "/t/header",
    ),
    "/alias": (naming("http://EXAMPLE.com/t/alias"), DUPLICATE, "/t/alias"),
    "/unspelled": (naming("/t/café"), DUPLICATE, "/t/caf%C3%A9"),
    "/parameters": (naming("/t/item?z=1&amp;a=2"), DUPLICATE, "/t/item?z=1&a=2"),
    "/chain": (naming("/chain-2"), DUPLICATE, "/t/chain-end"),
    "/itself": (naming("/itself"), None, None),
    "/loop-a": (naming("/loop-b"), None, None),
    "/loop-b": (naming("/loop-a"), None, None),
    "/into-loop": (naming("/loop-a"), DUPLICATE, "/loop-a"),
    "/disagreeing": (naming("/t/one", link="</t/two>; rel=canonical"), None, None),
    "/not-http": (naming("file:///usr/share/doc/index.html"), None, None),
    "/unparsable": (naming("http://[oops/"), None, None),
    "/in-body": (page('<p>Hi <link rel="canonical" href="/t/spam">'), None, None),
    "/slash/": (naming("/slash"), None, None),
    "/syndicated": (naming("https://other.example/a"), "canonical on another host", None),
    "/to-blocked": (naming("/blocked/a"), OUT, None),
    "/to-admin": (naming("/wp-admin/"), OUT, None),
    "/to-secret": (naming("/t/a?token=abc"), OUT, None),
    "/to-gone": (naming("/gone"), OUT, None),
    "/to-denied": (naming("/denied"), OUT, None),
    "/to-noindex": (naming("/noindex"), OUT, None),
}
UNVISITED = {
    "/robots.txt": reply(200, "User-agent: *\nDisallow: /blocked/\n"),
    "/chain-2": naming("/t/chain-end"),
    "/slash": redirect("/slash/"),
    "/denied": reply(403),
    "/noindex": naming(x_robots_tag="noindex"),
    **{target: naming() for _, _, target in CASES.values() if target and target not in CASES},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Origin({url: case[0] for url, case in CASES.items()} | UNVISITED) as origin:
        site = Inspected(tmp_path_factory.mktemp("canonicals"), origin, Aliases="example.com")
        site.generate([*CASES, *["/chain"] * 4, *["/t/chain-end"] * 2])
        site.reasons, site.pages = site.column("reason"), site.column("page")
        yield site


@pytest.mark.parametrize("url", CASES)
def test_each_canonical_is_followed_or_ignored(site, url):
    _, reason, target = CASES[url]
    assert site.reasons[url] == reason
    assert target is None or site.pages[url] == target


def test_canonicals_are_listed_in_place_of_their_duplicates(site):
    expected = {target or url for url, (_, reason, target) in CASES.items() if target or not reason}
    assert site.paths() == sorted(expected)
    assert site.paths("404") == []


def test_a_canonical_collects_the_visits_of_its_duplicates(site):
    assert site.column("page_visits")["/t/chain-end"] == 7
    assert max(site.priorities().items(), key=lambda item: item[1])[0] == "/t/chain-end"


def test_a_canonical_that_the_rules_exclude_is_not_fetched(site):
    assert {"/blocked/a", "/wp-admin/", "/t/a?token=abc"}.isdisjoint(site.origin.asked())


def test_variants_are_sampled_and_inspected_whole_only_where_they_select_content(tmp_path):
    posts = [f"/?p={number}" for number in range(10, 20)]
    drafts = [f"/?p={number}" for number in range(3)]
    sorts = [f"/list?sort={number}" for number in range(10)]
    echoes = [f"/plain?ref={number}" for number in range(10)]
    pages = {"/": naming("/"), "/list": naming("/list"), "/plain": naming()}
    pages |= {url: naming(SITE + url) for url in [*posts, "/?p=20"]}
    pages |= dict.fromkeys(sorts, naming("/list")) | dict.fromkeys(echoes, pages["/plain"])
    pages["/?from=mail&p=10"] = naming("/?p=10")
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin)
        # The drafts are the most visited, so the first samples say nothing.
        site.generate(["/", *posts, *drafts * 5, *sorts, *echoes, "/?p=10&from=mail"])
        assert site.paths() == sorted(["/", "/list", "/plain", *posts])
        assert site.paths("404") == []
        assert [len(set(urls) & set(origin.asked())) for urls in (sorts, echoes)] == [4, 4]
        visits = site.column("page_visits")
        assert [visits[url] for url in ("/", "/list", "/plain", "/?p=10")] == [1, 10, 10, 2]

        site.generate(["/?p=20"], now=NOON + DAY)
        assert site.paths() == sorted(["/", "/list", "/plain", *posts, "/?p=20"])
        assert site.paths("delta") == ["/?p=20"]
        assert [len(set(urls) & set(origin.asked())) for urls in (sorts, echoes)] == [3, 3]
