"""Computes the fingerprint of a parsed page."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from selectolax.lexbor import LexborNode

from emit.inspect.parse.fingerprint import (
    DATE_KEY,
    DOCUMENT_SLOT,
    MANY_CONTEXTS,
    NO_CONTEXT,
    SLOTS,
    TITLE_SLOT,
    VALUES,
    Fingerprint,
    Key,
    Measure,
    is_number,
    make_key,
    measure_of,
    slot_of,
)
from emit.inspect.parse.languages import age_pattern
from emit.inspect.parse.numbers import Number, split_numbers

_INLINE = frozenset(
    """a abbr b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr picture q rp rt
    ruby s samp small span strike strong sub sup tt u var wbr""".split()  # noqa: SIM905
)
_MEDIA = frozenset({"img", "iframe", "video", "audio", "embed"})
# Their classes say "odd", "first" or "active", which changes with the order.
_ITEMS = frozenset({"li", "tr", "td", "th"})
_MEDIA_WEIGHT = 20  # as many characters of text
_MAX_CONTEXTS = 8  # in a slot; the numbers of one that has more share a feature
_MAX_SLOTS, _MAX_FEATURES = 5000, 15_000
_UNMEASURED = SLOTS  # stands for each slot after _MAX_SLOTS
MAX_TEXTS, _MAX_TEXTS_CHARS = 10_000, 500_000
# Named here because looking up an enum's member is slow, and each block would do it.
_WORDS, _UNTIED = Measure.WORDS, (Measure.PRICE, Measure.AGE)

_WORD = re.compile(r"\w+")
# A longer text is processed in pieces, so that no list of all its words is built.
_STRETCH_CHARS = 50_000


class Text(NamedTuple):
    """One block of a page, as it is written."""

    slot: int
    text: str
    is_link: bool
    is_heading: bool
    is_minor: bool


def fingerprint_document(data: bytes) -> Fingerprint:
    return Fingerprint({make_key(DOCUMENT_SLOT, Measure.WORDS): crc32(data) % VALUES})


@lru_cache(maxsize=8192)
def _child_slot(parent: int, tag: str, name: str) -> int:
    """Return the slot of an element, from its parent's slot, its tag and its first class.

    Digits and further classes are left out, since they often name one page, as "post-12" does.
    """
    first = re.sub(r"[\d_-]+", "", "".join(name.split()[:1]))
    return _hash(f"{tag}.{first}", parent) % SLOTS


def _hash(text: str, start: int = 0) -> int:
    return crc32(text.encode(errors="replace"), start)


class _Block:
    """The text that a block element has shown since its start, its last child block or a <br>."""

    __slots__ = ("is_price", "links", "pieces", "slot")

    def __init__(self, slot: int, *, is_price: bool) -> None:
        self.slot, self.is_price = slot, is_price
        self.pieces: list[str] = []
        self.links: list[tuple[int, int]] = []  # which pieces are the text of each link


# For each open element: the node after it, the block around it, and where a link began.
_Stack = list[tuple[LexborNode | None, _Block, int]]


class Fingerprinter:
    """Walks the blocks of one page, and adds them up into its fingerprint."""

    def __init__(self, url: str, language: str, max_blocks: int = sys.maxsize) -> None:
        self.blocks_left = max_blocks
        # A catch-all page may echo the address that it was asked for.
        path = url.partition("?")[0]
        self._echoes = tuple(dict.fromkeys((path, unquote(path)))) if len(path) > 1 else ()
        self._ages = age_pattern(language)
        self._values: defaultdict[Key, int] = defaultdict(int)
        self._weights: defaultdict[Key, int] = defaultdict(int)
        self._parents: dict[int, int] = {}
        self._with_text: set[int] = set()  # the slots that hold more than links
        self._heading: int | None = None
        self._blocks: list[tuple[int, str]] = []
        self._chars_left, self._unkept = _MAX_TEXTS_CHARS, 0  # the latter is a sum of hashes
        self._is_whole_body = self._has_dropped_numbers = False

    @property
    def chars(self) -> int:
        """The length of the text so far."""
        return _MAX_TEXTS_CHARS - self._chars_left

    @property
    def is_full(self) -> bool:
        """Whether further slots or numbers would not be measured."""
        return len(self._parents) >= _MAX_SLOTS or self._has_dropped_numbers

    def add(self, roots: Sequence[LexborNode], skipped: Collection[int]) -> None:
        """Measure the content under `roots`, without the nodes whose `mem_id` is in `skipped`."""
        prices = {node.mem_id for root in roots for node in root.css("[class*=price i]")}
        for root in roots:
            self._is_whole_body = self._is_whole_body or root.tag == "body"
            self._walk(root, skipped, prices)

    def finish(self, title: str, declared_at: int | None) -> tuple[Fingerprint, list[Text]]:
        self._add_title(title)
        fingerprint = self._fingerprint()
        if declared_at:
            fingerprint.values[DATE_KEY] = declared_at % VALUES
        return fingerprint, self._texts(fingerprint)

    def _walk(self, root: LexborNode, skipped: Collection[int], prices: Collection[int]) -> None:
        """Measure each block under `root`, without recursion: a page may nest very deeply."""
        block, node = _Block(0, is_price=False), root.first_child
        stack: _Stack = []
        while self.blocks_left and (node is not None or stack):
            if node is None:
                node, outer, link_start = stack.pop()
                if outer is not block:
                    if block.pieces:
                        self._finish(block)
                    block = outer
                elif link_start >= 0:
                    block.links.append((link_start, len(block.pieces)))
                continue
            tag, following = node.tag or "-", node.next
            if tag == "-text":
                block.pieces.append(node.text_content or "")
            elif tag == "br":
                self._finish(block)
            elif tag[0] == "-" or node.mem_id in skipped:
                pass
            elif tag in _MEDIA:
                self._add_media(node, tag, block.slot)
            elif tag in _INLINE:
                block.is_price = block.is_price or node.mem_id in prices
                stack.append((following, block, len(block.pieces) if tag == "a" else -1))
                following = node.first_child
            else:
                if block.pieces or block.links:
                    self._finish(block)
                stack.append((following, block, -1))
                block = _Block(self._enter(node, tag, block.slot), is_price=node.mem_id in prices)
                following = node.first_child
            node = following
        self._finish(block)

    def _slot(self, parent: int, tag: str, name: str) -> int:
        # The cache would keep a long name.
        find = _child_slot if len(tag) + len(name) < 200 else _child_slot.__wrapped__
        if (slot := find(parent, tag, name)) not in self._parents:
            if len(self._parents) >= _MAX_SLOTS:
                return _UNMEASURED
            self._parents[slot] = parent
        return slot

    def _enter(self, node: LexborNode, tag: str, parent: int) -> int:
        name = None
        if tag not in _ITEMS and (attributes := node.attributes):
            name = attributes.get("class") or (attributes.get("id") if tag == "div" else None)
        slot = self._slot(parent, tag, name or "")
        if tag == "h1" and self._heading is None:
            self._heading = slot
        return slot

    def _finish(self, block: _Block) -> None:
        pieces, links = block.pieces, block.links
        block.pieces, block.links = [], []
        if not (text := "".join(pieces).strip()):
            return
        texts = ["".join(pieces[start:end]) for start, end in links] if links else None
        if not texts or has_more_letters(text, "".join(texts)):
            self._with_text.add(block.slot)
            self._add_text(block.slot, text, is_price=block.is_price)
            return
        # Links with only punctuation between them are a list, whose order doesn't matter.
        for one in filter(None, map(str.strip, texts)):
            self._add_text(block.slot, one, is_price=block.is_price)

    def _add_text(self, slot: int, text: str, *, is_price: bool) -> None:
        if "  " in text or not text.isprintable():  # Of all white space, only " " is printable.
            text = single_spaced(text)
        if not self.blocks_left:
            return
        self._keep(slot, text)
        wording, numbers = split_numbers(self._without_echo(text), self._ages, is_price=is_price)
        value = crc32(wording.encode(errors="replace").translate(None, b" "))
        self._add(make_key(slot, _WORDS), value, len(text))
        if numbers:
            self._add_numbers(slot, numbers, value, len(text))

    def _keep(self, slot: int, text: str) -> None:
        """Keep a block's text. Past the limits keep only its hash, to tell two pages apart."""
        self.blocks_left -= 1
        if len(text) <= self._chars_left and len(self._blocks) < MAX_TEXTS:
            self._blocks.append((slot, text))
        else:
            self._unkept += _hash(text)
            if self._chars_left > 0 and len(self._blocks) < MAX_TEXTS:
                self._blocks.append((slot, text[: self._chars_left]))
        self._chars_left -= len(text)

    def _add_title(self, title: str) -> None:
        """Measure the title word by word, so that a new site name changes all titles alike."""
        text = self._without_echo(single_spaced(title))
        wording, numbers = split_numbers(text, self._ages)
        self._add(make_key(TITLE_SLOT, Measure.WORDS), sum(map(_hash, words(wording))), 0)
        self._add_numbers(TITLE_SLOT, (number._replace(label="") for number in numbers), 0, 0)
        self._with_text.add(TITLE_SLOT)

    def _add_numbers(self, slot: int, numbers: Iterable[Number], wording: int, weight: int) -> None:
        for place, (measure, label, digits) in enumerate(numbers):
            context = 1 + _hash(label) % (MANY_CONTEXTS - 1) if label else NO_CONTEXT
            # Tied to its sentence, so that two numbers that swap places are a change.
            tie = 0 if measure in _UNTIED else wording + place
            key = make_key(slot, measure, context)
            if len(self._values) < _MAX_FEATURES or key in self._values:
                self._add(key, _hash(f"{tie} {digits}"), weight)
            else:
                self._has_dropped_numbers = True

    def _add_media(self, node: LexborNode, tag: str, parent: int) -> None:
        attributes = node.attributes
        source = attributes.get("data-src") or attributes.get("src") or ""
        slot = self._slot(parent, tag, "")
        self._with_text.add(slot)
        # The folder and the query change with a CDN or a cache, while the picture stays.
        name = source.partition("?")[0].rpartition("/")[2]
        self._keep(slot, f"{_hash(name):x}")
        self._add(make_key(slot, _WORDS), _hash(name), _MEDIA_WEIGHT)

    def _add(self, key: Key, value: int, weight: int) -> None:
        if value:
            self._values[key] += value
            self._weights[key] += weight

    def _without_echo(self, text: str) -> str:
        for echo in self._echoes:
            text = text.replace(echo, "")
        return text

    def _fingerprint(self) -> Fingerprint:
        self._fold_contexts()
        weights = self._weights
        measured = (key for key in weights if slot_of(key) != _UNMEASURED)
        keys = sorted(measured, key=lambda key: (-weights[key], measure_of(key)))
        outside = self._outside(keys) if self._is_whole_body else frozenset()
        texts = (key for key in keys if measure_of(key) == Measure.WORDS and key not in outside)
        little = sum(map(weights.__getitem__, texts)) / 3
        minor = frozenset(
            key
            for key in keys
            if slot_of(key) not in self._with_text
            and weights.get(make_key(slot_of(key), Measure.WORDS), 0) < little
        )
        return Fingerprint({key: self._values[key] % VALUES for key in keys}, outside, minor)

    def _texts(self, fingerprint: Fingerprint) -> list[Text]:
        minor, with_text, heading = (
            {*map(slot_of, fingerprint.minor)},
            self._with_text,
            self._heading,
        )
        texts = [Text(s, t, s not in with_text, s == heading, s in minor) for s, t in self._blocks]
        if self._unkept:
            # In the longest text's slot, so that it also changes the page's `main_text_key`.
            slots = (slot_of(key) for key in fingerprint.values if slot_of(key) in with_text)
            texts.append(Text(next(slots, 0), f"{self._unkept:x}", False, False, False))
        return texts

    def _fold_contexts(self) -> None:
        """Merge the number features of a slot that has more than _MAX_CONTEXTS of one kind."""
        groups = {key: (slot_of(key), measure_of(key)) for key in self._values if is_number(key)}
        sizes = Counter(groups.values())
        for key, (slot, measure) in groups.items():
            if sizes[slot, measure] > _MAX_CONTEXTS:
                value, weight = self._values.pop(key), self._weights.pop(key)
                folded = make_key(slot, Measure(measure), MANY_CONTEXTS)
                self._values[folded] += value
                self._weights[folded] = max(self._weights[folded], weight)

    def _outside(self, keys: list[Key]) -> frozenset[Key]:
        """Return the keys that lie outside the content, on a page without <main>.

        The content is then the smallest part that holds both the heading and the longest text.
        """
        longest = next((slot_of(key) for key in keys if slot_of(key) in self._with_text), None)
        if self._heading is None or longest in (None, TITLE_SLOT, self._heading):
            return frozenset()
        around_heading = set(self._ancestors(self._heading))
        content = next(slot for slot in self._ancestors(longest or 0) if slot in around_heading)
        return frozenset(
            key
            for key in keys
            if slot_of(key) != TITLE_SLOT and content not in self._ancestors(slot_of(key))
        )

    def _ancestors(self, slot: int) -> list[int]:
        """Return the slot and those around it, out to the root's, which is 0."""
        found = [slot]
        while slot:  # A parent is always entered before its child, so this ends.
            found.append(slot := self._parents.get(slot, 0))
        return found


def single_spaced(text: str) -> str:
    if len(text) <= _STRETCH_CHARS:
        return " ".join(text.split())
    stretches = (" ".join(one.split()) for one in _stretches(text))
    return " ".join(filter(None, stretches))


def _stretches(text: str) -> Iterator[str]:
    """Split the text into pieces that each end with a whole word."""
    return (one[0] for one in re.finditer(rf"(?s).{{1,{_STRETCH_CHARS}}}\S*", text))


def words(text: str) -> Iterator[str]:
    return (word[0] for word in _WORD.finditer(text))


def has_more_letters(text: str, other: str) -> bool:
    """Whether `text` has more letters than `other`. Its start is tried first, to save time."""
    if text == other:
        return False
    count = _letters(other)
    return _letters(text[: 2 * count + 8]) > count or _letters(text) > count


def _letters(text: str) -> int:
    return sum(map(len, _WORD.findall(text) if len(text) <= _STRETCH_CHARS else words(text)))
