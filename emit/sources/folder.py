"""Lists the pages in a folder of static files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from emit.inspect.static import spell_name
from emit.sources.htaccess import EVERY_NAME, restricted_names
from emit.sources.source import SourceEntry
from logpipe.errors import Failure
from logpipe.rules.content import INDEX_FILES, STATIC_PAGE_EXTENSIONS, Kind, extension, is_document

_MAX_HTACCESS_CHARS = 1_000_000


def read_folder(root: Path, base_path: str = "/") -> Iterator[SourceEntry]:
    """Yield the pages, without lastmods. Skip hidden names and links that lead outside."""
    real_root = root.resolve()
    pending: list[tuple[Path, str, list[re.Pattern[str]]]] = [(real_root, base_path, [])]
    while pending:
        folder, url, inherited = pending.pop()
        restricted = inherited + _restricted_in(folder)
        if EVERY_NAME in restricted:
            continue
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except PermissionError:
            if url == base_path:
                raise
            continue  # A folder that this user cannot read is not public.
        except (FileNotFoundError, NotADirectoryError):
            if url == base_path:
                raise Failure(f"{root}: no such folder. Check SourceFolder.") from None
            continue
        has_index_page = False
        for entry in entries:
            name = entry.name
            if name.startswith(".") or (entry.is_symlink() and not _is_inside(entry, real_root)):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append((folder / name, f"{url}{spell_name(name)}/", restricted))
            elif not entry.is_file() or any(names.search(name) for names in restricted):
                continue
            elif name.lower() in INDEX_FILES:
                # A script does not count: it is often a blank guard against listings.
                has_index_page = has_index_page or extension(name) in STATIC_PAGE_EXTENSIONS
            elif extension(name) in STATIC_PAGE_EXTENSIONS or is_document(name, Kind.UNKNOWN):
                yield SourceEntry(url + spell_name(name))
        if has_index_page:
            yield SourceEntry(url)


def _is_inside(entry: os.DirEntry[str], root: Path) -> bool:
    return Path(os.path.realpath(entry)).is_relative_to(root)


def _restricted_in(folder: Path) -> list[re.Pattern[str]]:
    try:
        with (folder / ".htaccess").open(encoding="utf-8-sig", errors="replace") as file:
            return restricted_names(file.read(_MAX_HTACCESS_CHARS))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return [EVERY_NAME]
