"""W3C and JSON logs, and format strings."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logpipe.collect.screen import Screen
from logpipe.collect.tally import Tally
from logpipe.formats.lines import LineSplitter
from logpipe.formats.reader import LogReader
from logpipe.ring import frames
from logpipe.ring.rows import parse_rows
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import HOST, NOON, SITE, line, log_bytes
from tests.support.project import Project

SCREEN = Screen(load_settings(Options(site=SITE)))
IIS = "#Fields: date time cs-method cs-uri-stem cs-uri-query cs-username sc-status sc-substatus"
REORDERED = "#Fields: time date sc-status sc-substatus cs-uri-stem cs(User-Agent) X-Robots-Tag"


def rows(lines, template=None, *, now=NOON):
    tally, reader = Tally(SCREEN), LogReader(template)
    for block in LineSplitter().feed(log_bytes(lines)):
        tally.read(block, reader)
    parcels, _ = tally.drain(now)
    return [
        row
        for p in parcels
        for row in parse_rows(frames.decompress(frames.frame_at(p.frame, 0).payload))
    ]


def counts(lines, template=None):
    """URLs and reasons together."""
    found = Counter()
    for row in rows(lines, template):
        found[row.url if row.status else row.kind] += row.hits
    return found


def iis(stem, query="-", user="-"):
    stem = stem if isinstance(stem, bytes) else stem.encode()
    return b"2025-03-10 12:00:00 GET %b %b %b 200 0" % (stem, query.encode(), user.encode())


def test_columns_may_change_mid_file_also_where_a_run_resumes(tmp_path):
    project = Project(tmp_path)
    later = "12:00:00 2025-03-10 200 0 {} Mozilla/5.0 -"
    log = project.log(
        [IIS, iis("/a"), "2025-03-10 12:00:00 GET /short", REORDERED, later.format("/b")]
    )
    project.run("ingest", log)
    with log.open("a") as file:
        file.write(later.format("/c") + "\r\n")
    project.run("ingest", log)
    assert project.visits() == {"/a": 1, "/b": 1, "/c": 1}
    assert project.discarded() == {"not a log line": 1}


def test_every_spelling_of_one_url_counts_for_it():
    apache = [line("/caf%C3%A9"), line("/caf%c3%a9"), line(r"/caf\xc3\xa9")]
    assert counts([*apache, IIS, iis("/café")]) == {"/caf%C3%A9": 4}


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        (iis(b"/caf\xe9"), "/caf%E9"),
        (iis("/a+b/100%/c#d"), "/a%20b/100%25/c%23d"),
        (iis("/%41"), "/%2541"),
        (iis(r"/a\x41"), "/a%5Cx41"),
        (iis("/a", "q=a+b%20c"), "/a?q=a+b%20c"),
        (iis("/a", user=r"DOMAIN\someone"), "authenticated"),
    ],
)
def test_an_iis_stem_is_encoded_again_and_never_decoded(logged, expected):
    assert counts([IIS, iis("/before"), logged, iis("/after")]) == {
        "/before": 1,
        expected: 1,
        "/after": 1,
    }


def test_custom_fields_of_iis_are_read():
    (row,) = rows([REORDERED, "12:00:00 2025-03-10 200 0 /a Googlebot/2.1 nofollow,+noindex"])
    assert (row.kind, row.agent, row.from_iis, row.last_seen) == ("noindex", "search", 1, NOON)


def test_cloudfront_is_told_from_iis():
    names = "date time x-edge-location cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent)"
    values = ["2025-03-10", "12:00:00", "LHR3", "GET", "d1.cloudfront.net", "/A+caf%25C3%25A9"]
    values += ["200", "Mozilla/5.0%20(X11)", HOST, "text/html"]
    (row,) = rows([f"#Fields: {names} x-host-header sc-content-type", "\t".join(values)])
    assert (row.url, row.kind, row.agent, row.from_iis) == ("/A+caf%C3%A9", "page", "person", 0)


@pytest.mark.parametrize(
    "entry",
    [
        {"time_local": "10/Mar/2025:12:00:00 +0000", "request": "GET /é?a=1 HTTP/1.1"},
        {"@timestamp": "2025-03-10T13:00:00+01:00", "method": "GET", "path": "/é", "args": "a=1"},
        {"msec": f"{NOON}.123", "request_method": "GET", "request_uri": "/%C3%A9?a=1", "uri": "/x"},
        {"ts": NOON + 0.5, "request": {"method": "GET", "host": HOST, "uri": "/é?a=1"}},
    ],
)
@pytest.mark.parametrize("escape", [True, False])
def test_json_is_recognised_under_the_usual_names(entry, escape):
    (row,) = rows([json.dumps(entry | {"status": "200"}, ensure_ascii=escape)])
    assert (row.url, row.last_seen, row.agent) == ("/%C3%A9?a=1", NOON, "person")


VALUES = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.text()
    | st.sampled_from([200, NOON, "GET", "/a\n"]),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["headers", "uri", "Host"]), inner)
    ),
    max_leaves=4,
)
NAMES = st.sampled_from(
    ["ts", "status", "request", "method", "uri", "host", "user", "resp_headers"]
)


@given(st.dictionaries(NAMES, VALUES, max_size=3))
def test_odd_json_counts_as_one_line_and_harms_no_neighbour(odd):
    good = {"ts": NOON, "status": 200, "method": "GET", "uri": "/good"}
    found = counts([json.dumps(good | {"uri": "/odd"} | odd), json.dumps(good)])
    assert (found["/good"], found.total()) == (1, 2)


def test_json_nested_without_end_is_not_a_log_line():
    assert counts(['{"a":' * 9000]) == {"not a log line": 1}


@given(st.lists(st.sampled_from([IIS, REORDERED, "#Fields:", iis("/a"), line("/b"), "x y"])))
def test_every_line_but_a_directive_is_counted(lines):
    assert counts(lines).total() == sum(one[:1] != "#" for one in lines)
