"""Reads the dates that a page declares for itself, in meta tags, JSON-LD or microdata. Pure."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from emit.core.dates import parse_date
from emit.inspect.parse.metadata import Metadata, Thing, listed

_META_NAMES = {
    "dateModified": (
        *("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified"),
        *("dc.date.modified", "last-modified"),
    ),
    "datePublished": ("article:published_time", "datepublished", "dcterms.issued"),
}
# The endings of the types that are the page itself. A book's or a shop's dates are not its page's.
_PAGE_TYPES = ("Page", "Article", "Posting", "Report", "Recipe", "HowTo", "Question", "Guide")
_MAX_MICRODATA = 100


class DeclaredDates(NamedTuple):
    modified_at: int | None
    published_at: int | None


def declared_dates(tree: LexborHTMLParser, metadata: Metadata, paths: set[str]) -> DeclaredDates:
    """`paths` are the page's own addresses: that of the request, and its canonicals."""
    own = {_path(one) for one in paths}
    things = [thing for thing in metadata.things if _is_about_page(thing, metadata, own)]
    has_microdata = tree.css_first("[itemprop]") is not None

    def date(name: str) -> int | None:
        # An article's date is better than that of the WebPage around it.
        by_kind: dict[bool, list[str]] = {False: [], True: []}
        for thing in things:
            by_kind[_has_type(thing, ("Page",))].append(metadata.value(thing, name))
        microdata = _microdata(tree, name) if has_microdata else ()
        sources = ([metadata.meta(*_META_NAMES[name])], *by_kind.values(), microdata)
        found = ({*map(parse_date, texts)} - {None} for texts in sources)
        # Several dates are those of a list's items.
        return next((dates.pop() for dates in found if len(dates) == 1), None)

    return DeclaredDates(*map(date, _META_NAMES))


def _has_type(thing: Thing, endings: tuple[str, ...]) -> bool:
    return any(isinstance(t, str) and t.endswith(endings) for t in listed(thing.get("@type")))


def _is_about_page(thing: Thing, metadata: Metadata, own: set[str]) -> bool:
    named = metadata.value(thing, "url") or metadata.value(thing, "mainEntityOfPage", "@id")
    # An @id such as "/#webpage" or "/?p=12" names no other page.
    path = _path(named) if named else _path(metadata.value(thing, "@id")) or None
    is_own = path is None or path in own or not (named or path.startswith("/"))
    return is_own and (_has_type(thing, _PAGE_TYPES) or "@type" not in thing)


def _path(address: str) -> str:
    try:
        return unquote(urlsplit(address.strip()).path).rstrip("/").lower()
    except ValueError:
        return address


def _microdata(tree: LexborHTMLParser, name: str) -> Iterator[str]:
    selector = f"[itemprop~={name}]"
    beside = {node.mem_id for node in tree.css(f"aside {selector}, nav {selector}")}
    for node in tree.css(selector)[:_MAX_MICRODATA]:
        types = _item_types(node)
        if node.mem_id not in beside and (not types or any(t.endswith(_PAGE_TYPES) for t in types)):
            yield node.attributes.get("content") or node.attributes.get("datetime") or ""


def _item_types(node: LexborNode | None) -> list[str]:
    """Return the types of the item that the property belongs to."""
    while node is not None and node.is_element_node and "itemscope" not in node.attributes:
        node = node.parent
    is_item = node is not None and node.is_element_node
    return (node.attributes.get("itemtype") or "").split() if node and is_item else []
