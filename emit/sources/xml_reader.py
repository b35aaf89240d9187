"""Reads XML, strictly or forgivingly, and tells a handler of each element. No tree is built.

Neither way expands a declared entity or fetches anything. libxml2's recovery could not be the
forgiving way: after a first error it drops each &amp;, which changes URLs, and a stray end tag
makes it lose the rest of the file.
"""

import codecs
import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from html.entities import html5
from typing import NamedTuple, Protocol
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from logpipe.errors import Failure

XML_BASE = "http://www.w3.org/XML/1998/namespace}base"  # xml:base, as a handler gets it
_DECLARES_ENTITY = "declares an XML entity. Remove the DOCTYPE."
_MAX_ENTRY_TOKENS = 200_000
_DECLARED_ENCODING = re.compile(rb"""(?i)<\?xml[^<>]*?encoding\s*=\s*["']?([\w.:-]+)""")
_ENCODING_BY_START = {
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
# Whatever this does not match is text, even a "<".
_MARKUP = re.compile(
    r"""<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    |<!--.*?(?:-->|\Z)
    |<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*+)
        (?P<attributes>[\s/](?:[^<>"'=]++|=\s*+"[^<"]*+"|=\s*+'[^<']*+'|=)*+)?>""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_REFERENCE = re.compile(r"&(?:#[0-9]{1,7};|#x[0-9a-fA-F]{1,6};|(?P<entity>\w{1,32};))")
_DAMAGE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffd]|</")
_ATTRIBUTE_NAMES = {"xml:base": XML_BASE, "ispermalink": "isPermaLink"}


class NotWellFormed(Failure):
    """The strict reading gives up on a file that the forgiving one may still read."""


class XmlHandler(Protocol):
    def start(self, namespace: str, name: str, attributes: dict[str, str], line: int) -> None: ...

    def text(self, text: str) -> None: ...

    def end(self, line: int) -> None: ...


class ForgivingHandler(XmlHandler, Protocol):
    def damaged(self, name: str, line: int) -> None:
        """Called in place of the other three for a field whose exact value cannot be known."""


def read_strictly(
    chunks: Iterable[bytes], place: str, handler: XmlHandler, *, skipped_lines: int = 0
) -> None:
    """Stream well-formed XML to the handler. `place` names the file in a Failure."""
    parser = XMLParser(target=object())
    expat = parser.parser

    def start(tag: str, attributes: dict[str, str]) -> None:
        namespace, _, name = tag.rpartition("}")
        handler.start(namespace, name, attributes, expat.CurrentLineNumber + skipped_lines)

    expat.ordered_attributes = False
    expat.StartElementHandler = start
    expat.CharacterDataHandler = handler.text
    expat.EndElementHandler = lambda _: handler.end(expat.CurrentLineNumber + skipped_lines)
    cause = "not well-formed XML"
    try:
        for chunk in chunks:
            parser.feed(chunk)
        cause = "the XML is cut short"
        parser.close()
    except DefusedXmlException:
        line = expat.CurrentLineNumber + skipped_lines
        raise Failure(f"{place}:{line}: {_DECLARES_ENTITY}") from None
    except ParseError as error:
        raise NotWellFormed(
            f"{place}:{error.position[0] + skipped_lines}: {cause} "
            f"({ErrorString(error.code)}). Make it anew: whole, in UTF-8, with &amp; for &."
        ) from None
    except (LookupError, ValueError):
        raise NotWellFormed(f"{place}:1: its encoding is not supported. Use UTF-8.") from None


def read_forgivingly(
    data: bytes, place: str, handler: ForgivingHandler, entry_paths: Mapping[str, Sequence[str]]
) -> None:
    """Give the handler the entries of a flawed file and their fields, and skip all else.

    `entry_paths` has, for each known root element, the names from it down to an entry. A field is
    a child of an entry. Names are in lower case and have no namespace.
    """
    text = _decoded(data)
    tokens = _tokens(text)
    # Anything before the root, such as a script's warning, is skipped.
    for token in tokens:
        if isinstance(token, _Text):
            if (at := token.text.find("<!ENTITY")) >= 0:
                line = token.line + token.text.count("\n", 0, at)
                raise Failure(f"{place}:{line}: {_DECLARES_ENTITY}")
        elif not token.is_end and (path := entry_paths.get(token.name.rpartition(":")[2])):
            if not _EntryFinder(token, path, place, handler).read(tokens):
                line = text.count("\n") + 1
                raise Failure(f"{place}:{line}: the XML is cut short. Make it anew, whole.")
            return


class _Tag(NamedTuple):
    name: str  # with its prefix
    is_end: bool
    attributes: dict[str, str]
    line: int


class _Text(NamedTuple):
    text: str
    line: int


_Token = _Tag | _Text


class _EntryFinder:
    """Cuts what follows the root's start tag into entries. An entry needs only one of its tags."""

    def __init__(
        self, root: _Tag, path: Sequence[str], place: str, handler: ForgivingHandler
    ) -> None:
        self._root, self._place, self._handler = root, place, handler
        self._prefix = root.name.rpartition(":")[0] + ":"
        self._root_name, *self._parents, self._entry_name = path
        self._entry: _Tag | None = None  # the latest start tag of one
        self._content: list[_Token] = []

    def read(self, tokens: Iterator[_Token]) -> bool:
        """Return whether the root has its end tag."""
        self._handler.start("", self._root_name, self._root.attributes, self._root.line)
        in_entry = is_closed = False
        for token in tokens:
            if isinstance(token, _Text):
                self._keep(token)
            elif token.name.removeprefix(self._prefix) == self._entry_name:
                # With no start tag, an entry began where the last one ended.
                if in_entry or token.is_end:
                    self._send_entry()
                self._content.clear()
                in_entry, is_closed = not token.is_end, False
                self._entry = token if in_entry else self._entry
            elif token.is_end and token.name == self._root.name:
                is_closed = True
                if not in_entry:
                    break  # What follows may be the tail of an older, longer file.
            elif not token.is_end and [token.name] == self._parents[:1]:
                self._handler.start("", self._parents.pop(0), token.attributes, token.line)
            else:
                self._keep(token)
        if in_entry and is_closed:
            self._send_entry()
        return is_closed

    def _keep(self, token: _Token) -> None:
        if self._entry:
            self._content.append(token)
            if len(self._content) > _MAX_ENTRY_TOKENS:
                line = self._entry.line
                raise Failure(f"{self._place}:{line}: an entry has too many tags. Shorten it.")

    def _send_entry(self) -> None:
        if not (entry := self._entry):
            return
        while self._parents:  # Their start tags were lost.
            self._handler.start("", self._parents.pop(0), {}, entry.line)
        self._handler.start("", self._entry_name, entry.attributes, entry.line)
        namespaces = (None, self._root.attributes.get("xmlns"), entry.attributes.get("xmlns"))
        for tag, text in _fields(self._content):
            if tag.attributes.get("xmlns") in namespaces:
                self._send_field(tag, text)
        self._handler.end(entry.line)

    def _send_field(self, tag: _Tag, text: str | None) -> None:
        name = tag.name.removeprefix(self._prefix)
        value = tag.attributes.get("href", text)
        if value is None or _DAMAGE.search(value):
            self._handler.damaged(name, tag.line)
        else:
            self._handler.start("", name, tag.attributes, tag.line)
            self._handler.text(value)
            self._handler.end(tag.line)


def _fields(tokens: list[_Token]) -> Iterator[tuple[_Tag, str | None]]:
    """Yield each outermost tag with its text: None if it has no partner, or has tags inside."""
    ends = _end_positions(tokens)
    done = -1
    for at, token in enumerate(tokens):
        if at > done and isinstance(token, _Tag):
            done = ends.get(at, at)
            texts = [one.text for one in tokens[at + 1 : done] if isinstance(one, _Text)]
            yield token, "".join(texts) if len(texts) == done - at - 1 else None


def _end_positions(tokens: list[_Token]) -> dict[int, int]:
    """Map the position of each start tag to that of its end tag, if it has one."""
    ends: dict[int, int] = {}
    stack: list[tuple[str, int]] = []
    open_names = Counter[str]()
    for at, token in enumerate(tokens):
        if isinstance(token, _Text):
            continue
        if not token.is_end:
            stack.append((token.name, at))
            open_names[token.name] += 1
            continue
        while open_names[token.name]:
            name, start = stack.pop()
            open_names[name] -= 1
            if name == token.name:
                ends[start] = at
                break
    return ends


def _tokens(text: str) -> Iterator[_Token]:
    """Yield the tags and the text between them, up to the last tag. <a/> is two tags."""
    done, line = 0, 1
    for match in _MARKUP.finditer(text):
        if between := text[done : match.start()]:
            yield _Text(_unescaped(between), line)
            line += between.count("\n")
        if match["cdata"]:
            yield _Text(match["cdata"], line)
        elif match["name"]:
            name, rest = match["name"].lower(), match["attributes"] or ""
            if not match["slash"]:
                yield _Tag(name, False, _attributes(rest), line)
            if match["slash"] or rest.endswith("/"):
                yield _Tag(name, True, {}, line)
        done = match.end()
        line += text.count("\n", match.start(), done)


def _attributes(text: str) -> dict[str, str]:
    return {
        _ATTRIBUTE_NAMES.get(name.lower(), name.lower()): _unescaped("".join(value))
        for name, *value in _ATTRIBUTE.findall(text)
    }


def _unescaped(text: str) -> str:
    """Resolve character references and HTML's entities. So ?a&copy=1, with no ";", is kept."""

    def resolved(match: re.Match[str]) -> str:
        is_known = match["entity"] is None or match["entity"] in html5
        return html.unescape(match[0]) if is_known else match[0]

    return _REFERENCE.sub(resolved, text) if "&" in text else text


def _decoded(data: bytes) -> str:
    starts = _ENCODING_BY_START.items()
    encoding = next((name for start, name in starts if data.startswith(start)), None)
    if not encoding and (declared := _DECLARED_ENCODING.search(data, 0, 4096)):
        label = declared[1].decode().lower()
        name = _SUPERSETS.get(label, label)
        with suppress(LookupError, ValueError):  # An unknown encoding is as good as none.
            if declared[0].decode(name) == declared[0].decode():
                return data.decode(name, "replace")
    return data.decode(encoding or "utf-8", "replace")
