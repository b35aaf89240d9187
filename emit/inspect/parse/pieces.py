"""Parses a page in pieces that each fit in memory. An ordinary page is one piece. Pure.

A tree takes up to a hundred times the bytes of its HTML, and far more where unclosed formatting
tags are copied into each later paragraph. So a heavy page is cut between two tags, and each piece
begins by reopening the elements that were open at the cut.
"""

import re
from collections.abc import Iterator
from html import escape
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from logpipe.files import MIB

MAX_PAGE_BYTES = 5 * MIB
# Not derived from MergeCacheMemoryMB: a setting must not change how a page is read.
PIECE_BYTES = 20 * MIB
_MAX_PIECES = 200
# In memory: a tag with the text after it and what Python makes of both, and an attribute.
_TAG_BYTES, _ATTRIBUTE_BYTES = 500, 230
_MAX_ATTRIBUTES = 1000
# Parsing takes time in the square of the depth: hours, for megabytes of tags that never close.
_MAX_DEPTH = 1000
_FEW_TAGS = 5000
_MAX_REOPENED_ATTRIBUTES, _MAX_REOPENED_CHARS, _MAX_REOPENED_FORMATTING = 32, 2000, 8
# Any tag but those that need no end tag.
_NESTING_TAG = re.compile(
    rb"""<(/?)(?!(?:area|base|br|col|colgroup|d[dt]|embed|hr|img|input|li|link|meta|optgroup|option
    |p|param|r[pt]|source|t[dhr]|tbody|tfoot|thead|track|wbr)\b)[a-z][^<>]*+(?<!/)>""",
    re.IGNORECASE | re.VERBOSE,
)
_FORMATTING_NAMES = b"a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_FORMATTING = frozenset(_FORMATTING_NAMES.split(b"|"))
_SAME_KIND = {name: re.compile(rb"<%b[\s/>]" % name, re.IGNORECASE) for name in _FORMATTING}
_RAW_TEXT_ENDS = {
    name: re.compile(rb"</%b[\s/>]|\Z" % name, re.IGNORECASE)
    for name in b"iframe noembed noframes noscript script style textarea title xmp".split()
}
_REST_OF_TAG = rb"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+"""
_TOKEN = re.compile(
    rb"<(?:(/?)([a-zA-Z][^\s/>]*+)(%b)|!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*+)" % _REST_OF_TAG,
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""[^\s/][^\s/=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|\S*+))?""")
# Not those that are closed within a few tags, and so are never copied further.
_FORMATTING_TAG = re.compile(
    rb"<(?=[abcefinstu])(%b)(?=[\s/>])(%b)"
    rb"(?!>[^<]*+(?:</?(?:span|img|code|em|strong)\b[^<]*+){0,8}?</\1>)"
    % (_FORMATTING_NAMES, _REST_OF_TAG),
    re.IGNORECASE,
)
_NOT_BEFORE_ATTRIBUTES = bytes(set(range(256)) - set(b" \t\n\f\r/\"'"))
_DOCTYPE = re.compile(
    rb"\s*+(?:(?:<!--.*?-->|<\?[^>]*+>)\s*+)*+(<!doctype[^>]{0,200}>)", re.I | re.S
)
# A <template> may stand anywhere, even in a table, and is never content.
_START, _END = b"<template data-piece-start></template>", b"<template data-piece-end></template>"


class Piece(NamedTuple):
    tree: LexborHTMLParser
    # By `mem_id`: a marker at either cut, and the elements around it.
    reopened: frozenset[int] = frozenset()
    left_open: frozenset[int] = frozenset()
    omits_rest: bool = False  # the last piece, though the page goes on

    @property
    def is_whole(self) -> bool:
        return not (self.reopened or self.left_open)


def parse_in_pieces(html: bytes) -> Iterator[Piece]:
    """`html` is UTF-8. Let go of each piece before asking for the next."""
    if _is_light(html):
        yield Piece(_parse(html))
        return
    doctype = found[1] if (found := _DOCTYPE.match(html)) else b""
    start, reopening = 0, b""
    for number in range(1, _MAX_PIECES + 1):
        scale = _Scale()
        scale.take(reopening, 0)
        markup, start = scale.take(html, start)
        is_last = start == len(html)
        tree = _parse(reopening + markup + (b"" if is_last else _END))
        reopened = _around(tree, "data-piece-start", 0) if reopening else []
        left_open = [] if is_last else _around(tree, "data-piece-end", -1)
        is_last = is_last or number == _MAX_PIECES or len(left_open) > 2 * _MAX_DEPTH
        reopening = doctype + _start_tags(left_open) + _START
        ids = [frozenset(node.mem_id for node in nodes) for nodes in (reopened, left_open)]
        yield Piece(tree, ids[0], frozenset() if is_last else ids[1], is_last and start < len(html))
        del tree, reopened, left_open
        if is_last:
            return


def until_too_deep(data: bytes) -> bytes:
    depth = 0
    if len(data) > 5 * _FEW_TAGS and data.count(b"<") > _FEW_TAGS:
        for tag in _NESTING_TAG.finditer(data):
            depth = max(0, depth - 1) if tag[1] else depth + 1
            if depth > _MAX_DEPTH:
                return data[: tag.start()]
    return data


def _parse(html: bytes) -> LexborHTMLParser:
    # As a browser does. Without scripting, a tracking pixel in <noscript> would end the head.
    return LexborHTMLParser(html, scripting=True)


def _is_light(html: bytes) -> bool:
    """A quick estimate that errs on the heavy side, and spares most pages the exact one."""
    tags = html.count(b"<")
    room = PIECE_BYTES - tags * _TAG_BYTES - _most_attributes(html) * _ATTRIBUTE_BYTES
    for tag in _FORMATTING_TAG.finditer(html):
        if room < 0:
            break
        (name, rest), start = tag.groups(), tag.end()
        end = html.find(b"</%b>" % name, start)
        # With another of its kind in between, that end tag may not be its own.
        if end < 0 or _SAME_KIND[name.lower()].search(html, start, end):
            end = len(html)
        size = _TAG_BYTES + len(rest) + _most_attributes(rest) * _ATTRIBUTE_BYTES
        room -= size * html.count(b"<", start, end)
    return room >= 0


def _most_attributes(markup: bytes) -> int:
    return len(markup.translate(None, _NOT_BEFORE_ATTRIBUTES))


class _Scale:
    """Adds up the memory that one piece's tree will take."""

    def __init__(self) -> None:
        self._total = 0
        self._unclosed: list[tuple[bytes, int]] = []  # formatting tags, and the bytes of a copy
        self._copied = 0  # their sum, which any tag may bring again
        self._foreign = 0  # open <svg> and <math> elements, in which <style> may hold tags

    def take(self, html: bytes, start: int) -> tuple[bytes, int]:
        """Return the markup from `start` that fits in the piece, and where it ends."""
        kept, position, end = [], start, len(html)
        first = start
        while token := _TOKEN.search(html, position):
            if self._total > PIECE_BYTES and position > first:
                end = token.start()
                break
            position = token.end()
            is_end, name, rest = token.groups(b"")
            name, size = name.lower(), _TAG_BYTES
            if rest:
                attributes = list(islice(_ATTRIBUTE.finditer(rest), _MAX_ATTRIBUTES))
                size += len(attributes) * _ATTRIBUTE_BYTES
                if len(attributes) == _MAX_ATTRIBUTES:
                    kept.append(html[start : token.start(3) + attributes[-1].end()])
                    start = position
            self._total += size + self._copied
            if name in _FORMATTING:
                self._note_formatting(name, None if is_end else size + len(rest))
            elif name in (b"svg", b"math") and not rest.endswith(b"/"):
                self._foreign = max(0, self._foreign + (-1 if is_end else 1))
            elif name in _RAW_TEXT_ENDS and not (is_end or self._foreign):
                found = _RAW_TEXT_ENDS[name].search(html, position)
                assert found
                # The end tag too, since the text can't be cut off from it.
                position = html.find(b">", found.start()) + 1 or len(html)
        return b"".join([*kept, html[start:end]]), end

    def _note_formatting(self, name: bytes, size: int | None) -> None:
        """`size` is None for an end tag. A link also ends the one before it."""
        if size is None or name == b"a":
            for place in reversed(range(len(self._unclosed))):
                if self._unclosed[place][0] == name:
                    self._copied -= self._unclosed.pop(place)[1]
                    break
        if size is not None:
            self._unclosed.append((name, size))
            self._copied += size


def _around(tree: LexborHTMLParser, marker: str, place: int) -> list[LexborNode]:
    """Return the marker after its ancestors.

    A search can't see into a page's own <template>, so then the one at `place` stands for it.
    """
    found = tree.css(f"template[{marker}]") or tree.css("template")
    node = found[place] if found else None
    nodes = []
    while node is not None and node.is_element_node:
        nodes.append(node)
        node = node.parent
    return nodes[::-1]


def _start_tags(left_open: list[LexborNode]) -> bytes:
    """Only the outermost formatting tags, or every later piece would be full of their copies."""
    tags, formatting = [], 0
    for node in left_open:
        name, attributes = node.tag or "", node.attributes
        formatting += (is_formatting := name.encode() in _FORMATTING)
        if "data-piece-end" in attributes or (
            is_formatting and formatting > _MAX_REOPENED_FORMATTING
        ):
            continue
        written = (
            f' {key}="{escape((value or "")[:_MAX_REOPENED_CHARS])}"'
            for key, value in islice(attributes.items(), _MAX_REOPENED_ATTRIBUTES)
            # Half an address would be another address.
            if key != "href" or len(value or "") <= _MAX_REOPENED_CHARS
        )
        tags.append(f"<{name}{''.join(written)}>")
    return "".join(tags).encode(errors="replace")
