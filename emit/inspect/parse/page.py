"""What a page's bytes say about it. Pure."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, preprocess_input  # type: ignore[attr-defined]

from emit.inspect.parse.content import BY_SELECTOR, Reading, find_content, strip_to_article
from emit.inspect.parse.declared import Declared
from emit.inspect.parse.extras import MAX_ALTERNATES, MAX_VIDEOS, Extras, read_extras
from emit.inspect.parse.fingerprint import DATE_SLOT, TITLE_SLOT, Outline, digest, sign, slot_of
from emit.inspect.parse.languages import language_of
from emit.inspect.parse.login import LOGIN_LINK, LOGIN_WORDS, only_offers_login
from emit.inspect.parse.measure import Meter, Text, outline_document
from emit.inspect.parse.pieces import MAX_PAGE_BYTES, Piece, parse_in_pieces, until_too_deep
from emit.inspect.parse.printed_date import printed_date
from emit.inspect.parse.similarity import Likeness, measure_likeness
from emit.inspect.parse.statements import Statements
from emit.inspect.parse.wording import single_spaced

_LINKS = """a[href], area[href], frame[src], iframe[src],
link[href]:is([rel~=next i], [rel~=prev i], [rel~=up i], [rel~=index i], [rel~=search i],
[rel~=author i], [rel~=copyright i], [rel~=license i], [rel~=help i], [hreflang]):not([type])"""
# Of each kind of address or name that is kept of a page.
MAX_LISTED, _MAX_LISTED_CHARS = 10_000, 1_000_000
_MAX_TITLE_CHARS = 2000
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i])"
_CHOSEN = "form:not([method=post i]) :is(select, input:not([type=hidden i], [type=submit i]))[name]"
_APP_ROOT = "body > [id]:empty, #root, #app, #__next, #__nuxt, app-root"
_MAX_SHELL_CHARS = 100
_PASSWORD = "input[type=password i]"
_BARE_FORM_CHARS = 200
_TITLED_FORM_CHARS = 2000
_LOGIN_NOTE_CHARS = 300  # a heading and a sentence or two
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BY_DEFAULT = Reading()


class Page(NamedTuple):
    signature: str  # the same for two URLs that show the same page
    outline: Outline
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
    likeness: Likeness | None = None
    title: str = ""
    texts: Sequence[Text] = ()
    fields: frozenset[str] = frozenset()  # what a visitor can type or choose in its GET forms


def read_document(data: bytes) -> Page:
    key = digest(data)
    return Page(key, outline_document(data), likeness=Likeness(key[:16]))


def read_html(
    data: bytes, url: str, charset: str | None = None, reading: Reading = _BY_DEFAULT
) -> Page:
    source: str | bytes
    size = len(data)
    source = data = until_too_deep(data)
    is_cut = len(data) < size or size >= MAX_PAGE_BYTES
    if charset and not data.startswith(_BYTE_ORDER_MARKS):  # A mark overrules the header.
        with suppress(LookupError, ValueError):  # An unknown charset is as good as none.
            source = data.decode(charset, "replace")
    source = html = preprocess_input(source, encoding=True)[0]
    reader = _Reader(url, reading)
    for piece in parse_in_pieces(html):
        reader.read(piece)
        is_cut = is_cut or piece.omits_rest
        del piece  # Or two trees would be in memory.
    return reader.page(is_cut=is_cut)


class _Listed:
    """The first distinct strings, as many as there is room for."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}
        self._room_chars = _MAX_LISTED_CHARS

    def add(self, strings: Iterable[str]) -> None:
        for one in strings:
            if len(self.found) == MAX_LISTED:
                return
            if one and one not in self.found and len(one) <= self._room_chars:
                self.found[one] = None
                self._room_chars -= len(one)


class _Content:
    """What is gathered from a page's content."""

    def __init__(self, meter: Meter, found_by: int) -> None:
        self.meter, self.found_by = meter, found_by
        self.images = _Listed()
        self.has_form = self.has_password = self.offers_login = False
        self.article_chars = 0


class _Reader:
    """Gathers what the pieces of one page say, and keeps none of their trees."""

    def __init__(self, url: str, reading: Reading) -> None:
        self._url, self._reading, self._language = url, reading, ""
        self._declared, self._links, self._fields = Declared(), _Listed(), _Listed()
        self._content: _Content | None = None
        self._stated: Statements | None = None
        self._extras: Extras | None = None
        self._printed: list[str] = []
        self._has_script = self._has_app_root = False

    def read(self, piece: Piece) -> None:
        tree, reading = piece.tree, self._reading
        self._declared.read(tree)
        if ("links" in reading.details or reading.is_served) and not self._declared.nofollow:
            self._links.add(_links(tree))
        roots, skipped, found_by = find_content(tree, reading)
        if self._content is None:
            self._language = language_of(tree.root.attributes.get("lang") if tree.root else None)
            self._stated = Statements(tree) if {*reading.details} - {"links"} else None
        # A <main> in a later piece shows that all before it was no content.
        if self._content is None or found_by > self._content.found_by:
            self._content = _Content(Meter(self._url, self._language), found_by)
        content = self._content
        if is_content := found_by == content.found_by:
            content.meter.add(piece, roots, skipped)
        if reading.is_served:
            self._read_served(tree, content, roots if is_content else [])
        if self._stated:
            self._stated.add_scripts(tree)
        # From here on the tree is cut down, so what needs the scripts comes first.
        tree.strip_tags(["script", "style"])
        self._printed += [tree.body.text(separator=" ")] if tree.body else []
        may_be_login = not piece.is_whole or tree.css_first(_PASSWORD) is not None
        # A file is its author's own, but a program may show this in place of any page.
        is_short = reading.is_served and content.meter.chars < _TITLED_FORM_CHARS
        may_be_login = may_be_login or (is_short and tree.css_first(LOGIN_LINK) is not None)
        is_wanted = self._stated or (may_be_login and content.article_chars < _TITLED_FORM_CHARS)
        article = strip_to_article(tree, reading) if is_content and is_wanted else None
        if article is not None and may_be_login:
            content.has_password = content.has_password or article.css_first(_PASSWORD) is not None
            content.offers_login = is_short and only_offers_login(article)
            content.article_chars += len(single_spaced(article.text(separator=" ")))
        if self._stated:
            self._add_extras(read_extras(self._stated, article, reading.details), content)

    def _read_served(
        self, tree: LexborHTMLParser, content: _Content, roots: list[LexborNode]
    ) -> None:
        content.has_form = content.has_form or any(_has_form(root) for root in roots)
        self._fields.add((node.attributes["name"] or "").lower() for node in tree.css(_CHOSEN))
        self._has_script = self._has_script or tree.css_first("script") is not None
        if self._has_script and not self._has_app_root and content.meter.chars <= _MAX_SHELL_CHARS:
            self._has_app_root = tree.css_first(_APP_ROOT) is not None

    def _add_extras(self, new: Extras, content: _Content) -> None:
        content.images.add(new.images)
        videos = dict.fromkeys((*self._extras.videos, *new.videos)) if self._extras else new.videos
        # More than can be published, since some will be refused.
        self._extras = new._replace(
            alternates=new.alternates[: 10 * MAX_ALTERNATES],
            videos=tuple(videos)[: 10 * MAX_VIDEOS],
            images=tuple(content.images.found),
        )

    def page(self, *, is_cut: bool) -> Page:
        declared, content, reading = self._declared, self._content, self._reading
        assert content
        printed_at = printed_date(" ".join(self._printed), self._language)
        self._printed.clear()
        outline, texts = content.meter.finish(declared.title, declared.modified_at)
        title = single_spaced(declared.title)[:_MAX_TITLE_CHARS]
        page = Page(
            sign(outline),
            outline,
            tuple(declared.canonicals[:MAX_LISTED]),
            declared.base,
            declared.noindex,
            declared.refresh and declared.refresh.strip(),
            _is_login_wall(content, title),
            declared.modified_at,
            () if declared.nofollow else tuple(self._links.found),
            self._extras,
            printed_at,
            bool(reading.content) and content.found_by != BY_SELECTOR,
            bool(reading.ignored) and {*map(slot_of, outline.values)} <= {TITLE_SLOT, DATE_SLOT},
            is_cut or content.meter.is_full,
        )
        if not reading.is_served:
            return page
        url, language = self._url, self._language
        likeness = measure_likeness(
            texts, outline, url=url, title=title, language=language, has_form=content.has_form
        )
        is_bare = content.meter.chars <= _MAX_SHELL_CHARS and (not texts or self._has_app_root)
        return page._replace(
            likeness=likeness._replace(is_shell=self._has_script and is_bare),
            title=title,
            texts=texts,
            fields=frozenset(self._fields.found),
        )


def _has_form(root: LexborNode) -> bool:
    """Whether it has one to fill in, as opposed to a search box or a button."""
    return bool(root.css_first(f"textarea, {_PASSWORD}")) or len(root.css(_TYPED)) > 1


def _is_login_wall(content: _Content, title: str) -> bool:
    most_chars = _TITLED_FORM_CHARS if LOGIN_WORDS.search(title) else _BARE_FORM_CHARS
    is_form = content.has_password and content.article_chars < most_chars
    return is_form or (content.offers_login and content.article_chars < _LOGIN_NOTE_CHARS)


def _links(tree: LexborHTMLParser) -> Iterable[str]:
    for node in tree.css(_LINKS):
        attributes = node.attributes
        rel = attributes.get("rel")
        if not rel or {"nofollow", "ugc"}.isdisjoint(re.findall("[a-z]+", rel.lower())):
            yield (attributes.get("href") or attributes.get("src") or "").partition("#")[0]
