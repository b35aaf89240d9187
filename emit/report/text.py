"""Formats URLs, amounts and CSV cells for people and spreadsheets. Pure."""

import re
import unicodedata
from urllib.parse import unquote

from emit.report.summary import counted
from logpipe.errors import printable

_BEYOND_ASCII = re.compile("(?:%[89A-Fa-f][0-9A-Fa-f])+")
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))

# A spreadsheet may split a line at semicolons, whatever the quotes say. Python, DuckDB and the
# report's script all read this pattern alike.
FORMULA_AFTER_SEMICOLON = r';([\s"]*[=+@-])'
_ESCAPED = r"%3B\1"
_FORMULA = re.compile(r"\s*[=+@-]")


def readable(url: str) -> str:
    """Decode a URL's non-ASCII letters. Invisible and bidirectional characters stay escaped."""

    def decode(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return text if text.isprintable() and "\ufffd" not in text else match[0]

    return printable(_BEYOND_ASCII.sub(decode, url), len(url))


def width(text: str) -> int:
    """Return the text's display width. A wide East Asian character counts as two."""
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
    """Format a share as a percentage, never rounded to 0% or to 100%."""
    if 0 < 100 * part < whole:
        return "<1%"
    return f"{100 * part // (whole or 1)}%"


def escape_formulas(text: str) -> str:
    """Return the text in a form that no spreadsheet takes for a formula."""
    text = re.sub(FORMULA_AFTER_SEMICOLON, _ESCAPED, text)
    return f"'{text}" if _FORMULA.match(text) else text


def escape_formulas_sql(url: str) -> str:
    """Return SQL that escapes formulas after a semicolon in a URL. Its start needs no escape."""
    escaped = f"regexp_replace({url}, '{FORMULA_AFTER_SEMICOLON}', '{_ESCAPED}', 'g')"
    return f"if(contains({url}, ';'), {escaped}, {url})"  # The test is much the quicker.
