"""Separates a block's wording from its numbers, and drops its dates, timestamps and tokens."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import NamedTuple

from emit.inspect.parse.fingerprint import Measure
from emit.inspect.parse.languages import is_currency
from emit.inspect.parse.phrases import pattern, phrase
from emit.inspect.parse.tickers import without_tickers

# A longer block is running text, where a number is part of what the author says.
_MAX_LABEL_CHARS = 80
# A word this long, with a digit in it, is taken for a token.
_MIN_TOKEN_CHARS = 16
_LOOK_BACK_CHARS = 64
_MAX_GAP_CHARS = 6  # between a date and its time, as in ", at "
# A longer block may have a million numbers, so together they count as one.
_MAX_LISTED_CHARS = 50_000
_TOKEN_CHARS = string.ascii_letters + "_-"

_OTHER_ASCII = bytes(byte for byte in range(128) if not chr(byte).isdigit())
_NO_NUMBERS = str.maketrans("", "", string.digits + ".,'")
_DIGIT = re.compile(r"\d")
_REST_OF_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
_UNTIL = phrase("until")
_HOURS = rf"\d\d?:\d\d(?:\s?(?:[ap]\.?m\.?|h|uhr))?\s?{_UNTIL}\s?\d\d?:\d\d(?!:)"
# An author names round times. A clock shows one at only four minutes of the hour.
_ROUND_TIME = re.compile(r"\d\d?:(?:00|15|30|45)(?!:)")
# Each pattern starts at a digit.
_NUMBER = re.compile(
    f"(?P<hours>{_HOURS})"
    + r"""| (?P<date>
        \d{4}[-/.]\d\d[-/.]\d\d(?:T[-+\d:.Z]+)? | \d\d?[-./]\d\d?[-./]\d{4}
      | \d{4}\s?[年년]\s?\d\d?\s?[月월]\s?\d\d?\s?[日일]
      | \d\d?(?:\.|st|nd|rd|th|er)?\s(?:de\s)?[^\s\d]{3,20}\s(?:de\s)?(?:19|20)\d\d\b
    ) | (?P<after_month> \d\d?(?:st|nd|rd|th)?,?\s(?:[\d:]{8}\s(?:[a-z]{3,4}\s)?)?(?:19|20)\d\d\b )
    | (?P<clock> \d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m\b)? | \d{10,}+(?:\.\d+)? )
    | (?P<plain> \d++(?:[.,']\d++|\s\d{3}\b)*+ )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DAY_AND_MONTH = re.compile(
    r"""(?<!\S)(?:(?:[^\s\d]{2,20},|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})\s)?
    (?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?\s)?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_AMOUNT = re.compile(r"[1-9][\d.,' ]*[.,]\d\d(?<!\.\d\.\d\d)(?<!\.\d\d\.\d\d)")
_WORD_AFTER = re.compile(r"\s?([^\W\d]{1,20})")
_WORD_BEFORE = re.compile(r"([^\W\d]{1,20})\s?([:\uff1a]?)\W{0,3}\Z")


class Number(NamedTuple):
    measure: Measure
    label: str  # the word that says what it counts
    digits: str


_Span = tuple[int, int, str]  # with the name of its group in _NUMBER, or "token"


def split_numbers(text: str, language: str, *, is_price: bool = False) -> tuple[str, list[Number]]:
    """Return the wording and the numbers of a text that has single spaces."""
    has_digit = _has_digit(text)
    text, tickers = without_tickers(text, language, has_digit=has_digit)
    numbers = [Number(Measure.TICKER, "", "")] * tickers
    if not has_digit:
        return text, numbers
    if len(text) > _MAX_LISTED_CHARS:
        stated = _without(text, (span for span in _spans(text) if span[2] != "plain"))
        return stated.translate(_NO_NUMBERS), [*numbers, Number(Measure.FIGURE, "", stated)]
    spans = list(_spans(text))
    return _without(text, spans), [*numbers, *_numbers(text, spans, is_price)]


def _without(text: str, spans: Iterable[_Span]) -> str:
    wording, done = StringIO(newline=""), 0
    for start, end, _ in spans:
        wording.write(text[done:start])
        done = end
    wording.write(text[done:])
    return wording.getvalue()


def _numbers(text: str, spans: Iterable[_Span], is_price: bool) -> Iterator[Number]:
    usual, done = Measure.COUNT if len(text) <= _MAX_LABEL_CHARS else Measure.FIGURE, 0
    date_end = -_LOOK_BACK_CHARS
    for start, end, kind in spans:
        if kind in ("date", "after_month"):
            date_end = end
        elif kind == "clock":
            if start - date_end > _MAX_GAP_CHARS and _is_stated_time(text, start):
                yield Number(Measure.TIME, "", text[start:end])
        elif kind != "token":
            before, digits = text[max(done, start - 30) : start], text[start:end]
            after = text[end : end + 22]
            if _has_currency(before, after) or _is_amount(text, digits, after, is_price=is_price):
                yield Number(Measure.PRICE, "", digits)
            else:
                measure = Measure.AMOUNT if _AMOUNT.fullmatch(digits) else usual
                yield Number(measure, _label(before, after), digits)
        done = end


def _is_stated_time(text: str, start: int) -> bool:
    """Whether a time of day is one that the author chose, and not a clock or a timestamp."""
    near = text[max(0, start - _LOOK_BACK_CHARS) : start + _LOOK_BACK_CHARS]
    return bool(_ROUND_TIME.match(text, start)) and not pattern(r"\b<timestamps>\b").search(near)


def _has_digit(text: str) -> bool:
    """Whether the text has a digit. Most has none, and bytes are quicker than a pattern."""
    rest = text.encode(errors="replace").translate(None, _OTHER_ASCII)
    return bool(rest) and _DIGIT.search(rest.decode()) is not None


def _spans(text: str) -> Iterator[_Span]:
    """Yield where each number, date, time or token is, and which of them it is."""
    done = 0
    while digit := _DIGIT.search(text, done):
        start, earliest = digit.start(), max(done, digit.start() - _LOOK_BACK_CHARS)
        found, rest = _NUMBER.match(text, start), _REST_OF_TOKEN.match(text, start)
        assert found and rest
        word_start = earliest + len(text[earliest:start].rstrip(_TOKEN_CHARS))
        if rest.end() - word_start >= _MIN_TOKEN_CHARS and rest.end() >= found.end():
            yield word_start, (done := rest.end()), "token"
            continue
        if found.lastgroup in ("date", "after_month"):
            names = _DAY_AND_MONTH.search(text, earliest, start)
            start = names.start() if names else start
        yield start, (done := found.end()), found.lastgroup or ""


def _has_currency(before: str, after: str) -> bool:
    before, after = before.rstrip(), after.lstrip()
    for symbol in before[-1:] + after[:1]:
        if symbol in "円元원" or unicodedata.category(symbol) == "Sc":
            return True
    return any(code.isupper() and is_currency(code) for code in (before[-3:], after[:3]))


def _is_amount(text: str, digits: str, after: str, *, is_price: bool) -> bool:
    """Whether a number without a currency is a price.

    Among words, "1.23" may be seconds or stars, and a price's box may hold "3 left".
    """
    has_cents = _AMOUNT.fullmatch(digits) is not None
    return (has_cents or not _WORD_AFTER.match(after)) if is_price else has_cents and text == digits


def _label(before: str, after: str) -> str:
    """Return the word beside a number that says what it counts."""
    right = _WORD_AFTER.match(after)
    if right and ":" not in before and "\uff1a" not in before:  # It spares the slow search.
        return right[1]
    left = _WORD_BEFORE.search(before)
    if left and (left[2] or not right):
        return left[1]
    return right[1] if right else ""
