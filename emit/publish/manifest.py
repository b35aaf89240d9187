"""Remembers which files were published, to notice when a deploy removes or replaces one."""

import zlib
from contextlib import suppress
from pathlib import Path

from emit.publish.bundle import published_files
from emit.publish.folder import SitemapFolder
from emit.store.catalog import Catalog
from emit.store.state import Manifest
from logpipe.settings.schema import Site

ROBOTS = "robots.txt"


def note_published(catalog: Catalog, site: Site, folder: Path) -> None:
    known, files = catalog.manifest.files, {}
    for path in published_files(SitemapFolder(folder, site.sitemap_name)):
        old, stat = known.get(path.name), path.stat()
        stamp = [stat.st_size, stat.st_mtime_ns]
        files[path.name] = old if old and old[:2] == stamp else [*stamp, _checksum(path)]
    catalog.change(Manifest, files=files, is_closed=False)


def disturbed_files(catalog: Catalog, site: Site, folder: Path) -> list[Path]:
    """Return the files that are no longer as they were published."""
    files = catalog.manifest.files
    found = [folder / name for name, stamp in files.items() if not _is_same(folder / name, *stamp)]
    if files and catalog.manifest.has_robots_line and site.write_to_robots and site.owns_robots:
        found += [] if has_robots_line(site, folder) else [folder / ROBOTS]
    return found


def has_robots_line(site: Site, folder: Path) -> bool:
    if not site.owns_robots:
        return False
    with suppress(OSError):
        return f"{site.base_url}/{site.sitemap_name}.xml".encode() in (folder / ROBOTS).read_bytes()
    return False


def _is_same(path: Path, size: int, modified_ns: int, checksum: int) -> bool:
    with suppress(OSError):
        stat = path.stat()
        is_untouched = stat.st_mtime_ns == modified_ns
        return stat.st_size == size and (is_untouched or _checksum(path) == checksum)
    return False


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
