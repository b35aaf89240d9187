"""Reads a page's metadata: canonical, title, date, robots rules, Open Graph and JSON-LD. Pure."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from emit.core.dates import parse_date
from logpipe.rules.content import says_nofollow, says_noindex

_MODIFIED_NAMES = frozenset(
    {
        "article:modified_time",
        "og:updated_time",
        "datemodified",
        "dcterms.modified",
        "dc.date.modified",
        "last-modified",
    }
)
_DECLARATIONS = """meta[content], link[rel~=canonical i], base, title, script[type*="ld+json"],
[itemprop=dateModified]"""
_NAME_ATTRIBUTES = ("name", "property", "itemprop", "http-equiv")
_JSON_MODIFIED = re.compile(r'"dateModified"\s*:\s*"([^"]{8,40})"')
# After ten seconds or more, the page was meant to be read.
_REFRESH = re.compile(
    r"\s*[0-9](?:\.[0-9]*)?\s*[;,]\s*(?:url\s*=)?[\s'\"]*([^'\"]+)", re.IGNORECASE
)

Thing = dict[str, Any]

# These lead to what the page is about. Others, such as itemListElement, lead to other pages.
_OWN_PARTS = ("@graph", "mainEntity", "video", "associatedMedia", "subjectOf")
_MAX_THINGS = 1000
_MAX_JSON_VALUES = 200_000  # Once parsed, each takes up to 200 bytes.


class Declared:
    """The metadata that is read from every page: canonical, title, date and robots rules."""

    def __init__(self) -> None:
        self.canonicals: list[str] = []
        self.base: str | None = None
        self.refresh: str | None = None
        self.modified_at: int | None = None
        self.title, self.noindex, self.nofollow = "", False, False

    def read(self, tree: LexborHTMLParser) -> None:
        dates = []
        for node in tree.css(_DECLARATIONS):
            tag, attributes = node.tag, node.attributes
            if tag == "link":
                # In the body it could be a visitor's comment; engines ignore it there too.
                if "canonical" in (attributes.get("rel") or "").lower() and _in_head(node):
                    self.canonicals.append(attributes.get("href") or "")
            elif tag == "base":
                self.base = self.base or attributes.get("href")
            elif tag == "title":
                self.title = self.title or node.text()
            elif tag == "script":
                dates += _JSON_MODIFIED.findall(node.text())
            else:
                value = attributes.get("content") or attributes.get("datetime") or ""
                names = {n.strip().lower() for n in map(attributes.get, _NAME_ATTRIBUTES) if n}
                if names & {"robots", "googlebot", "bingbot"}:
                    self.noindex = self.noindex or says_noindex(value, in_meta=True)
                    self.nofollow = self.nofollow or says_nofollow(value, in_meta=True)
                elif names & _MODIFIED_NAMES:
                    dates.append(value)
                elif "refresh" in names and not self.refresh and (to := _REFRESH.match(value)):
                    self.refresh = to[1]
        self.modified_at = self.modified_at or next(filter(None, map(parse_date, dates)), None)


def _in_head(node: LexborNode) -> bool:
    return node.parent is not None and node.parent.tag == "head"


class Metadata:
    """The meta elements and JSON-LD objects that the sitemap extensions are made from."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._meta: dict[str, str] = {}
        for node in tree.css("head > meta[content]"):
            attributes = node.attributes
            name = attributes.get("property") or attributes.get("name") or ""
            self._meta.setdefault(name.strip().lower(), attributes["content"] or "")
        title, root = tree.css_first("head > title"), tree.css_first("html")
        self.title = self.meta("og:title") or (title.text() if title else "")
        self.language = (root.attributes.get("lang") if root else None) or self.meta("og:locale")
        # In the body they could be a visitor's comment; engines ignore them there too.
        links = tree.css("head > link[rel~=alternate i][hreflang][href]:not([type*=rss i])")
        self.alternates = [
            (link.attributes["hreflang"] or "", link.attributes["href"] or "") for link in links
        ]
        self._things: list[Thing] = []
        values_left = _MAX_JSON_VALUES
        for script in tree.css('script[type*="ld+json" i]'):
            text = script.text()
            if (values := sum(map(text.count, "{[,"))) <= values_left:
                values_left -= values
                with suppress(ValueError, RecursionError):
                    self._things += _things(json.loads(text, strict=False))
        del self._things[_MAX_THINGS:]

    def meta(self, *names: str) -> str:
        return next(filter(None, map(self._meta.get, names)), "")

    def of_type(self, ending: str) -> list[Thing]:
        """Return the JSON-LD objects whose type ends in `ending`.

        That also finds a type that is written as a URL, and the subtypes of NewsArticle.
        """
        return [
            thing
            for thing in self._things
            if any(isinstance(t, str) and t.endswith(ending) for t in _listed(thing.get("@type")))
        ]

    def text(self, thing: Thing, key: str, inner: str = "name") -> str:
        # Publishing systems escape these as HTML, although a script's text needs none of it.
        return html.unescape(self.value(thing, key, inner))

    def value(self, thing: Thing, key: str, inner: str = "url") -> str:
        """Return the first value of a property.

        If that is an object, in place or named by @id, return its property `inner`.
        """
        value = next(iter(_listed(thing.get(key))), None)
        if isinstance(value, dict):
            name = value.get("@id")
            same = [value, *(other for other in self._things if name and other.get("@id") == name)]
            value = next(filter(None, (one.get(inner) or one.get("@value") for one in same)), None)
        return value if isinstance(value, str) else ""


def _things(value: object) -> Iterator[Thing]:
    for thing in _listed(value):
        if isinstance(thing, dict):
            yield thing
            for key in _OWN_PARTS:
                yield from _things(thing.get(key))


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
