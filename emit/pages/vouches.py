"""Finds a page's links to URLs that only a guess by their words or shape would exclude. Pure."""

import re
from functools import lru_cache

from emit.pages.locate import Locator
from emit.pages.page import Page
from logpipe.reasons import Reason
from logpipe.rules import paths, secrets
from logpipe.rules.content import Kind, extension
from logpipe.rules.site import SiteRules

_MAX_LINKS = 200
_WORDS, _SHAPES = re.compile(paths.SUSPECT), re.compile(rf"{secrets.SUSPECT}|/[A-Z][^/]*\.\w+$")


def _is_suspect(href: str) -> bool:
    # The cache would keep a long address.
    return (_looks_suspect if len(href) < 200 else _looks_suspect.__wrapped__)(href)


@lru_cache(maxsize=8192)
def _looks_suspect(href: str) -> bool:
    path = "/" + href.partition("?")[0].lstrip("./")
    return bool(_WORDS.search(path.lower()) or _SHAPES.search(path))


def find_vouches(rules: SiteRules, locator: Locator, url: str, page: Page) -> str | None:
    """Return them separated by spaces, each after two letters.

    The first is "c" for a link in the content, and the second "u" if the ring does not store it.
    """
    found = {}
    for href in filter(_is_suspect, page.links):
        target = locator.resolve(href, url, page.base)
        if not target or isinstance(target, Reason) or target == url:
            continue
        cleaned = rules.clean(target, is_vouched=True)
        if isinstance(cleaned, Reason) or not rules.is_guess(link := rules.page_of(cleaned[0])):
            continue
        if rules.exclusion(link, Kind.PAGE) or _is_sibling(link, url):
            is_unstored = isinstance(rules.clean(link), Reason)
            if href in page.cited or link not in found:
                found[link] = ("c" if href in page.cited else "-") + ("u" if is_unstored else "-")
    links = sorted(f"{flags}{link}" for link, flags in found.items())
    return " ".join(links[-_MAX_LINKS:]) or None


def _is_sibling(link: str, url: str) -> bool:
    """A file's name is taken for an article's only among articles, as /wiki/Node.js is."""
    folder, _, name = url.rpartition("/")
    return bool(name) and not extension(url) and link.rpartition("/")[0] == folder
