"""Checks a sitemap or an index, ours or anyone's, against the sitemaps.org protocol."""

import gzip
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from emit.core.dates import parse_lastmod
from emit.publish.formats.xml import NAMESPACE
from emit.sources.xml_reader import read_strictly
from logpipe.errors import Failure, printable
from logpipe.files import MIB
from logpipe.rules.patterns import FREQUENCIES

_MAX_BYTES = 50 * MIB
_MAX_ENTRIES = 50_000
_MAX_PROBLEMS = 20
_MAX_DEPTH = 16
_CHILDREN = {
    "urlset": ["url"],
    "sitemapindex": ["sitemap"],
    "url": ["loc", "lastmod", "changefreq", "priority"],
    "sitemap": ["loc", "lastmod"],
}
_URL = re.compile(r"https?://[^/?#\s]+(?:[A-Za-z0-9._~!$&'()*+,;=:@/?#-]|%[0-9A-Fa-f]{2})*")


@dataclass(slots=True)
class Checked:
    path: Path
    is_index: bool = False
    locs: dict[str, None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class _Stop(Exception):
    """A problem after which the rest of the file is not checked."""


def validate(path: Path) -> Iterator[Checked]:
    """Check a file and, if it is an index, the parts that it names, in its folder or below."""
    checked = _check(path)
    yield checked
    paths = {loc: _segments(loc) for loc in checked.locs if checked.is_index}
    for loc, part in _find_parts(path, paths).items():
        if part is None:
            problem = f"{path}: names {printable(loc, 200)}, which is not beside it. Copy it there."
            yield Checked(path, problems=[problem])
            continue
        inner = _check(part)
        if inner.is_index:
            inner.problems.append(f"{part}: an index inside an index. Name its parts directly.")
        yield inner


def _segments(loc: str) -> tuple[str, ...]:
    """Return the URL's path, or nothing if that could lead out of a folder."""
    path = unquote(re.split("[?#]", loc)[0]).split("/")[3:]
    is_plain = not any(one == ".." or re.search(r"[\\:\0]", one) for one in path)
    return tuple(filter(None, path)) if is_plain else ()


def _find_parts(index: Path, paths: dict[str, tuple[str, ...]]) -> dict[str, Path | None]:
    """Find each part by the longest end of its path, as the index's own address is unknown.

    An end that two paths share is used for neither: /en/sitemap.xml is not /fr/sitemap.xml.
    """

    def ends(path: tuple[str, ...]) -> list[tuple[str, ...]]:
        return [path[-count:] for count in range(min(len(path), _MAX_DEPTH), 0, -1)]

    def find(path: tuple[str, ...]) -> Path | None:
        # The index itself is meant only by its bare name.
        own = (
            end for end in ends(path) if end == path or (uses[end] == 1 and end != (index.name,))
        )
        return next(filter(os.path.isfile, (index.parent.joinpath(*end) for end in own)), None)

    uses = Counter(end for path in set(paths.values()) for end in ends(path))
    return {loc: find(path) for loc, path in paths.items()}


def _check(path: Path) -> Checked:
    checked = Checked(path)
    try:
        read_strictly(_chunks(path), str(path), _ProtocolChecker(checked))
    except Failure as error:
        checked.problems.append(str(error))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        checked.problems.append(f"{path}: damaged gzip data ({error}).")
    except _Stop as error:
        checked.problems.append(f"{path}: {error}.")
    return checked


def _chunks(path: Path) -> Iterator[bytes]:
    size = 0
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        while data := file.read(MIB):
            if (size := size + len(data)) > _MAX_BYTES:
                raise _Stop("larger than 50 MiB uncompressed. Split it")
            yield data


class _ProtocolChecker:
    """The XML reader's handler, which notes each breach of the protocol in `checked`."""

    def __init__(self, checked: Checked) -> None:
        self._checked = checked
        self._line = 1
        self._open: list[str | None] = []  # None for an extension's element
        self._seen: list[str] = []
        self._text: list[str] = []
        self._entries = 0
        self._site: str | None = None

    def start(self, namespace: str, name: str, attributes: dict[str, str], line: int) -> None:
        tag, self._line, self._text = name, line, []
        if not self._open:
            if namespace != NAMESPACE or tag not in ("urlset", "sitemapindex"):
                raise _Stop(
                    f"not a sitemap: the root must be urlset or sitemapindex in {NAMESPACE}"
                )
            self._checked.is_index = tag == "sitemapindex"
        elif len(self._open) >= _MAX_DEPTH:
            raise _Stop(f"nested more than {_MAX_DEPTH} deep, which no sitemap is")
        elif (parent := self._open[-1]) is None or namespace != NAMESPACE:
            self._open.append(None)
            return
        elif tag not in (allowed := _CHILDREN.get(parent, [])):
            self._report(f"<{tag}> does not belong in <{parent}>")
            self._open.append(None)
            return
        elif len(self._open) == 1:
            self._seen, self._entries = [], self._entries + 1
            if self._entries > _MAX_ENTRIES:
                raise _Stop("more than 50,000 entries. Split it")
        else:
            if self._seen and allowed.index(tag) <= allowed.index(self._seen[-1]):
                self._report(f"<{tag}> is repeated or out of order ({', '.join(allowed)})")
            self._seen.append(tag)
        self._open.append(tag)

    def text(self, text: str) -> None:
        self._text.append(text)

    def end(self, line: int) -> None:
        self._line = line
        tag, text = self._open.pop(), "".join(self._text).strip()
        if tag in ("url", "sitemap") and "loc" not in self._seen:
            self._report(f"<{tag}> has no <loc>")
        elif not self._open and not self._entries:
            self._report("no entries. An empty sitemap is invalid")
        elif problem := self._loc_problem(text) if tag == "loc" else _value_problem(tag, text):
            self._report(f"<{tag}> is '{printable(text, 100)}', {problem}")

    def _loc_problem(self, loc: str) -> str | None:
        if not _URL.fullmatch(loc):
            return "not an absolute URL with its special characters percent-encoded"
        if not 12 <= len(loc) < 2048:
            return "not 12 to 2,047 characters long"
        if loc in self._checked.locs:
            return "which is listed twice"
        self._checked.locs[loc] = None
        site = "/".join(loc.lower().split("/", 3)[:3])
        self._site = self._site or site
        return None if site == self._site else f"not on {self._site} like the first"

    def _report(self, problem: str) -> None:
        checked = self._checked
        checked.problems.append(f"{checked.path}:{self._line}: {problem}.")
        if len(checked.problems) >= _MAX_PROBLEMS:
            raise _Stop(f"stopped after {_MAX_PROBLEMS} problems")


def _value_problem(tag: str | None, text: str) -> str | None:
    if tag == "lastmod" and parse_lastmod(text) is None:
        return "not a date like 2025-01-31 or 2025-01-31T12:00:00+00:00"
    if tag == "changefreq" and text not in FREQUENCIES:
        return f"not one of {', '.join(FREQUENCIES)}"
    if tag == "priority" and not re.fullmatch(r"0\.?|0?\.[0-9]+|1(\.0*)?", text):
        return "not a number from 0.0 to 1.0"
    return None
