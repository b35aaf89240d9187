"""Anonymous GETs to Origin, and to nowhere else."""

import ipaddress
import multiprocessing
import re
import ssl
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import httpx

from emit.inspect.parse.declared import parse_date
from emit.inspect.parse.page import MAX_PAGE_BYTES
from logpipe import __version__
from logpipe.rules.agents import OWN_NAME
from logpipe.settings.schema import Site
from logpipe.settings.values import Address

USER_AGENT = f"{OWN_NAME}/{__version__}"
FETCH_SEC = 20
CONCURRENCY = 4
_TIMEOUT = httpx.Timeout(10, connect=5)
_GZIP_OR_ZLIB = 47
_KEPT_TARGETS = 20


class Unreachable(Exception):
    pass


class Fetched(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes | None  # None if it is compressed, and we may not or cannot decompress it
    charset: str | None
    size: int = 0  # of the body as it was sent


class Origin:
    """Uses httpx's transport directly, which knows nothing of cookies, proxies or redirects."""

    def __init__(self, site: Site, address: Address) -> None:
        self.address = address
        self._site = site
        self._url = httpx.URL(str(address))
        limits = httpx.Limits(max_connections=CONCURRENCY + 1)
        self._transport = httpx.HTTPTransport(_verification(address), limits=limits)
        self._headers = {
            "Host": site.url.authority,
            "User-Agent": USER_AGENT,
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": "gzip" if site.gzip and site.decompress else "identity",
            "X-Forwarded-Proto": site.url.scheme,
        }
        self._gap_sec = 1 / site.inspections_per_second if site.inspections_per_second else 0
        self._next_at = 0.0
        self._turn = threading.Lock()
        self.requests = 0
        self.first_targets: list[str] = []  # for a dry run to show

    def close(self) -> None:
        self._transport.close()

    @property
    def longest_look_sec(self) -> float:
        """A look is up to five fetches, each of which waits its turn."""
        return 5 * (FETCH_SEC + CONCURRENCY * self._gap_sec)

    def hold_off(self, seconds: float) -> None:
        with self._turn:
            self._next_at = max(self._next_at, time.monotonic() + seconds)

    def open(self, url: str, headers: Mapping[str, str], timeout: httpx.Timeout) -> httpx.Response:
        """Waits its turn. The caller reads the body, within a cap of its own, and closes it."""
        self._wait_turn(url)
        return self._send(url, headers, timeout)

    def get(self, url: str, conditions: Mapping[str, str] | None = None) -> Fetched:
        """The body is cut at MAX_PAGE_BYTES, both as sent and as decompressed."""
        self._wait_turn(url)
        deadline = time.monotonic() + FETCH_SEC
        try:
            with closing(self._send(url, conditions or {}, _TIMEOUT)) as response:
                raw = _capped(response.iter_raw(), deadline)
                body, charset = self._decoded(raw, response.headers), response.charset_encoding
                return Fetched(response.status_code, response.headers, body, charset, len(raw))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(str(error)) from error
        except (httpx.HTTPError, zlib.error, TimeoutError):
            return Fetched(0, httpx.Headers(), None, None)

    def get_within(self, url: str, seconds: float) -> Fetched:
        """Like `get`, but give up in time even if a name's lookup or a connection hangs."""
        with ThreadPool(1) as pool:  # Its thread is a daemon, and can be left behind.
            try:
                return pool.apply_async(self.get, (url,)).get(seconds)
            except multiprocessing.TimeoutError:
                raise Unreachable(f"no answer in {seconds:g} seconds") from None

    def _send(self, url: str, headers: Mapping[str, str], timeout: httpx.Timeout) -> httpx.Response:
        extensions = {
            "target": url.encode(),  # Exactly as spelled.
            "timeout": timeout.as_dict(),
            "sni_hostname": self._site.url.host,
        }
        headers = {**self._headers, **headers}
        request = httpx.Request("GET", self._url, headers=headers, extensions=extensions)
        return self._transport.handle_request(request)

    def _wait_turn(self, url: str) -> None:
        with self._turn:
            self.requests += 1
            self.first_targets += [url] * (self.requests <= _KEPT_TARGETS)
            now = time.monotonic()
            start = max(now, self._next_at)
            self._next_at = start + self._gap_sec
        if start > now:
            time.sleep(start - now)

    def _decoded(self, raw: bytes, headers: httpx.Headers) -> bytes | None:
        encoding = headers.get("content-encoding", "identity").strip().lower()
        if encoding in ("identity", "") or not raw:
            return raw
        if encoding in ("gzip", "x-gzip", "deflate") and self._site.decompress:
            stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            body = stream.decompress(raw, MAX_PAGE_BYTES)
            # A stream that broke off would pass for an edit.
            return body if stream.eof or MAX_PAGE_BYTES in (len(raw), len(body)) else None
        return None


def _capped(chunks: Iterator[bytes], deadline: float) -> bytes:
    body = bytearray()
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise TimeoutError
        body += chunk
        if len(body) >= MAX_PAGE_BYTES:
            break
    return bytes(body[:MAX_PAGE_BYTES])


def _verification(address: Address) -> ssl.SSLContext | bool:
    """Nobody can come between us and loopback, where certificates are often a CDN's own."""
    try:
        is_local = address.host == "localhost" or ipaddress.ip_address(address.host).is_loopback
    except ValueError:
        is_local = False
    return False if is_local or address.scheme == "http" else ssl.create_default_context()


def retry_after_sec(headers: httpx.Headers, now: int) -> int:
    text = headers.get("retry-after", "").strip()
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else max(0, (parse_date(text) or 0) - now)
