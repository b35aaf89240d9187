"""An outline: the fingerprints of a page's content, and how they are stored.

A slot is a place in the page's tree, such as "the paragraphs of div.article". A mark is one
fingerprint of a slot: a key that says what was measured, and a value. The value is the sum of its
blocks' hashes. So the blocks' order doesn't matter, a long page needs no more marks than a short
one, and the same sentence added to many pages changes all their values by the same amount.
"""

import struct
from base64 import b64decode, b64encode
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

# Raise it with any change to how a page is measured: outlines of two versions are not compared.
VERSION = 3
MAX_STORED = 88  # marks of a page, which keeps its record under 1 KB

SLOTS = 1 << 24
VALUES = 1 << 25
TITLE_SLOT, DATE_SLOT, DOCUMENT_SLOT = 1, 2, 3
# A number's context is a hash of the word beside it, which tells "120 views" from "4 portions".
NO_CONTEXT, MANY_CONTEXTS = 0, 511

Key = int  # 24 bits of slot, 9 of context, 3 of Measure


class Measure(IntEnum):
    WORDS = 0  # text without its numbers, and the names of images
    COUNT = 1  # a number in a short block, as in "23 available"
    FIGURE = 2  # a number in running text
    PRICE = 3
    AGE = 4  # that there is a phrase such as "3 days ago"
    DATE = 5  # the modification date that the page declares
    AMOUNT = 6  # two decimals among words: a price in the main text, or else seconds or stars


def make_key(slot: int, measure: Measure, context: int = NO_CONTEXT) -> Key:
    return slot << 12 | context << 3 | measure


def slot_of(key: Key) -> int:
    return key >> 12


def measure_of(key: Key) -> int:
    return key & 7


def is_number(key: Key) -> bool:
    return key & 7 != Measure.WORDS


DATE_KEY = make_key(DATE_SLOT, Measure.DATE)


class Outline(NamedTuple):
    values: dict[Key, int]  # those with the most text first
    outside: frozenset[Key] = frozenset()  # away from the page's heading and its longest text
    minor: frozenset[Key] = frozenset()  # short lists of links
    unsteady: frozenset[Key] = frozenset()  # seen to differ between two fetches in a row
    is_partial: bool = False  # the page had more marks than are stored


def pack(outline: Outline) -> str:
    """Return base64 of one byte for `is_partial`, then eight for each mark."""
    outside, minor, unsteady = outline.outside, outline.minor, outline.unsteady
    marks = [
        (key << 3 | (key in outside) << 2 | (key in minor) << 1 | (key in unsteady)) << 25 | value
        for key, value in outline.values.items()
    ]
    return b64encode(struct.pack(f">?{len(marks)}Q", outline.is_partial, *marks)).decode()


def unpack(text: str) -> Outline:
    data = b64decode(text)
    is_partial, *marks = struct.unpack(f">?{len(data) // 8}Q", data)
    outside, minor, unsteady = (
        frozenset([mark >> 28 for mark in marks if mark >> bit & 1]) for bit in (27, 26, 25)
    )
    values = {mark >> 28: mark % VALUES for mark in marks}
    return Outline(values, outside, minor, unsteady, is_partial)


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def comparable_marks(outline: Outline) -> dict[Key, int]:
    """Return the marks by which two URLs are taken to show the same page."""
    left_out = outline.minor | outline.unsteady | {DATE_KEY}
    return {key: value for key, value in outline.values.items() if key not in left_out}


def sign(outline: Outline, extent: str = "") -> str:
    """Return a page's signature. `extent` says how much was measured of a page that was cut."""
    marks = digest(ascii(sorted(comparable_marks(outline).items())).encode())
    return f"{marks}/{extent}" if extent else marks


def have_same_extent(signature: str, other: str) -> bool:
    """Whether as much was measured of both pages. If not, they differ even without an edit."""
    return signature.partition("/")[2] == other.partition("/")[2]


def differing_keys(one: Outline, other: Outline) -> frozenset[Key]:
    return frozenset(key for key, _ in one.values.items() ^ other.values.items())
