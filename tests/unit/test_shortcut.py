"""The bulk path decides nothing of its own."""

from itertools import islice, product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logpipe.collect.screen import Outcome, Screen
from logpipe.reasons import Reason
from logpipe.rules.content import Kind
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.benchmark.shapes import SHAPES
from tests.support.logs import HOST, SITE

PATH_PIECES = [
    *"/ / / . .. a Z aB 1 42 123456789012 - _ ~ @ ; # % + = ( \\ é".split(),  # noqa: SIM905
    *["%2F", "%2e", "%41", "%C3%A9", "%c3", "%20", "%00", "%EF%BF%BD", r"\x41", " ", " HTTP/1.1"],
    *["/invite/", "/product/", "a8Xk2pQ9", "A1-B2-C3D", "1-a2_b3", "ABCDEF" * 6, "abcdef" * 6],
    *["--at--", "example.com", "eyJabcdefghij", ";jsessionid=1", "/(S(a))", "x" * 2015],
    *[
        "/Invite/",
        "9e3779b1",
        "a1b2c3d4e5f6",
        "-a1b2c3d4e5f6",
        "-on-topic",
        "(at)",
        ",",
        ":",
        "%3D",
    ],
    *["0f8fad5b-d9cb-469f-a165-70867728950e", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"],
]
ENDINGS = ["", "", "/", ".html", ".php", ".css", ".CSS", ".pdf", ".js/", ".css/..", ".action"]
PAIRS = ["utm_source=a", "gclid=", "sid=1", "id=1", "token=a", "_=1", "utm_x", "utm_a=b;key=c", ""]
NAMES = "id ID page q a.b sid code key gclid utm_id UTM_id token do action amp x%5B%5D".split()  # noqa: SIM905
VALUE_PIECES = [
    *PATH_PIECES,
    *[
        "",
        "edit",
        "view",
        "%40",
        "%2540",
        "%2B",
        "%5Bat%5D",
        "&amp;",
        "&",
        "?",
        "a.example",
        ".css",
    ],
]
REQUESTS = st.builds(
    "{}{}{}{}{}".format,
    st.sampled_from(["GET /"] * 6 + ["POST /", "GET ", f"GET {SITE}/", "GET http://other/", ""]),
    st.lists(st.sampled_from(PATH_PIECES), max_size=5).map("".join),
    st.sampled_from(ENDINGS),
    st.just("") | st.lists(st.sampled_from(PAIRS), max_size=3).map(lambda p: "?" + "&".join(p)),
    st.sampled_from([" HTTP/1.1"] * 5 + [" HTTP/2.0", ""]),
)
OUTCOMES = [
    *(Outcome(status, kind, "person", False) for status in (200, 206) for kind in Kind),
    *(Outcome(status, Kind.UNKNOWN, "person", False) for status in (304, 301, 404, 500)),
]


@pytest.fixture(scope="module", params=["plain", "with rule files"])
def screen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    (folder / "config.ini").write_text(f"SiteUrl={SITE}\n")
    if request.param != "plain":
        (folder / "normalization.txt").write_text("sid code\n/a id key gclid do\n")
        (folder / "disallow.txt").write_text("Allow: /a\n")
    return Screen(load_settings(Options(folder / "config.ini")))


def sort_out(screen, requests, outcome):
    return screen.sort_out(requests, [HOST] * len(requests), outcome)


def assert_agreement(screen, requests, outcome):
    *columns, rest = sort_out(screen, requests, outcome)
    rows = zip(*columns, strict=True)
    bulk = [Reason.ASSET if asset else is_stored and url for url, is_stored, asset in rows]
    for index, verdict in rest:
        bulk[index] = verdict
    pairs = zip(requests, bulk, (screen.url(one, HOST, outcome) for one in requests), strict=True)
    assert [(request, fast, slow) for request, fast, slow in pairs if fast != slow] == []


@given(st.lists(REQUESTS, min_size=1, max_size=8))
def test_sort_out_agrees_with_url_for_every_outcome(screen, requests):
    for outcome in OUTCOMES:
        assert_agreement(screen, requests, outcome)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_usual_shapes_of_url_need_no_python(screen, shape):
    requests = [f"GET {url} HTTP/1.1" for url in islice(SHAPES[shape](Random(1)), 500)]
    assert_agreement(screen, requests, OUTCOMES[0])
    assert len(sort_out(screen, requests, OUTCOMES[0])[-1]) <= 5


def test_whole_urls_need_no_python_unless_they_are_another_hosts(screen):
    origins = [f"{SITE}:443", f"{SITE}:443", "", f"{SITE}:443.other.example"]
    requests = [f"GET {origin}/page HTTP/2.0" for origin in origins]
    assert sort_out(screen, requests, OUTCOMES[0])[-1] == [(3, Reason.OTHER_HOST)]
    assert_agreement(screen, requests[::-1], OUTCOMES[0])


def test_sort_out_agrees_with_url_on_every_pair_of_fragments(screen):
    combined = product(PATH_PIECES, PATH_PIECES, ["", ".html", ".css", ".JPG", "?utm_source=a"])
    requests = [f"GET /{''.join(pieces)} HTTP/1.1" for pieces in combined]
    assert_agreement(screen, requests, OUTCOMES[0])


@pytest.mark.parametrize("outcome", [OUTCOMES[0], OUTCOMES[-2]])
def test_sort_out_agrees_with_url_on_queries(screen, outcome):
    rng = Random(1)

    def pair():
        pieces = rng.choices(rng.choice((VALUE_PIECES, ["1", "edit"])), k=rng.randint(1, 3))
        return f"{rng.choice(NAMES)}={''.join(pieces)}"

    queries = ["&".join(pair() for _ in range(rng.randint(1, 4))) for _ in range(10_000)]
    queries += [f"q={one}{other}" for one, other in product(VALUE_PIECES, repeat=2)]
    requests = [f"GET /{rng.choice('ab')}?{query} HTTP/1.1" for query in queries]
    assert_agreement(screen, requests, outcome)


def test_a_query_needs_no_python_to_be_put_in_order(screen):
    request = "GET /b?q=caf%C3%A9+au+lait&utm_source=a&page=2 HTTP/1.1"
    urls, *_, rest = sort_out(screen, [request], OUTCOMES[0])
    assert (urls, rest) == (["/b?page=2&q=caf%C3%A9+au+lait"], [])
