"""The URLs of an existing sitemap or feed, and of all that an index leads to."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote

from emit.core.mark import MARK
from emit.inspect.origin import Origin
from emit.sources.dates import without_clock
from emit.sources.fetch import SourceFetcher
from emit.sources.forgiving import ForgivingReader
from emit.sources.listing import read_lines
from emit.sources.markup import Flawed, Markup, is_markup
from emit.sources.named import Named, PartsFailed, shown
from emit.sources.spool import MAX_FILE_MIB, chunks_of, head_of, spooled
from logpipe.errors import Failure, describe
from logpipe.settings.schema import Site

MAX_NESTING = 5
MAX_FILES = 5000
MAX_ENTRIES = 500_000  # Ten times what the protocol allows, which some generators ignore.
MAX_LOST_SEC = 600  # on failed parts, so that a server that hangs cannot hold up a generation
_MARK_WITHIN_BYTES = 200
_PLAIN_PATH = re.compile(r"(?i)https?://[^/?#]+/([^?#]+)")

Place = Path | str


class Document(NamedTuple):
    """One file, as it is written."""

    place: str
    entries: list[Named]
    is_index: bool
    is_ours: bool
    odd_dates: dict[str, str]
    relative: dict[int, str]  # by the entry's number: a URL as written, before it was resolved
    requests: tuple[range, ...]  # when it was fetched


def read_import(place: Place, site: Site, origin: Origin | None, scratch: Path) -> Iterator[Named]:
    """Yield the entries of every part that can be read, then raise PartsFailed for any others."""
    for document in read_documents(place, site, origin, scratch, refuses_ours=True):
        if not document.is_index:
            yield from without_clock(document.entries, document.requests)


def read_documents(
    place: Place,
    site: Site,
    origin: Origin | None,
    scratch: Path,
    *,
    refuses_ours: bool = False,
    may_fetch: bool = True,
) -> Generator[Document, None, None]:
    """Yield each file that can be read, an index before its parts. Raises as `read_import` does."""
    named = place if isinstance(place, str) else None
    with closing(SourceFetcher(site, origin, named, scratch)) as fetcher:
        reader = _Import(site, fetcher if may_fetch else None, scratch, refuses_ours)
        yield from reader.walk(place, ())
    if reader.problems:
        raise PartsFailed(reader.problems)


class _Import:
    def __init__(
        self, site: Site, fetcher: SourceFetcher | None, scratch: Path, refuses_ours: bool
    ) -> None:
        self._site, self._fetcher, self._scratch = site, fetcher, scratch
        self._refuses_ours = refuses_ours
        self._children: set[Place] = set()
        self._lost_sec = 0.0
        self.problems: list[str] = []

    def walk(self, place: Place, indexes: tuple[Place, ...]) -> Iterator[Document]:
        """`indexes` are those that led here."""
        document = self._open(place, indexes[-1] if indexes else None)
        if document.is_ours and self._refuses_ours:
            raise Failure(
                f"{document.place}: written by traffic-sitemap, so importing it would keep its "
                "URLs for ever. Import only the files of other generators."
            )
        yield document
        if not document.is_index:
            return
        indexes = (*indexes, place)
        if len(indexes) > MAX_NESTING:
            raise Failure(f"{shown(place)}: indexes nest over {MAX_NESTING} deep. Flatten them.")
        urls = list(dict.fromkeys(entry.loc for entry in document.entries))
        if len(self._children) + len(urls) > MAX_FILES:
            through = f" with {shown(place)}" if len(indexes) > 1 else ""
            raise Failure(
                f"{shown(indexes[0])}: leads to over {MAX_FILES:,} files{through}. Split the index."
            )
        children = list(_beside(place, urls, self._site) if isinstance(place, Path) else urls)
        if again := next((child for child in children if child in indexes), None):
            self.problems.append(
                f"{shown(place)}: the index loops back to {shown(again)}. Remove that entry."
            )
        unread = [c for c in children if c not in self._children and c not in indexes]
        self._children.update(unread)
        for child in unread:
            yield from self._walk_part(child, indexes)

    def _walk_part(self, part: Place, indexes: tuple[Place, ...]) -> Iterator[Document]:
        """A file is parsed whole before it yields, so one that fails has yielded nothing."""
        if self._lost_sec > MAX_LOST_SEC and isinstance(part, str):
            self.problems.append(
                f"{shown(part)}: not fetched, as failed parts have taken over "
                f"{MAX_LOST_SEC // 60} minutes. Mend those."
            )
            return
        started = time.monotonic()
        try:
            yield from self.walk(part, indexes)
        except (Failure, OSError) as error:
            self._lost_sec += time.monotonic() - started
            self.problems.append(describe(error))

    def _open(self, place: Place, index: Place | None) -> Document:
        if isinstance(place, Path):
            with place.open("rb") as raw, spooled(chunks_of(raw), shown(place), self._scratch) as f:
                return _parse(f, shown(place), f"{self._site.base_url}/", ())
        if self._fetcher is None:
            raise Failure(f"{shown(place)}: is no file, and nothing is fetched without an origin.")
        with self._fetcher.get(place, shown(index or place)) as answer:
            answer.require_ok(is_part=index is not None)
            return _parse(answer.body, shown(answer.url), answer.url, answer.clocks)


def _parse(file: IO[bytes], place: str, base: str, requests: tuple[range, ...]) -> Document:
    is_ours = MARK.encode() in head_of(file, _MARK_WITHIN_BYTES)
    if is_markup(file):
        entries, markup = _parse_markup(file, place, base)
        oddities = markup.odd_dates, markup.relative
        return Document(place, entries, markup.is_index, is_ours, *oddities, requests)
    if not (entries := _held(read_lines(file, place), place)):
        raise Failure(f"{place}: is empty. Check what writes it.")
    return Document(place, entries, False, is_ours, {}, {}, requests)


def _parse_markup(file: IO[bytes], place: str, base: str) -> tuple[list[Named], Markup]:
    markup = Markup(place, base)
    try:
        return _held(markup.read(file), place), markup
    except Flawed as flaw:
        message = str(flaw)
    file.seek(0)
    markup = Markup(place, base)
    if not (entries := _held(ForgivingReader(markup, place).read(file), place)):
        raise Failure(message)  # It must not pass for a source that has become empty.
    return entries, markup


def _held(entries: Iterable[Named], place: str) -> list[Named]:
    """A file's dates are judged together, so its entries are in memory at once."""
    held, chars = list[Named](), 0
    for entry in entries:
        held.append(entry)
        chars += len(entry.loc)
        if len(held) > MAX_ENTRIES or chars > MAX_FILE_MIB * 2**20:
            raise Failure(f"{place}: over {MAX_ENTRIES:,} or {MAX_FILE_MIB} MiB of URLs. Split it.")
    return held


def _beside(index: Path, urls: list[str], site: Site) -> Iterator[Place]:
    """For each URL, its file in the index's folder, or else the URL."""
    paths = {url: _segments(url) for url in urls}
    names = Counter(path[-1] for path in paths.values() if path)
    base = unquote(site.base_path).split("/")[1:-1]
    for url, path in paths.items():
        files = [index.parent.joinpath(*path)] if path else []
        if base and path[: len(base)] == base:
            files.insert(0, index.parent.joinpath(*path[len(base) :]))
        # /en/sitemap.xml and /fr/sitemap.xml are not both the sitemap.xml here.
        if path and names[path[-1]] == 1 and path[-1] != index.name:
            files.append(index.parent / path[-1])
        yield next(filter(_is_file, files), url)


def _segments(url: str) -> list[str]:
    """Empty if it has a query, or could lead out of a folder."""
    match = _PLAIN_PATH.fullmatch(url)
    path = unquote(match[1]) if match else ""
    segments = path.split("/")
    is_plain = all(one and not one.startswith(".") for one in segments)
    return segments if is_plain and not re.search(r"[\\:]", path) else []


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # Such as a name that is too long.
        return path.is_file()
    return False
