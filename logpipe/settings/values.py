"""Parsers for the values of settings. Each raises ValueError with the rest of a sentence."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from logpipe import spelling

_DEFAULT_PORTS = {"http": 80, "https": 443}
_RESERVED = re.compile(r"(?:^|\.)(?:example\.(?:com|net|org)|example|test|invalid)$")
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:.]*:[0-9a-f:.]*")
_PAGE_NAME = re.compile(r"/[^/]*\.(?:[sx]?html?|php|aspx?|jsp|xml)/$", re.IGNORECASE)
_MAX_PATH_CHARS = 1000


class HoldsSecret(ValueError):
    """The value must not be repeated in the message."""


@dataclass(frozen=True, slots=True)
class Address:
    """A scheme, host and port."""

    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


@dataclass(frozen=True, slots=True)
class AddressWithPath(Address):
    """Where a site below a path is. As text it is still only the scheme, host and port."""

    path: str  # spelled as URLs are stored, with both slashes: /project/


def path_of(url: Address) -> str:
    return url.path if isinstance(url, AddressWithPath) else "/"


def with_path(url: Address) -> str:
    """The whole URL, without its last slash."""
    return f"{url}{path_of(url)[:-1]}"


@dataclass(frozen=True, slots=True)
class Selector:
    """CSS selectors. The emitter checks them, since the consumer must not load an HTML parser."""

    text: str
    place: str = field(default="", compare=False, repr=False)


def split_host(text: str) -> tuple[str, int | None]:
    """`WWW.Example.com.:80` as ("www.example.com", 80)."""
    parts = urlsplit(text if "//" in text else f"//{text}")
    host = (parts.hostname or "").rstrip(".")
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    if not _HOST.fullmatch(host) or parts.username is not None:
        raise ValueError(text)
    return host, parts.port


def _server(text: str) -> Address:
    try:
        scheme, (host, port) = urlsplit(text).scheme, split_host(text)
        default_port = _DEFAULT_PORTS[scheme]
    except (KeyError, ValueError):
        raise ValueError("not a URL. Write it like https://www.example.com") from None
    return Address(scheme, host, port or default_port)


def address(text: str) -> Address:
    server, parts = _server(text), urlsplit(text)
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError(f"more than a scheme, host and port. Write {server}")
    return server


def address_or_none(text: str) -> Address | None:
    return None if text.lower() == "none" else address(text)


def default_origin(url: Address) -> Address | None:
    """Return SiteUrl's server, unless RFC 2606 reserves its name for documentation and tests."""
    return None if _RESERVED.search(url.host) else Address(url.scheme, url.host, url.port)


def site_address(text: str) -> Address:
    """An address, and the folder that the site is in unless that is the root."""
    server, parts = _server(text), urlsplit(text)
    path = spelling.simplify_path(spelling.spell_escapes(spelling.encode_text(f"{parts.path}/")))
    if spelling.is_malformed(path) or len(path) > _MAX_PATH_CHARS:
        raise ValueError(f"not a usable path. Write it like {server}/project/")
    if page := _PAGE_NAME.search("" if parts.path.endswith("/") else path):
        raise ValueError(f"a page, not a folder. Write {server}{path[: page.start()]}/")
    if parts.query or parts.fragment:
        raise ValueError(f"more than a scheme, host, port and path. Write {server}{path}")
    return server if path == "/" else AddressWithPath(server.scheme, server.host, server.port, path)


def endpoints(text: str) -> tuple[str, ...]:
    if not all(re.fullmatch(r"(?i)https?://[^/?#]+[!-~]*", word) for word in words(text)):
        raise ValueError("not an HTTP URL. Write it like https://engine.example/ping")
    return words(text)


def endpoint_or_none(text: str) -> str | None:
    if text.lower() == "none":
        return None
    if len(endpoints(text)) != 1:
        raise ValueError("not one URL. Write one, or none")
    return text


def query_url(text: str) -> str | None:
    """Its query may hold commas and spaces."""
    address, mark, query = text.partition("?")
    return endpoint_or_none(address) and address + mark + query


def without_password(text: str) -> str:
    """The second form is a password with an unescaped /, ? or #, which is no port."""
    return re.sub(r"(?<=://)(?:[^/?#]*|[^/?#:\[]*:(?![0-9]*[/?#]).*)@", "", text)


def remote_folder(text: str) -> str | Path:
    if "://" not in text:
        return Path(text)
    if re.search(r"://[^@]*:.*@|\?", text):
        raise HoldsSecret("holds a password or a query. Give credentials in the environment")
    if not re.fullmatch(r"(?i)[a-z][a-z0-9]+://.+", text):
        raise ValueError("neither a folder nor a URL. Write it like s3://bucket/sitemaps")
    return text


def scheduler(text: str) -> str:
    if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", text):
        raise ValueError("not a scheduler's address. Write it like tcp://10.0.0.5:8786")
    return text


def file_or_stdin(text: str) -> Path | str:
    return text if text == "-" else Path(text)


def files_or_urls(text: str) -> tuple[Path | str, ...]:
    """A path may hold spaces, and a URL commas."""
    places = filter(None, re.split(r"(?i)\s*,\s+|[,\s]+(?=https?://)|,$", text))
    found = tuple(place if "://" in place else Path(place) for place in places)
    endpoints(" ".join(place.partition(",")[0] for place in found if isinstance(place, str)))
    return found


def url_template(text: str) -> str:
    if "{value}" not in text or not re.match(r"(?i)/|https?://", text):
        raise ValueError("not a URL with {value} in it. Write it like /brand/{value}")
    return text


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"not known. Choose from {', '.join(choices)}")
        return text.lower()

    return parse


def some_of(*choices: str) -> Callable[[str], tuple[str, ...]]:
    return lambda text: tuple(sorted(set(map(one_of(*choices), words(text)))))


def words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def hosts(text: str) -> tuple[tuple[str, int | None], ...]:
    try:
        return tuple(split_host(word) for word in words(text))
    except ValueError:
        raise ValueError("not a list of hosts. Write example.com, old.example.com") from None


def switch(text: str) -> bool:
    if text.lower() in ("1", "yes", "true", "on"):
        return True
    if text.lower() in ("0", "no", "false", "off"):
        return False
    raise ValueError("neither 0 nor 1. Write 1 for on, 0 for off")


def whole(least: int, most: int = 10**10, *, hint: str = "") -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch("[0-9]{1,18}", text) and least <= int(text) <= most:
            return int(text)
        bounds = f"of {least} or more" if most == 10**10 else f"from {least} to {most}"
        raise ValueError(f"not a whole number {bounds}. {hint or 'Write digits only'}")

    return parse


def number(least: float, most: float = 1e9) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = float(text) if re.fullmatch(r"[0-9]*\.?[0-9]+", text) else math.nan
        if least <= value <= most:
            return value
        bounds = f"of {least:g} or more" if most == 1e9 else f"from {least:g} to {most:g}"
        raise ValueError(f"not a number {bounds}. Write digits, with a point for a fraction")

    return parse


def sitemap_name(text: str) -> str:
    name = text.removesuffix(".xml")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", name, re.ASCII):
        raise ValueError("not a plain file name. Use letters, digits, '-' and '_'")
    return name
