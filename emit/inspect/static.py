"""Reads the static pages in wwwhost, with worker processes if there are many.

It never reads a script, or a file outside that folder.
"""

import multiprocessing
import os
import re
import stat
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice, zip_longest
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from emit.inspect.fetch import Fetch, PageRequest, PageResponse
from emit.inspect.memory import kept_bytes, within
from emit.inspect.parse.content import ParseOptions
from emit.inspect.parse.page import MAX_PAGE_BYTES, read_document, read_html
from logpipe.files import MIB
from logpipe.rules.content import INDEX_FILES, Kind, extension, is_document
from logpipe.sources.parallel import start_worker

# Not .shtml, whose includes the server fills in.
_HTML = ("html", "htm", "xhtml")
_INDEX_NAMES = ("index.html", "index.htm", "index.xhtml", "default.htm", "default.html")
_SCRIPT_INDEXES = ("index.php", "default.aspx", "default.asp", "index.cgi", "index.jsp")
# A server can be set to run .html files too.
_SERVER_SIDE_CODE = re.compile(rb"<(?:\?php|!--#include)")
_FORBIDDEN = ("\0", "\\", "/.", *((":",) if os.name == "nt" else ()))

# Fewer files are read in this process.
_MIN_FILES_FOR_WORKERS = 2000
# Workers read ahead by this many chunks of files, and hand back so much of each.
_CHUNKS_AHEAD, _CHUNK_FILES, _CHUNK_BYTES = 20, 32, MIB
_MAX_WORKER_FILE_BYTES = MIB


def _is_static(name: str) -> bool:
    return extension(name) in _HTML or is_document(name, Kind.UNKNOWN)


def spell_name(name: str) -> str:
    return quote(os.fsencode(name), safe="/!$&'()*+,;=:@")


class StaticFiles:
    """Maps URLs to the static files in one folder, and reads them."""

    # Paths are strings here: pathlib would cost as much as reading the page.
    def __init__(
        self, folder: Path, options: ParseOptions | None = None, base_path: str = "/"
    ) -> None:
        """`base_path` is where the folder is served."""
        self._base = base_path
        self._options = options or ParseOptions()
        self._root = str(folder.resolve()).rstrip(os.sep)

    def top_names(self) -> list[str]:
        """Return the first segments that a static page's URL can have, in lower case."""
        if self._base != "/":
            return [self._base.split("/")[1].lower()]
        return ["", *(spell_name(path.name).lower() for path in Path(self._root).iterdir())]

    def urls_of(self, file: Path) -> list[str]:
        if not file.is_relative_to(self._root) or not _is_static(file.name):
            return []
        url = self._base + spell_name(file.relative_to(self._root).as_posix())
        return [url, url.removesuffix(file.name)] if file.name.lower() in INDEX_FILES else [url]

    def stamp(self, url: str) -> str | None:
        """Return a text that changes whenever the URL's file may have, or None without a file."""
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

    def read(self, url: str) -> PageResponse:
        """Read and parse the URL's file. The status is 0 if there is none that may be read."""
        nothing = PageResponse(0, int(time.time()))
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
        return PageResponse(
            200,
            int(time.time()),
            Kind.PAGE if is_html else Kind.DOCUMENT,
            read_html(data, url, None, self._options) if is_html else read_document(data),
            file_time=int(status.st_mtime),
        )


def _regular(path: str) -> tuple[str, os.stat_result] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return (path, status) if stat.S_ISREG(status.st_mode) else None


def from_files(
    requests: Iterator[PageRequest], count: int, files: StaticFiles, workers: int, deadline: float
) -> Iterator[Fetch]:
    """Yield a fetch for each request, in order, until the deadline."""
    if workers < 2 or count < _MIN_FILES_FOR_WORKERS:
        while time.monotonic() < deadline and (request := next(requests, None)):
            yield Fetch(request, files.read(request.previous.url))
        return
    # Not forked: DuckDB has threads running.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start_worker) as pool:
        ahead: deque[tuple[list[PageRequest], Future[list[PageResponse | None]]]] = deque()
        while True:
            while len(ahead) < _CHUNKS_AHEAD and time.monotonic() < deadline:
                if not (chunk := list(islice(requests, _CHUNK_FILES))):
                    break
                urls = [request.previous.url for request in chunk]
                ahead.append((chunk, pool.submit(_read_light_files, files, urls)))
            if not ahead:
                return
            chunk, found = ahead.popleft()
            for request, response in zip_longest(chunk, found.result()):
                if response or time.monotonic() < deadline:
                    yield Fetch(request, response or files.read(request.previous.url))


def _read_light_files(files: StaticFiles, urls: list[str]) -> list[PageResponse | None]:
    """Read files in a worker, until the pages fill _CHUNK_BYTES.

    A heavy file gets None. The emitter reads those itself, and any that the list does not reach.
    """
    responses = (files.read(url) if _is_light(files, url) else None for url in urls)
    return list(within(_CHUNK_BYTES, ((one, kept_bytes(one and one.page)) for one in responses)))


def _is_light(files: StaticFiles, url: str) -> bool:
    found = files.find(url)
    return not found or found[1].st_size <= _MAX_WORKER_FILE_BYTES
