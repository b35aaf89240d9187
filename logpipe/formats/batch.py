"""What every log format yields: columns, one value a request."""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple, Protocol

NO_TIME = -1
REDACTED = "REDACTED"  # what Traefik and Caddy write for a value that they hide


class Role(StrEnum):
    """What a field of a log line means to us."""

    TIME = auto()
    REQUEST = auto()  # GET /a?b HTTP/1.1
    METHOD = auto()
    TARGET = auto()  # /a?b as sent
    PATH = auto()  # /a, percent-decoded
    QUERY = auto()
    STATUS = auto()
    HOST = auto()
    PORT = auto()
    IIS_SITE = auto()
    USER = auto()
    AUTHORIZATION = auto()
    AGENT = auto()
    CONTENT_TYPE = auto()
    ROBOTS = auto()
    ETAG = auto()
    LAST_MODIFIED = auto()
    SIZE = auto()  # bytes of the response
    ADDRESS = auto()  # the client's. It is never stored


# As known.toml and the JsonKeys setting call them.
FIELD_NAMES: dict[str, Role] = {
    "url" if role is Role.TARGET else role.value: role for role in Role if role is not Role.IIS_SITE
}
Column = Sequence[str]


class Source(NamedTuple):
    """What a warning needs to know about the format that lines came in."""

    name: str
    has_query: bool = True
    warns_of_host: bool = True  # if the lines have none
    unread_keys: tuple[tuple[Role, str], ...] = ()  # JSON keys, and what each seems to hold
    rewritten_key: str = ""  # the JSON key of the path, if that is nginx's $uri
    may_hide_agents: bool = False  # by writing "-" for each


class Batch(NamedTuple):
    times: Sequence[int]  # Unix seconds, or NO_TIME
    requests: Column  # request lines, with Apache's backslash escapes
    fields: Mapping[Role, Column]  # always has STATUS
    from_iis: bool = False
    sources: tuple[Source, ...] = ()


class LogFormat(Protocol):
    def read_line(self, line: str) -> Column | None:
        """The line's values, for `batch`."""

    def batch(self, columns: Sequence[Column]) -> Batch: ...


def is_absent(value: str | None) -> bool:
    return not value or value == "-"


def reencode_path(path: str) -> str:
    """Undo a server's one round of decoding, as far as the characters that change meaning."""
    return path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")


def request_line(method: str, target: str, query: str | None = None) -> str:
    if query and query != "-":
        target = f"{target}?{query.removeprefix('?')}"
    return f"{method} {target} HTTP/1.1"
