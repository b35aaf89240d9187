"""Bytes to lines, and lines to fields, however they are batched."""

from collections import Counter
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logpipe.formats.lines import MAX_LINE_BYTES, LineSplitter
from logpipe.formats.reader import LogReader
from logpipe.formats.template import COMMON, REFERRER_AND_AGENT, TAGGED, TAGGED_V1, compile_template
from tests.support.logs import HOST, line, tagged

LONG = [b"x" * (MAX_LINE_BYTES + extra) for extra in (-1, 0, 1, MAX_LINE_BYTES)]
RAW_LINES = st.lists(st.sampled_from([b"", b"a", b"\xff\r", b"two words", *LONG]), max_size=6)
FORMATS = {
    "combined": (compile_template(COMMON, optional_tail=REFERRER_AND_AGENT), line),
    "tagged": (compile_template(TAGGED), partial(tagged, size=5000)),
    "tagged, version 1": (compile_template(TAGGED_V1), tagged),
    "vhost": (
        compile_template(f"%v {COMMON}", optional_tail=REFERRER_AND_AGENT),
        lambda *args, **fields: f"{HOST}:443 {line(*args, **fields)}",
    ),
}


@st.composite
def log_lines(draw, make):
    """Usual lines, which the lean patterns take, among odd ones and damaged ones."""
    text = make(
        draw(st.sampled_from(["/", "/a b", r"/\"", "/\xe9", r"/\\"])),
        user=draw(st.sampled_from(["-", "-", '""', "ann lee"])),
        agent=draw(st.sampled_from(["Mozilla/5.0", "", r"a \"b\"", r"a\\", "[a], b"])),
    )
    text = text.replace(" - ", draw(st.sampled_from([" - ", " - ", " ident "])), 1)
    tail = draw(st.sampled_from(["", "", "", "", "\r", " 12", ' "a, b"']))
    cut = draw(st.integers(1, len(text)))
    return draw(st.sampled_from([text] * 6 + [text[:cut], text[cut - 1 :]])) + tail


def rows(batch):
    return list(zip(batch.times, batch.requests, *batch.fields.values(), strict=True))


@given(RAW_LINES, st.data())
def test_lines_do_not_depend_on_how_the_bytes_are_chunked(lines, data):
    stream = b"".join(one + b"\n" for one in lines)
    near_ends = [i + d for i in range(0, len(stream), MAX_LINE_BYTES) for d in (0, 1, 2)] or [0]
    cuts = data.draw(st.lists(st.integers(0, len(stream)) | st.sampled_from(near_ends), max_size=8))
    splitter, found = LineSplitter(), []
    for start, end in pairwise([0, *sorted(cuts), None]):
        for block in splitter.feed(stream[start:end]):
            found += [None] if block is None else block.encode("latin-1").split(b"\n")[:-1]
    assert found == [one if len(one) <= MAX_LINE_BYTES else None for one in lines]


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=150)
@given(data=st.data())
def test_a_block_is_read_exactly_when_and_as_its_lines_are(name, data):
    log_format, make = FORMATS[name]
    # Usual lines are matched several at once, so the odd ones must fall at every place among them.
    usual = st.lists(st.sampled_from(["/a", "/b"]).map(make), max_size=17)
    odd = st.lists(log_lines(make), min_size=1, max_size=4)
    lines = data.draw(usual) + data.draw(odd) + data.draw(usual)
    block = log_format.read_block("".join(f"{one}\n" for one in lines))
    values = [log_format.read_line(one.removesuffix("\r")) for one in lines]
    if None in values:
        assert block is None
    else:
        assert rows(block) == rows(log_format.batch(list(zip(*values, strict=True))))


@given(st.lists(st.one_of(log_lines(make) for _, make in FORMATS.values()), min_size=1, max_size=6))
def test_a_line_is_read_the_same_whatever_its_neighbours(lines):
    def read(text):
        items = LogReader(None).read(text)
        return Counter(
            r for item in items for r in ([item] if isinstance(item, str) else rows(item))
        )

    alone = sum((read(f"{one}\n") for one in lines), Counter())
    assert read("".join(f"{one}\n" for one in lines)) == alone
