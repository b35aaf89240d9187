"""What a page's bytes say about it. Pure."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from emit.pages.content import Reading, find_content, strip_to_article
from emit.pages.extras import Extras, read_extras
from emit.pages.languages import language_of
from emit.pages.likeness import Likeness, measure_likeness
from emit.pages.model.marks import DATE_SLOT, TITLE_SLOT, Outline, digest, sign, slot_of
from emit.pages.model.outline import Text, outline_document, outline_page
from emit.pages.printed_date import printed_date
from emit.pages.statements import Statements
from logpipe.formats import times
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
_LINKS = """a[href], area[href], frame[src], iframe[src],
link[href]:is([rel~=next i], [rel~=prev i], [rel~=up i], [rel~=index i], [rel~=search i],
[rel~=author i], [rel~=copyright i], [rel~=license i], [rel~=help i], [hreflang]):not([type])"""
_MAX_LINKS = 10_000
_NAME_ATTRIBUTES = ("name", "property", "itemprop", "http-equiv")
_JSON_MODIFIED = re.compile(r'"dateModified"\s*:\s*"([^"]{8,40})"')
# After ten seconds or more, the page was meant to be read.
_REFRESH = re.compile(
    r"\s*[0-9](?:\.[0-9]*)?\s*[;,]\s*(?:url\s*=)?[\s'\"]*([^'\"]+)", re.IGNORECASE
)
_TYPED = "input:is(:not([type]), [type=text i], [type=email i], [type=tel i])"
_CHOSEN = "form:not([method=post i]) :is(select, input:not([type=hidden i], [type=submit i]))[name]"
_APP_ROOT = "body > [id]:empty, #root, #app, #__next, #__nuxt, app-root"
_MAX_SHELL_CHARS = 100
_LOGIN_WORDS = re.compile(
    r"\b(?:log|sign)[ -]?(?:in|on)\b|password|protected|members only|restricted", re.IGNORECASE
)
_PASSWORD = "input[type=password i]"
_BARE_FORM_CHARS = 200
_TITLED_FORM_CHARS = 2000
# Parsing takes time in the square of the depth: hours, for megabytes of tags that never close.
_MAX_DEPTH = 1000
_FEW_TAGS = 5000
# Any tag but those that need no end tag.
_NESTING_TAG = re.compile(
    rb"""<(/?)(?!(?:area|base|br|col|colgroup|d[dt]|embed|hr|img|input|li|link|meta|optgroup|option
    |p|param|r[pt]|source|t[dhr]|tbody|tfoot|thead|track|wbr)\b)[a-z][^<>]*+(?<!/)>""",
    re.IGNORECASE | re.VERBOSE,
)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BY_DEFAULT = Reading()


class Page(NamedTuple):
    signature: str  # the same for two URLs that show the same page
    outline: Outline
    canonicals: tuple[str, ...] = ()  # as written
    base: str | None = None
    noindex: bool = False
    refreshes_to: str | None = None
    is_login_form: bool = False
    declared_at: int | None = None
    links: tuple[str, ...] = ()  # as written; those that may be followed
    extras: Extras | None = None
    printed_at: int | None = None
    misses_selector: bool = False  # ContentSelector is set, and matches nothing here
    is_all_ignored: bool = False  # IgnoreSelectors leaves only the title
    # The rest only for a page that the origin has served.
    likeness: Likeness | None = None
    cited: frozenset[str] = frozenset()  # the links in its content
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
    source = data = _until_too_deep(data)
    if charset and not data.startswith(_BYTE_ORDER_MARKS):  # A mark overrules the header.
        with suppress(LookupError, ValueError):  # An unknown charset is as good as none.
            source = data.decode(charset, "replace")
    # As a browser does. Without scripting, a tracking pixel in <noscript> would end the head.
    tree = LexborHTMLParser(source, encoding=True, scripting=True)
    canonicals, dates = [], []
    base, title, noindex, nofollow, refresh = None, "", False, False, None
    for node in tree.css(_DECLARATIONS):
        tag, attributes = node.tag, node.attributes
        if tag == "link":
            # In the body it could be a visitor's comment; engines ignore it there too.
            if "canonical" in (attributes.get("rel") or "").lower() and _in_head(node):
                canonicals.append(attributes.get("href") or "")
        elif tag == "base":
            base = base or attributes.get("href")
        elif tag == "title":
            title = title or node.text()
        elif tag == "script":
            dates += _JSON_MODIFIED.findall(node.text())
        else:
            value = attributes.get("content") or attributes.get("datetime") or ""
            names = {n.strip().lower() for n in map(attributes.get, _NAME_ATTRIBUTES) if n}
            if names & {"robots", "googlebot", "bingbot"}:
                noindex = noindex or says_noindex(value, in_meta=True)
                nofollow = nofollow or says_nofollow(value, in_meta=True)
            elif names & _MODIFIED_NAMES:
                dates.append(value)
            elif "refresh" in names:
                refresh = refresh or _REFRESH.match(value)

    details = reading.details
    links = _links(tree) if ("links" in details or reading.is_served) and not nofollow else ()
    declared_at = next(filter(None, map(parse_date, dates)), None)
    language = language_of(tree.root.attributes.get("lang") if tree.root else None)
    roots, skipped, misses_selector = find_content(tree, reading)
    outline, texts = outline_page(
        roots, skipped, url=url, title=title, language=language, declared_at=declared_at
    )
    title, likeness, served = " ".join(title.split()), None, dict[str, Any]()
    if reading.is_served:
        has_form = any(_has_form(root) for root in roots)
        likeness = measure_likeness(
            texts, outline, url=url, title=title, language=language, has_form=has_form
        )._replace(is_shell=_is_shell(tree, texts))
        fields = frozenset((node.attributes["name"] or "").lower() for node in tree.css(_CHOSEN))
        served = {"cited": _cited(tree, roots), "title": title, "texts": texts, "fields": fields}
    # From here on the tree is cut down, so what needs the scripts comes first.
    stated = Statements(tree) if any(name != "links" for name in details) else None
    tree.strip_tags(["script", "style"])
    printed_at = printed_date(tree.body.text(separator=" "), language) if tree.body else None
    has_password = tree.css_first(_PASSWORD) is not None
    article = strip_to_article(tree, reading) if stated or has_password else None
    return Page(
        sign(outline),
        outline,
        tuple(canonicals),
        base,
        noindex,
        refresh[1].strip() if refresh else None,
        article is not None and _is_login_form(article, title),
        declared_at,
        links,
        read_extras(stated, article, details) if stated else None,
        printed_at,
        misses_selector,
        bool(reading.ignored) and {*map(slot_of, outline.values)} <= {TITLE_SLOT, DATE_SLOT},
        likeness,
    )._replace(**served)


def _has_form(root: LexborNode) -> bool:
    """Whether it has one to fill in, as opposed to a search box or a button."""
    return bool(root.css_first(f"textarea, {_PASSWORD}")) or len(root.css(_TYPED)) > 1


def _cited(tree: LexborHTMLParser, roots: list[LexborNode]) -> frozenset[str]:
    around = {node.mem_id for node in tree.css(":is(nav, aside, footer, body > header) a[href]")}
    links = (node for root in roots for node in root.css("a[href]") if node.mem_id not in around)
    return frozenset((node.attributes["href"] or "").partition("#")[0] for node in links)


def _is_shell(tree: LexborHTMLParser, texts: Sequence[Text]) -> bool:
    if len(texts) > _MAX_SHELL_CHARS or sum(len(one.text) for one in texts) > _MAX_SHELL_CHARS:
        return False
    return bool(tree.css_first("script") and (not texts or tree.css_first(_APP_ROOT)))


def _is_login_form(article: LexborNode, title: str) -> bool:
    limit = _TITLED_FORM_CHARS if _LOGIN_WORDS.search(title) else _BARE_FORM_CHARS
    text = " ".join(article.text(separator=" ").split())
    return article.css_first(_PASSWORD) is not None and len(text) < limit


def _links(tree: LexborHTMLParser) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for node in tree.css(_LINKS):
        attributes = node.attributes
        if {"nofollow", "ugc"}.isdisjoint(
            re.findall("[a-z]+", (attributes.get("rel") or "").lower())
        ):
            found[(attributes.get("href") or attributes.get("src") or "").partition("#")[0]] = None
    return tuple(filter(None, found))[:_MAX_LINKS]


def _until_too_deep(data: bytes) -> bytes:
    depth = 0
    if len(data) > 5 * _FEW_TAGS and data.count(b"<") > _FEW_TAGS:
        for tag in _NESTING_TAG.finditer(data):
            depth = max(0, depth - 1) if tag[1] else depth + 1
            if depth > _MAX_DEPTH:
                return data[: tag.start()]
    return data


def _in_head(node: LexborNode) -> bool:
    return node.parent is not None and node.parent.tag == "head"


def parse_date(text: str | None) -> int | None:
    """ISO 8601, or HTTP's notation."""
    if text:
        with suppress(ValueError, OverflowError):
            return times.iso(text.strip())
        with suppress(ValueError, OverflowError, TypeError):
            return times.iso(parsedate_to_datetime(text).isoformat())
    return None
