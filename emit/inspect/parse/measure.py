"""Computes the fingerprint of a parsed page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from emit.inspect.parse.blocks import UNMEASURED, Block, Slots
from emit.inspect.parse.fingerprint import (
    DATE_KEY,
    DOCUMENT_SLOT,
    MANY_CONTEXTS,
    NO_CONTEXT,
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
from emit.inspect.parse.numbers import Number, split_numbers
from emit.inspect.parse.teasers import boxed_slots
from emit.inspect.parse.text import single_spaced, words

_MEDIA_WEIGHT = 20  # as many characters of text
_MAX_CONTEXTS = 8  # in a slot; the numbers of one that has more share a feature
_MAX_FEATURES = 15_000
MAX_TEXTS, _MAX_TEXTS_CHARS = 10_000, 500_000
_MAX_CACHED_CHARS = 80
# Named here because looking up an enum's member is slow, and each block would do it.
_WORDS, _UNTIED = Measure.WORDS, (Measure.PRICE, Measure.TICKER)

_Measured = tuple[Measure, int, int]  # a number, with its context and its hash


class Text(NamedTuple):
    """One block of a page, as it is compared with other pages."""

    slot: int
    text: str
    is_link: bool
    is_heading: bool
    is_minor: bool


def fingerprint_document(data: bytes) -> Fingerprint:
    return Fingerprint({make_key(DOCUMENT_SLOT, Measure.WORDS): crc32(data) % VALUES})


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _measure(text: str, language: str, is_price: bool) -> tuple[int, tuple[_Measured, ...]]:
    """Return the hash of a block's wording, and its numbers."""
    wording, numbers = split_numbers(text, language, is_price=is_price)
    value = crc32(wording.encode(errors="replace").translate(None, b" "))
    return value, tuple(_measure_numbers(numbers, value)) if numbers else ()


_measure_line = lru_cache(maxsize=8192)(_measure)  # Most short lines are on many pages.


def _measure_numbers(numbers: Iterable[Number], wording: int) -> Iterator[_Measured]:
    for place, (measure, label, digits) in enumerate(numbers):
        context = 1 + _hash(label) % (MANY_CONTEXTS - 1) if label else NO_CONTEXT
        # Tied to its sentence, so that two numbers that swap places are a change.
        tie = 0 if measure in _UNTIED else wording + place
        yield measure, context, _hash(f"{tie} {digits}")


class Fingerprinter:
    """Adds the blocks of one page up into its fingerprint."""

    def __init__(self, slots: Slots, url: str, language: str, name: str = "") -> None:
        """`name` is the page's heading, which the template may repeat in a sentence of its own."""
        self.blocks: list[Block] = []  # up to the limits
        self.block_count = 0
        self._slots, self._language = slots, language
        # A catch-all page may echo the address that it was asked for.
        path = url.partition("?")[0]
        self._echoes = tuple(dict.fromkeys((path, unquote(path)))) if len(path) > 1 else ()
        self._names = tuple(dict.fromkeys((name, name.lower()))) if name else ()
        self._values: defaultdict[Key, int] = defaultdict(int)
        self._weights: defaultdict[Key, int] = defaultdict(int)
        self._with_text = {TITLE_SLOT}  # the slots that hold more than links
        self._chars_left, self._unkept = _MAX_TEXTS_CHARS, 0  # the latter is a sum of hashes
        self._has_dropped_numbers = False

    @property
    def chars(self) -> int:
        """The length of the text so far."""
        return _MAX_TEXTS_CHARS - self._chars_left

    @property
    def is_full(self) -> bool:
        """Whether further slots or numbers would not be measured."""
        return self._slots.is_full or self._has_dropped_numbers

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._add_block(block)

    def _add_block(self, block: Block) -> None:
        slot, text, is_link, _, is_price, is_media = block
        self._keep(block)
        if not is_link:
            self._with_text.add(slot)
        if is_media:
            self._add(make_key(slot, _WORDS), _hash(text), _MEDIA_WEIGHT)
            return
        weight, names = len(text), self._names
        may_repeat_name = names and weight > len(names[0]) and slot != self._slots.heading
        own = _without(self._echoes + names if may_repeat_name else self._echoes, text)
        measure = _measure_line if weight <= _MAX_CACHED_CHARS else _measure
        wording, numbers = measure(own, self._language, is_price)
        self._add(make_key(slot, _WORDS), wording, weight)
        if numbers:
            self._add_numbers(slot, numbers, weight)

    def finish(
        self, title: str, declared_at: int | None, *, is_whole_body: bool, is_paged: bool
    ) -> tuple[Fingerprint, list[Text]]:
        """`is_paged` says that it is one page of a longer list, so all its links count."""
        self._add_title(title)
        fingerprint = self._fingerprint(is_whole_body=is_whole_body)
        if is_paged:
            fingerprint = fingerprint._replace(teasers=fingerprint.minor)
        if declared_at:
            fingerprint.values[DATE_KEY] = declared_at % VALUES
        return fingerprint, self._texts(fingerprint)

    def _keep(self, block: Block) -> None:
        """Keep a block. Past the limits keep only its hash, to tell two pages apart."""
        self.block_count += 1
        text, has_room = block.text, len(self.blocks) < MAX_TEXTS
        if len(text) <= self._chars_left and has_room:
            self.blocks.append(block)
        else:
            self._unkept += _hash(text)
            if self._chars_left > 0 and has_room:
                self.blocks.append(block._replace(text=text[: self._chars_left]))
        self._chars_left -= min(len(text), _MEDIA_WEIGHT) if block.is_media else len(text)

    def _add_title(self, title: str) -> None:
        """Measure the title word by word, so that a new site name changes all titles alike."""
        text = _without(self._echoes, single_spaced(title))
        wording, numbers = split_numbers(text, self._language)
        self._add(make_key(TITLE_SLOT, Measure.WORDS), sum(map(_hash, words(wording))), 0)
        unlabelled = (number._replace(label="") for number in numbers)
        self._add_numbers(TITLE_SLOT, _measure_numbers(unlabelled, 0), 0)

    def _add_numbers(self, slot: int, numbers: Iterable[_Measured], weight: int) -> None:
        for measure, context, value in numbers:
            key = make_key(slot, measure, context)
            if len(self._values) < _MAX_FEATURES or key in self._values:
                self._add(key, value, weight)
            else:
                self._has_dropped_numbers = True

    def _add(self, key: Key, value: int, weight: int) -> None:
        if value:
            self._values[key] += value
            self._weights[key] += weight

    def _fingerprint(self, *, is_whole_body: bool) -> Fingerprint:
        self._fold_contexts()
        weights = self._weights
        measured = (key for key in weights if slot_of(key) != UNMEASURED)
        keys = sorted(measured, key=lambda key: (-weights[key], measure_of(key)))
        outside = self._outside(keys) if is_whole_body else frozenset()
        texts = (key for key in keys if measure_of(key) == Measure.WORDS and key not in outside)
        little = sum(map(weights.__getitem__, texts)) / 3
        short_lists = frozenset(
            key
            for key in keys
            if slot_of(key) not in self._with_text
            and weights.get(make_key(slot_of(key), Measure.WORDS), 0) < little
        )
        boxed = boxed_slots(self.blocks, self._slots)
        teasers = frozenset(key for key in keys if slot_of(key) in boxed) - short_lists
        values = {key: self._values[key] % VALUES for key in keys}
        return Fingerprint(values, outside, short_lists | teasers, teasers=teasers)

    def _texts(self, fingerprint: Fingerprint) -> list[Text]:
        minor = {*map(slot_of, fingerprint.minor - fingerprint.teasers)}
        with_text, heading = self._with_text, self._slots.heading
        texts = [
            Text(
                slot,
                f"{_hash(text):x}" if is_media else text,
                *(slot not in with_text, slot == heading, slot in minor),
            )
            for slot, text, _, _, _, is_media in self.blocks
        ]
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
        heading, ancestors = self._slots.heading, self._slots.ancestors
        longest = next((slot_of(key) for key in keys if slot_of(key) in self._with_text), None)
        if heading is None or longest in (None, TITLE_SLOT, heading):
            return frozenset()
        around_heading = set(ancestors(heading))
        content = next(slot for slot in ancestors(longest or 0) if slot in around_heading)
        return frozenset(
            key
            for key in keys
            if slot_of(key) != TITLE_SLOT and content not in ancestors(slot_of(key))
        )


def _without(echoes: Iterable[str], text: str) -> str:
    for echo in echoes:
        text = text.replace(echo, "")
    return text
