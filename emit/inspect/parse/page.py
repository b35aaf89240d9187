"""Parses a page's bytes into its fingerprint, links and declarations. Pure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from emit.inspect.parse.blocks import Block, Slots, walk
from emit.inspect.parse.content import Content, ParseOptions, find_content, strip_to_article
from emit.inspect.parse.encoding import as_requested, decode_page
from emit.inspect.parse.excerpts import Excerpts, read_excerpts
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
from emit.inspect.parse.measure import Fingerprinter, Text, fingerprint_document
from emit.inspect.parse.metadata import Metadata
from emit.inspect.parse.page_dates import declared_dates
from emit.inspect.parse.pdf import is_pdf, without_build_stamps
from emit.inspect.parse.phrases import pattern
from emit.inspect.parse.printed_date import printed_date
from emit.inspect.parse.similarity import Similarity, body_key, measure_similarity
from emit.inspect.parse.streaming import place_streamed_content
from emit.inspect.parse.text import single_spaced
from logpipe.files import MIB
from logpipe.rules.applications import is_later_page
from logpipe.rules.content import Kind, is_asset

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
_MAX_FEEDS, _MAX_LANGUAGE_CHARS = 3, 35
_MIN_NAME_CHARS = 4  # A shorter heading is found inside other words.
_ADDRESS = re.compile(
    r"\s*(?:(?:https?:)?//(?P<host>[^/:?#]*)[^/?#]*|[a-z][a-z+.-]*:(?P<app>))?", re.I
)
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
    published_at: int | None = None
    feeds: tuple[str, ...] = ()  # as written, with any sitemap that it links to
    excerpts: Excerpts = Excerpts()
    misses_selector: bool = False  # ContentSelector is set, and matches nothing here
    is_all_ignored: bool = False  # IgnoreSelectors leaves only the title
    is_partial: bool = False  # it passes a limit, so some edits would not show
    body_key: str | None = None
    # The rest only for a page that the origin has served.
    similarity: Similarity | None = None
    title: str = ""
    texts: Sequence[Text] = ()
    fields: frozenset[str] = frozenset()  # what a visitor can type or choose in its GET forms
    language: str = ""  # as it is declared
    alternates: tuple[tuple[str, str], ...] = ()  # hreflang and address
    amp_version: str | None = None
    next_page: str | None = None


def read_document(data: bytes) -> Page:
    data = without_build_stamps(data) if is_pdf(data) else data
    key = digest(data)
    return Page(key, fingerprint_document(data), similarity=Similarity(key[:16]))


def read_html(
    data: bytes, url: str, charset: str | None = None, options: ParseOptions = _BY_DEFAULT
) -> Page:
    text, encoding = decode_page(data, charset)
    tree, is_cut = _parse(text.encode(errors="replace"))
    del text
    is_cut, spelled = (
        is_cut or len(data) >= MAX_PAGE_BYTES,
        partial(as_requested, encoding=encoding),
    )
    metadata = Metadata(tree)  # Before streamed tags are moved in among the content.
    place_streamed_content(tree)
    title = single_spaced(metadata.title)[:_MAX_TITLE_CHARS]
    language = language_of(metadata.language)
    dates = declared_dates(tree, metadata, {url, *metadata.canonicals})
    wants_links = ("links" in options.details or options.is_served) and not metadata.nofollow
    links = _first_distinct(map(spelled, _links(tree))) if wants_links else ()
    is_paged = options.is_served and any(map(is_later_page, links))

    content, slots = find_content(tree, options), Slots()
    is_whole_body = any(root.tag == "body" for root in content.roots)
    fingerprinter = Fingerprinter(slots, url, language, _own_name(content, title, is_whole_body))
    most_blocks = MAX_BLOCKS_IF_CUT if is_cut else None
    fingerprinter.add(islice(_blocks(content, slots, url, options), most_blocks))
    fingerprint, texts = fingerprinter.finish(
        metadata.title, dates.modified_at, is_whole_body=is_whole_body, is_paged=is_paged
    )
    measured = set(map(slot_of, fingerprint.values))
    root_tag = next((root.tag or "" for root in content.roots), "")
    page = Page(
        signature_of(fingerprint, _extent(fingerprinter) if is_cut else ""),
        fingerprint,
        canonicals=tuple(map(spelled, metadata.canonicals[:MAX_LISTED])),
        base=metadata.base,
        noindex=metadata.noindex,
        refreshes_to=metadata.refresh and spelled(metadata.refresh),
        declared_at=dates.modified_at,
        published_at=dates.published_at,
        links=links,
        feeds=tuple(metadata.feeds[:_MAX_FEEDS]),
        excerpts=read_excerpts(fingerprinter.blocks, slots, title, root_tag),
        misses_selector=bool(options.content) and not content.matches_selector,
        is_all_ignored=bool(options.ignored) and measured <= {TITLE_SLOT, DATE_SLOT},
        is_partial=is_cut or fingerprinter.is_full,
        body_key=body_key(texts, fingerprint, url),
    )
    if options.is_served:
        has_form = any(map(_has_form, content.roots))
        similarity = measure_similarity(
            texts, fingerprint, url=url, title=title, language=language, has_form=has_form
        )
        is_shell = fingerprinter.chars <= _MAX_SHELL_CHARS and _is_shell(tree, has_text=bool(texts))
        names = ((node.attributes["name"] or "").lower() for node in tree.css(_CHOSEN))
        following = tree.css_first(":is(a, link)[rel~=next i][href]")
        page = page._replace(
            similarity=similarity._replace(is_shell=is_shell),
            title=title,
            texts=texts,
            language=metadata.language.strip()[:_MAX_LANGUAGE_CHARS],
            fields=frozenset(_first_distinct(names)),
            alternates=tuple((c, spelled(to)) for c, to in metadata.alternates[:MAX_ALTERNATES]),
            amp_version=metadata.amp_version and spelled(metadata.amp_version),
            next_page=following.attributes["href"] if following else None,
        )

    # From here on the tree is cut down, so what needs the scripts comes first.
    tree.strip_tags(["script", "style"])
    printed_at = printed_date(tree.body, language) if tree.body else None
    # Only a program, and not a static file, may show a login link in place of any page.
    is_short = options.is_served and fingerprinter.chars < _TITLED_FORM_CHARS
    may_be_login = bool(tree.css_first(_PASSWORD) or (is_short and tree.css_first(LOGIN_LINK)))
    wants_extras = bool({*options.details} - {"links"})
    article = strip_to_article(tree, options) if wants_extras or may_be_login else None
    return page._replace(
        printed_at=printed_at,
        is_login_wall=may_be_login and _is_login_wall(article, title, is_short=is_short),
        extras=_extras(metadata, article, options) if wants_extras else None,
    )


def _parse(html: bytes) -> tuple[LexborHTMLParser, bool]:
    """Return the tree of a page in UTF-8, and whether a limit has cut it short."""
    start = within_limits(html)
    # As a browser does. Without scripting, a tracking pixel in <noscript> would end the head.
    return LexborHTMLParser(start, scripting=True), len(start) < len(html)


def _blocks(content: Content, slots: Slots, url: str, options: ParseOptions) -> Iterator[Block]:
    leads_away = cache(partial(_is_another_page, url=url, hosts=options.hosts))

    def is_page(href: str) -> bool:
        return leads_away(href.partition("#")[0])

    return chain.from_iterable(walk(one, content.skipped, slots, is_page) for one in content.roots)


def _own_name(content: Content, title: str, is_whole_body: bool) -> str:
    """Return the page's heading, unless that may be the site's name."""
    heading = next(filter(None, (root.css_first("h1") for root in content.roots)), None)
    name = single_spaced(heading.text()) if heading else ""
    is_own = title.startswith(name) or not is_whole_body
    return name if is_own and len(name) >= _MIN_NAME_CHARS else ""


def _is_another_page(href: str, url: str, hosts: Sequence[str]) -> bool:
    """Whether a link leads to a page of the site, other than the one at `url` or a person's."""
    start = _ADDRESS.match(href)
    if not start or start["app"] is not None or (start["host"] and start["host"] not in hosts):
        return False
    target = href[start.end() :]
    if target[:1] not in ("", "/") and not start["host"]:
        with suppress(ValueError):
            target = urljoin(url, target)
    path = target.partition("?")[0]
    is_same = not target or target.rstrip("/") == url.rstrip("/")
    return not (is_same or is_asset(path, Kind.UNKNOWN) or pattern("<profile_path>").search(path))


def _extent(fingerprinter: Fingerprinter) -> str:
    """Say how much was measured of a page that was cut: all blocks allowed, or up to the cut."""
    is_whole = fingerprinter.block_count < MAX_BLOCKS_IF_CUT
    return f"{fingerprinter.chars}c" if is_whole else f"{MAX_BLOCKS_IF_CUT}b"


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
