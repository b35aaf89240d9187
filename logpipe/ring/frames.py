"""The bytes of a segment: a header, then frames that each stand alone."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isal import isal_zlib

VERSION = 2
# A frame of rows names its columns, except in version 1, where they were always these.
_V1_COLUMNS = (
    "site",
    "status",
    "kind",
    "agent",
    "from_iis",
    "url",
    "hits",
    "last_seen",
    "validator",
)
ROWS, REPLACES, END = b"R", b"C", b"E"
MAX_PAYLOAD_BYTES = 16 * 1024 * 1024

_SEGMENT_MAGIC = b"TSMRING\n"
_FRAME_MAGIC = b"\xf7TSF"
_FRAME_HEAD = struct.Struct("<4sIcI")  # magic, checksum of all that follows, kind, length
_GZIP = 31


def segment_header(version: int = VERSION) -> bytes:
    fields = _SEGMENT_MAGIC + struct.pack("<I", version)
    return fields + struct.pack("<I", zlib.crc32(fields))


HEADER_BYTES = len(segment_header())


def header_version(data: bytes) -> int | None:
    """None for a damaged header, so that a flipped bit isn't taken for a newer version."""
    version = int.from_bytes(data[8:12], "little")
    return version if data[:HEADER_BYTES] == segment_header(version) else None


def frame(kind: bytes, payload: bytes) -> bytes:
    covered = kind + struct.pack("<I", len(payload)) + payload
    return _FRAME_MAGIC + struct.pack("<I", zlib.crc32(covered)) + covered


def compress(text: str, columns: Sequence[str]) -> bytes:
    """Make a payload of rows: a line that names the `columns`, then one gzip member.

    The emitter joins such members into one file, which DuckDB reads as it is.
    """
    return _naming(columns).encode("ascii") + isal_zlib.compress(text.encode("ascii"), 1, _GZIP)


def split_payload(payload: bytes) -> tuple[tuple[str, ...], bytes]:
    """Return the names of a payload's columns, and its gzip member."""
    if not payload.startswith(b"#"):
        return _V1_COLUMNS, payload
    names, _, member = payload.partition(b"\n")
    return tuple(names[1:].decode("latin-1").split("\t")), member


def decompress(payload: bytes) -> str:
    """Return the rows as text, below the line that names their columns."""
    columns, member = split_payload(payload)
    return _naming(columns) + zlib.decompress(member, _GZIP).decode("ascii")


def _naming(columns: Sequence[str]) -> str:
    return "#" + "\t".join(columns) + "\n"


END_FRAME = frame(END, b"")


class Frame(NamedTuple):
    kind: bytes
    payload: bytes
    end: int


class Damage(NamedTuple):
    start: int
    end: int


def scan(data: bytes) -> Iterator[Frame | Damage]:
    """Every intact frame, and every stretch between them that isn't one."""
    position = good_until = 0 if header_version(data) is None else HEADER_BYTES
    while (position := data.find(_FRAME_MAGIC, position)) >= 0:
        if found := frame_at(data, position):
            if position > good_until:
                yield Damage(good_until, position)
            yield found
            position = good_until = found.end
        else:
            position += 1
    if good_until < len(data):
        yield Damage(good_until, len(data))


def frame_at(data: bytes, position: int) -> Frame | None:
    body = position + _FRAME_HEAD.size
    if body > len(data):
        return None
    magic, checksum, kind, length = _FRAME_HEAD.unpack_from(data, position)
    end = body + length
    if magic != _FRAME_MAGIC or length > MAX_PAYLOAD_BYTES or end > len(data):
        return None
    if zlib.crc32(memoryview(data)[position + 8 : end]) != checksum:
        return None
    return Frame(kind, data[body:end], end)
