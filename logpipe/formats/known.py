"""The formats that are recognised without a setting, compiled from known.toml."""

import re
import tomllib
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from logpipe.formats import times
from logpipe.formats.batch import FIELD_NAMES, Role, Source
from logpipe.formats.pattern import PatternFormat
from logpipe.formats.template import (
    COMMON,
    LIST,
    REFERRER_AND_AGENT,
    TAGGED,
    TAGGED_V1,
    compile_later_tagged,
    compile_template,
)
from logpipe.formats.w3c import cloudfront_url

_TEXT = Path(__file__).with_name("known.toml").read_text("utf-8")
ENTRIES: dict[str, Any] = tomllib.loads(_TEXT)
# Changes when a release recognises more, so that a log which was not understood is read again.
DIGEST = zlib.crc32(_TEXT.encode())
del _TEXT

# Without this, a user name with a space, or a list of clients, would pass for one more field.
# So would LiteSpeed's ["name"], which is a decoration.
_HAS_CLIENT = r'(?!\["|[^ ]*+(?: - |(?<=,) ))'
# Where the common format has the client's ident name, which has no dot or colon.
_HOST_IS_SECOND = rf"{LIST} (?:[^ .:]*+[.:][^ ]*+|localhost|_) "


def _haproxy_request(text: str) -> str:
    """HAProxy writes a byte as #C3, and a backslash as it is."""
    if "#" not in text and "\\" not in text:
        return text
    return re.sub("#([0-9A-F]{2})", r"\\x\1", text.replace("\\", "%5C"))


ESCAPES: dict[str, Callable[[str], str]] = {
    "haproxy": _haproxy_request,
    "cloudfront": cloudfront_url,
}
_CLOCKS = {"iso": times.iso, "local": times.local_clf}


def verbose(pattern: str) -> str:
    return f"(?x:{pattern})"


@cache
def web_server_formats() -> tuple[PatternFormat, ...]:
    """No line fits two of these and `other_formats`, so their order can follow the traffic."""
    return (
        compile_template(
            COMMON,
            optional_tail=REFERRER_AND_AGENT,
            not_before=_HOST_IS_SECOND,
            not_after="|".join(verbose(entry["tail"]) for entry in ENTRIES["combined"]),
            source=Source("common or combined", warns_of_host=False, may_hide_agents=True),
        ),
        compile_template(TAGGED),
        compile_template(TAGGED_V1),
        compile_template(
            f"%v {COMMON}",
            optional_tail=REFERRER_AND_AGENT,
            guard=_HAS_CLIENT,
            source=Source("vhost_combined"),
        ),
    )


@cache
def other_formats() -> tuple[PatternFormat, ...]:
    """Compiled only when a line needs them, which spares Apache's pipe the time and memory."""
    return (
        *map(_combined_format, ENTRIES["combined"]),
        *map(_text_format, ENTRIES["text"]),
        compile_template(
            COMMON.replace("%l", "%V"),
            optional_tail=REFERRER_AND_AGENT,
            guard=rf"(?={_HOST_IS_SECOND}[^ ]++ \[)",
            source=Source("common or combined, with the host second"),
        ),
        compile_later_tagged(),
    )


def _respelling(entry: Mapping[str, Any]) -> dict[Role, Callable[[str], Any]]:
    respell: dict[Role, Callable[[str], Any]] = {}
    if escapes := entry.get("escapes"):
        respell[Role.REQUEST] = ESCAPES[escapes]
    if unknown := entry.get("unknown_agents"):
        respell[Role.AGENT] = lambda agent: None if agent in unknown else agent
    return respell


def _combined_format(entry: Mapping[str, Any]) -> PatternFormat:
    return compile_template(
        COMMON + REFERRER_AND_AGENT,
        not_before=_HOST_IS_SECOND,
        must_follow=verbose(entry["tail"]),
        respell=_respelling(entry),
        source=Source(entry["name"]),
    )


def _text_format(entry: Mapping[str, Any]) -> PatternFormat:
    expression = verbose(entry["pattern"])
    return PatternFormat(
        expression,
        [FIELD_NAMES[name] for name in re.findall(r"\(\?P<(\w+)>", expression)],
        _CLOCKS[entry["clock"]],
        respell={Role.STATUS: lambda text: text if text.isdecimal() else "0", **_respelling(entry)},
        source=Source(entry["name"], warns_of_host=not entry.get("names_host")),
    )
