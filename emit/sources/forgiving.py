"""Reads a sitemap or feed that is not well-formed XML. A URL is read exactly, or the file fails.

The standard library's HTML parser finds the tags: it expands no declared entity and fetches
nothing. libxml2's recovery would not do. After a first error it drops each &amp;, which changes
URLs, and a stray end tag makes it lose the rest of the file.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from html.entities import html5
from html.parser import HTMLParser
from typing import IO, NamedTuple

from emit.sources.markup import DECLARES_ENTITY, FORMATS, XML_BASE, Markup
from emit.sources.named import Named
from logpipe.errors import Failure

_FEED_CHARS = 2**16
_MAX_ENTRY_TOKENS = 200_000
_DECLARED = re.compile(rb"""<\?xml[^<>]*?encoding\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_WIDE_STARTS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Writers name an encoding and use its superset, which browsers therefore read instead.
_SUPERSETS = {
    **dict.fromkeys(("shift_jis", "shift-jis", "sjis", "x-sjis", "windows-31j"), "cp932"),
    **dict.fromkeys(("gb2312", "gbk", "x-gbk"), "gb18030"),
    **dict.fromkeys(("euc-kr", "ks_c_5601-1987", "windows-949"), "cp949"),
    "big5": "cp950",
    "windows-874": "cp874",
    "x-euc-jp": "euc_jp",
}
# What XML and HTML read differently, and what HTML parsers read differently by version.
_AMBIGUOUS = re.compile(
    r"""<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    |(?P<comment><!--.*?(?:-->|\Z))
    |&(?!(?:amp|lt|gt|quot|\#[0-9]{1,7}|\#x[0-9a-fA-F]{1,6});)(?P<entity>\w{1,32};)?
    |<(?!/?[A-Za-z][\w:.-]*+(?:[\s/](?:[^<>"'=]++|=\s*+"[^<"]*+"|=\s*+'[^<']*+'|=)*+)?>)""",
    re.DOTALL | re.VERBOSE,
)
_DAMAGE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffd]")
_XML_SPELLING = {"xml:base": XML_BASE, "ispermalink": "isPermaLink"}


class _Tag(NamedTuple):
    name: str  # with its prefix
    attributes: dict[str, str] | None  # None in an end tag
    line: int


class ForgivingReader(HTMLParser):
    """Hands a fresh `Markup` each entry's fields, whatever is wrong around them."""

    def __init__(self, markup: Markup, place: str) -> None:
        super().__init__()
        self._markup, self._place = markup, place
        self._root = self._prefix = ""
        self._default_namespace: str | None = None
        self._to_open: list[str] = []  # the elements between the root and the entries
        self._entry: _Tag | None = None  # the latest
        self._tokens: list[_Tag | str] = []
        self._in_entry = self._root_is_closed = False

    def read(self, file: IO[bytes]) -> Iterator[Named]:
        for text in _in_batches(_unambiguous(_decoded(file.read()))):
            self.feed(text)
            yield from self._markup.take_entries()
            if self._has_ended:
                return
        self.close()
        if self._root and not self._root_is_closed:
            raise self._failure(self.getpos()[0], "the XML is cut short. Make it anew, whole.")
        self._end_entry()
        yield from self._markup.take_entries()

    @property
    def _has_ended(self) -> bool:
        """What follows is ignored: it may be the tail of an older, longer file."""
        return self._root_is_closed and not self._in_entry

    def set_cdata_mode(self, *args: object, **kwargs: object) -> None:
        """In XML, <title> and <script> are elements like any other."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._has_ended:
            return
        attributes = {_XML_SPELLING.get(name, name): value or "" for name, value in attrs}
        self._markup.line = line = self.getpos()[0]
        if not self._root:
            self._start_root(tag, attributes)
        elif self._is_entry(tag):
            self._end_entry()
            while self._to_open:
                self._markup.start(self._to_open.pop(0), {})
            self._entry, self._in_entry = _Tag(tag, attributes, line), True
            self._root_is_closed = False
            self._tokens.clear()
        elif [tag] == self._to_open[:1]:
            self._markup.start(self._to_open.pop(0), attributes)
        else:
            self._keep(_Tag(tag, attributes, line))

    def handle_endtag(self, tag: str) -> None:
        if not self._root or self._has_ended:
            return
        if tag == self._root:
            self._root_is_closed = True
        elif self._is_entry(tag):
            # If its start tag was damaged, it began where the last one ended.
            self._in_entry, self._root_is_closed = True, False
            self._end_entry()
        else:
            self._keep(_Tag(tag, None, self.getpos()[0]))

    def handle_data(self, data: str) -> None:
        if not self._root and (at := data.find("<!ENTITY")) >= 0:
            raise self._failure(self.getpos()[0] + data.count("\n", 0, at), DECLARES_ENTITY)
        if not self._has_ended:
            self._keep(data)

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        """Anything before the root, such as a script's warning, is skipped."""
        prefix, _, name = tag.rpartition(":")
        if name in FORMATS:
            self._root, self._prefix = tag, prefix
            self._default_namespace = attributes.get("xmlns")
            self._markup.start(name, attributes)
            self._to_open = self._markup.format.path[1:-1]

    def _is_entry(self, tag: str) -> bool:
        return tag.removeprefix(f"{self._prefix}:") == self._markup.format.path[-1]

    def _keep(self, token: _Tag | str) -> None:
        if self._entry:
            self._tokens.append(token)
            if len(self._tokens) > _MAX_ENTRY_TOKENS:
                raise self._failure(self._entry.line, "an entry has too many tags. Shorten it.")

    def _end_entry(self) -> None:
        entry, markup = self._entry, self._markup
        if entry and self._in_entry:
            name = markup.format.path[-1]
            markup.start(name, entry.attributes or {})
            namespaces = (None, self._default_namespace, (entry.attributes or {}).get("xmlns"))
            for tag, content in _children(self._tokens):
                if (tag.attributes or {}).get("xmlns") in namespaces:
                    self._pass_on(tag, content)
            markup.end(name)
        self._in_entry = False
        self._tokens.clear()

    def _pass_on(self, tag: _Tag, content: list[_Tag | str] | None) -> None:
        markup, attributes = self._markup, tag.attributes or {}
        name = tag.name.removeprefix(f"{self._prefix}:")
        if name not in (markup.format.loc, markup.format.lastmod, "guid"):
            return
        text = "".join(one for one in content or () if isinstance(one, str))
        is_whole = content is not None and all(isinstance(one, str) for one in content)
        if "href" in attributes:
            text, is_whole = attributes["href"], True
        if (
            is_whole
            and not _DAMAGE.search(text)
            and not (name == markup.format.loc and "</" in text)
        ):
            markup.line = tag.line
            markup.start(name, attributes)
            markup.data(text)
            markup.end(name)
        elif name == markup.format.loc:
            raise self._failure(
                tag.line, "a URL or its tags are damaged, or not in the file's encoding. Mend it."
            )

    def _failure(self, line: int, text: str) -> Failure:
        return Failure(f"{self._place}:{line}: {text}")


def _children(tokens: list[_Tag | str]) -> Iterator[tuple[_Tag, list[_Tag | str] | None]]:
    """The outermost elements and their content. A tag that has no partner holds nothing."""
    ends: dict[int, int] = {}
    stack: list[tuple[str, int]] = []
    open_names = Counter[str]()
    for at, token in enumerate(tokens):
        if isinstance(token, str):
            continue
        if token.attributes is not None:
            stack.append((token.name, at))
            open_names[token.name] += 1
            continue
        while open_names[token.name]:
            name, start = stack.pop()
            open_names[name] -= 1
            if name == token.name:
                ends[start] = at
                break
    done = -1
    for at, token in enumerate(tokens):
        if at > done and not isinstance(token, str):
            done = ends.get(at, at)
            yield token, tokens[at + 1 : done] if at in ends else None


def _decoded(data: bytes) -> str:
    encoding = next((name for start, name in _WIDE_STARTS.items() if data.startswith(start)), None)
    if not encoding and (declared := _DECLARED.search(data, 0, 4096)):
        label = declared[1].decode().lower()
        name = _SUPERSETS.get(label, label)
        with suppress(LookupError, ValueError):  # An unknown encoding is as good as none.
            if declared[0].decode(name) == declared[0].decode():
                return data.decode(name, "replace")
    return data.decode(encoding or "utf-8", "replace")


def _unambiguous(text: str) -> Iterator[str]:
    """Leave only tags and escaped text, on the same lines. So ?a&copy=1 stays as it is written."""
    done = 0
    for match in _AMBIGUOUS.finditer(text):
        yield text[done : match.start()]
        done = match.end()
        if match["comment"]:
            yield "\n" * match[0].count("\n")
        elif match["entity"] in html5:
            yield match[0]
        else:
            yield escape(match[0] if match["cdata"] is None else match["cdata"], quote=False)
    yield text[done:]


def _in_batches(pieces: Iterator[str]) -> Iterator[str]:
    batch, size = list[str](), 0
    for piece in pieces:
        for start in range(0, len(piece), _FEED_CHARS):
            batch.append(piece[start : start + _FEED_CHARS])
            size += len(batch[-1])
            if size >= _FEED_CHARS:
                yield "".join(batch)
                batch, size = [], 0
    yield "".join(batch)
