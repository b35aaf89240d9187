"""Sends GET requests to a site's Origin, no faster than InspectionsPerSecond."""

import ipaddress
import ssl
import threading
import time
import zlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import httpx

from emit.http import (
    ConnectFailed,
    Deadline,
    HttpClient,
    HttpResponse,
    RequestError,
    ResponseTimedOut,
)
from emit.inspect.parse.page import MAX_PAGE_BYTES
from logpipe.settings.schema import Site
from logpipe.settings.values import Address

FETCH_SEC = 20
CONCURRENCY = 4
_GZIP_OR_ZLIB = 47
_KEPT_TARGETS = 20


class Unreachable(Exception):
    """No connection to the origin can be made. The text is the cause."""


class OriginResponse(NamedTuple):
    """A response of the origin, decompressed but not parsed."""

    status: int  # 0 if no complete response came
    headers: httpx.Headers
    body: bytes | None  # None if it is compressed, and we may not or cannot decompress it
    charset: str | None
    size: int = 0  # of the body as it was sent


class Origin:
    """A client for one origin. It sends no cookie, uses no proxy and follows no redirect."""

    def __init__(self, site: Site, address: Address) -> None:
        self.address = address
        self._site = site
        self._url = httpx.URL(str(address))
        self._client = HttpClient(_verification(address))
        self._headers = {
            "Host": site.url.authority,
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
        self._client.close()

    def hold_off(self, seconds: float) -> None:
        """Send no request for this long."""
        with self._turn:
            self._next_at = max(self._next_at, time.monotonic() + seconds)

    def open(
        self, url: str, headers: Mapping[str, str], *, seconds: float, max_bytes: int
    ) -> AbstractContextManager[HttpResponse]:
        """Wait for the rate limit, then request a path, exactly as spelled, within `seconds`."""
        self._wait_turn(url)
        return self._client.open(
            "GET",
            self._url,
            {**self._headers, **headers},
            deadline=Deadline(seconds),
            max_bytes=max_bytes,
            target=url,
            tls_name=self._site.url.host,
        )

    def get(
        self, url: str, conditions: Mapping[str, str] | None = None, *, reach_sec: float = 0
    ) -> OriginResponse:
        """Fetch a page, cut at MAX_PAGE_BYTES both as sent and as decompressed.

        A response that takes over FETCH_SEC has status 0. With `reach_sec`, that is the deadline
        instead, and missing it raises Unreachable, as a failure to connect always does.
        """
        seconds = reach_sec or FETCH_SEC
        try:
            with self.open(url, conditions or {}, seconds=seconds, max_bytes=MAX_PAGE_BYTES) as got:
                raw = got.read()
            body = self._decoded(raw, got.headers)
        except (RequestError, zlib.error) as error:
            is_out_of_reach = reach_sec and isinstance(error, ResponseTimedOut)
            if is_out_of_reach or isinstance(error, ConnectFailed):
                raise Unreachable(str(error)) from error
            return OriginResponse(0, httpx.Headers(), None, None)
        return OriginResponse(got.status, got.headers, body, got.charset, len(raw))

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


def _verification(address: Address) -> ssl.SSLContext | bool:
    """Verify certificates, except on loopback.

    Nobody can intercept that, and the certificate there is often one that only a CDN trusts.
    """
    try:
        is_local = address.host == "localhost" or ipaddress.ip_address(address.host).is_loopback
    except ValueError:
        is_local = False
    return False if is_local or address.scheme == "http" else ssl.create_default_context()
