"""Imports the URLs of an existing sitemap or feed, and of every part that an index names."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import median_low
from urllib.parse import unquote

from emit.inspect.origin import Origin
from emit.sources.decompress import chunks_of, decompressed
from emit.sources.document import SitemapDocument, parse_document
from emit.sources.fetch import SourceFetcher
from emit.sources.source import PartsFailed, SourceEntry, shown
from logpipe.errors import Failure, describe
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.schema import Site

MAX_NESTING = 5
MAX_FILES = 5000
MAX_LOST_SEC = 600  # on failed parts, so that a server that hangs cannot hold up a generation
_MIN_SHARING_DATES = 5
_ONE_RUN_SEC = 60  # A generator may take this long to write one file.
_SLACK_SEC = 2
_DATE_LASTS_SEC = 36 * 3600  # from a date's midnight in UTC to its end in the last time zone
_PLAIN_PATH = re.compile(r"(?i)https?://[^/?#]+/([^?#]+)")

Place = Path | str


def read_import(
    place: Place, site: Site, origin: Origin | None, scratch: Path
) -> Iterator[SourceEntry]:
    """Yield the entries of every part that can be read, then raise PartsFailed for any others."""
    for document in read_documents(place, site, origin, scratch, refuses_ours=True):
        if not document.is_index:
            yield from _without_generation_times(document.entries, document.requests)


def read_documents(
    place: Place,
    site: Site,
    origin: Origin | None,
    scratch: Path,
    *,
    refuses_ours: bool = False,
    may_fetch: bool = True,
) -> Generator[SitemapDocument, None, None]:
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

    def walk(self, place: Place, indexes: tuple[Place, ...]) -> Iterator[SitemapDocument]:
        """Yield a file and, if it is an index, its parts. `indexes` are those that led to it."""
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

    def _walk_part(self, part: Place, indexes: tuple[Place, ...]) -> Iterator[SitemapDocument]:
        """Yield a part, or note why it failed. A file that fails has yielded nothing."""
        if self._lost_sec > MAX_LOST_SEC and isinstance(part, str):
            self.problems.append(
                f"{shown(part)}: not fetched, as failed parts have taken over "
                f"{MAX_LOST_SEC // 60} minutes. Repair those."
            )
            return
        started = time.monotonic()
        try:
            yield from self.walk(part, indexes)
        except (Failure, OSError) as error:
            self._lost_sec += time.monotonic() - started
            self.problems.append(describe(error))

    def _open(self, place: Place, index: Place | None) -> SitemapDocument:
        if isinstance(place, Path):
            with (
                place.open("rb") as raw,
                decompressed(chunks_of(raw), shown(place), self._scratch) as f,
            ):
                return parse_document(f, shown(place), f"{self._site.base_url}/")
        if self._fetcher is None:
            raise Failure(f"{shown(place)}: is no file, and nothing is fetched without an origin.")
        with self._fetcher.get(place, shown(index or place)) as answer:
            answer.require_ok(is_part=index is not None)
            return parse_document(answer.body, shown(answer.url), answer.url, answer.clocks)


def _without_generation_times(
    entries: Sequence[SourceEntry], requests: Sequence[range]
) -> Iterator[SourceEntry]:
    """Yield the entries, without the lastmods that only say when the file was generated.

    Those are the ones that most entries share, and the ones within `requests`: the seconds that
    the fetch took, by our clock and by the server's.
    """
    is_generated_at_once = _mostly_same_time([entry.lastmod for entry in entries if entry.lastmod])
    for entry in entries:
        moment = entry.lastmod
        is_generation_time = moment and (
            is_generated_at_once or any(_is_during(moment, one) for one in requests)
        )
        yield SourceEntry(entry.loc) if is_generation_time else entry


def _mostly_same_time(moments: list[int]) -> bool:
    if len(moments) < _MIN_SHARING_DATES:
        return False
    middle = median_low(moments)  # A time that most entries share must be near the median.
    return 2 * sum(abs(moment - middle) <= _ONE_RUN_SEC for moment in moments) > len(moments)


def _is_during(moment: int, request: range) -> bool:
    is_bare_date = moment % DAY_SEC == 0
    early_sec = _DATE_LASTS_SEC if is_bare_date else _SLACK_SEC
    return request.start - early_sec <= moment < request.stop + _SLACK_SEC


def _beside(index: Path, urls: list[str], site: Site) -> Iterator[Place]:
    """Yield each URL's file in the index's folder, or the URL itself if there is none."""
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
    """Return a URL's path segments, or none if it has a query or could lead out of a folder."""
    match = _PLAIN_PATH.fullmatch(url)
    path = unquote(match[1]) if match else ""
    segments = path.split("/")
    is_plain = all(one and not one.startswith(".") for one in segments)
    return segments if is_plain and not re.search(r"[\\:]", path) else []


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # Such as a name that is too long.
        return path.is_file()
    return False
