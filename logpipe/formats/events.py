"""IIS's logging events to W3C lines, so that they take the same path as its log files."""

import re
from collections.abc import Mapping
from functools import lru_cache

from logpipe.formats.batch import Role, is_absent
from logpipe.formats.w3c import IIS_SOFTWARE, role_of

PROVIDER_NAME = "Microsoft-Windows-IIS-Logging"
PROVIDER_GUID = "7e8ad27f-b271-4ea2-a783-a47bde29143b"
EVENT_ID = 6200
EVENT_VERSION = 0

# No format fits these lines, so each is counted and skipped.
UNKNOWN = b"(an event other than IIS's 6200, version 0)\n"
TRUNCATED = b"(an IIS event that lacks fields)\n"

_STANDARD = (
    *("date", "time", "s-sitename", "cs-host", "s-port", "cs-method", "cs-uri-stem"),
    *("cs-uri-query", "sc-status", "cs-username", "csUser-Agent"),
)
_CUSTOM = ("cs(Authorization)", "Content-Type", "ETag", "Last-Modified", "X-Robots-Tag")
# Each came with a later release. A new column goes last: see `without_last`.
ADDED_COLUMNS = ("sc-bytes", "c-ip")
_COLUMNS = " ".join((*_STANDARD, *_CUSTOM, *ADDED_COLUMNS))
HEADER = f"{IIS_SOFTWARE} Internet Information Services\n#Fields: {_COLUMNS}\n".encode()

_REQUIRED = frozenset({"date", "time", "cs-method", "cs-uri-stem", "sc-status", "cs-username"})
_DATE = re.compile("[-0-9]{10}")
_CREDENTIALS = (Role.USER, Role.AUTHORIZATION)
# A space is written as IIS writes it. DEL breaks nothing, and makes a URL count as malformed.
_ONE_COLUMN = str.maketrans(" \t\r\n", "+\x7f\x7f\x7f")
_role_of = lru_cache(maxsize=256)(role_of)

# The payload is little-endian and unpadded. Its text ends in a NUL: UTF-16, or bytes as sent.
_U16, _U32, _U64 = b"(.{2})", b"(.{4})", b"(.{8})"
_WIDE, _NARROW = rb"((?:[^\0].|\0[^\0])*+)\0\0", rb"([^\0]*+)\0"
_LAYOUT = {
    "EnabledFieldsFlags": _U32,
    "date": _WIDE,
    "time": _WIDE,
    "c-ip": _WIDE,
    "cs-username": _WIDE,
    "s-sitename": _WIDE,
    "s-computername": _WIDE,
    "s-ip": _WIDE,
    "cs-method": _NARROW,
    "cs-uri-stem": _WIDE,
    "cs-uri-query": _NARROW,
    "sc-status": _U16,
    "sc-win32-status": _U32,
    "sc-bytes": _U64,
    "cs-bytes": _U64,
    "time-taken": _U64,
    "s-port": _U16,
    "csUser-Agent": _NARROW,
    "csCookie": _NARROW,
    "csReferer": _NARROW,
    "cs-version": _WIDE,
    "cs-host": _NARROW,
    "sc-substatus": _U16,
    "CustomFields": _WIDE,
}
_PAYLOAD = re.compile(b"".join(_LAYOUT.values()), re.DOTALL)


def line_of_payload(event_id: int, version: int, payload: bytes) -> bytes:
    """The line for an event of IIS's provider, as a trace delivers it."""
    if (event_id, version) != (EVENT_ID, EVENT_VERSION):
        return UNKNOWN
    if not (match := _PAYLOAD.match(payload)):
        return TRUNCATED
    raw = dict(zip(_LAYOUT, match.groups(), strict=True))
    wanted = (*_STANDARD, *ADDED_COLUMNS, "CustomFields")
    return line_of_fields({name: _text(raw[name], _LAYOUT[name]) for name in wanted})


def line_of_fields(fields: Mapping[str, str]) -> bytes:
    """One line under HEADER, from fields named as in the event."""
    # The date opens the line, where a # would make it a header.
    if not (fields.keys() >= _REQUIRED and _DATE.fullmatch(fields["date"])):
        return TRUNCATED
    words = fields.get("CustomFields", "").strip(" ").split(" ")
    custom = dict(zip(map(_role_of, words[::2]), words[1::2], strict=False))
    columns = [_column(name, fields.get(name, "")) for name in _STANDARD]
    columns += [_column(name, custom.get(_role_of(name), "")) for name in _CUSTOM]
    columns += [_column(name, fields.get(name, "")) for name in ADDED_COLUMNS]
    return f"{' '.join(columns)}\n".encode("utf-8", "surrogateescape")


def without_last(columns: int, line: bytes) -> bytes:
    """HEADER or an event's line, as a release wrote it that lacked so many of ADDED_COLUMNS."""
    return line if line in (UNKNOWN, TRUNCATED) else line.rsplit(b" ", columns)[0] + b"\n"


def _text(raw: bytes, kind: bytes) -> str:
    if kind == _WIDE:
        return raw.decode("utf-16-le", "replace")
    if kind == _NARROW:
        return raw.decode("utf-8", "surrogateescape")
    return str(int.from_bytes(raw, "little"))


def _column(name: str, value: str) -> str:
    if is_absent(value):
        return "-"
    # Only that there were credentials matters, and the line may be shown or put in a file.
    return "given" if _role_of(name) in _CREDENTIALS else value.translate(_ONE_COLUMN)
