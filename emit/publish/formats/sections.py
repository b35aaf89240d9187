"""Assigns URLs to sections, and names each section's parts. Pure."""

import re
import unicodedata
import zlib
from urllib.parse import unquote

from emit.core.sql import literal
from logpipe.settings.schema import Site

REST = ""  # the name for the pages that are in no section
NAME = "[a-z0-9][-a-z0-9]*"
_PLAIN = re.compile("[a-z0-9]+(?:[-/][a-z0-9]+)*")
_MAX_NAME_CHARS = 60


class Sections:
    """A site's sections. The section /blog/ holds all below it, and /blog and /blog?page=2."""

    def __init__(self, site: Site, *, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        paths = sorted(set(map(self._folded, site.sections)), key=lambda path: (-len(path), path))
        # By name, the longest path first: a URL belongs to the longest that matches.
        self.paths = {_name(path[len(site.base_path) : -1]): path for path in paths}
        # Shows that the setting has changed. The index is public, so it must not list the paths.
        self.digest = _checksum(f"{ignore_case} {' '.join(paths)}") if paths else ""

    @property
    def names(self) -> list[str]:
        return [REST, *sorted(self.paths)]

    def name_for(self, url: str) -> str:
        folder = f"{self._folded(url).partition('?')[0]}/"
        return next((name for name, path in self.paths.items() if folder.startswith(path)), REST)

    def where(self, name: str) -> str:
        """Return SQL that is true of the URLs for which `name_for` gives this name."""
        own = self.paths.get(name, "")
        nested = (path for path in self.paths.values() if path != own and path.startswith(own))
        tests = [self._is_in(own) if own else "true", *(f"NOT {self._is_in(p)}" for p in nested)]
        return " AND ".join(tests)

    def _is_in(self, path: str) -> str:
        url, bare = "lower(url)" if self._ignore_case else "url", path[:-1]
        return f"""(starts_with({url}, {literal(path)}) OR {url} = {literal(bare)}
            OR starts_with({url}, {literal(f"{bare}?")}))"""

    def _folded(self, url: str) -> str:
        return url.lower() if self._ignore_case else url


def _name(folder: str) -> str:
    """Return the name that stands for a section's folder in file names.

    It depends on no other section, so adding one renames nothing. It has no dot, since Apache
    would take what follows for a file type.
    """
    if _PLAIN.fullmatch(folder) and len(folder) <= _MAX_NAME_CHARS:
        return folder.replace("/", "--")
    letters = unicodedata.normalize("NFKD", unquote(folder)).casefold()
    words = re.findall("[a-z0-9]+", "".join(c for c in letters if not unicodedata.combining(c)))
    return f"{'-'.join(words)[:_MAX_NAME_CHARS].rstrip('-')}-{_checksum(folder)}".lstrip("-")


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
