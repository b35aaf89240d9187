"""A segment on disk, cut at every byte and with every byte flipped."""

from collections import deque

import pytest

from logpipe.datadir import DataDir
from logpipe.ring import frames
from logpipe.ring.reader import read_rows
from logpipe.ring.room import Room
from logpipe.ring.rows import DAY_SEC, Lane, Packer, row_head
from logpipe.ring.segments import State
from logpipe.ring.writer import RingWriter
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import HOST, NOON, SITE

URLS = ["/a", "/b", "/c"]


@pytest.fixture
def segment(tmp_path):
    """Its path, and where each URL's frame begins and ends."""
    settings = load_settings(Options(site=SITE, assignments=["DiskMinFreeMB=0"]))
    writer = RingWriter(Room(DataDir(tmp_path), settings), State.OPEN)
    spans, start = {}, frames.HEADER_BYTES
    for url in URLS:
        packer = Packer()
        packer.add(NOON // DAY_SEC, Lane.MAIN, row_head(HOST, 200, ""), [(url, 1, NOON, 0, 0, 0)])
        (parcel,) = packer.finish()
        writer.append(deque([parcel]), now=NOON)
        spans[url] = range(start, start := start + len(parcel.frame))
    writer.seal()
    (path,) = (tmp_path / "ring").iterdir()
    return path, spans


def read(path, data):
    path.write_bytes(data)
    warnings = []
    urls = [row.url for row in read_rows(path.parent, warnings.append)]
    assert len(warnings) == 1
    assert path.name in warnings[0]
    assert "damaged" in warnings[0]
    return urls


def test_a_cut_keeps_every_frame_before_it_and_is_reported(segment):
    path, spans = segment
    whole = path.read_bytes()
    for size in range(len(whole)):
        assert read(path, whole[:size]) == [url for url in URLS if spans[url].stop <= size]


@pytest.mark.parametrize("mask", [0x01, 0xFF])
def test_a_flipped_byte_costs_only_its_frame_and_is_reported(segment, mask):
    path, spans = segment
    whole = path.read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :]
        assert read(path, flipped) == [url for url in URLS if at not in spans[url]]
