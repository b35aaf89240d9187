"""What a page states about itself in meta elements and JSON-LD. Pure."""

import html
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from selectolax.lexbor import LexborHTMLParser

Thing = dict[str, Any]

# These lead to what the page is about. Others, such as itemListElement, lead to other pages.
_OWN_PARTS = ("@graph", "mainEntity", "video", "associatedMedia", "subjectOf")
_MAX_THINGS = 1000
_MAX_JSON_VALUES = 200_000  # Once parsed, each takes up to 200 bytes.


class Statements:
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
        room = _MAX_JSON_VALUES
        for script in tree.css('script[type*="ld+json" i]'):
            text = script.text()
            if (values := sum(map(text.count, "{[,"))) <= room:
                room -= values
                with suppress(ValueError, RecursionError):
                    self._things += _things(json.loads(text, strict=False))
        del self._things[_MAX_THINGS:]

    def meta(self, *names: str) -> str:
        return next(filter(None, map(self._meta.get, names)), "")

    def of_type(self, ending: str) -> list[Thing]:
        """By its ending, a type is found as a URL too, and so are NewsArticle's subtypes."""
        return [
            thing
            for thing in self._things
            if any(isinstance(t, str) and t.endswith(ending) for t in _listed(thing.get("@type")))
        ]

    def text(self, thing: Thing, key: str, inner: str = "name") -> str:
        # Publishing systems escape these as HTML, although a script's text needs none of it.
        return html.unescape(self.value(thing, key, inner))

    def value(self, thing: Thing, key: str, inner: str = "url") -> str:
        """The first value. Of an object, whether in place or named by @id, its `inner`."""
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
