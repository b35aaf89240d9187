"""Reads what a site has published from the files in wwwroot, which are the only record."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from io import BufferedIOBase
from operator import attrgetter
from pathlib import Path

from emit.publish.formats import sections, xml
from emit.publish.formats.parts import Ranges
from logpipe.errors import Failure
from logpipe.files import MIB

PAGES_SERIES = f"pages(?:-{sections.NAME})?"
_HEAD_BYTES = 16 * 1024
_first_url = attrgetter("first_url")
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
    section: str  # its name, or REST

    def read(self) -> bytes:
        with _open(self.path) as file:
            return file.read()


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
        # Another site here may be called NAME-pages, and its parts then look like our sections'.
        indexes = (p for p in folder.glob(f"{name}-pages*.xml") if not pattern.fullmatch(p.name))
        others = {part for index in indexes for part in _named_in(_text_if_ours(index))}
        for path in sorted(folder.glob(f"{name}-*")):
            if match := pattern.fullmatch(path.name):
                if path.name not in others and (first := _FIRST_URL.search(_head_if_ours(path))):
                    kind, _, section = match[1].partition("-")
                    url = xml.unescaped(first[1])
                    self.ours.append(Part(path, PartKind(kind), int(match[2]), url, section))
                else:
                    self.foreign.add(path.name)
        listing = _text_if_ours(self.index)
        self.has_index = bool(listing)
        self.sections_digest = xml.sections_digest_in(listing)
        named = _named_in(listing)
        # A crash can leave parts that no index names.
        self.current = [part for part in self.ours if part.path.name in named]
        self.is_whole = len(self.current) == len(named)

    def require_own_index(self) -> None:
        if not self.has_index and (self.index.exists() or self.index.is_symlink()):
            what = "is a symlink" if self.index.is_symlink() else "was not written by this program"
            raise Failure(
                f"{self.index}: {what}, so it is left alone. Move it away, or set SitemapName."
            )

    def part_path(self, kind: PartKind, section: str, number: int, *, compress: bool) -> Path:
        series = f"{kind}-{section}" if section else kind
        return self.folder / f"{self.name}-{series}-{number:04}.xml{'.gz' if compress else ''}"

    def parts(self, kind: PartKind) -> list[Part]:
        return [part for part in self.current if part.kind is kind]

    def series(self, kind: PartKind, section: str) -> dict[int, Part]:
        """Return the parts that are numbered together, by number."""
        return {part.number: part for part in self.parts(kind) if part.section == section}

    def ranges(self, kind: PartKind, section: str) -> Ranges:
        return Ranges({n: part.first_url for n, part in self.series(kind, section).items()})

    def count_pages(self) -> int:
        return sum(text.count(b"<url>") for text in _blocks(self.parts(PartKind.PAGES)))

    def entries(self, kind: PartKind) -> Iterator[tuple[str, str, str]]:
        """Yield each URL with its lastmod and priority, as written."""
        for text in _blocks(self.parts(kind)):
            for url, lastmod, priority in _ENTRY.findall(text.decode("utf-8", "replace")):
                yield xml.unescaped(url), lastmod, priority

    def part_with(self, kind: PartKind, loc_base: str, url: str) -> Path | None:
        # By the files and not by the setting, which may have changed since.
        earlier = sorted((p for p in self.parts(kind) if p.first_url <= url), key=_first_url)
        owners = sorted({p.section: p for p in earlier}.values(), key=_first_url, reverse=True)
        entry = f"<url><loc>{xml.escaped(loc_base + url)}</loc>".encode()
        return next((p.path for p in owners if any(entry in text for text in _blocks([p]))), None)


def part_pattern(name: str) -> re.Pattern[str]:
    series = f"{PAGES_SERIES}|delta|news|404"
    return re.compile(rf"{re.escape(name)}-({series})-([0-9]{{4,6}})\.xml(\.gz)?")


def _named_in(index_text: str) -> set[str]:
    return set(re.findall("/([^/<]+)</loc>", index_text.replace("&#45;", "-")))


def _text_if_ours(path: Path) -> str:
    return path.read_text("utf-8", "replace") if _head_if_ours(path) else ""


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
