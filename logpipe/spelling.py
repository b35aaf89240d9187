"""One spelling per URL: RFC 3986 normalisation. Input is Latin-1 text, one character a byte."""

import re
import string
from urllib.parse import quote

_UNRESERVED = string.ascii_letters + string.digits + "-._~"
# An escape that is already right: upper case, and of nothing unreserved.
_GOOD_ESCAPE = r"%(?:[89A-F][0-9A-F]|2[0-9ABCF]|3[A-F]|40|5[B-E]|60|7[BCD])"
_NEEDS_WORK = re.compile(
    rf"(?!{_GOOD_ESCAPE})(?:%[0-9A-Fa-f]{{2}}|[^A-Za-z0-9._~!$&'()*+,;=:@/?-])"
)
_PLAIN_PATH = re.compile(rf"(?:/(?![./])(?:[A-Za-z0-9._~!$&'*+,=:@-]++|{_GOOD_ESCAPE})*+)++")
_LOG_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|.)")
_LOG_CONTROLS = {"b": "\b", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
# Java's and PHP's ;jsessionid=..., and ASP.NET's /(S(...))/.
_PATH_SESSION = re.compile(
    r"[;&](?:(?:jsessionid|phpsessid|sessionid|sid)=|s=(?=[0-9a-f]{16}))[^/;&]*", re.IGNORECASE
)
_COOKIELESS_SESSION = re.compile(r"/\((?:[A-Z]\([\w-]+\))+\)(?=/)", re.IGNORECASE)
# Control characters, and U+FFFD, which only a wrong decoding puts in a URL.
_MALFORMED = re.compile(r"%[01][0-9A-F]|%7F|%EF%BF%BD")


def undo_log_escapes(text: str) -> str:
    r"""Apache and nginx write awkward bytes as \xhh, and Apache also writes \" and \\."""

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) == 3 else _LOG_CONTROLS.get(code, code)

    return _LOG_ESCAPE.sub(unescape, text)


def encode_text(text: str) -> str:
    """Real text, typed or from a page, with its non-ASCII characters escaped as UTF-8."""
    return quote(text, safe=string.punctuation, errors="surrogateescape")


def spell_escapes(text: str) -> str:
    """Escape what must be, unescape what never needs it, and leave reserved characters alone."""

    def respell(match: re.Match[str]) -> str:
        found = match[0]
        char = chr(int(found[1:], 16)) if len(found) == 3 else found
        return char if char in _UNRESERVED else f"%{ord(char):02X}"

    return _NEEDS_WORK.sub(respell, text)


def spell_path(path: str) -> str:
    return path if _PLAIN_PATH.fullmatch(path) else spell_escapes(path)


def simplify_path(path: str) -> str:
    """Remove session ids, dot segments and doubled slashes, which all three servers merge."""
    if "=" in path or "(" in path:
        # Removing one kind of id can uncover the other.
        path = _COOKIELESS_SESSION.sub("", _PATH_SESSION.sub("", path))
    if "/." not in path and "//" not in path:
        return path
    kept: list[str] = []
    segments = path.split("/")
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join(kept) + ("/" if kept and segments[-1] in ("", ".", "..") else "")


def is_malformed(url: str) -> bool:
    return "%" in url and _MALFORMED.search(url) is not None
