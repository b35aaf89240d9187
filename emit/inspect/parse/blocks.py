"""Walks a page's content, and yields its blocks: each text or image, with its place in the tree."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote
from zlib import crc32

from selectolax.lexbor import LexborNode

from emit.inspect.parse.fingerprint import SLOTS
from emit.inspect.parse.text import has_more_letters, single_spaced
from logpipe.rules.content import Kind, is_asset

INLINE = frozenset(
    """a abbr b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr picture q rp rt
    ruby s samp small span strike strong sub sup tt u var wbr""".split()  # noqa: SIM905
)
# Most of a page's inline elements are of these few kinds, and a short selector is the quickest.
_NOT_MERE_STYLE = ":not(span, code, em, strong, b, i)"
_MEDIA = frozenset({"img", "iframe", "video", "audio", "embed"})
# Their classes say "odd", "first" or "active", which changes with the order.
_ITEMS = frozenset({"li", "tr", "td", "th"})
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_CARD_PARTS = HEADINGS | {"div", "p", "article", "section", "figure", "header"}
_MAX_SLOTS = 5000
UNMEASURED = SLOTS  # stands for each slot after _MAX_SLOTS
_MAX_NAME_CHARS = 30


class Block(NamedTuple):
    slot: int
    text: str  # with single spaces. For an image, the name of its file
    is_link: bool = False
    leads_to_page: bool = False  # it is a link to another page of the site
    is_price: bool = False
    is_media: bool = False


class Slots:
    """The places in one page's tree. The root is slot 0."""

    def __init__(self) -> None:
        self.parents: dict[int, int] = {}  # in the order of the page
        self.names: dict[int, str] = {}  # such as "div.article"
        self.elements: defaultdict[int, int] = defaultdict(int)
        self.page_links: Counter[int] = Counter()  # elements that are links around whole blocks
        self.heading: int | None = None  # that of the first <h1>

    @property
    def is_full(self) -> bool:
        return len(self.parents) >= _MAX_SLOTS

    def enter(self, parent: int, tag: str, name: str) -> int:
        """Count an element, and return its slot."""
        # The cache would keep a long name.
        find = _child_slot if len(tag) + len(name) < 200 else _child_slot.__wrapped__
        slot, shown = find(parent, tag, name)
        if slot not in self.parents:
            if self.is_full:
                return UNMEASURED
            self.parents[slot], self.names[slot] = parent, shown
        self.elements[slot] += 1
        if tag == "h1" and self.heading is None:
            self.heading = slot
        return slot

    def tag(self, slot: int) -> str:
        return self.names.get(slot, "").partition(".")[0]

    def ancestors(self, slot: int) -> list[int]:
        """Return the slot and those around it, out to the root."""
        found = [slot]
        while slot:  # A parent is always entered before its child, so this ends.
            found.append(slot := self.parents.get(slot, 0))
        return found


@lru_cache(maxsize=8192)
def _child_slot(parent: int, tag: str, name: str) -> tuple[int, str]:
    """Return an element's slot and its name, from its parent's slot, its tag and its first class.

    Digits and further classes are left out, since they often name one page, as "post-12" does.
    """
    first = "".join(name.split()[:1])
    plain = re.sub(r"[\d_-]+", "", first)
    slot = crc32(f"{tag}.{plain}".encode(errors="replace"), parent) % SLOTS
    return slot, (f"{tag}.{first}" if first else tag)[:_MAX_NAME_CHARS]


class _OpenBlock:
    """The text that a block element has shown since its start, its last child block or a <br>."""

    __slots__ = ("is_price", "link_start", "links", "pieces", "slot")

    def __init__(self, slot: int, is_price: bool) -> None:
        self.slot, self.is_price = slot, is_price
        self.pieces: list[str] = []
        self.links: list[tuple[int, int, LexborNode]] = []  # which pieces are each link's text
        self.link_start = 0  # the first piece of the link that is open


# For each open element: the node after it, the block around it, and itself if it is a link.
_Stack = list[tuple[LexborNode | None, _OpenBlock, LexborNode | None]]


def walk(
    root: LexborNode,
    skipped: Mapping[int, LexborNode],
    slots: Slots,
    is_page: Callable[[str], bool],
) -> Iterator[Block]:
    """Yield the blocks under `root`, without the `skipped` nodes, whose keys are their `mem_id`.

    `is_page` says whether a link leads to another page of the site. There is no recursion, since a
    page may nest very deeply.
    """
    prices = {node.mem_id: node for node in root.css("[class*=price i]")}
    # Any other element holds only styled text, which the parser joins far more quickly than we do.
    with_structure = _ancestors(chain(root.css(_NOT_MERE_STYLE), skipped.values(), prices.values()))
    block, node = _OpenBlock(0, False), root.first_child
    stack: _Stack = []
    while node is not None or stack:
        if node is None:
            node, outer, link = stack.pop()
            if outer is not block:
                if block.pieces:
                    yield from _finished(block, is_page)
                block = outer
            elif link is not None:
                block.links.append((block.link_start, len(block.pieces), link))
            continue
        tag, following, key = node.tag or "-", node.next, node.mem_id
        if key in skipped:
            pass
        elif tag == "-text":
            if block.pieces or not node.is_empty_text_node:  # Not mere indentation.
                block.pieces.append(node.text_content or "")
        elif tag in INLINE and not (tag == "a" and key in with_structure and _holds_blocks(node)):
            block.is_price = block.is_price or key in prices
            if tag == "a":
                block.link_start = len(block.pieces)
            if key in with_structure:
                stack.append((following, block, node if tag == "a" else None))
                following = node.first_child
            else:
                block.pieces.append(node.text())
                if tag == "a":
                    block.links.append((block.link_start, len(block.pieces), node))
        elif tag == "br":
            yield from _finished(block, is_page)
        elif tag in _MEDIA:
            yield Block(slots.enter(block.slot, tag, ""), _file_name(node), is_media=True)
        elif tag[0] != "-":
            if block.pieces or block.links:
                yield from _finished(block, is_page)
            slot = slots.enter(block.slot, tag, "" if tag in _ITEMS else _name(node, tag))
            if key in with_structure:
                if tag == "a" and is_page(_href(node)):
                    slots.page_links[slot] += 1
                stack.append((following, block, None))
                block, following = _OpenBlock(slot, key in prices), node.first_child
            elif text := single_spaced(node.text()):
                yield Block(slot, text, is_price=key in prices)
        node = following
    yield from _finished(block, is_page)


def _ancestors(nodes: Iterable[LexborNode]) -> set[int]:
    """Return the `mem_id` of each element that holds one of the nodes."""
    found: set[int] = set()
    for node in nodes:
        parent = node.parent
        while parent is not None and (key := parent.mem_id) not in found:
            found.add(key)
            parent = parent.parent
    return found


def _finished(block: _OpenBlock, is_page: Callable[[str], bool]) -> list[Block]:
    """Empty the open block, and return what it held."""
    pieces, links = block.pieces, block.links
    block.pieces, block.links, block.link_start = [], [], 0
    if not (text := "".join(pieces).strip()):
        return []
    texts = ["".join(pieces[start:end]).strip() for start, end, _ in links] if links else ()
    if not texts or has_more_letters(text, "".join(texts)):
        return [Block(block.slot, single_spaced(text), is_price=block.is_price)]
    # Links with only punctuation between them are a list, whose order doesn't matter.
    return [
        Block(block.slot, single_spaced(text), True, is_page(_href(link)), block.is_price)
        for text, (_, _, link) in zip(texts, links, strict=True)
        if text
    ]


def _holds_blocks(link: LexborNode) -> bool:
    child = link.first_child
    while child is not None and child.tag not in _CARD_PARTS:
        child = child.next
    return child is not None


def _href(link: LexborNode) -> str:
    return link.attributes.get("href") or ""


def _name(node: LexborNode, tag: str) -> str:
    attributes = node.attributes
    return attributes.get("class") or (attributes.get("id") if tag == "div" else None) or ""


def _file_name(media: LexborNode) -> str:
    """Return the name of the file that is shown, also through a proxy that resizes it.

    The folder and the query change with a CDN or a cache, while the picture stays.
    """
    attributes = media.attributes
    address = attributes.get("data-src") or attributes.get("src") or ""
    if address.startswith("data:"):  # It may be a preview of the file in srcset.
        address = "".join((attributes.get("srcset") or "").split()[:1]) or address
    path, _, query = address.partition("?")
    if query and media.tag == "img":  # An embedded player's query may name the page that it is on.
        values = (value.partition("?")[0] for _, value in parse_qsl(query[:2000]))
        path = next((one for one in values if "/" in one or is_asset(one, Kind.UNKNOWN)), path)
    return unquote(path).rpartition("/")[2]
