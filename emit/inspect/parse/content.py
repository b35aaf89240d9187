"""Finds the part of a page that holds its content, by HTML's landmarks or the owner's selectors."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from emit.inspect.parse.blocks import HEADINGS
from emit.inspect.parse.phrases import pattern
from logpipe.errors import UsageError, printable
from logpipe.settings.schema import Site

_MAIN = "main:not([hidden]), [role=main]"
_NOT_CONTENT = """
script, style, noscript, template, svg, nav, aside, footer, time, textarea, select, [hidden],
[aria-live],
[role]:is([role=navigation], [role=complementary], [role=contentinfo], [role=banner], [role=timer])
"""
_PAGE_HEADER = "body > header"
_LABELS = "h2, h3, h4, h5, h6, dt, th, legend, caption, summary, strong, b"
_MAX_LABEL_CHARS = 50
_MAX_VISITOR_LISTS, _MAX_VISITOR_LIST_CHARS = 5, 2000
# As whole words of a class or id. A wrapper such as "has-sidebar" holds the content itself.
_SURROUNDINGS = re.compile(
    r"(?:^|\s)(?:(?:left|right|site|page|main|primary|secondary|blog)[-_]?)?"
    r"(?:sidebar|side-bar|footer|menu|navbar|breadcrumbs?|widget-area|related|recommended|popular"
    r"|trending|random|ads?|advert|advertisement|banner|cookies?|wp-block-latest)"
    r"(?:[-_](?:left|right|[0-9]+|posts|articles|products|links|comments|notice|banner|slot|quote))?"
    r"(?:\s|$)",
    re.IGNORECASE,
)


class ParseOptions(NamedTuple):
    """The settings that affect how a site's pages are parsed."""

    details: tuple[str, ...] = ()  # see Site.wanted_details
    content: str = ""  # CSS selectors
    ignored: str = ""
    is_served: bool = False  # by the origin, which may generate pages, and not read from a file
    hosts: tuple[str, ...] = ()  # links to these stay on the site


def parse_options(site: Site) -> ParseOptions:
    """Return the site's options. Raise UsageError for a selector that is not CSS."""
    named = {"ContentSelector": site.content_selector, "IgnoreSelectors": site.ignore_selectors}
    for name, selector in named.items():
        if selector and not _is_css(selector.text):
            raise UsageError(
                f"{selector.place}: {name} is '{printable(selector.text, 200)}', not CSS "
                "selectors. Write them like: #content, div.article > p"
            )
    content, ignored = (one.text if one else "" for one in named.values())
    hosts = (site.url.host, *(host for host, _ in site.aliases))
    hosts += (site.origin.host,) if site.origin else ()
    return ParseOptions(site.wanted_details, content, ignored, hosts=hosts)


def _is_css(selectors: str) -> bool:
    try:
        LexborHTMLParser("<p>").css(selectors)
    except SelectolaxError:
        return False
    # The parser closes what is left open, which would hide a typing error.
    return all(selectors.count(left) == selectors.count(right) for left, right in ("[]", "()"))


class Content(NamedTuple):
    roots: list[LexborNode]
    skipped: dict[int, LexborNode]  # by `mem_id`: what is no content, with all that is in it
    matches_selector: bool  # whether ContentSelector chose the roots


def find_content(tree: LexborHTMLParser, options: ParseOptions) -> Content:
    """Return the nodes that hold the page's content, and those to skip within them.

    If ContentSelector matches nothing, the page is read as without it.
    """
    chosen = tree.css(options.content) if options.content else []
    marked = chosen or tree.css(_MAIN)
    roots = _outermost(marked) or ([tree.body] if tree.body else [])
    skipped = {
        node.mem_id: node
        for node in tree.css(_NOT_CONTENT if marked else f"{_NOT_CONTENT}, {_PAGE_HEADER}")
    }
    skipped.update((node.mem_id, node) for root in roots for node in _visitor_lists(root))
    if options.ignored:
        ignored = {node.mem_id: node for node in tree.css(options.ignored)}
        roots = [root for root in roots if root.mem_id not in ignored]
        skipped |= ignored
    return Content(roots, skipped, bool(chosen))


def _visitor_lists(root: LexborNode) -> Iterator[LexborNode]:
    """Yield each heading such as "Who is online", and what stands below it."""
    for label in islice(filter(_names_visitors, root.css(_LABELS)), _MAX_VISITOR_LISTS):
        node: LexborNode | None = label
        while node and node.parent and node.parent.mem_id != root.mem_id and _is_alone(node):
            node = node.parent  # The heading has a wrapper of its own.
        chars_left = _MAX_VISITOR_LIST_CHARS
        while node is not None and (chars_left := chars_left - len(node.text().strip())) >= 0:
            yield node
            node = None if node.next is None or node.next.tag in HEADINGS else node.next


def _names_visitors(label: LexborNode) -> bool:
    # Not all of its text, which for nested labels would take time in the square of their depth.
    text = "".join(one.text(deep=False) for one in (label, *label.iter())).strip()
    is_short = len(text) <= _MAX_LABEL_CHARS
    return is_short and pattern(r"<visitors_online>[\W\d]*").fullmatch(text) is not None


def _is_alone(node: LexborNode) -> bool:
    before, after = (
        (node.prev, node.prev and node.prev.prev),
        (node.next, node.next and node.next.next),
    )
    return all(one is None or one.is_empty_text_node for one in (*before, *after))


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    by_id = {node.mem_id: node for node in nodes}

    def is_nested(node: LexborNode) -> bool:
        parent = node.parent
        while parent is not None and parent.mem_id not in by_id:
            parent = parent.parent
        return parent is not None

    return [node for node in by_id.values() if not is_nested(node)]


def strip_to_article(tree: LexborHTMLParser, options: ParseOptions) -> LexborNode | None:
    """Return the first root, having removed from the tree what looks like its surroundings.

    This guesses by class names, which is good enough to choose a page's images or to spot a login
    form. It has no say in lastmod.
    """
    roots, skipped, _ = find_content(tree, options)
    if not roots:
        return None
    for node in roots[0].css("*"):
        is_around = node.tag in ("div", "section", "ul") and _is_around(node.attributes)
        if (is_around or node.mem_id in skipped) and node.mem_id != roots[0].mem_id:
            node.decompose(recursive=False)
    return roots[0]


def _is_around(attributes: dict[str, str | None]) -> bool:
    names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"
    # The cache would keep a long name.
    test = _names_surroundings if len(names) < 500 else _names_surroundings.__wrapped__
    return attributes.get("id") == "header" or test(names)


@lru_cache(maxsize=4096)
def _names_surroundings(names: str) -> bool:
    return _SURROUNDINGS.search(names) is not None
