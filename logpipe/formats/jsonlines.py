"""One JSON object a line."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from logpipe.formats import sizes, times
from logpipe.formats.batch import (
    REDACTED,
    Batch,
    Column,
    Role,
    Source,
    is_absent,
    reencode_path,
    request_line,
)
from logpipe.formats.jsonkeys import CREDENTIALS, JsonKeys, Layout, key_filter, layout_of
from logpipe.memo import Memo

FIELDS = (
    *(Role.STATUS, Role.SIZE, Role.HOST, Role.PORT, Role.USER, Role.AUTHORIZATION, Role.AGENT),
    *(Role.CONTENT_TYPE, Role.ETAG, Role.LAST_MODIFIED, Role.ROBOTS, Role.ADDRESS),
)
REQUEST_PARTS = (Role.REQUEST, Role.METHOD, Role.TARGET, Role.PATH, Role.QUERY)
# None says that the log has no such field.
MISSING = [None if role in (Role.HOST, Role.AGENT) else "-" for role in FIELDS]
MAX_DEPTH = 4


class RewrittenPath(Exception):
    """A line's only URL is the path after rewrites, which is not the page's address."""

    def __init__(self, source: Source) -> None:
        self.source = source


class JsonFormat:
    def __init__(self, setting: JsonKeys = ()) -> None:
        self.parse_time = times.Cached(times.any_notation).__getitem__
        # Clients choose their headers and Caddy shuffles them, so few lines have the same keys.
        self.matters = Memo(key_filter(setting), max_bytes=100_000).__getitem__
        self._layouts: Memo[frozenset[str], Layout] = Memo(
            lambda keys: layout_of(sorted(keys), setting), max_bytes=30_000
        )

    def layout(self, keys: Iterable[str]) -> Layout:
        return self._layouts[frozenset(filter(self.matters, keys))]

    def read_line(self, line: str) -> Column | None:
        """No values at all for an entry that says it is no visitor's request."""
        if not line.startswith("{"):
            return None
        try:
            entry = _flattened(parse_json(line))
            layout = self.layout(entry)
            if any(not str(entry[key]).startswith(start) for key, start in layout.only):
                return ()
            values = _values(entry, layout)
            if layout.is_refused:
                raise RewrittenPath(layout.source)
            fields: list[Any] = [*map(values.get, FIELDS, MISSING), layout.source]
            return [values[Role.TIME], request_of(layout, *map(values.get, REQUEST_PARTS)), *fields]
        except (ValueError, KeyError, RecursionError):
            return None

    def batch(self, columns: Sequence[Any]) -> Batch:
        stamps, requests, *fields, sources = columns
        seconds = list(map(self.parse_time, stamps))
        named = dict(zip(FIELDS, fields, strict=True))
        return Batch(seconds, requests, named, sources=tuple(dict.fromkeys(sources)))


def parse_json(line: str) -> Any:
    """Servers leave a request's bytes as they came, be they UTF-8, control characters or not."""
    return _DECODER.decode(line.encode("latin-1").decode("utf-8", "surrogateescape"))


_DECODER = json.JSONDecoder(strict=False)


class _Object(NamedTuple):
    """As text, an object is a query string, since that is the one field that may be logged so."""

    items: dict[str, Any]

    def __str__(self) -> str:
        return urlencode(self.items, doseq=True, errors="surrogateescape")


def _flattened(entry: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """{"a": {"b": 1}} as a.b, beside "a." for the object itself."""
    flat = {}
    for key, value in entry.items():
        if type(value) is not dict:
            flat[prefix + key] = value
            continue
        flat[f"{prefix}{key}."] = _Object(value) if any(value.values()) else None
        if depth < MAX_DEPTH:
            flat |= _flattened(value, f"{prefix}{key}.", depth + 1)
    return flat


def _values(entry: dict[str, Any], layout: Layout) -> dict[Role, str]:
    values = {Role.AGENT: "-"} if layout.logs_agent else {}
    for role, choices in layout.choices.items():
        for keys in choices:
            value = entry[keys[0]] if len(keys) == 1 else " ".join(str(entry[key]) for key in keys)
            try:
                text = values[role] = text_of(role, value)
            except UnicodeError:
                if role is not Role.ADDRESS:
                    raise
                break  # The visit counts without it.
            if text != "-" or role is Role.SIZE:  # Another key would count other bytes.
                break
    values[Role.STATUS] = status_of(values[Role.STATUS])
    values[Role.SIZE] = size_of(values.get(Role.SIZE, "-"))
    if REDACTED in values.values():
        # A hidden value is unknown. Of credentials, it is enough to know that there were some.
        return {r: text for r, text in values.items() if text != REDACTED or r in CREDENTIALS}
    return values


def status_of(text: str) -> str:
    # After a retry, nginx lists the status of every attempt.
    status = text.rpartition(" ")[2].removesuffix(".0")
    if not 0 <= int(status) <= 999:
        raise ValueError(status)
    return status


def size_of(text: str) -> str:
    size = text.removesuffix(".0")
    return size if size.isdecimal() and len(size) <= sizes.MAX_CHARS else "-"


def text_of(role: Role, value: object) -> str:
    return _repeated(role, value) if type(value) is list else _as_logged(value)


def _repeated(role: Role, values: list[Any]) -> str:
    """A list has a value for each time that a header was sent."""
    if not values:
        # Caddy keeps the name of a header whose value it hides.
        return REDACTED if role is Role.AUTHORIZATION else "-"
    if len(values) == 1 or role is Role.CONTENT_TYPE:  # Browsers go by the last type.
        return _as_logged(values[-1])
    # A crawler's name in one X-Robots-Tag must not reach into the next.
    return ("\n" if role is Role.ROBOTS else ", ").join(map(_as_logged, values))


def _as_logged(value: object) -> str:
    """UTF-8 bytes with backslash escapes, as Apache would write it."""
    text = "" if value is None else str(value)
    if text.isascii() and text.isprintable() and "\\" not in text:
        return text or "-"
    return as_bytes(text).encode("unicode_escape").decode()


def as_bytes(text: str) -> str:
    """A string from `parse_json`, with one character a byte again."""
    return text.encode("utf-8", "surrogateescape").decode("latin-1")


def request_of(
    layout: Layout,
    request: str | None,
    method: str | None,
    url: str | None,
    path: str | None,
    query: str | None,
) -> str:
    """Make a request line of the REQUEST_PARTS. None is a part that is not logged."""
    if request and (method is None or " HTTP/" in request):
        return request
    target = url or request
    if path and url in (None, "-"):
        target = reencode_path(path) if layout.decodes_path else path
    if method is None or target is None:
        raise ValueError("no request")
    query = query and query.removeprefix("?")
    # A URL that has a query is as it was sent, whereas the query key may show a rewritten one.
    if not is_absent(query) and not target.endswith(f"?{query}"):
        is_as_sent = "?" in target and url is not None
        target = target if is_as_sent else f"{target.replace('?', '%3F')}?{query}"
    return request_line(method, layout.unescape(target) if layout.unescape else target)
