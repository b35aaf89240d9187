"""Finds how much of a page can be parsed within the limits on memory and time. Pure.

A tree takes up to a hundred times the bytes of its HTML, and far more where unclosed formatting
tags are copied into each later paragraph. So a limit on bytes is not enough, and the parser has
no limit of its own.
"""

import re
from itertools import islice

from logpipe.files import MIB

# Not derived from MergeCacheMemoryMB: a setting must not change how a page is read.
MAX_TREE_BYTES = 40 * MIB
# In memory: a tag with the text after it and what Python makes of both, and an attribute.
_TAG_BYTES, _ATTRIBUTE_BYTES = 500, 230
# Parsing takes time in the square of one tag's attributes, and all of a page's may be in one tag.
_MAX_ATTRIBUTES, _MAX_UNCHECKED_ATTRIBUTES = 1000, 50_000
# Parsing takes time in the square of the depth: hours, for megabytes of tags that never close.
_MAX_DEPTH = 1000
_FEW_TAGS = 5000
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


def within_limits(html: bytes) -> bytes:
    """Return the start of the UTF-8 `html` that is safe to parse. Of most pages that is all."""
    html = _until_too_deep(html)
    return html if _is_light(html) else _until_too_large(html)


def _until_too_deep(html: bytes) -> bytes:
    depth = 0
    if html.count(b"<") > _FEW_TAGS:
        for tag in _NESTING_TAG.finditer(html):
            depth = max(0, depth - 1) if tag[1] else depth + 1
            if depth > _MAX_DEPTH:
                return html[: tag.start()]
    return html


def _is_light(html: bytes) -> bool:
    """Whether the tree surely fits. This quick check spares most pages the exact one."""
    tags, attributes = html.count(b"<"), _most_attributes(html)
    if attributes > _MAX_UNCHECKED_ATTRIBUTES:
        return False
    bytes_left = MAX_TREE_BYTES - tags * _TAG_BYTES - attributes * _ATTRIBUTE_BYTES
    for tag in _FORMATTING_TAG.finditer(html):
        if bytes_left < 0:
            break
        (name, rest), start = tag.groups(), tag.end()
        end = html.find(b"</%b>" % name, start)
        # With another of its kind in between, that end tag may not be its own.
        if end < 0 or _SAME_KIND[name.lower()].search(html, start, end):
            end = len(html)
        size = _TAG_BYTES + len(rest) + _most_attributes(rest) * _ATTRIBUTE_BYTES
        bytes_left -= size * html.count(b"<", start, end)
    return bytes_left >= 0


def _most_attributes(markup: bytes) -> int:
    return len(markup.translate(None, _NOT_BEFORE_ATTRIBUTES))


def _until_too_large(html: bytes) -> bytes:
    """Add up the memory that each tag will take, and stop before the first that does not fit."""
    position = tree_bytes = 0
    foreign = 0  # open <svg> and <math> elements, in which <style> may hold tags
    unclosed = _UnclosedFormatting()
    while token := _TOKEN.search(html, position):
        is_end, name, rest = token.groups(b"")
        attributes = len(list(islice(_ATTRIBUTE.finditer(rest), _MAX_ATTRIBUTES))) if rest else 0
        if tree_bytes > MAX_TREE_BYTES or attributes == _MAX_ATTRIBUTES:
            return html[: token.start()]
        position, name = token.end(), name.lower()
        size = _TAG_BYTES + attributes * _ATTRIBUTE_BYTES
        tree_bytes += size + unclosed.copy_bytes
        if name in _FORMATTING:
            if is_end or name == b"a":  # A link also ends the one before it.
                unclosed.close(name)
            if not is_end:
                unclosed.open(name, size + len(rest))
        elif name in (b"svg", b"math") and not rest.endswith(b"/"):
            foreign = max(0, foreign + (-1 if is_end else 1))
        elif name in _RAW_TEXT_ENDS and not (is_end or foreign):
            found = _RAW_TEXT_ENDS[name].search(html, position)
            assert found
            position = html.find(b">", found.start()) + 1 or len(html)
    return html


class _UnclosedFormatting:
    """The open formatting tags, such as <b>, which the parser may copy at any later tag."""

    def __init__(self) -> None:
        self.copy_bytes = 0
        self._sizes: dict[bytes, list[int]] = {name: [] for name in _FORMATTING}

    def open(self, name: bytes, size: int) -> None:
        self._sizes[name].append(size)
        self.copy_bytes += size

    def close(self, name: bytes) -> None:
        if self._sizes[name]:
            self.copy_bytes -= self._sizes[name].pop()
