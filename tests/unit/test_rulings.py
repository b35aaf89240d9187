"""The filter in SQL decides nothing of its own."""

from itertools import product
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.decide.rulings import may_be_excluded
from logpipe.rules.content import Kind
from logpipe.rules.robots import parse_disallow
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site
from logpipe.settings.values import address
from tests.support.logs import SITE

PIECES = [
    *"/ / / a b B ab 1 - _ ~ . @ ; = ?a=1 %20 %2F %C3%A9 %C3%89 %E9 %E2%84%AA k".split(),  # noqa: SIM905
    *["admin", "Login", "feed", "img/", "200x200", ".html", ".php", ".css", ".pdf", "--at--"],
    *["invite/", "a8Xk2pQ9", "abcdef" * 6, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "eyJ" + "a" * 9],
    *[
        "9e3779b1",
        "-a1b2c3d4e5f6",
        "Special:",
        "?title=Special%3A",
        "?a=%2C",
        "?b=%E9",
        ",",
        "*",
        "$",
    ],
]
URLS = st.lists(st.sampled_from(PIECES), max_size=4).map(lambda pieces: "/" + "".join(pieces))
PATTERNS = st.lists(
    st.sampled_from([*PIECES[:22], "*", "*", "$", "é", "É", " ", "%61", "%2a", "%", "?", ","]),
    max_size=3,
).map("".join)
LINES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["Disallow: ", "Disallow:", " disalow ", "DISALLOW : ", "Allow: "]),
    st.sampled_from(["/", "/", "*", ""]),
    PATTERNS,
)
PAIRS = [f"/{a}{b}" for a, b in product(PIECES, PIECES)]


@pytest.fixture(scope="module")
def passed_over():
    db = duckdb.connect()

    def ask(rules, urls, kind=Kind.UNKNOWN):
        rows = f"SELECT unnest(string_split(?, ' ')) AS url, '{kind}' AS kind"
        query = f"SELECT url FROM ({rows}) WHERE NOT ({may_be_excluded(rules)})"
        found = [url for (url,) in db.execute(query, [" ".join(urls)]).fetchall()]
        assert [url for url in found if rules.exclusion(url, kind)] == []
        return found

    return ask


def rules_of(robots="", disallow="", **more):
    site = Site(url=address(SITE), include_pdf=False)
    return SiteRules(site, (), parse_disallow(disallow, Path()), {"robots.txt": robots}, **more)


@given(st.lists(URLS, max_size=20), st.lists(LINES, max_size=3), st.booleans())
def test_no_robots_rule_is_missed(passed_over, urls, lines, ignore_case):
    rules = rules_of("\n".join(["User-agent: *", *lines]), ignore_case=ignore_case)
    passed_over(rules, ["/", *urls, *PAIRS[::3]])


@pytest.mark.parametrize("kind", Kind)
def test_no_built_in_rule_is_missed(passed_over, kind):
    passed_over(rules_of(), [url + piece for url in PAIRS for piece in PIECES[::2]], kind)


_OWN = "Disallow: /old/\nDisallow: /*?s=\nDisallow: /docs/*/edit$\nDisallow: /*.htm$"


def test_ordinary_pages_are_passed_over(passed_over):
    rules = rules_of("User-agent: other\nDisallow: /\nDisallow: /docs/", _OWN)
    pages = ["/", "/blog/2025/a-post/", "/docs/Intro.html", "/caf%C3%A9", "/a?b=1"]
    pages += ["/docs/section-7/article-9e3779b1-on-topic-41.html", "/very/old/"]
    assert passed_over(rules, [*pages, "/old/a", "/wp-admin/"]) == pages
