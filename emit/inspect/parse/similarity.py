"""Computes the keys by which a page is compared with other pages, to find duplicates. Pure."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote_plus

from emit.inspect.parse.fingerprint import Fingerprint, Measure, digest, measure_of, slot_of
from emit.inspect.parse.languages import calendar_words
from emit.inspect.parse.measure import Text
from emit.inspect.parse.phrases import pattern
from emit.inspect.parse.teasers import is_pager
from logpipe.rules.applications import is_later_page
from logpipe.rules.linear import compile_linear

_WORD = re.compile(r"[^\W\d_]+|\d+")
_LETTER = re.compile(r"[^\W\d_]")
_YEAR = "(?:1[6-9]|2[0-9])[0-9]{2}"
# A URL that ends in a date, or has one for a parameter.
_DATED = re.compile(
    rf"[/_-]{_YEAR}(?:[-/_]?[0-9]{{1,2}}){{0,2}}/?(?:\.\w+)?$|={_YEAR}(?![0-9]{{5}})"
)
_TIMING = r"[0-9](?:\.[0-9]+\s?m?s(?:ec[a-z]*)?|[0-9]{0,3}\s?ms)\b"
_ID = re.compile("[0-9][0-9a-f]{3}")
# A shorter text gets no key of that kind, since unrelated pages could share it.
_MIN_MAIN_TEXT_CHARS = 40
_MIN_BOILERPLATE_CHARS = 20
# The lengths of the main text for `is_mostly_main_text`, `is_stub` and `is_error`.
_MIN_ARTICLE_CHARS = 200
_MAX_STUB_CHARS = 100
_MAX_ERROR_CHARS = 500
_MAX_EMPTY_LISTING_CHARS = 250
_ERROR_NAMES = "|".join(
    [
        *(status.phrase for status in HTTPStatus if status >= 400),
        "(?:application|database|fatal|internal|server|system) error",
        "(?:establishing a )?database connection(?: error| failed)?",
        "an error (?:has )?occurred|something went wrong|(?:down for|under) maintenance",
    ]
)
_ERROR_HEADING = re.compile(rf"(?:error\W*)?(?:[45][0-9][0-9]\W*)?({_ERROR_NAMES})\W*", re.I)


class Similarity(NamedTuple):
    """Hashes of parts of a page, and traits that say how far equal hashes can be trusted."""

    text: str  # all of its text. Equal for two duplicates
    # Its heading and longest text. Equal for a page and its print view, or its review form.
    main_text_key: str | None = None
    main_text_slot: int = 0
    # Its text without its name. Equal for pages that have only a name: forms, empty listings.
    boilerplate_key: str | None = None
    has_unmeasured: bool = False  # text that its fingerprint leaves out: its URL, a date or an id
    is_shell: bool = False  # empty but for scripts, as a single-page app is
    is_mostly_main_text: bool = False  # a long text with little beside it, and no price
    is_stub: bool = False  # a sentence or two
    is_error: bool = False  # a short text under the name of an error
    names_itself: bool = False  # the last part of its URL is its heading, or an id in its text
    is_empty_listing: bool = False  # it says that it has no items, and little else
    # On a later page of a list: the slots that hold more than its heading and its pager.
    item_slots: frozenset[int] | None = None


def _text_key(texts: Sequence[Text], title: str) -> str:
    return _key([title, *(one.text for one in texts if not one.is_minor)])


def _longest_slot(texts: Sequence[Text]) -> tuple[int, int]:
    """Return the slot with the most text that is not links, and that text's length."""
    chars: Counter[int] = Counter()
    for one in texts:
        chars[one.slot] += 0 if one.is_link else len(one.text)
    return max(chars.items(), key=lambda item: item[1], default=(0, 0))


def body_key(texts: Sequence[Text], fingerprint: Fingerprint, url: str) -> str | None:
    """Hash what stays of a page when it gets another title and URL. None if that is too little.

    The longest text alone would not do, since it may be a shop's note on shipping.
    """
    slot, length = _longest_slot(texts)
    if length <= _MAX_STUB_CHARS:
        return None
    aside = set(map(slot_of, fingerprint.minor | fingerprint.outside))
    # Around the longest text, a template may repeat the page's name, or print a date.
    name = {*_words(unquote_plus(url)), *(w for t in texts if t.is_heading for w in _words(t.text))}
    others = [one for one in texts if not (one.slot == slot or one.slot in aside or one.is_link)]
    words = set(filter(str.isalpha, _distinct_words(others))) - name
    prices = (str(v) for key, v in fingerprint.values.items() if measure_of(key) == Measure.PRICE)
    return _key([*(one.text for one in texts if one.slot == slot), *words, *prices])


def measure_similarity(
    texts: Sequence[Text],
    fingerprint: Fingerprint,
    *,
    url: str,
    title: str,
    language: str,
    has_form: bool,
) -> Similarity:
    heading = next((one.text for one in texts if one.is_heading), title)
    slot, length = _longest_slot(texts)
    main = (one.text for one in texts if one.slot == slot)
    # A later page may repeat its list's introduction, or a thread's first post.
    is_later = is_later_page(url)
    has_main_text = length >= _MIN_MAIN_TEXT_CHARS and not is_later
    main_text_key = _key([heading, *main]) if has_main_text else None
    items = [one for one in texts if not (one.is_heading or one.is_minor or one.text in title)]
    outside = set(map(slot_of, fingerprint.outside))
    if _DATED.search(url):
        boilerplate_key = _calendar_boilerplate_key(texts, url, language)
    elif any(
        measure_of(k) == Measure.PRICE and slot_of(k) not in outside for k in fingerprint.values
    ):
        boilerplate_key = None  # A name and a price are a product.
    else:
        boilerplate_key = _boilerplate_key(texts, f"{title} {heading}", url if has_form else "")
    path = url.partition("?")[0]
    unmeasured = any(path in one.text or _ID.search(one.text) for one in texts if not one.is_link)
    shown = sum(len(one.text) for one in texts if not one.is_minor)
    error = _ERROR_HEADING.fullmatch(heading)
    return Similarity(
        *(_text_key(texts, title), main_text_key, slot, boilerplate_key, unmeasured),
        is_mostly_main_text=boilerplate_key is not None
        and length >= max(_MIN_ARTICLE_CHARS, shown / 2),
        is_stub=length <= _MAX_STUB_CHARS and all(o.is_minor or not o.is_link for o in texts),
        # An article about an error has its name in the URL too.
        is_error=bool(error and length <= _MAX_ERROR_CHARS and not repeats(url, error[1])),
        names_itself=_names_itself(path.rstrip("/").rpartition("/")[2], heading, texts),
        is_empty_listing=_is_empty_listing(texts, fingerprint),
        item_slots=frozenset(o.slot for o in items if not is_pager(o.text)) if is_later else None,
    )


def _is_empty_listing(texts: Sequence[Text], fingerprint: Fingerprint) -> bool:
    """Whether the page says "No posts found", and has no more than a line of other content."""
    aside = set(map(slot_of, fingerprint.minor | fingerprint.outside))
    own = [one for one in texts if one.slot not in aside]
    if sum(len(one.text) for one in own) > _MAX_EMPTY_LISTING_CHARS:
        return False
    # Further down, the words are those of one part, such as a photo's comments.
    first = [one for one in own if not (one.is_heading or one.is_link)][:2]
    return any(pattern(r"<empty_listing>\W*").fullmatch(one.text) for one in first)


def _names_itself(name: str, heading: str, texts: Sequence[Text]) -> bool:
    if _ID.search(name):
        return any(name in one.text for one in texts if not one.is_link)
    return bool(name) and _words(unquote_plus(name)) == _words(heading)


def _boilerplate_key(texts: Sequence[Text], names: str, url: str) -> str | None:
    """Hash the page's text without its title and heading. Return None if too little is left.

    `url` is given for a page with a form. A form may name its subject anywhere, so the URL's words
    are left out too.
    """
    # Blocks without a word are left out too, such as the ASCII art of a CAPTCHA.
    kept = [one.text for one in texts if one.text not in names and _WORD.search(one.text)]
    # The key includes the URL's last part, or short articles above a comment form would match.
    if action := re.sub("[0-9]+", "#", url.partition("?")[0].rstrip("/").rpartition("/")[2]):
        echoed = {*_words(unquote_plus(url)), *_words(names)}
        kept = [" ".join(word for word in _words(text) if word not in echoed) for text in kept]
    return (
        _key([action, *kept]) if action or sum(map(len, kept)) >= _MIN_BOILERPLATE_CHARS else None
    )


def _calendar_boilerplate_key(texts: Sequence[Text], url: str, language: str) -> str:
    """Hash the words of a page with a date in its URL, leaving out the calendar's own."""
    years = [int(year) for year in re.findall(_YEAR, url)]
    dates = calendar_words(language) | {str(year + step) for year in years for step in (-1, 0, 1)}
    words = {word.lstrip("0") for word in _distinct_words(texts)}
    asked = [int(number) for number in re.findall("(?<![0-9])[0-9]{1,2}(?![0-9])", url)]
    dates |= {str(number + step) for number in asked for step in (-1, 0, 1)}
    days = [str(day) for day in range(1, 32)]
    return _key(words - dates - (set(days) if words.issuperset(days[:28]) else set()))


def without_echo(texts: Sequence[Text], title: str, asked: str) -> list[str]:
    """Return the page's wording with `asked` masked, since a soft 404 may repeat it."""
    echo = " ".join(filter(_LETTER.match, _words(unquote_plus(asked))))
    wordings = (
        " ".join(filter(_LETTER.match, _words(text)))
        for text in (title, *(one.text for one in texts if not one.is_minor))
    )
    return sorted(f" {one} ".replace(f" {echo} ", " * ") for one in wordings)


def repeats(text: str, asked: str) -> bool:
    """Whether the text has the words of a part of a URL, in any spelling."""
    return f" {' '.join(_words(unquote_plus(asked)))} " in f" {' '.join(_words(text))} "


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _distinct_words(texts: Sequence[Text]) -> set[str]:
    # Most words repeat, and splitting at spaces is far quicker than the pattern.
    spaced = set(" ".join(one.text for one in texts).split())
    return set(_words(" ".join(spaced)))


def _key(texts: Iterable[str]) -> str:
    lines = without_timings("\n".join(texts)).split("\n")
    return digest("\n".join(sorted(lines)).encode(errors="replace"))[:16]


def without_timings(text: str) -> str:
    """Remove timings such as "0.12 s", which say how long the page took to make."""
    return bytes(compile_linear(_TIMING).sub(b"", text.encode(errors="replace"))).decode()
