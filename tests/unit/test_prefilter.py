"""The filters in SQL decide nothing of their own."""

import random
from itertools import product
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.decide.ids import family_of_url
from emit.decide.prefilter import (
    HAS_ACTION_WORD,
    is_below_allow,
    may_be_excluded,
    may_lose_parameters,
)
from logpipe.rules.actions import names_action
from logpipe.rules.content import Kind
from logpipe.rules.query import ParameterRule, parse_normalization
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


def where(condition, urls):
    query = f"SELECT url FROM (SELECT unnest(string_split(?, ' ')) AS url) WHERE {condition}"
    return {url for (url,) in duckdb.execute(query, [" ".join(urls)]).fetchall()}


def texts(chance, pieces, count, most):
    return ["".join(chance.choices(pieces, k=chance.randint(1, most))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_an_allow_line_spares_only_whole_families_that_it_matches(passed_over, seed):
    chance = random.Random(seed)
    starts = ["/", "/", "a", "a-b", "7", "2024/", "05/", "?v=", "&", "%C3%A9", "a8Xk2pQ9", "admin"]
    lines = ["/" + text for text in texts(chance, [*starts, "*", "$", "é", "%61"], 40, 3)]
    lines = [line for line in lines if len(line.strip("/*")) > 1]
    allowed = "".join(f"Allow: {line}\n" for line in lines)
    rules = rules_of("User-agent: *\nDisallow: /*7$", allowed, ignore_case=seed % 2 == 0)
    urls = ["/" + text for text in texts(chance, [*starts, "/.~abcd", "2023/", "c-d"], 3000, 5)]
    passed_over(rules, urls)
    below = where(is_below_allow(rules), urls)
    families = {family_of_url(rules, url) for url in below} - {None}
    relatives = {url for url in urls if family_of_url(rules, url) in families and "/.~" not in url}
    assert below
    assert all(map(rules.is_allowed, below | relatives))


def test_the_ids_below_an_allowed_folder_or_parameter_are_passed_over():
    rules = rules_of(disallow="Allow: /clip\nAllow: /watch?v=\nAllow: /café/*")
    urls = {"/clip/a8Xk2pQ9", "/watch?v=a8Xk2pQ9", "/caf%C3%A9/7"}
    assert where(is_below_allow(rules), {*urls, "/clip/.~abcd", "/watch?w=1"}) == urls


@pytest.mark.parametrize("seed", range(20))
def test_no_dropped_parameter_is_missed(seed):
    chance = random.Random(seed)

    def some_rules():
        prefixes = chance.sample(["/", "/a", "/a/", "/a.b", "/b"], chance.randint(0, 2))
        names = (frozenset(chance.sample(["id", "p", "p.q", "i", "*"], 2)) for _ in prefixes)
        return tuple(
            ParameterRule(prefix, its_names, "", is_exact=chance.random() < 0.3)
            for prefix, its_names in zip(prefixes, names, strict=True)
        )

    rules = SiteRules(Site(url=address(SITE)), some_rules())
    rules.query.learned = some_rules()
    paths = texts(chance, ["", "a", "A", "/", ".b", "b"], 2000, 2)
    queries = texts(chance, ["id=1", "ID=1", "p=1", "pxq=1", "id", "p=", *"&&&=?/;"], 2000, 4)
    urls = {f"/{path}?{query}" for path, query in zip(paths, queries, strict=True)}
    whole = urls - where(may_lose_parameters(rules), urls)
    assert [url for url in whole if rules.page_of(url) != url] == []


def test_a_url_with_only_kept_parameters_is_passed_over():
    rules = SiteRules(Site(url=address(SITE)), parse_normalization("/shop/ id lang", Path()))
    rules.query.learned = (ParameterRule("/index.php", frozenset(["p"]), "", is_exact=True),)
    urls = ["/a", "/shop/a?id=1&lang=de", "/index.php?p=7", "/a?id=1"]
    assert where(may_lose_parameters(rules), urls) == {"/a?id=1"}


def test_no_action_is_missed():
    pieces = ["cancel", "Edit", "VOTE", "unsub", "opt", "a", "X", "7", "%C3%A9", *"/-_.?=&;"]
    urls = {"/" + text for text in texts(random.Random(1), pieces, 5000, 5)}
    assert not any(map(names_action, urls - where(HAS_ACTION_WORD, urls)))
