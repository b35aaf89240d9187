"""One JSON object a line: Caddy's access log, or nginx's variables under their usual names."""

import json
from collections.abc import Sequence
from typing import Any

from logpipe.formats import sizes, times
from logpipe.formats.batch import Batch, Column, Role, request_line
from logpipe.formats.directives import REQUEST_HEADERS, RESPONSE_HEADERS
from logpipe.formats.w3c import bare_name
from logpipe.memo import Memo

# Best first.
_KEYS = {
    Role.TIME: "time_iso8601 msec time_local ts time timestamp",
    Role.REQUEST: "request",
    Role.METHOD: "request_method method http_method",
    Role.TARGET: "request_uri uri url path",
    Role.QUERY: "args query_string query",
    Role.STATUS: "status response_status status_code",
    Role.SIZE: "body_bytes_sent response_body_size size bytes_sent bytes",
    Role.HOST: "host http_host vhost server_name",
    Role.PORT: "server_port",
    Role.USER: "remote_user auth_user user user_id username",
    Role.AUTHORIZATION: "http_authorization authorization",
    Role.AGENT: "http_user_agent user_agent agent ua",
    **{role: f"sent_http_{header.replace('-', '_')}" for header, role in RESPONSE_HEADERS.items()},
}
_NAMES = {role: list(map(bare_name, keys.split())) for role, keys in _KEYS.items()}
_PIECES = (Role.TIME, Role.REQUEST, Role.METHOD, Role.TARGET, Role.QUERY)
_FIELDS = [role for role in _KEYS if role not in _PIECES]
# A remoteUser that went unseen would make a private page look public.
_bare_keys = Memo(bare_name, max_bytes=50_000)


class JsonFormat:
    def __init__(self) -> None:
        self._parse_time = times.Cached(times.any_notation).__getitem__

    def read_block(self, text: str) -> None:
        """Always line by line."""

    def read_line(self, line: str) -> Column | None:
        if not line.startswith("{"):
            return None
        try:
            entry = json.loads(line.encode("latin-1").decode("utf-8", "surrogateescape"))
            found = _caddy(entry) if isinstance(entry.get("request"), dict) else _nginx(entry)
            size = str(found.pop(Role.SIZE, "-"))
            values = {role: _as_logged(value) for role, value in found.items()}
            if size.isascii() and size.isdecimal() and len(size) <= sizes.MAX_CHARS:
                values[Role.SIZE] = size
            request = _request(values)
            if not 0 <= int(values[Role.STATUS]) <= 999:
                return None
            # An agent of None says that the log has no such field.
            fields: list[Any] = [values.get(r, None if r is Role.AGENT else "-") for r in _FIELDS]
            return [values[Role.TIME], request, *fields]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return None

    def batch(self, columns: Sequence[Column]) -> Batch:
        stamps, requests, *fields = columns
        seconds = list(map(self._parse_time, stamps))
        return Batch(seconds, requests, dict(zip(_FIELDS, fields, strict=True)))


def _nginx(entry: dict[str, Any]) -> dict[Role, object]:
    entry = {_bare_keys[key]: value for key, value in entry.items()}
    return {
        role: entry[key] for role, keys in _NAMES.items() for key in reversed(keys) if key in entry
    }


def _caddy(entry: dict[str, Any]) -> dict[Role, object]:
    request = entry["request"]
    found = {Role.AGENT: ""} if "headers" in request else {}
    for headers, roles in (
        (request.get("headers"), REQUEST_HEADERS),
        (entry.get("resp_headers"), RESPONSE_HEADERS),
    ):
        for name, values in (headers or {}).items():
            if role := roles.get(name.lower()):
                # Caddy keeps the name of a header whose value it hides.
                found[role] = ", ".join(values) or "hidden" * (role is Role.AUTHORIZATION)
    return _nginx(entry | request) | found


def _as_logged(value: object) -> str:
    """UTF-8 bytes with backslash escapes, as Apache would write it."""
    text = "" if value is None else str(value)
    if text.isascii() and text.isprintable() and "\\" not in text:
        return text or "-"
    raw = text.encode("utf-8", "surrogateescape").decode("latin-1")
    return raw.encode("unicode_escape").decode()


def _request(values: dict[Role, str]) -> str:
    if " HTTP/" in values.get(Role.REQUEST, "") or Role.METHOD not in values:
        return values[Role.REQUEST]
    target = values.get(Role.TARGET) or values[Role.REQUEST]
    query = None if "?" in target else values.get(Role.QUERY)
    return request_line(values[Role.METHOD], target, query)
