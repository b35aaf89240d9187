"""Reads what a site has published from the files in wwwroot, which are the only record."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from io import BufferedIOBase
from pathlib import Path

from emit.output.write import xml
from emit.output.write.parts import Ranges
from logpipe.errors import Failure
from logpipe.files import MIB

_HEAD_BYTES = 16 * 1024
_FIRST_URL = re.compile(r"<url><loc>https?://[^/<]*([^<]*)</loc>")
_ENTRY = re.compile(
    rf"{_FIRST_URL.pattern}(?:<lastmod>([^<]*)</lastmod>)?(?:<changefreq>[^<]*</changefreq>)?"
    "(?:<priority>([^<]*))?"
)


class PartKind(StrEnum):
    PAGES = "pages"
    DELTA = "delta"
    NEWS = "news"
    GONE = "404"


@dataclass(frozen=True, slots=True)
class Part:
    path: Path
    kind: PartKind
    number: int
    first_url: str


class SitemapFolder:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.index = folder / f"{name}.xml"
        self.feed = folder / f"{name}-delta.atom"
        self.stylesheet = folder / f"{name}.css"
        self.ours: list[Part] = []
        self.foreign: set[str] = set()
        pattern = part_pattern(name)
        for path in sorted(folder.glob(f"{name}-*")):
            if match := pattern.fullmatch(path.name):
                if first := _FIRST_URL.search(_head_if_ours(path)):
                    url = xml.unescaped(first[1])
                    self.ours.append(Part(path, PartKind(match[1]), int(match[2]), url))
                else:
                    self.foreign.add(path.name)
        self.has_index = bool(_head_if_ours(self.index))
        listing = self.index.read_text("utf-8", "replace") if self.has_index else ""
        named = set(re.findall("/([^/<]+)</loc>", listing.replace("&#45;", "-")))
        # A crash can leave parts that no index names.
        self.current = [part for part in self.ours if part.path.name in named]

    def require_own_index(self) -> None:
        if not self.has_index and (self.index.exists() or self.index.is_symlink()):
            what = "is a symlink" if self.index.is_symlink() else "was not written by this program"
            raise Failure(
                f"{self.index}: {what}, so it is left alone. Move it away, or set SitemapName."
            )

    def part_path(self, kind: PartKind, number: int, *, compress: bool) -> Path:
        return self.folder / f"{self.name}-{kind}-{number:04}.xml{'.gz' if compress else ''}"

    def parts(self, kind: PartKind) -> list[Part]:
        return [part for part in self.current if part.kind is kind]

    def ranges(self, kind: PartKind) -> Ranges:
        return Ranges({part.number: part.first_url for part in self.parts(kind)})

    def count_pages(self) -> int:
        return sum(text.count(b"<url>") for text in _blocks(self.parts(PartKind.PAGES)))

    def entries(self, kind: PartKind) -> Iterator[tuple[str, str, str]]:
        """Yield each URL with its lastmod and priority, as written."""
        for text in _blocks(self.parts(kind)):
            for url, lastmod, priority in _ENTRY.findall(text.decode("utf-8", "replace")):
                yield xml.unescaped(url), lastmod, priority

    def part_with(self, kind: PartKind, loc_base: str, url: str) -> Path | None:
        number = self.ranges(kind).around(url)[0]
        owner = [part for part in self.parts(kind) if part.number == number]
        entry = f"<url><loc>{xml.escaped(loc_base + url)}</loc>".encode()
        return owner[0].path if any(entry in text for text in _blocks(owner)) else None


def part_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(name)}-(pages|delta|news|404)-([0-9]{{4,6}})\.xml(\.gz)?")


def _blocks(parts: Iterable[Part]) -> Iterator[bytes]:
    """Yield the parts' content in blocks that end at a line break."""
    for part in parts:
        # Skip a damaged part: it is about to be replaced.
        with suppress(OSError, EOFError, zlib.error), _open(part.path) as file:
            while block := file.read(MIB):
                yield block + file.readline()


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _head_if_ours(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    try:
        with _open(path) as file:
            head = file.read(_HEAD_BYTES).decode("utf-8", "replace")
    except (gzip.BadGzipFile, EOFError, zlib.error, FileNotFoundError):
        return ""
    return head if xml.MARK in head[:100] else ""
