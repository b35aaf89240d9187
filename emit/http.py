"""The HTTP client behind every request that emit sends.

Each request has one deadline, from the name lookup to the last byte, and a cap on the body. No
cookie is kept, and no body is decompressed. This module is slow to import, so import it only where
a request is certain.

httpx's own client cannot do this: its timeouts start again with each byte that arrives. So requests
go to httpcore, the connection pool beneath httpx, over sockets that know the deadline.
"""

import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager
from email.message import Message
from threading import Thread
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from logpipe import __version__
from logpipe.errors import printable
from logpipe.rules.agents import OWN_NAME

_DEFAULT_HEADERS = {
    "User-Agent": f"{OWN_NAME}/{__version__}",
    "Accept": "*/*",
    "Accept-Encoding": "identity",
}
_REDIRECTS = (301, 302, 303, 307, 308)
_CONNECT_SEC = 5  # for each address of a host, so that a dead one leaves time for the next
_SILENCE_SEC = 60  # A server that sends nothing for this long is not given the rest of the time.
_KEEP_ALIVE_SEC = 5
_KEEP_ADDRESSES_SEC = 60
_WRITE_BYTES = 2**14


class RequestError(Exception):
    """A request got no complete response. The text is the cause, safe to print."""


class ConnectFailed(RequestError):
    """The name lookup, the connection or the TLS handshake failed or took too long."""


class ResponseTimedOut(RequestError):
    """The server took the connection, but did not finish its response in time."""


class Deadline:
    """A moment, `seconds` from now, by which a request must have ended."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.at = time.monotonic() + seconds


class HttpResponse(NamedTuple):
    status: int
    headers: httpx.Headers
    chunks: Iterable[bytes]  # the body as it was sent, cut at the request's `max_bytes`

    def read(self) -> bytes:
        return b"".join(self.chunks)

    @property
    def redirect(self) -> str | None:
        return self.headers.get("location") if self.status in _REDIRECTS else None

    @property
    def charset(self) -> str | None:
        message = Message()
        message["content-type"] = self.headers.get("content-type", "")
        return message.get_content_charset()


class HttpClient:
    """Sends requests over kept-alive connections, from any thread. It follows no redirect."""

    def __init__(
        self, verify: ssl.SSLContext | bool = True, proxy: httpcore.Proxy | None = None
    ) -> None:
        self._pool = httpcore.ConnectionPool(
            httpx.create_ssl_context(verify),
            proxy=proxy,
            max_connections=None,  # Each caller limits its threads, so none waits for the pool.
            keepalive_expiry=_KEEP_ALIVE_SEC,
            network_backend=_Network(),
        )

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def open(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        *,
        deadline: Deadline,
        max_bytes: int,
        body: bytes | None = None,
        target: str | None = None,
        tls_name: str | None = None,
    ) -> Iterator[HttpResponse]:
        """Send a request, and yield its response. This and reading it raise RequestError.

        `target` is sent exactly as spelled, in place of the URL's path and query. `tls_name` is
        asked for in the TLS handshake, in place of the URL's host.
        """
        # httpx adds Host and Content-Length.
        prepared = httpx.Request(method, url, headers={**_DEFAULT_HEADERS, **headers}, content=body)
        path = url.raw_path if target is None else target.encode()
        request = httpcore.Request(
            method,
            httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=path),
            headers=prepared.headers.raw,
            content=body,
            extensions={
                # httpcore hands these unread to `_Network` and `_Connection`.
                "timeout": dict.fromkeys(("connect", "write", "read"), deadline.at),
                "sni_hostname": tls_name,
            },
        )
        with _as_request_errors(deadline):
            response = self._pool.handle_request(request)
        with closing(response):
            chunks = _capped(response.iter_stream(), max_bytes, deadline)
            yield HttpResponse(response.status, httpx.Headers(response.headers), chunks)


def call_service(
    method: str,
    url: str,
    headers: Mapping[str, str],
    *,
    deadline: Deadline,
    max_bytes: int,
    body: bytes | None = None,
    max_redirects: int = 0,
) -> HttpResponse:
    """Send one request to an outside service, through the environment's proxy if it has one."""
    try:
        address = httpx.URL(url)
        while True:
            sent = {**basic_authorization(address), **headers}
            with (
                closing(HttpClient(proxy=_proxy_for(address))) as client,
                client.open(
                    method, address, sent, deadline=deadline, max_bytes=max_bytes, body=body
                ) as response,
            ):
                if not (response.redirect and max_redirects):
                    return response._replace(chunks=[response.read()])
                address, max_redirects = address.join(response.redirect), max_redirects - 1
    except httpx.InvalidURL as error:
        raise RequestError(_cause(error)) from error


def basic_authorization(url: httpx.URL) -> dict[str, str]:
    """Return the header for the user and password in a URL, or no header."""
    pair = b64encode(f"{url.username}:{url.password}".encode()).decode()
    return {"Authorization": f"Basic {pair}"} if url.userinfo else {}


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)


def _capped(chunks: Iterator[bytes], max_bytes: int, deadline: Deadline) -> Iterator[bytes]:
    with _as_request_errors(deadline):
        while max_bytes > 0 and (chunk := next(chunks, None)) is not None:
            yield chunk[:max_bytes]
            max_bytes -= len(chunk)


@contextmanager
def _as_request_errors(deadline: Deadline) -> Iterator[None]:
    try:
        yield
    except httpcore.TimeoutException as error:
        kind = ConnectFailed if isinstance(error, httpcore.ConnectTimeout) else ResponseTimedOut
        if time.monotonic() < deadline.at:
            raise kind("timed out") from error
        raise kind(f"no complete answer in {deadline.seconds:g} seconds") from error
    except httpcore.ConnectError as error:
        raise ConnectFailed(_cause(error)) from error
    except (
        httpcore.NetworkError,
        httpcore.ProtocolError,
        httpcore.ProxyError,
        httpcore.UnsupportedProtocol,
    ) as error:
        raise RequestError(_cause(error)) from error


def _cause(error: Exception) -> str:
    return printable(str(error) or type(error).__name__, 200)


def _seconds_left(deadline_at: float | None, at_most: float, timeout: type[Exception]) -> float:
    """Return how long one step may block. Raise `timeout` if the deadline has passed."""
    left = at_most if deadline_at is None else deadline_at - time.monotonic()
    if left <= 0:
        raise timeout
    return min(left, at_most)


class _Network(httpcore.NetworkBackend):
    """Opens connections. Here and in `_Connection`, a `timeout` is the request's `Deadline.at`."""

    def __init__(self) -> None:
        self._lookups: dict[str, tuple[float, Future[list[str]]]] = {}

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        error: Exception = httpcore.ConnectError(f"{host} has no address")
        for address in self._addresses(host, timeout):
            seconds = _seconds_left(timeout, _CONNECT_SEC, httpcore.ConnectTimeout)
            try:
                return _Connection(httpcore.SyncBackend().connect_tcp(address, port, seconds))
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as failure:
                error = failure
        raise error

    def _addresses(self, host: str, deadline_at: float | None) -> list[str]:
        """Look up a host in a thread, since a lookup cannot be interrupted, only left behind.

        The result is kept, so a server that closes every connection costs no thread for each.
        """
        expires_at, lookup = self._lookups.get(host, (0.0, None))
        if lookup is None or time.monotonic() > expires_at:
            lookup = Future()
            self._lookups[host] = time.monotonic() + _KEEP_ADDRESSES_SEC, lookup
            Thread(target=_look_up, args=(host, lookup), daemon=True).start()
        try:
            return lookup.result(_seconds_left(deadline_at, _SILENCE_SEC, TimeoutError))
        except TimeoutError:
            raise httpcore.ConnectTimeout from None
        except (OSError, UnicodeError) as error:
            self._lookups.pop(host, None)
            raise httpcore.ConnectError(error) from error


def _look_up(host: str, result: Future[list[str]]) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        # Unlike address[0], this keeps the interface of a link-local IPv6 address.
        numeric = socket.NI_NUMERICHOST | socket.NI_NUMERICSERV
        result.set_result([socket.getnameinfo(address, numeric)[0] for *_, address in found])
    except (OSError, UnicodeError) as error:
        result.set_exception(error)


class _Connection(httpcore.NetworkStream):
    """A socket whose every read and write waits only for the time that its request has left."""

    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        seconds = _seconds_left(timeout, _SILENCE_SEC, httpcore.ReadTimeout)
        return self._stream.read(max_bytes, seconds)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # In pieces, or a server that reads slowly would start the wait again and again.
        for start in range(0, len(buffer), _WRITE_BYTES):
            seconds = _seconds_left(timeout, _SILENCE_SEC, httpcore.WriteTimeout)
            self._stream.write(buffer[start : start + _WRITE_BYTES], seconds)

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        seconds = _seconds_left(timeout, _CONNECT_SEC, httpcore.ConnectTimeout)
        return _Connection(self._stream.start_tls(ssl_context, server_hostname, seconds))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
