"""Reads what a page declares: its canonical, title, date and rules for robots. Pure."""

import re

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


class Declared:
    """What a page's head, meta elements and scripts declare."""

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
