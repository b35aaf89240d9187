"""Makes a JSON log's fields of its values, a column at a time.

This decides nothing of its own. It passes on the values that the rules in jsonlines.py would not
change, and calls those rules for the others.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any

from logpipe.formats import sizes, times
from logpipe.formats.batch import NO_TIME, REDACTED, Role
from logpipe.formats.jsonkeys import CREDENTIALS, Layout
from logpipe.formats.jsonlines import (
    FIELDS,
    MISSING,
    REQUEST_PARTS,
    request_of,
    size_of,
    status_of,
    text_of,
)
from logpipe.formats.jsonschema import Entries

_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"\\", b"")


class Columns:
    """The fields of lines that have one layout."""

    def __init__(self, layout: Layout, entries: Entries) -> None:
        self.doubtful: set[int] = set()  # the lines for which the columns are not to be trusted
        self._layout, self._column, self._count = layout, entries.column, entries.count

    def read(self, parse_time: times.TimeParser) -> list[list[Any]]:
        """Return the times in seconds, the requests, and then the FIELDS."""
        layout = self._layout
        for key, start in layout.only:
            self._doubt_unless(list(map(str, self._column(key))), partial(_begins, start))
        fields: dict[Role, list[Any]] = {}
        for role, missing in zip(FIELDS, MISSING, strict=True):
            absent = "-" if role is Role.AGENT and layout.logs_agent else missing
            fields[role] = self._field(role) or [absent] * self._count
        self._doubt_unless(fields[Role.STATUS], _is_status)
        logged = fields[Role.SIZE]
        if not "".join(logged).isdecimal() or max(map(len, logged)) > sizes.MAX_CHARS:
            fields[Role.SIZE] = list(map(size_of, logged))
        return [self._times(parse_time), self._requests(), *fields.values()]

    def _times(self, parse_time: times.TimeParser) -> list[int]:
        (key, *others), *_ = self._layout.choices[Role.TIME]
        if not others and (seconds := times.in_bulk(self._column(key))):
            return seconds
        seconds = list(map(parse_time, self._field(Role.TIME)))
        self.doubtful.update(index for index, time in enumerate(seconds) if time == NO_TIME)
        return seconds

    def _requests(self) -> list[str]:
        parts = list(map(self._field, REQUEST_PARTS))
        requests, methods, urls, paths, queries = parts
        if not methods:
            return requests
        if not (requests or queries or self._layout.unescape or (paths and "-" in urls)) and urls:
            return [f"{method} {url} HTTP/1.1" for method, url in zip(methods, urls, strict=True)]
        given = (part or repeat(None) for part in parts)
        return list(map(partial(request_of, self._layout), *given))

    def _field(self, role: Role) -> list[str]:
        """Return the first of each line's choices that has a value, or [] if none is logged."""
        found: list[str] = []
        for keys in self._layout.choices.get(role, ()):
            values = self._column(keys[0])
            if len(keys) > 1:
                pieces = (map(str, self._column(key)) for key in keys)
                values = list(map(" ".join, zip(*pieces, strict=True)))
            texts = self._texts(role, values)
            if found:
                texts = [new if old == "-" else old for old, new in zip(found, texts, strict=True)]
            found = texts
            if role is Role.SIZE or keys is self._layout.choices[role][-1] or "-" not in found:
                break
        return found

    def _texts(self, role: Role, values: list[Any]) -> list[str]:
        first = values[0]
        if type(first) is int and set(map(type, values)) == {int}:
            return list(map(repr, values))
        if type(first) is list or first == "-":
            # A header is a list, nearly always of one value. A "-" unpacks to itself.
            with suppress(TypeError, ValueError):
                values = [value for (value,) in values]
        if (text := _joined_if_plain(values)) is None:
            values = list(map(partial(text_of, role), values))
            text = "".join(values)
        if REDACTED in text and role not in CREDENTIALS:
            self._doubt_unless(values, REDACTED.__ne__)
        return values if all(values) else [value or "-" for value in values]

    def _doubt_unless(self, texts: list[str], is_usual: Callable[[str], bool]) -> None:
        if odd := {text for text in set(texts) if not is_usual(text)}:
            self.doubtful.update(index for index, text in enumerate(texts) if text in odd)


def _begins(start: str, text: str) -> bool:
    return text.startswith(start)


def _is_status(text: str) -> bool:
    try:
        return status_of(text) == text
    except ValueError:
        return False


def _joined_if_plain(values: list[Any]) -> str | None:
    """Return all their text, if they are strings in which nothing needs an escape."""
    try:
        text = "".join(values)
    except TypeError:
        return None
    return None if text.encode().translate(None, _UNESCAPED) else text
