"""Reads the entries of a sitemap, an index, or an RSS or Atom feed."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, NamedTuple
from urllib.parse import urljoin
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from emit.inspect.parse.declared import parse_date
from emit.sources.named import Named
from emit.sources.spool import chunks_of, head_of
from logpipe.errors import Failure, printable

DECLARES_ENTITY = "declares an XML entity. Remove the DOCTYPE."
XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_MAX_DEPTH = 200
_MAX_FIELD_CHARS = 8192
_HEAD_BYTES = 4096
_HTML = re.compile(rb"(?i)<(?:!doctype\s+)?html\b")
_LIST = re.compile(rb"(?i)[#/\"]|https?://")
_ROOT = re.compile(rb"<(?:urlset|sitemapindex|rss|rdf:RDF|feed)[\s>]")
_ABSOLUTE = re.compile(r"(?i)https?://")
_PAGE_TYPE = re.compile(r"(?i)^$|html|pdf")
_W3C_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?")
_ALTERNATE = ("alternate", "http://www.iana.org/assignments/relation/alternate")


class _Format(NamedTuple):
    path: list[str]  # from the root to an entry
    loc: str
    lastmod: str | None = None  # RSS dates an item's publication, not its last change.


FORMATS = {
    format.path[0]: format
    for format in (
        _Format(["urlset", "url"], "loc", "lastmod"),
        _Format(["sitemapindex", "sitemap"], "loc"),
        _Format(["rss", "channel", "item"], "link"),
        _Format(["rdf", "item"], "link"),
        _Format(["feed", "entry"], "link", "updated"),
    )
}


class Flawed(Failure):
    """The strict parser gives up, but the URLs may be intact."""


def is_markup(file: IO[bytes]) -> bool:
    head = head_of(file, _HEAD_BYTES).lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n")
    # A script's warning may come first.
    return head.startswith(b"<") or bool(_ROOT.search(head) and not _LIST.match(head))


class Markup:
    """Streams a file's entries. The parser calls `start`, `data` and `end`; no tree is built."""

    def __init__(self, place: str, base: str) -> None:
        self._place, self._bases = place, [base]
        self._parser = XMLParser(target=self)
        self._blank_lines = 0
        self.line: int | None = None  # set by another parser that makes the calls
        self.format = _Format([], "")
        self._path: list[str] = []
        self._namespace: str | None = None  # that of the open entry
        self._field: str | None = None
        self._text = ""
        self._fields: dict[str, list[str]] = {}
        self._ready: list[Named] = []
        self.odd_dates: dict[str, str] = {}  # by URL: those that are no day or time in W3C's form
        # By the entry's number: a URL as written, if it should have been absolute.
        self.relative: dict[int, str] = {}
        self._entries = 0
        self._written: dict[int, str] = {}  # the same for the open entry's URLs

    @property
    def is_index(self) -> bool:
        return self.format is FORMATS["sitemapindex"]

    def read(self, file: IO[bytes]) -> Iterator[Named]:
        head = head_of(file, _HEAD_BYTES)
        # Templates often leave blank lines before the declaration, where XML allows none.
        content = head.removeprefix(codecs.BOM_UTF8).lstrip()
        self._blank_lines = file.read(len(head) - len(content)).count(b"\n")
        if _HTML.match(content):
            raise self._other_format("html")
        cause = "not well-formed XML"
        try:
            for chunk in chunks_of(file):
                self._parser.feed(chunk)
                yield from self.take_entries()
            cause = "the XML is cut short"
            self._parser.close()
        except DefusedXmlException:
            raise self._failure(DECLARES_ENTITY) from None
        except ParseError as error:
            raise Flawed(
                f"{self._place}:{error.position[0] + self._blank_lines}: {cause} "
                f"({ErrorString(error.code)}). Make it anew: whole, in UTF-8, with &amp; for &."
            ) from None
        except (LookupError, ValueError):
            raise Flawed(f"{self._place}:1: its encoding is not supported. Use UTF-8.") from None
        yield from self.take_entries()

    def take_entries(self) -> list[Named]:
        ready, self._ready = self._ready, []
        return ready

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        namespace, _, name = tag.lower().rpartition("}")
        path = self._path
        if not path:
            if name not in FORMATS:
                raise self._other_format(name)
            self.format = FORMATS[name]
        elif len(path) == _MAX_DEPTH:
            raise self._failure(f"elements nest over {_MAX_DEPTH} deep. Close them.", Flawed)
        base = attributes.get(XML_BASE)
        self._bases.append(self._resolved(base) if base else self._bases[-1])
        # An extension's <image:loc> or <atom:link> is in another namespace, or deeper.
        if namespace == self._namespace and path == self.format.path:
            self._start_field(name, attributes)
        path.append(name)
        if path == self.format.path:
            self._namespace, self._fields, self._written = namespace, {}, {}

    def _start_field(self, name: str, attributes: dict[str, str]) -> None:
        if name == "link" and "href" in attributes:
            is_alternate = attributes.get("rel", "alternate").strip().lower() in _ALTERNATE
            if is_alternate and _PAGE_TYPE.search(attributes.get("type", "")):
                self._keep(name, attributes["href"].strip())
        elif name in (self.format.loc, self.format.lastmod) or (
            name == "guid" and attributes.get("isPermaLink", "true").lower() == "true"
        ):
            self._field, self._text = name, ""

    def data(self, text: str) -> None:
        if self._field:
            self._text += text
            if len(self._text) > _MAX_FIELD_CHARS:
                raise self._too_long()

    def end(self, tag: str) -> None:
        if self._field:
            self._keep(self._field, self._text.strip())
            self._field = None
        elif self._path == self.format.path:
            fields = self._fields
            locs = fields.get(self.format.loc) or filter(_ABSOLUTE.match, fields.get("guid", ()))
            lastmod = parse_date(date := fields.get(self.format.lastmod or "", [""])[0])
            self._ready += (entries := [Named(loc, lastmod) for loc in locs])
            for number, written in self._written.items():
                self.relative[self._entries + number] = written
            self._entries += len(entries)
            if date and (lastmod is None or not _W3C_DATE.fullmatch(date)):
                self.odd_dates.update((entry.loc, date) for entry in entries)
        self._path.pop()
        self._bases.pop()

    def _keep(self, name: str, text: str) -> None:
        if text:
            value = self._resolved(text) if name == self.format.loc else text
            values = self._fields.setdefault(name, [])
            # Only Atom allows relative links.
            if value != text and _ABSOLUTE.match(value) and self.format is not FORMATS["feed"]:
                self._written[len(values)] = text
            values.append(value)

    def _resolved(self, link: str) -> str:
        try:
            url = link if _ABSOLUTE.match(link) else urljoin(self._bases[-1], link)
        except ValueError:
            raise self._failure(f"'{printable(link, 100)}' is not a URL. Correct it.") from None
        if len(url) > _MAX_FIELD_CHARS:
            raise self._too_long()
        return url

    def _too_long(self) -> Failure:
        return self._failure(f"a URL or date of over {_MAX_FIELD_CHARS:,} characters. Shorten it.")

    def _other_format(self, root: str) -> Failure:
        what = "an HTML page" if root == "html" else f"begins with <{printable(root, 40)}>"
        return (Failure if root == "html" else Flawed)(
            f"{self._place}: {what}, not a sitemap or feed. "
            "Check the address, and that it needs no login."
        )

    def _failure(self, text: str, kind: type[Failure] = Failure) -> Failure:
        line = self.line or self._parser.parser.CurrentLineNumber + self._blank_lines
        return kind(f"{self._place}:{line}: {text}")
