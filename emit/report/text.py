"""How the page spells URLs and amounts. Pure."""

import re
import unicodedata
from urllib.parse import unquote

from emit.report.summary import counted
from logpipe.errors import printable

_BEYOND_ASCII = re.compile("(?:%[89A-Fa-f][0-9A-Fa-f])+")
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def readable(url: str) -> str:
    """Decode letters of any script. What is invisible, or would turn text round, stays escaped."""

    def decode(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return text if text.isprintable() and "\ufffd" not in text else match[0]

    return printable(_BEYOND_ASCII.sub(decode, url), len(url))


def width(text: str) -> int:
    """In Latin letters."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def short(number: int) -> str:
    for size, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return str(number)


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    return counted(round(seconds / size), unit)


def share(part: int, whole: int) -> str:
    """Never 100% while one is missing, nor 0% while there is one."""
    if 0 < 100 * part < whole:
        return "<1%"
    return f"{100 * part // (whole or 1)}%"
