"""A hash of what a page says, blind to what changes without the page having changed.

It errs towards missing an edit: a lastmod that is late costs less than one that is false.
"""

import re
import string
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

# Raise it with any change here: signatures of different versions are not compared.
VERSION = 2

_AROUND_CONTENT = """
script, style, noscript, template, nav, aside, footer, time, textarea, select, [hidden],
[aria-live],
[role]:is([role=navigation], [role=complementary], [role=contentinfo], [role=banner], [role=timer])
"""
# As whole words of a class or id. A wrapper such as "has-sidebar" holds the content itself.
_CHROME_NAME = re.compile(
    r"(?:^|\s)(?:(?:left|right|site|page|main|primary|secondary|blog)[-_]?)?"
    r"(?:sidebar|side-bar|footer|menu|navbar|breadcrumbs?|widget-area|related|recommended|popular"
    r"|trending|random|ads?|advert|advertisement|banner|cookies?|clock|countdown|counter|views"
    r"|wp-block-latest)"
    r"(?:[-_](?:left|right|[0-9]+|posts|articles|products|links|comments|notice|banner|slot|quote))?"
    r"(?:\s|$)",
    re.IGNORECASE,
)
# These patterns start at a digit, and read UTF-8: both make them several times faster.
_CLOCK = re.compile(
    rb"""(?P<date>
        \d{4}[-/]\d\d[-/]\d\d(?:T[-+\d:.Z]+)? | \d\d?[-./]\d\d?[-./]\d{4}
      | \d\d?(?:\.|st|nd|rd|th)?\s++(?:de\s)?[^\s\d]{3,20}\s++(?:de\s)?(?:19|20)\d\d\b
    ) | (?P<after_month> \d\d?(?:st|nd|rd|th)?,?\s++(?:[\d:]{8}\s(?:[a-z]{3,4}\s)?)?(?:19|20)\d\d\b)
      | \d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m\b)?
      | \d++\s++(?:second|sec|minute|min|hour|day|week|month|year)s?\s++ago
      | \d++\.\d++\s?(?:ms|s|secs?|seconds)\b
      | \d[\d,.]{0,14}+\s++(?:view|visitor|hit|quer(?:y|ie)|user(?=s?\s++online))s?\b
      | \d{10,}+(?:\.\d+)?(?![\w-])
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DAY_AND_MONTH = re.compile(
    rb"""(?<!\S)(?:(?:[^\s\d]{2,20},|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})\s++)?
    (?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?\s++)?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOK_BACK_BYTES = 64
# A word this long, with a digit in it, is taken for a token.
_MIN_TOKEN_BYTES = 16
_WORD_BYTES = (string.ascii_letters + "_-").encode()
_REST_OF_WORD = re.compile(rb"[\w-]+")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")


def content_of(tree: LexborHTMLParser) -> LexborNode | None:
    """The page's main content. Removes all else that is inside it from the tree."""
    marked = tree.css_first("main:not([hidden]), [role=main]")
    content = marked or tree.body
    if content is None:
        return None
    chrome = content.css(_AROUND_CONTENT + ("" if marked else ", body > header, #header"))
    for block in content.css("div, section, ul, span[id], p[id]"):
        attributes = block.attributes
        if attributes and _is_chrome(attributes.get("class"), attributes.get("id")):
            chrome.append(block)
    for node in chrome:
        if node.mem_id != content.mem_id:  # Comparing nodes would serialise them.
            node.decompose(recursive=False)
    return content


@lru_cache(maxsize=4096)
def _is_chrome(classes: str | None, name: str | None) -> bool:
    return _CHROME_NAME.search(f"{classes or ''} {name or ''}") is not None


def sign_page(title: str, text: str, images: list[str], url: str) -> str:
    text = f"{title} {text}"
    # A catch-all page may echo the address that it was asked for.
    path = url.partition("?")[0]
    if len(path) > 1:
        for spelling in dict.fromkeys((path, unquote(path))):
            text = text.replace(spelling, "")
    sources = " ".join(source.partition("?")[0] for source in images)
    text = f"{text} {sources}".replace("\xa0", " ").replace("\u202f", " ")
    steady = _without_clocks_and_tokens(text.encode(errors="replace"))
    return sign_bytes(steady.translate(None, string.whitespace.encode()))


def sign_bytes(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def _without_clocks_and_tokens(text: bytes) -> bytes:
    digits = text.translate(_DIGITS_AS_ZERO)
    kept, done, end = [], 0, 0
    while (start := digits.find(b"0", end)) >= 0:
        end = word.end() if (word := _REST_OF_WORD.match(text, start)) else start + 1
        earliest = max(done, start - _LOOK_BACK_BYTES)
        if (clock := _CLOCK.match(text, start)) and clock.end() >= end:
            end = clock.end()
            if clock.lastgroup and (names := _DAY_AND_MONTH.search(text, earliest, start)):
                start = names.start()
        else:
            start = earliest + len(text[earliest:start].rstrip(_WORD_BYTES))
            if end - start < _MIN_TOKEN_BYTES:
                continue
        kept.append(text[done:start])
        done = end
    return b"".join([*kept, text[done:]])
