"""Recognises, in bulk, the request lines whose fate is obvious.

This decides nothing of its own: whatever it recognises, `SiteRules.clean` would treat the same
way, and a property test holds it to that. It exists because Python code per URL is what costs.
"""

import re
from collections.abc import Sequence
from functools import cache

from logpipe.rules.content import ASSET_EXTENSIONS, PAGE_EXTENSIONS
from logpipe.rules.query import REMOVED_NAMES

# For speed, a branch begins with a character, and an optional part is (?:x|), not (?:x)?.
_WORD = r"[a-z_-]*+"
_PAGE_EXTENSION = rf"\.(?<!/\.)(?:{'|'.join(sorted(PAGE_EXTENSIONS))})"
# Words, numbers and escaped non-ASCII, in which no token or address can hide: see secrets.py.
_PLAIN_PATH = (
    rf"/{_WORD}(?:/(?<!//){_WORD}|[0-9][0-9]{{0,10}}+(?![0-9A-Za-z]){_WORD}"
    rf"|%(?:[89A-DF][0-9A-F]|E[0-9A-E]|20){_WORD}|[A-Z](?<![a-z].)[A-Z]*+{_WORD})*+"
    rf"(?:{_PAGE_EXTENSION}|)"
)
_REMOVED_PAIR = rf"(?:{REMOVED_NAMES.expression})=[^ &;#\\\n]*+"
_REMOVED_QUERY = rf"\?{_REMOVED_PAIR}(?:&{_REMOVED_PAIR})*+"
_REST_OF_FILE = r"[^ ?;#\\\n]*\.([a-z0-9]++)(?:\?[^ \n]*+|)"
_END = r" HTTP/[0-9.]++\n"


@cache
def _pattern(*, strip_query: bool) -> re.Pattern[str]:
    """Its groups are the plain start of the path and, if more follows, the file's extension."""
    endings = ["", _REMOVED_QUERY, _REST_OF_FILE] if strip_query else ["", _REST_OF_FILE]
    return re.compile(rf"GET ({_PLAIN_PATH})(?:{'|'.join(e + _END for e in endings)})|[^\n]*+\n")


def recognise(
    requests: Sequence[str], *, max_chars: int, strip_query: bool
) -> tuple[list[str | None], list[bool]]:
    """For each request: its URL if that needs no more cleaning, and whether it names an asset."""
    if max(map(len, requests)) > max_chars:
        requests = [request if len(request) <= max_chars else "" for request in requests]
    text = "\n".join([*requests, ""]).replace("--at--", "@")
    flat = _pattern(strip_query=strip_query).split(text)
    starts, extensions = flat[1::3], flat[2::3]
    if not any(extensions):
        return starts, [False] * len(requests)
    return (
        [None if found else start for start, found in zip(starts, extensions, strict=True)],
        [found in ASSET_EXTENSIONS for found in extensions],
    )
