"""Recognises, in bulk, the request lines whose fate is obvious.

This decides nothing of its own: whatever it recognises, `SiteRules.clean` would treat the same
way, and a property test holds it to that. It exists because Python code per URL is what costs.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import getitem, itemgetter
from typing import Any

from logpipe.rules.content import ASSET_EXTENSIONS
from logpipe.rules.linear import compile_linear
from logpipe.rules.query import REMOVED_NAMES
from logpipe.rules.secrets import DOUBTFUL, PLAIN_PATH

_REMOVED_PAIR = rf"(?:{REMOVED_NAMES.expression})=[^ &;#\\\n]*"
_ASSET = rf"/[^ ?;#\\\n]*\.(?:{'|'.join(sorted(ASSET_EXTENSIONS))})(?:\?[^ \n]*)?"
# By whether tracking parameters and the like may be removed.
_OBVIOUS_LINES = {
    strip_query: rf"(?:GET (?:{_ASSET}|{PLAIN_PATH}{query}) HTTP/[0-9]\.[0-9]\n)*"
    for strip_query, query in ((False, ""), (True, rf"(?:\?{_REMOVED_PAIR}(?:&{_REMOVED_PAIR})*)?"))
}
_TARGET = slice(len("GET "), -len(" HTTP/1.1"))


def recognise(
    requests: Sequence[str], *, max_chars: int, strip_query: bool
) -> tuple[list[str], list[bool], set[int]]:
    """Return each request's path, whether that names an asset, and where neither is to be trusted.

    Any other path needs no more cleaning.
    """
    text = "\n".join([*requests, ""]).encode("latin-1", "replace")
    rest = set(_line_numbers(text, _failures(text, _OBVIOUS_LINES[strip_query])))
    doubts = (found.start() for found in compile_linear(DOUBTFUL).finditer(text))
    rest.update(_line_numbers(text, doubts))
    if max(map(len, requests)) > max_chars:
        rest.update(index for index, one in enumerate(requests) if len(one) > max_chars)
    paths: list[Any] = list(map(getitem, requests, repeat(_TARGET)))
    if b"?" in text:
        paths = list(map(itemgetter(0), map(str.partition, paths, repeat("?"))))
    extensions = map(str.lower, map(itemgetter(2), map(str.rpartition, paths, repeat("."))))
    return paths, list(map(ASSET_EXTENSIONS.__contains__, extensions)), rest


def _failures(text: bytes, lines: str) -> Iterator[int]:
    """Yield where each line begins that does not fit."""
    match, start = compile_linear(lines).match, 0
    while (start := match(text, start).end()) < len(text):
        yield start
        start = text.index(b"\n", start) + 1


def _line_numbers(text: bytes, offsets: Iterator[int]) -> Iterator[int]:
    number = counted = 0
    for offset in offsets:
        number += text.count(b"\n", counted, offset)
        counted = offset
        yield number
