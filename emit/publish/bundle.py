"""Lists the files that a site publishes, and tells them from other people's files.

A text copy lists the URLs of a part, one a line. It cannot carry our mark, so it counts as ours
only while it matches its part. Remove a text copy before changing its part and write it afterwards,
so that a crash never leaves one that looks like someone else's file.
"""

import glob
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from emit.publish.folder import PAGES_SERIES, PartKind, SitemapFolder, part_pattern
from emit.publish.formats import xml
from logpipe.files import DRAFT_SUFFIX, MIB, sync_folder

_KEY_FILE = re.compile(r"([0-9a-f]{32})\.txt")
_TEXT_COPY = re.compile(rf"(.+-{PAGES_SERIES}-[0-9]{{4,6}})\.txt")
_MARK_WITHIN_BYTES = 100
_MAX_PART_BYTES = 50 * MIB
Reader = Callable[[str], bytes | None]  # reads a folder's file by name


def published_files(folder: SitemapFolder, indexnow_key: str | None = None) -> list[Path]:
    """List the site's files in publishing order, the index last. Empty without an index."""
    if not folder.has_index:
        return []
    key_file = folder.folder / f"{indexnow_key}.txt"
    keys = [key_file] if indexnow_key and key_file.is_file() else []
    parts, extras = [part.path for part in folder.current], set(own_extras(folder))
    ordered = [folder.stylesheet, *(p for part in parts for p in (part, text_copy_of(part)))]
    ours = extras.union(parts)
    return [*keys, *(path for path in (*ordered, folder.feed) if path in ours), folder.index]


def key_in(folder: SitemapFolder) -> str | None:
    """Return the key of an IndexNow key file in the folder, if there is one."""
    files = (path for path in sorted(folder.folder.glob("*.txt")) if _KEY_FILE.fullmatch(path.name))
    return next((path.stem for path in files if is_own_file(path)), None)


def own_extras(folder: SitemapFolder) -> list[Path]:
    """List the text copies, feed and stylesheet that exist and that we wrote."""
    texts = sorted({text_copy_of(part.path) for part in folder.ours if part.kind is PartKind.PAGES})
    return [path for path in (*texts, folder.feed, folder.stylesheet) if is_own_file(path)]


def text_copy_of(part: Path) -> Path:
    return part.with_name(text_copy_name(part.name))


def text_copy_name(part_name: str) -> str:
    return f"{part_name.removesuffix('.gz').removesuffix('.xml')}.txt"


def is_text_copy(name: str) -> bool:
    return bool(_TEXT_COPY.fullmatch(name))


def text_copy_content(part_name: str, data: bytes) -> bytes:
    return xml.urls_of(_decompress(part_name, data, _MAX_PART_BYTES))


def is_published_name(name: str, sitemap_name: str) -> bool:
    part_name = _part_names_of_text_copy(name)[0] if is_text_copy(name) else name
    return bool(
        name in (f"{sitemap_name}{end}" for end in (".xml", ".css", "-delta.atom"))
        or part_pattern(sitemap_name).fullmatch(part_name)
        or _KEY_FILE.fullmatch(name)
    )


def is_ours(name: str, data: bytes, read: Reader) -> bool:
    """Whether this program wrote the file. `name` must pass `is_published_name`."""
    if key := _KEY_FILE.fullmatch(name):
        return data == key[1].encode()
    if is_text_copy(name):
        return any(
            (part := read(n)) and is_ours(n, part, read) and text_copy_content(n, part) == data
            for n in _part_names_of_text_copy(name)
        )
    return xml.MARK.encode() in _decompress(name, data, _MARK_WITHIN_BYTES)


def is_own_file(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    related = [path, *map(path.with_name, _part_names_of_text_copy(path.name))]
    stats = (file.stat() for file in related if file.exists())
    try:
        return _is_own_file(path, tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))
    except PermissionError:  # Ours are world-readable.
        return False


def read_file(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def remove_text_copies(paths: Iterable[Path]) -> None:
    """Remove the text copies among `paths`, durably. Call this before their parts change."""
    text_copies = [path for path in paths if is_text_copy(path.name)]
    for text_copy in text_copies:
        text_copy.unlink(missing_ok=True)
    if text_copies:
        sync_folder(text_copies[0].parent)


def remove_leftover_drafts(folder: SitemapFolder) -> None:
    for draft in folder.folder.glob(f".*{glob.escape(DRAFT_SUFFIX)}"):
        name = draft.name[1:].removesuffix(DRAFT_SUFFIX).rpartition(".")[0]
        if is_published_name(name, folder.name):
            draft.unlink(missing_ok=True)


@lru_cache(maxsize=16384)  # Without a cache, every refresh would read every part.
def _is_own_file(path: Path, _identity: object) -> bool:
    return is_ours(path.name, path.read_bytes(), lambda name: read_file(path.with_name(name)))


def _part_names_of_text_copy(name: str) -> list[str]:
    text_copy = _TEXT_COPY.fullmatch(name)
    return [f"{text_copy[1]}.xml", f"{text_copy[1]}.xml.gz"] if text_copy else []


def _decompress(name: str, data: bytes, limit: int) -> bytes:
    if name.endswith(".gz"):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(data, limit)
    return data[:limit]
