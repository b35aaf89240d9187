"""Resolves a link, as a page writes it, to a normalized URL of the site."""

from urllib.parse import urljoin, urlsplit

from logpipe.reasons import Reason
from logpipe.settings.hosts import Hosts
from logpipe.settings.schema import Site
from logpipe.spelling import encode_text, simplify_path, spell_escapes


class Locator:
    def __init__(self, site: Site, hosts: Hosts) -> None:
        self._site, self._hosts = site, hosts
        self._root = f"{site.url}/"

    def resolve(self, href: str, url: str, base: str | None = None) -> str | Reason | None:
        """Return the path and query that `href` leads to from the page at `url`.

        Return a Reason if it is on another host, and None if it is not an HTTP URL.
        """
        if href.startswith("/") and not (base or href.startswith("//")):
            href = self._root + href[1:]
        if href.startswith(self._root) and href.isprintable():  # urljoin is slow.
            path, _, query = href[len(self._root) - 1 :].rstrip().partition("#")[0].partition("?")
            return _spelled(path, query)
        try:
            here = urljoin(self._root + url[1:], (base or "").strip())
            parts = urlsplit(urljoin(here, href.strip()))
        except ValueError:
            return None
        if parts.scheme not in ("http", "https") or not parts.netloc:
            return None
        # A program may build its links from the address that it was reached at.
        is_origin = self._site.origin and parts.netloc == self._site.origin.authority
        is_own = parts.netloc == self._site.key or is_origin
        if not is_own and self._hosts.named(parts.netloc) != self._site:
            return Reason.CANONICAL_ELSEWHERE
        return _spelled(parts.path or "/", parts.query)


def _spelled(path: str, query: str) -> str:
    path = simplify_path(spell_escapes(encode_text(path)))
    return f"{path}?{spell_escapes(encode_text(query))}" if query else path
