"""Parses a page's bytes into its fingerprint, links and declarations. Pure."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, preprocess_input  # type: ignore[attr-defined]

from emit.inspect.parse.content import ParseOptions, find_content, strip_to_article
from emit.inspect.parse.extras import MAX_ALTERNATES, MAX_VIDEOS, Extras, read_extras
from emit.inspect.parse.fingerprint import (
    DATE_SLOT,
    TITLE_SLOT,
    Fingerprint,
    digest,
    signature_of,
    slot_of,
)
from emit.inspect.parse.languages import language_of
from emit.inspect.parse.limits import within_limits
from emit.inspect.parse.login import LOGIN_LINK, LOGIN_WORDS, only_offers_login
from emit.inspect.parse.measure import Fingerprinter, Text, fingerprint_document, single_spaced
from emit.inspect.parse.metadata import Declared, Metadata
from emit.inspect.parse.printed_date import printed_date
from emit.inspect.parse.similarity import Similarity, measure_similarity
from logpipe.files import MIB

MAX_PAGE_BYTES = 5 * MIB
# Where a page is cut depends on all its markup, so a longer menu would look like an edit at the
# end. A fixed number of blocks of its content does not.
MAX_BLOCKS_IF_CUT = 1000
_LINKS = """a[href], area[href], frame[src], iframe[src],
link[href]:is([rel~=next i], [rel~=prev i], [rel~=up i], [rel~=index i], [rel~=search i],
[rel~=author i], [rel~=copyright i], [rel~=license i], [rel~=help i], [hreflang]):not([type])"""
# Of each kind of address or name that is kept of a page.
MAX_LISTED, _MAX_LISTED_CHARS = 10_000, 1_000_000
_MAX_TITLE_CHARS = 2000
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i])"
_CHOSEN = "form:not([method=post i]) :is(select, input:not([type=hidden i], [type=submit i]))[name]"
_APP_ROOT = "body > [id]:empty, #root, #app, #__next, #__nuxt, app-root"
# A page with more text is not the empty shell of a single-page app.
_MAX_SHELL_CHARS = 100
_PASSWORD = "input[type=password i]"
# A page with a password field is a login wall if it has less text than this. The second limit
# applies if its title speaks of logging in.
_BARE_FORM_CHARS = 200
_TITLED_FORM_CHARS = 2000
_LOGIN_NOTE_CHARS = 300  # a heading and a sentence or two
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BY_DEFAULT = ParseOptions()


class Page(NamedTuple):
    """Everything that is read from one page or document."""

    signature: str  # the same for two URLs that show the same page
    fingerprint: Fingerprint
    canonicals: tuple[str, ...] = ()  # as written
    base: str | None = None
    noindex: bool = False
    refreshes_to: str | None = None
    is_login_wall: bool = False
    declared_at: int | None = None
    links: tuple[str, ...] = ()  # as written; those that may be followed
    extras: Extras | None = None
    printed_at: int | None = None
    misses_selector: bool = False  # ContentSelector is set, and matches nothing here
    is_all_ignored: bool = False  # IgnoreSelectors leaves only the title
    is_partial: bool = False  # it passes a limit, so some edits would not show
    # The rest only for a page that the origin has served.
    similarity: Similarity | None = None
    title: str = ""
    texts: Sequence[Text] = ()
    fields: frozenset[str] = frozenset()  # what a visitor can type or choose in its GET forms


def read_document(data: bytes) -> Page:
    key = digest(data)
    return Page(key, fingerprint_document(data), similarity=Similarity(key[:16]))


def read_html(
    data: bytes, url: str, charset: str | None = None, options: ParseOptions = _BY_DEFAULT
) -> Page:
    tree, is_cut = _parse(data, charset)
    declared = Declared()
    declared.read(tree)
    title = single_spaced(declared.title)[:_MAX_TITLE_CHARS]
    language = language_of(tree.root.attributes.get("lang") if tree.root else None)
    wants_links = ("links" in options.details or options.is_served) and not declared.nofollow
    links = _first_distinct(_links(tree)) if wants_links else ()
    metadata = Metadata(tree) if {*options.details} - {"links"} else None

    roots, skipped, matches_selector = find_content(tree, options)
    fingerprinter = (
        Fingerprinter(url, language, MAX_BLOCKS_IF_CUT) if is_cut else Fingerprinter(url, language)
    )
    fingerprinter.add(roots, skipped)
    fingerprint, texts = fingerprinter.finish(declared.title, declared.modified_at)
    slots = set(map(slot_of, fingerprint.values))
    page = Page(
        signature_of(fingerprint, _extent(fingerprinter) if is_cut else ""),
        fingerprint,
        canonicals=tuple(declared.canonicals[:MAX_LISTED]),
        base=declared.base,
        noindex=declared.noindex,
        refreshes_to=declared.refresh and declared.refresh.strip(),
        declared_at=declared.modified_at,
        links=links,
        misses_selector=bool(options.content) and not matches_selector,
        is_all_ignored=bool(options.ignored) and slots <= {TITLE_SLOT, DATE_SLOT},
        is_partial=is_cut or fingerprinter.is_full,
    )
    if options.is_served:
        has_form = any(map(_has_form, roots))
        similarity = measure_similarity(
            texts, fingerprint, url=url, title=title, language=language, has_form=has_form
        )
        is_shell = fingerprinter.chars <= _MAX_SHELL_CHARS and _is_shell(tree, has_text=bool(texts))
        names = ((node.attributes["name"] or "").lower() for node in tree.css(_CHOSEN))
        page = page._replace(
            similarity=similarity._replace(is_shell=is_shell),
            title=title,
            texts=texts,
            fields=frozenset(_first_distinct(names)),
        )

    # From here on the tree is cut down, so what needs the scripts comes first.
    tree.strip_tags(["script", "style"])
    printed_at = printed_date(tree.body.text(separator=" ") if tree.body else "", language)
    # Only a program, and not a static file, may show a login link in place of any page.
    is_short = options.is_served and fingerprinter.chars < _TITLED_FORM_CHARS
    may_be_login = bool(tree.css_first(_PASSWORD) or (is_short and tree.css_first(LOGIN_LINK)))
    article = strip_to_article(tree, options) if metadata or may_be_login else None
    return page._replace(
        printed_at=printed_at,
        is_login_wall=may_be_login and _is_login_wall(article, title, is_short=is_short),
        extras=_extras(metadata, article, options) if metadata else None,
    )


def _parse(data: bytes, charset: str | None) -> tuple[LexborHTMLParser, bool]:
    """Return the page's tree, and whether a limit has cut it short."""
    html = _as_utf8(data, charset)
    start = within_limits(html)
    # As a browser does. Without scripting, a tracking pixel in <noscript> would end the head.
    tree = LexborHTMLParser(start, scripting=True)
    return tree, len(start) < len(html) or len(data) >= MAX_PAGE_BYTES


def _as_utf8(data: bytes, charset: str | None) -> bytes:
    """Decode by the byte order mark, or else the header's `charset`, or else <meta charset>."""
    source: str | bytes = data
    # By Python's codecs. A browser's differ, as for ISO-8859-1, and would change fingerprints.
    if charset and not data.startswith(_BYTE_ORDER_MARKS):
        with suppress(LookupError, ValueError):  # An unknown charset is as good as none.
            source = data.decode(charset, "replace")
    html: bytes = preprocess_input(source, encoding=True)[0]
    return html


def _extent(fingerprinter: Fingerprinter) -> str:
    """Say how much was measured of a page that was cut: all blocks allowed, or up to the cut."""
    return f"{fingerprinter.chars}c" if fingerprinter.blocks_left else f"{MAX_BLOCKS_IF_CUT}b"


def _first_distinct(strings: Iterable[str]) -> tuple[str, ...]:
    """Return the first distinct strings, up to the limits on their count and length."""
    found: dict[str, None] = {}
    chars_left = _MAX_LISTED_CHARS
    for one in strings:
        if len(found) == MAX_LISTED:
            break
        if one and one not in found and len(one) <= chars_left:
            found[one] = None
            chars_left -= len(one)
    return tuple(found)


def _extras(metadata: Metadata, article: LexborNode | None, options: ParseOptions) -> Extras:
    extras = read_extras(metadata, article, options.details)
    # More than can be published, since some will be refused.
    return extras._replace(
        alternates=extras.alternates[: 10 * MAX_ALTERNATES],
        videos=extras.videos[: 10 * MAX_VIDEOS],
        images=_first_distinct(extras.images),
    )


def _is_shell(tree: LexborHTMLParser, *, has_text: bool) -> bool:
    """Whether a page with little text is one that a script fills in."""
    if tree.css_first("script") is None:
        return False
    return not has_text or tree.css_first(_APP_ROOT) is not None


def _has_form(root: LexborNode) -> bool:
    """Whether the content has a form to fill in, as opposed to a search box or a button."""
    return bool(root.css_first(f"textarea, {_PASSWORD}")) or len(root.css(_TYPED)) > 1


def _is_login_wall(article: LexborNode | None, title: str, *, is_short: bool) -> bool:
    """Whether the content is little more than a login form or, if `is_short`, a link to one."""
    if article is None:
        return False
    has_password = article.css_first(_PASSWORD) is not None
    offers_login = is_short and only_offers_login(article)
    chars = len(single_spaced(article.text(separator=" ")))
    most_chars = _TITLED_FORM_CHARS if LOGIN_WORDS.search(title) else _BARE_FORM_CHARS
    return (has_password and chars < most_chars) or (offers_login and chars < _LOGIN_NOTE_CHARS)


def _links(tree: LexborHTMLParser) -> Iterable[str]:
    for node in tree.css(_LINKS):
        attributes = node.attributes
        rel = attributes.get("rel")
        if not rel or {"nofollow", "ugc"}.isdisjoint(re.findall("[a-z]+", rel.lower())):
            yield (attributes.get("href") or attributes.get("src") or "").partition("#")[0]
