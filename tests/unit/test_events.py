"""IIS's events become W3C lines, whatever they hold and however they were saved."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logpipe.formats import events
from logpipe.formats.eventxml import BadExport, event_lines, is_event_xml
from tests.support.events import event, payload, xml

COLUMNS = events.HEADER.splitlines()[1].decode().split()[1:]
THREE = [event("/café"), event("/a&b", cs_uri_query="q=<1>"), event("/日本", 404)]


def decoded(fields):
    return events.line_of_payload(6200, 0, payload(fields))


def columns(fields):
    return dict(zip(COLUMNS, decoded(fields).decode().split(), strict=True))


def test_a_line_holds_no_cookie_referrer_or_credentials():
    custom = "X-Forwarded-For 192.0.2.9 Authorization Bearer+hunter2"
    assert decoded(event("/a b", cs_username=r"CORP\someone", CustomFields=custom)) == (
        b"2025-03-10 12:00:00 W3SVC1 - 443 GET /a+b - 200 given Mozilla/5.0+(Windows+NT+10.0) "
        b"given - - - - 5000 192.0.2.1\n"
    )


def test_custom_fields_are_found_by_name_and_never_by_value():
    custom = 'etag "1" sc(Content-Type) text/html Note Last-Modified X-Robots-Tag noindex'
    found = columns(event(CustomFields=custom))
    assert [found[name] for name in COLUMNS[-6:-2]] == ["text/html", '"1"', "-", "noindex"]


@given(
    st.sampled_from(["date", "time", "cs_uri_stem", "cs_uri_query", "cs_host", "CustomFields"]),
    st.text(st.sampled_from(" \t\r\n#-aéĀ\x85\u2028"), max_size=12),
)
def test_no_value_breaks_a_line_or_a_column(name, value):
    line = decoded(event(**{name: f"ETag {value}" if name == "CustomFields" else value}))
    if name == "date":
        assert line == events.TRUNCATED
    else:
        assert len(line.splitlines()) == 1
        assert len(line.split()) == len(COLUMNS)


def test_every_cut_of_a_payload_and_every_other_event_is_refused():
    whole = payload(event("/a"))
    cuts = {events.line_of_payload(6200, 0, whole[:size]) for size in range(len(whole))}
    assert cuts == {events.TRUNCATED}
    assert events.line_of_payload(6201, 0, whole) == events.UNKNOWN
    assert events.line_of_payload(6200, 1, whole) == events.UNKNOWN


@pytest.mark.parametrize("chunk_bytes", [3, 64, 65536])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "shape",
    [
        "{}{}{}",
        "\r\n{}\r\n{}\r\n\r\n{}\r\n",
        '<?xml version="1.0"?>\r\n<Events>{}{}{}</Events>',
        '<?xml version="1.0"?><Events>{}{}</Events>\n<?xml version="1.0"?><Events>{}</Events>',
    ],
)
def test_every_shape_of_export_gives_the_lines_of_the_trace(shape, encoding, chunk_bytes):
    data = shape.format(*map(xml, THREE)).encode(encoding)
    chunks = (data[at : at + chunk_bytes] for at in range(0, len(data), chunk_bytes))
    assert is_event_xml(data)
    assert list(event_lines(chunks)) == list(map(decoded, THREE))


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (xml(event())[:200].encode(), "line 3: the XML is cut"),
        (xml(event("/café")).encode("cp850"), "line 3: .* /uni:true"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "line 3: .* DOCTYPE"),
        (b'<?xml version="1.0" encoding="nonsense"?><a/>', "line 3: .* UTF-8"),
        (b"<Event>" + b"x" * 1_100_000, "line 3: .* 1 MiB"),
    ],
    ids=["cut", "code page", "doctype", "encoding", "huge"],
)
def test_damage_is_named_after_the_events_before_it(ending, message):
    lines = event_lines([f"{xml(THREE[0])}\n{xml(THREE[1])}\n".encode() + ending])
    assert [next(lines), next(lines)] == list(map(decoded, THREE[:2]))
    with pytest.raises(BadExport, match=message):
        next(lines)


@pytest.mark.parametrize("start", [b"<134>Mar 10 web1 <Event>", b"<urlset>", b"x <Event>", b""])
def test_other_files_are_not_taken_for_exports(start):
    assert not is_event_xml(start)
