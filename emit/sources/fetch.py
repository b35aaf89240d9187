"""Fetches a source's URLs, only from the site and from the host that its setting names."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import httpx

from emit.core.dates import parse_date
from emit.http import Deadline, HttpClient, HttpResponse, RequestError, basic_authorization
from emit.inspect.origin import Origin
from emit.sources.decompress import MAX_FILE_MIB, decompressed
from emit.sources.source import shown
from logpipe.errors import Failure
from logpipe.files import MIB
from logpipe.settings.schema import Site

_MAX_REDIRECTS = 5
_FETCH_SEC = 300
_MAX_BYTES = MAX_FILE_MIB * MIB + 1  # One more, so that `decompressed` refuses a longer body.
_BAD_URL_ERRORS = (httpx.InvalidURL, ValueError)


class Download(NamedTuple):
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
    """Downloads the files of one source. `named` is the URL in its setting, if it has one."""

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
    def get(self, url: str, named_by: str) -> Iterator[Download]:
        """Download a URL, following redirects. `named_by` is the file or setting that has it."""
        for _ in range(_MAX_REDIRECTS + 1):
            target = self._require_allowed(url, named_by)
            place, started = shown(url), time.time()
            try:
                with self._send(target, place) as response:
                    if response.redirect is not None:
                        url, named_by = _joined(target, response.redirect), place
                        continue
                    with decompressed(response.chunks, place, self._scratch) as body:
                        clocks = _clocks(started, response.headers)
                        yield Download(str(target), response.status, body, clocks)
                    return
            except RequestError as error:
                raise Failure(
                    f"{place}: cannot be fetched ({error}). Check the address and the server."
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

    def _send(self, url: httpx.URL, place: str) -> AbstractContextManager[HttpResponse]:
        headers = {"Accept": "*/*", **self._credentials(url)}
        if not (self._site.origin and self._is_on_site(url)):
            headers["Accept-Encoding"] = "gzip"
            deadline = Deadline(_FETCH_SEC)
            return self._client.open("GET", url, headers, deadline=deadline, max_bytes=_MAX_BYTES)
        if self._origin is None:
            raise Failure(
                f"{place}: not fetched, as Origin {self._site.origin} is down or has asked for "
                "a pause. Check the server."
            )
        return self._origin.open(
            url.raw_path.decode(), headers, seconds=_FETCH_SEC, max_bytes=_MAX_BYTES
        )

    def _credentials(self, url: httpx.URL) -> dict[str, str]:
        """Return the Authorization header: only for the named server, never by a weaker scheme."""
        named = self._named
        if named and url.netloc == named.netloc and url.scheme in (named.scheme, "https"):
            return basic_authorization(named)
        return {}

    @cached_property
    def _client(self) -> HttpClient:
        return self._stack.enter_context(closing(HttpClient()))


def _is_at(url: httpx.URL, host: str, port: int | None) -> bool:
    return url.raw_host.decode().rstrip(".") == host.rstrip(".") and url.port in (None, port)


def _joined(url: httpx.URL, location: str) -> str:
    try:
        return str(url.join(location))
    except _BAD_URL_ERRORS:
        return location


def _clocks(started: float, headers: httpx.Headers) -> tuple[range, ...]:
    ours = range(int(started), int(time.time()) + 1)
    dated = parse_date(headers.get("date"))
    return (ours, range(dated - len(ours), dated + len(ours))) if dated else (ours,)
