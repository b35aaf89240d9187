"""Reads a list of URLs, one a line, each with an optional lastmod."""

import io
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from emit.core.dates import parse_date
from emit.sources.source import SourceEntry
from logpipe.errors import Failure, printable

_MAX_LINE_CHARS = 8192
# NULL, \N and zeros are how databases export a missing date.
_LINE = re.compile(
    r"""(?P<quote>"?)(?P<loc>(?:https?://[^/\s]|/(?!/))[^\s\0-\x1f\ufffd]*?)(?P=quote)
    (?:(?:\s*[,;]\s*|\s+)(?P<date_quote>"?)
    (?:0000-00-00(?:\ 00:00:00)?
    |(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T\ ][-+:.0-9Z\ ]+)?)|(?-i:NULL|\\N)|(?=")))?
    (?(date_quote)(?P=date_quote))""",
    re.IGNORECASE | re.VERBOSE,
)
# A URL may hold commas. This finds a date column that is not ISO, or is not the last.
_OTHER_DATE = re.compile(r"[,;][0-9]{1,4}([./-])[0-9]{1,2}\1[0-9]{1,4}(?:[,;T]|$)")
_SEPARATOR = re.compile("[,;]")


def read_list(place: Path | str) -> Iterator[SourceEntry]:
    if isinstance(place, Path):
        with place.open("rb") as file:
            if not file.peek(1):  # A failed export often leaves an empty file.
                raise Failure(f"{place}: is empty. Check what writes it, or put a # line in it.")
            yield from read_lines(file, str(place), is_table=place.suffix.lower() == ".csv")
        return
    entries = read_lines(sys.stdin.buffer, "standard input")
    if not (first := next(entries, None)):  # Most likely the command before the pipe has failed.
        raise Failure("UrlList is -, but no URL came on standard input. Pipe the list in.")
    yield first
    yield from entries


def read_lines(raw: IO[bytes], name: str, *, is_table: bool = False) -> Iterator[SourceEntry]:
    file = io.TextIOWrapper(raw, "utf-8-sig", "replace")
    for number, text in enumerate(iter(partial(file.readline, _MAX_LINE_CHARS), ""), 1):
        if len(text) == _MAX_LINE_CHARS:
            raise Failure(f"{name}:{number}: over {_MAX_LINE_CHARS:,} characters. Shorten it.")
        line = text.strip().rstrip(",; \t")  # A spreadsheet's empty cells.
        if line and not line.startswith("#"):
            yield parse_line(line, f"{name}:{number}", is_table=is_table)
    file.detach()


def parse_line(line: str, place: str, *, is_table: bool = False) -> SourceEntry:
    if "\0" in line or "\ufffd" in line:
        raise Failure(f"{place}: not UTF-8 text. Save the list as UTF-8.")
    match = _LINE.fullmatch(line)
    lastmod = parse_date(match["date"]) if match else None
    second_column = _SEPARATOR if is_table else _OTHER_DATE
    if (
        not match
        or (match["date"] and lastmod is None)
        or (not match["quote"] and second_column.search(match["loc"]))
    ):
        raise Failure(
            f"{place}: '{printable(line, 100)}' is not a URL with an optional date. "
            "Write /page or https://host/page, with %20 for a space, then 2025-03-10 if you like."
        )
    return SourceEntry(match["loc"], lastmod)
