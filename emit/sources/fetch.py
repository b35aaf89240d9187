"""Fetches a source's URLs, only from the site and from the host that its setting names."""

import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import httpx

from emit.inspect.origin import USER_AGENT, Origin
from emit.inspect.parse.declared import parse_date
from emit.sources.named import shown
from emit.sources.spool import spooled
from logpipe.errors import Failure, printable
from logpipe.settings.schema import Site

_MAX_REDIRECTS = 5
_FETCH_SEC = 300
# A large sitemap or facet is often computed before its first byte is sent.
_TIMEOUT = httpx.Timeout(60, connect=5)
_BAD_URL_ERRORS = (httpx.InvalidURL, ValueError)


class Answer(NamedTuple):
    url: str  # after redirects
    status: int
    body: IO[bytes]
    clocks: tuple[range, ...]  # the seconds that the request took, by our clock and the server's

    def require_ok(self, *, is_part: bool = False) -> None:
        if self.status != httpx.codes.OK:
            remedy = {
                401: "Check the user and password: https://user:password@host/",
                403: "Let this machine in, or use a copy.",
                404: "Restore it, or take it out of the index."
                if is_part
                else "Correct the address.",
            }.get(self.status, "Check the address and the server.")
            raise Failure(f"{shown(self.url)}: answers {self.status}. {remedy}")


class SourceFetcher:
    def __init__(self, site: Site, origin: Origin | None, named: str | None, scratch: Path) -> None:
        self._site, self._origin, self._scratch = site, origin, scratch
        self._stack = ExitStack()
        try:
            self._named = httpx.URL(named) if named else None
        except _BAD_URL_ERRORS:  # Its text may quote the password.
            raise Failure(f"{shown(named or '')}: not a valid URL. Correct it.") from None

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def get(self, url: str, named_by: str) -> Iterator[Answer]:
        for _ in range(_MAX_REDIRECTS + 1):
            target = self._require_allowed(url, named_by)
            place, started = shown(url), time.time()
            try:
                with closing(self._send(target, place)) as response:
                    if response.has_redirect_location:
                        url, named_by = _joined(target, response.headers["location"]), place
                        continue
                    chunks = _with_deadline(response.iter_raw(), time.monotonic() + _FETCH_SEC)
                    with spooled(chunks, place, self._scratch) as body:
                        clocks = _clocks(started, response.headers)
                        yield Answer(str(target), response.status_code, body, clocks)
                    return
            except httpx.HTTPError as error:
                cause = printable(str(error) or type(error).__name__, 200)
                raise Failure(
                    f"{place}: cannot be fetched ({cause}). Check the address and the server."
                ) from None
        raise Failure(f"{named_by}: over {_MAX_REDIRECTS} redirects. Name the final address.")

    def _require_allowed(self, url: str, named_by: str) -> httpx.URL:
        try:
            target = httpx.URL(url).copy_with(userinfo=b"", fragment=None)
            is_http = target.scheme in ("http", "https")
            if is_http and (self._is_on_site(target) or self._is_named(target)):
                return target
        except _BAD_URL_ERRORS:
            pass
        raise Failure(
            f"{named_by}: leads to {shown(url)}, which is neither on the site nor on the host "
            "that the setting names. If it is yours, name it there, or add its host to Aliases."
        )

    def _is_on_site(self, url: httpx.URL) -> bool:
        """Whether a URL is on the site. Another port means another server, such as Solr."""
        site = self._site
        hosts = [(site.url.host, site.url.port), *site.aliases]
        is_origin = site.origin and url.netloc.decode() == site.origin.authority
        return is_origin or any(_is_at(url, host, port) for host, port in hosts)

    def _is_named(self, url: httpx.URL) -> bool:
        named = self._named
        return named is not None and _is_at(url, named.raw_host.decode(), named.port)

    def _send(self, url: httpx.URL, place: str) -> httpx.Response:
        headers = {"Accept": "*/*", **self._credentials(url)}
        if not (self._site.origin and self._is_on_site(url)):
            headers |= {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
            extensions = {"timeout": _TIMEOUT.as_dict()}
            request = httpx.Request("GET", url, headers=headers, extensions=extensions)
            return self._transport.handle_request(request)
        if self._origin is None:
            raise Failure(
                f"{place}: not fetched, as Origin {self._site.origin} is down or has asked for "
                "a pause. Check the server."
            )
        return self._origin.open(url.raw_path.decode(), headers, _TIMEOUT)

    def _credentials(self, url: httpx.URL) -> dict[str, str]:
        """Return the Authorization header: only for the named server, never by a weaker scheme."""
        named = self._named
        if not (named and named.userinfo and url.netloc == named.netloc):
            return {}
        pair = b64encode(f"{named.username}:{named.password}".encode()).decode()
        return {"Authorization": f"Basic {pair}"} if url.scheme in (named.scheme, "https") else {}

    @cached_property
    def _transport(self) -> httpx.HTTPTransport:
        return self._stack.enter_context(httpx.HTTPTransport())


def _is_at(url: httpx.URL, host: str, port: int | None) -> bool:
    return url.raw_host.decode().rstrip(".") == host.rstrip(".") and url.port in (None, port)


def _joined(url: httpx.URL, location: str) -> str:
    try:
        return str(url.join(location))
    except _BAD_URL_ERRORS:
        return location


def _with_deadline(chunks: Iterator[bytes], deadline: float) -> Iterator[bytes]:
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout(f"it takes over {_FETCH_SEC} seconds")
        yield chunk


def _clocks(started: float, headers: httpx.Headers) -> tuple[range, ...]:
    ours = range(int(started), int(time.time()) + 1)
    dated = parse_date(headers.get("date"))
    return (ours, range(dated - len(ours), dated + len(ours))) if dated else (ours,)
