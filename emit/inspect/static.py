"""Static pages in wwwhost: never a file outside it, and never a script."""

import os
import re
import stat
import time
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from emit.inspect.parse.content import Reading
from emit.inspect.parse.page import MAX_PAGE_BYTES, read_document, read_html
from emit.inspect.record import Sighting
from logpipe.rules.content import INDEX_FILES, Kind, extension, is_document

# Not .shtml, whose includes the server fills in.
_HTML = ("html", "htm", "xhtml")
_INDEX_NAMES = ("index.html", "index.htm", "index.xhtml", "default.htm", "default.html")
_SCRIPT_INDEXES = ("index.php", "default.aspx", "default.asp", "index.cgi", "index.jsp")
# A server can be set to run .html files too.
_SERVER_SIDE_CODE = re.compile(rb"<(?:\?php|!--#include)")
_FORBIDDEN = ("\0", "\\", "/.", *((":",) if os.name == "nt" else ()))


def _is_static(name: str) -> bool:
    return extension(name) in _HTML or is_document(name, Kind.UNKNOWN)


def spell_name(name: str) -> str:
    return quote(os.fsencode(name), safe="/!$&'()*+,;=:@")


class StaticFiles:
    # Paths are strings here: pathlib would cost as much as reading the page.
    def __init__(self, folder: Path, reading: Reading | None = None, base_path: str = "/") -> None:
        """`base_path` is where the folder is served."""
        self._base = base_path
        self._reading = reading or Reading()
        self._root = str(folder.resolve()).rstrip(os.sep)

    def top_names(self) -> list[str]:
        """The first segments that a static page's URL can have, in lower case."""
        if self._base != "/":
            return [self._base.split("/")[1].lower()]
        return ["", *(spell_name(path.name).lower() for path in Path(self._root).iterdir())]

    def urls_of(self, file: Path) -> list[str]:
        if not file.is_relative_to(self._root) or not _is_static(file.name):
            return []
        url = self._base + spell_name(file.relative_to(self._root).as_posix())
        return [url, url.removesuffix(file.name)] if file.name.lower() in INDEX_FILES else [url]

    def stamp(self, url: str) -> str | None:
        """Changes whenever the file may have. None if the URL has no static file."""
        found = self.find(url)
        return found and f"{found[1].st_mtime_ns}:{found[1].st_ctime_ns}:{found[1].st_size}"

    def find(self, url: str) -> tuple[str, os.stat_result] | None:
        if "?" in url or "%2F" in url or not (url.endswith("/") or _is_static(url)):
            return None
        # As the file system treats the rest of the path.
        if os.path.normcase(url[: len(self._base)]) != os.path.normcase(self._base):
            return None
        url = url[len(self._base) - 1 :]
        try:
            path = os.fsdecode(unquote_to_bytes(url)) if "%" in url else url
        except UnicodeDecodeError:
            return None
        if any(map(path.__contains__, _FORBIDDEN)):
            return None
        path = self._root + path
        if not url.endswith("/"):
            return _regular(path)
        found = next(filter(None, (_regular(path + name) for name in _INDEX_NAMES)), None)
        # With a script beside it, only the server's settings say which one answers.
        return None if not found or any(_regular(path + n) for n in _SCRIPT_INDEXES) else found

    def look(self, url: str) -> Sighting:
        nothing = Sighting(0, int(time.time()))
        if not (found := self.find(url)):
            return nothing
        real = os.path.realpath(found[0])
        is_inside = real.startswith(self._root + os.sep)
        if not is_inside or not _is_static(real) or f"{os.sep}." in real[len(self._root) :]:
            return nothing
        try:
            with open(real, "rb") as file:  # noqa: PTH123
                status = os.fstat(file.fileno())
                if not os.path.samestat(status, found[1]):  # Swapped since it was checked.
                    return nothing
                data = file.read(min(MAX_PAGE_BYTES, status.st_size))
        except OSError:
            return nothing
        is_html = extension(real) in _HTML
        # An empty file is most likely being rewritten, and will get a new stamp.
        if not data or (is_html and _SERVER_SIDE_CODE.search(data)):
            return nothing
        return Sighting(
            200,
            int(time.time()),
            Kind.PAGE if is_html else Kind.DOCUMENT,
            read_html(data, url, None, self._reading) if is_html else read_document(data),
            file_time=int(status.st_mtime),
        )


def _regular(path: str) -> tuple[str, os.stat_result] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return (path, status) if stat.S_ISREG(status.st_mode) else None
