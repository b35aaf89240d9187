"""Sizes and writes, from the lines of every format to rows. No client's address gets through."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logpipe.collect.screen import Screen
from logpipe.collect.tally import Tally
from logpipe.formats import events
from logpipe.formats.masking import sample_of
from logpipe.formats.reader import LogReader
from logpipe.reasons import Reason
from logpipe.ring import frames
from logpipe.ring.rows import MAX_SIZE, WRITE, Lane, Row, parse_rows
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.events import event, payload
from tests.support.logs import DAY, HOST, NOON, SITE, iso, line, tagged

SCREEN = Screen(load_settings(Options(site=SITE)))
W3C_FIELDS = "#Fields: date time cs-method cs-uri-stem sc-status sc-bytes cs-bytes"


def drained(tally) -> list[tuple[Lane, Row]]:
    return [
        (parcel.lane, row)
        for parcel in tally.drain(NOON)[0]
        for row in parse_rows(frames.decompress(frames.frame_at(parcel.frame, 0).payload))
    ]


def read(tally, lines, template=None) -> Tally:
    tally.read("".join(f"{one}\n" for one in lines), LogReader(template))
    return tally


def rows(lines, template=None) -> list[Row]:
    return [row for _, row in drained(read(Tally(SCREEN), lines, template))]


def sizes(found) -> dict[str, int]:
    return {row.url: row.size for row in found if row.status}


def writes(found) -> Counter[str]:
    sums = Counter()
    for row in found:
        sums[row.url] += row.writes
    return +sums


def nginx_json(method, size):
    known = {"msec": NOON, "request": f"{method} /a HTTP/1.1", "status": 200}
    return json.dumps(known | {"bytes_sent": 9, "body_bytes_sent": size})


def caddy(method, size):
    request = {"method": method, "uri": "/a", "host": HOST, "headers": {}}
    return json.dumps(
        {"ts": NOON, "request": request, "bytes_read": 9, "size": size, "status": 200}
    )


def etw(method, size):
    fields = event("/a") | {"cs-method": method, "sc-bytes": size}
    return (events.HEADER + events.line_of_payload(6200, 0, payload(fields))).decode()


# Each has its LogFormat setting, and the text of one request for /a.
FORMATS = {
    "combined": (None, lambda method, size: line("/a", method=method, size=size)),
    "common": (None, lambda method, size: line("/a", method=method, size=size).split(' "-"')[0]),
    "vhost": (None, lambda method, size: f"{HOST}:443 {line('/a', method=method, size=size)}"),
    "tagged": (None, lambda method, size: tagged("/a", method=method, size=size)),
    "later": (None, lambda method, size: f"v3{tagged('/a', method=method, size=size)[2:]}\tnew"),
    "%O and %B": ("%{sec}t|%O|%B|%r|%>s", f"{NOON}|9|{{1}}|{{0}} /a HTTP/1.1|200".format),
    "%O alone": ("%{sec}t %m %U %>s %O", f"{NOON} {{}} /a 200 {{}}".format),
    "nginx": (
        "$msec|$request|$status|$bytes_sent|$body_bytes_sent",
        f"{NOON}.000|{{}} /a HTTP/1.1|200|9|{{}}".format,
    ),
    "nginx's JSON": (None, nginx_json),
    "Caddy": (None, caddy),
    "W3C": (None, f"{W3C_FIELDS}\n2025-03-10 12:00:00 {{}} /a 200 {{}} 9".format),
    "ETW": (None, etw),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_its_sizes_and_writes(name):
    template, spell = FORMATS[name]
    found = rows([spell("GET", 1234), spell("POST", 77)], template)
    assert (sizes(found), writes(found)) == ({"/a": 1234}, {"/a": 1})


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "ETW"])
@pytest.mark.parametrize(
    "junk", ["-", "-5", "1-2", "1.5e3", "big", "9" * 5000], ids=lambda j: j[:5]
)
def test_junk_for_a_size_costs_no_visit(name, junk):
    template, spell = FORMATS[name]
    assert sizes(rows([spell("GET", junk)], template)) == {"/a": 0}


def test_a_log_without_sizes_still_gives_its_writes():
    found = rows([tagged("/a"), tagged("/a", 303, method="POST")])
    assert (sizes(found), writes(found)) == ({"/a": 0}, {"/a": 1})


@pytest.mark.parametrize("size", [MAX_SIZE - 1, MAX_SIZE, MAX_SIZE + 1, 2**64])
def test_a_large_size_is_capped(size):
    assert sizes(rows([line("/a", size=size)])) == {"/a": min(size, MAX_SIZE)}


def test_a_write_is_a_side_row_beside_the_count_of_its_discarded_line():
    post = line("/edit?title=A&token=1", 302, method="POST", at=NOON + 7)
    assert sorted(drained(read(Tally(SCREEN), [post]))) == [
        (
            Lane.MAIN,
            Row(HOST, 0, Reason.NOT_GET, "", 0, "", "", "", 0, "", 1, NOON // DAY * DAY, 0, 0, 0),
        ),
        (Lane.SIDE, Row(HOST, 0, WRITE, "", 0, "", "", "", 0, "/edit", 0, NOON + 7, 0, 0, 1)),
    ]


@pytest.mark.parametrize(
    ("target", "fields", "expected"),
    [
        ("/x/../caf%c3%a9", {}, {"/caf%C3%A9": 1}),
        ("/api/pages", {"content_type": "application/json"}, {"/api/pages": 1}),
        (f"{SITE}/a", {}, {"/a": 1}),
        ("/private", {"user": "ann"}, {"": 1}),
        ("/private", {"authorization": "1"}, {"": 1}),
        ("/users/ann@example.com", {}, {"": 1}),
        ("/" + "a" * 3000, {}, {"": 1}),
        ("*", {}, {"": 1}),
        ("https://other.invalid/a", {}, {}),
        ("/a", {"host": "other.invalid"}, {}),
        ("/a", {"at": NOON + 9 * DAY}, {}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_write_keeps_only_a_clean_public_path_of_this_site(target, fields, expected):
    assert writes(rows([tagged(target, method="POST", size=1, **fields)])) == expected


def test_a_flood_of_writes_is_counted_whole_but_stores_few_paths_in_an_hour():
    tally, found = Tally(SCREEN), []
    for second in range(10):
        flood = [line(f"/{second}/{n}", method="POST", at=NOON + second) for n in range(200)]
        found += [row for _, row in drained(read(tally, flood))]
    assert writes(found).total() == 2000
    assert 200 < len(writes(found)) < 320
    later = drained(read(tally, [line("/edit", method="POST", at=NOON + 3600)]))
    assert writes(row for _, row in later) == {"/edit": 1}


REQUESTS = st.fixed_dictionaries(
    {
        "target": st.sampled_from(["/a", "/b"]),
        "method": st.sampled_from(
            ["GET"] * 4 + ["POST", "PUT", "PATCH", "DELETE", "HEAD", "POSTS"]
        ),
        "status": st.sampled_from([200] * 5 + [101, 204, 206, 301, 302, 304, 307, 308, 399, 400]),
        "at": st.integers(NOON - 2, NOON + 2),
        "user": st.sampled_from(["-", "-", "-", "ann"]),
        "size": st.integers(0, 9999),
    }
)


@given(st.sampled_from([line, tagged]), st.lists(st.lists(REQUESTS, min_size=1), max_size=3))
def test_rows_hold_the_latest_size_and_every_write_in_any_order(spell, blocks):
    tally = Tally(SCREEN)
    for block in blocks:
        read(tally, [spell(**request) for request in block])
    found = [row for _, row in drained(tally)]

    requests = sorted((request for block in blocks for request in block), key=lambda r: r["at"])
    latest_sizes, counts, written_at = {}, Counter(), {}
    for request in requests:
        path = request["target"] if request["user"] == "-" else ""
        if path and (request["method"], request["status"]) == ("GET", 200):
            latest_sizes[path] = request["size"]
        is_write = request["method"] in ("POST", "PUT", "PATCH", "DELETE")
        if is_write and request["status"] in (200, 204, 206, 302, 399):
            counts[path] += 1
            written_at[path] = request["at"]
    assert sizes(row for row in found if row.status == 200) == latest_sizes
    assert not any(row.size for row in found if row.status != 200)
    assert writes(found) == counts
    by_time = sorted(found, key=lambda row: row.last_seen)
    assert {row.url: row.last_seen for row in by_time if row.writes} == written_at
    assert sum(row.hits for row in found) == len(requests)


CLIENTS = ["203.0.113.77", "2001:db8::113:77", "2001:db8:1:2:3:4:113:77", "::ffff:203.0.113.77"]


@given(st.sampled_from(CLIENTS), st.integers(0, 220), st.data())
def test_no_damage_to_a_line_gets_its_address_stored_or_shown(client, padding, data):
    text = tagged("/" + "a" * padding, size=512, client=client)
    places = st.integers(0, len(text))
    start, end = data.draw(places), data.draw(places)
    damaged = data.draw(
        st.sampled_from([text, text[:end], text[start:], text + text[start:], text[:end] + text])
    )
    stored = repr(rows([damaged]))
    shown = read(Tally(SCREEN), [damaged]).drain(NOON)[1].first_unreadable or ""
    for piece in ("203.0", "2001:", "113.77", "113:77"):
        assert piece not in stored + shown


@pytest.mark.parametrize("client", CLIENTS)
def test_a_sample_hides_an_address_wherever_it_is_cut_and_keeps_the_rest(client):
    assert sample_of(f"{client} - [{iso(NOON)}] odd") == f"(address) - [{iso(NOON)}] odd"
    for length in range(280, 300):
        assert sample_of(f"{'x' * length} {client}").rstrip() in (
            "x" * length,
            "x" * length + " (address)",
        )
