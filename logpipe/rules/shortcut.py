"""Recognises, in bulk, the request lines whose fate is obvious.

This decides nothing of its own: whatever it recognises, `SiteRules.clean` would treat the same
way, and a property test holds it to that. It exists because Python code per URL is what costs.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, count, repeat
from operator import getitem, itemgetter, ne
from typing import Any, NamedTuple

from logpipe.memo import Memo
from logpipe.rules.content import ASSET_EXTENSIONS
from logpipe.rules.linear import compile_linear
from logpipe.rules.page_data import MARKS
from logpipe.rules.query import REMOVED_NAMES, QueryRules, join_url
from logpipe.rules.secrets import DOUBTFUL, PLAIN_PATH, PLAIN_VALUE

_PAIR = rf"(?:(?:{REMOVED_NAMES.expression})=[^ &;#\\\n]*|[\w.-]+={PLAIN_VALUE})"
_ASSET = rf"/[^ ?;#\\\n]*\.(?:{'|'.join(sorted(ASSET_EXTENSIONS))})(?:\?[^ \n]*)?"
_LINES = r"(?:GET (?:{}) HTTP/[0-9]\.[0-9]\n)*"
_ASSET_LINES = _LINES.format(_ASSET)
_OBVIOUS_LINES = _LINES.format(rf"{_ASSET}|{PLAIN_PATH}(?:\?[^ \n]*)?")
# Queries have a pattern of their own. One for both would outgrow RE2's tables, and be far slower.
_PLAIN_QUERIES = rf"(?:(?:{_PAIR}&)+\n)*"
_DOUBTFUL = "|".join([DOUBTFUL, *map(re.escape, MARKS)])
_TARGET = slice(len("GET "), -len(" HTTP/1.1"))
_VALUE = re.compile(r"=[^&\n]*+")


class _Cleaning(NamedTuple):
    """What becomes of every plain query that has certain names in a certain order."""

    places: list[int]  # of the pairs that are kept, in their stored order
    trims: bool
    changes: bool


def _cleaning(key: tuple[QueryRules, str]) -> _Cleaning | None:
    rules, names = key[0], key[1].split("&")
    places = rules.kept_places(names)
    # The value of a name that is usually removed has not been looked at.
    if places is None or any(names[place].lower() in REMOVED_NAMES for place in places):
        return None
    return _Cleaning(places, len(places) < len(names), places != list(range(len(names))))


_CLEANINGS = Memo(_cleaning, max_bytes=50_000)


def recognise(
    requests: Sequence[str],
    query: QueryRules,
    *,
    max_chars: int,
    may_trim: bool,
    marks: Sequence[str],
) -> tuple[list[str], list[bool], set[int]]:
    """Return each request's URL, whether that names an asset, and where neither is to be trusted.

    Any other URL needs no more cleaning. `may_trim` lets tracking parameters and the like be
    removed. No request that holds one of the `marks` is trusted.
    """
    joined = "\n".join([*requests, ""])
    text, rest = joined.encode("latin-1", "replace"), set[int]()
    for mark in filter(joined.__contains__, marks):
        rest.update(index for index, one in enumerate(requests) if mark in one)
    if max(map(len, requests)) > max_chars:
        rest.update(index for index, one in enumerate(requests) if len(one) > max_chars)
    # Requests come sorted by their content type, if the log has that.
    if compile_linear(_ASSET_LINES).fullmatch(text) and not any(map(joined.__contains__, MARKS)):
        return [""] * len(requests), [True] * len(requests), rest
    rest.update(_line_numbers(text, _failures(text, _OBVIOUS_LINES)))
    doubts = (found.start() for found in compile_linear(_DOUBTFUL).finditer(text))
    rest.update(_line_numbers(text, doubts))
    targets: list[Any] = list(map(getitem, requests, repeat(_TARGET)))
    if b"?" not in text:
        return targets, _are_assets(targets), rest
    urls = list(map(itemgetter(0), map(str.partition, targets, repeat("?"))))
    assets = _are_assets(urls)
    have_query = compress(count(), map(ne, urls, targets))
    chosen = [index for index in have_query if not assets[index] and index not in rest]
    queries = [targets[index][len(urls[index]) + 1 :] for index in chosen]
    for index, sent, cleaning in zip(chosen, queries, _cleanings(queries, query), strict=True):
        if cleaning is None or (cleaning.trims and not may_trim):
            rest.add(index)
        elif not cleaning.changes:
            urls[index] = targets[index]
        elif cleaning.places:
            pairs = map(sent.split("&").__getitem__, cleaning.places)
            urls[index] = join_url(urls[index], list(pairs))
    return urls, assets, rest


def _are_assets(paths: list[str]) -> list[bool]:
    extensions = map(str.lower, map(itemgetter(2), map(str.rpartition, paths, repeat("."))))
    return list(map(ASSET_EXTENSIONS.__contains__, extensions))


def _cleanings(queries: list[str], rules: QueryRules) -> list[_Cleaning | None]:
    """Return what becomes of each query, or None where that is not obvious."""
    joined = "&\n".join([*queries, ""])
    names = _VALUE.sub("", joined).split("&\n")[:-1]
    text = joined.encode("latin-1", "replace")
    for index in _line_numbers(text, _failures(text, _PLAIN_QUERIES)):
        names[index] = ""
    distinct = {one: _CLEANINGS[rules, one] if one else None for one in set(names)}
    return list(map(distinct.__getitem__, names))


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
