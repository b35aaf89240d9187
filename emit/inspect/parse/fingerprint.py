"""Defines the fingerprint of a page's content, and how it is stored.

A slot is a place in the page's tree, such as "the paragraphs of div.article". A fingerprint is a
set of features. A feature is one measurement of a slot: a key that says what was measured, and a
value.

The value is the sum of the hashes of the slot's blocks. So their order doesn't matter, a long page
needs no more features than a short one, and the same sentence added to many pages changes all their
values by the same amount.
"""

import struct
from base64 import b64decode, b64encode
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

# Raise it with any change to how a page is measured: two versions are never compared.
VERSION = 5
MAX_STORED = 88  # features of a page, which keeps its record under 1 KB

SLOTS = 1 << 24
VALUES = 1 << 25
TITLE_SLOT, DATE_SLOT, DOCUMENT_SLOT = 1, 2, 3
# A number's context is a hash of the word beside it, which tells "120 views" from "4 portions".
NO_CONTEXT, MANY_CONTEXTS = 0, 511

Key = int  # 24 bits of slot, 9 of context, 3 of Measure


class Measure(IntEnum):
    """What a feature measures in its slot."""

    WORDS = 0  # text without its numbers, and the names of images
    COUNT = 1  # a number in a short block, as in "23 available"
    FIGURE = 2  # a number in running text
    PRICE = 3
    TICKER = 4  # that there is a phrase that changes by itself: "3 days ago", "120 views"
    DATE = 5  # the modification date that the page declares
    AMOUNT = 6  # two decimals among words: a price in the main text, or else seconds or stars
    TIME = 7  # a time of day, as in "Doors open at 19:30"


def make_key(slot: int, measure: Measure, context: int = NO_CONTEXT) -> Key:
    return slot << 12 | context << 3 | measure


def slot_of(key: Key) -> int:
    return key >> 12


def measure_of(key: Key) -> int:
    return key & 7


def is_number(key: Key) -> bool:
    return key & 7 != Measure.WORDS


def is_counter(key: Key) -> bool:
    """Whether the feature is a kind of number that may tick by itself."""
    return key & 7 in (Measure.COUNT, Measure.TIME)


DATE_KEY = make_key(DATE_SLOT, Measure.DATE)


class Fingerprint(NamedTuple):
    """A page's features, and the keys of those that count for less."""

    values: dict[Key, int]  # those with the most text first
    outside: frozenset[Key] = frozenset()  # away from the page's heading and its longest text
    minor: frozenset[Key] = frozenset()  # short lists of links, and `teasers`
    unsteady: frozenset[Key] = frozenset()  # seen to differ between two fetches in a row
    is_partial: bool = False  # the page had more features than are stored
    # Boxes that show other pages. They move no lastmod, but tell two pages apart. Not stored.
    teasers: frozenset[Key] = frozenset()


def pack(fingerprint: Fingerprint) -> str:
    """Return base64 of one byte for `is_partial`, then eight for each feature."""
    outside, minor, unsteady = fingerprint.outside, fingerprint.minor, fingerprint.unsteady
    features = [
        (key << 3 | (key in outside) << 2 | (key in minor) << 1 | (key in unsteady)) << 25 | value
        for key, value in fingerprint.values.items()
    ]
    return b64encode(struct.pack(f">?{len(features)}Q", fingerprint.is_partial, *features)).decode()


def unpack(text: str) -> Fingerprint:
    data = b64decode(text)
    is_partial, *features = struct.unpack(f">?{len(data) // 8}Q", data)
    outside, minor, unsteady = (
        frozenset([feature >> 28 for feature in features if feature >> bit & 1])
        for bit in (27, 26, 25)
    )
    values = {feature >> 28: feature % VALUES for feature in features}
    return Fingerprint(values, outside, minor, unsteady, is_partial)


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def comparable_features(fingerprint: Fingerprint) -> dict[Key, int]:
    """Return the features by which two URLs are taken to show the same page."""
    left_out = (fingerprint.minor - fingerprint.teasers) | fingerprint.unsteady | {DATE_KEY}
    return {key: value for key, value in fingerprint.values.items() if key not in left_out}


def signature_of(fingerprint: Fingerprint, extent: str = "") -> str:
    """Return a page's signature. `extent` says how much was measured of a page that was cut."""
    features = digest(ascii(sorted(comparable_features(fingerprint).items())).encode())
    return f"{features}/{extent}" if extent else features


def have_same_extent(signature: str, other: str) -> bool:
    """Whether as much was measured of both pages. If not, they differ even without an edit."""
    return signature.partition("/")[2] == other.partition("/")[2]


def differing_keys(one: Fingerprint, other: Fingerprint) -> frozenset[Key]:
    return frozenset(key for key, _ in one.values.items() ^ other.values.items())
