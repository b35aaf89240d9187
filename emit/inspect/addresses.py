"""Resolves the addresses in a page's extras, and drops those that may not be published. Pure."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice
from urllib.parse import unquote, urljoin, urlsplit

from emit.inspect.locate import Locator
from emit.inspect.parse.extras import (
    MAX_ALTERNATES,
    MAX_IMAGES,
    MAX_VIDEOS,
    Extras,
    Video,
    hreflang_code,
)
from emit.inspect.parse.page import Page
from logpipe.reasons import Reason
from logpipe.rules.content import Kind, is_asset
from logpipe.rules.query import QueryRules, join_url, split_pairs
from logpipe.rules.secrets import secret_in_file_path, secret_in_path
from logpipe.rules.site import MAX_LOC_CHARS, SiteRules
from logpipe.settings import values
from logpipe.spelling import encode_text, is_malformed, simplify_path, spell_escapes

# The built-in rules only: normalization.txt applies to pages, not to files or other hosts.
_QUERY_RULES = QueryRules()
_INNER_DOMAINS = (".local", ".localdomain", ".internal", ".intranet", ".lan", ".corp", ".home.arpa")


class Addresses:
    """Resolves the addresses that the page at `url` names.

    An address on the site becomes a path. One that may not be published becomes an empty string.
    """

    def __init__(self, rules: SiteRules, locator: Locator, url: str) -> None:
        self._rules, self._locator, self._url = rules, locator, url
        self._roots: dict[str, str | None] = {}

    def extras(self, page: Page, header_alternates: Iterable[tuple[str, str]]) -> Extras:
        written, base = page.extras or Extras(), page.base
        declared = [(*pair, base) for pair in written.alternates]
        if "hreflang" in self._rules.site.extensions:
            declared += [(*pair, None) for pair in header_alternates]
        images = (self._public(href, base) for href in written.images)
        return written._replace(
            alternates=tuple(islice(self._alternates(declared), MAX_ALTERNATES)),
            videos=tuple(islice(self._videos(written.videos, base), MAX_VIDEOS)),
            images=tuple(dict.fromkeys(islice(filter(None, images), MAX_IMAGES))),
        )

    def _alternates(self, declared: list[tuple[str, str, str | None]]) -> Iterator[tuple[str, str]]:
        taken = set()
        for text, href, base in declared:
            if (code := hreflang_code(text)) is None or code.lower() in taken:
                continue
            root, target = self._located(href, base) or ("", "")
            if root:
                address = self._public(href, base)
            elif target and self._is_another_sites(target):
                path = self._public(href, base)
                address = path and f"{self._rules.site.url}{path}"
            else:
                cleaned = self._rules.clean(target, Kind.PAGE) if target else None
                address = cleaned[0] if isinstance(cleaned, tuple) else ""
            if address:
                taken.add(code.lower())
                yield code, address

    def _is_another_sites(self, target: str) -> bool:
        """Whether it is on the site's host but outside its path, as /fr/ is for the site /en/."""
        return self._rules.exclusion(self._rules.site.with_home_slash(target)) is Reason.OUTSIDE

    def _videos(self, videos: Iterable[Video], base: str | None) -> Iterator[Video]:
        taken: set[str] = set()
        for written in videos:
            content, player = (
                "" if (address := self._public(href, base)) == self._url else address
                for href in (written.content, written.player)
            )
            thumbnail = self._public(written.thumbnail, base)
            video = written._replace(thumbnail=thumbnail, content=content, player=player)
            if video.is_complete and taken.isdisjoint((content, player)):
                taken.update(filter(None, (content, player)))
                yield video

    def _public(self, href: str, base: str | None) -> str:
        if not (located := self._located(href, base)):
            return ""
        root, target = located
        path, _, query = target.partition("?")
        own_part = path if root else self._rules.own_part(path)
        if (secret_in_file_path if is_asset(path, Kind.UNKNOWN) else secret_in_path)(own_part):
            return ""
        if query:
            kept = _QUERY_RULES.clean(path, query)
            # An image resizer takes another address as a parameter.
            inner = _QUERY_RULES.clean(path, unquote(query).replace("?", "&"))
            if isinstance(kept, Reason) or isinstance(inner, Reason):
                return ""
            target = join_url(path, [pair for pair in split_pairs(query) if pair in kept])
        max_chars = MAX_LOC_CHARS - len(root) if root else self._rules.max_chars
        return root + target if len(target) <= max_chars and not is_malformed(target) else ""

    def _located(self, href: str, base: str | None) -> tuple[str, str] | None:
        """Split an address into its root and its normalized path and query.

        The root is the scheme and host, or empty for the site's own. Return None if it is unusable.
        """
        href = href.strip()
        if not href or len(href) > MAX_LOC_CHARS:
            return None
        try:
            if not href.startswith(("https://", "http://")):  # urljoin is slow.
                here = f"{self._rules.site.url}{self._url}"
                href = urljoin(urljoin(here, base.strip()) if base else here, href)
            parts = urlsplit(href)
            path, query = (spell_escapes(encode_text(t)) for t in (parts.path or "/", parts.query))
            if (written := f"{parts.scheme}://{parts.netloc}") not in self._roots:
                self._roots[written] = self._root(written)
        except ValueError:
            return None
        if (root := self._roots[written]) is None:
            return None
        # Another host may need its doubled slashes, but never a session in the path.
        if not root or ";" in path or "/(" in path:
            path = simplify_path(path)
        return root, f"{path}?{query}" if query else path

    def _root(self, written: str) -> str | None:
        address = values.address(written)  # Refuses credentials.
        if self._locator.resolve(f"{written}/", "/") == "/" or _is_loopback(address.host):
            return ""
        return str(address) if _is_on_the_internet(address.host) else None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _is_on_the_internet(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_global
    return "." in host and not host.endswith(_INNER_DOMAINS)
