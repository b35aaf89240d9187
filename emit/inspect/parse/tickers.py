"""Removes the phrases that change by themselves: ages, counters and who is online. Pure."""

import re
from functools import lru_cache

from emit.inspect.parse.languages import age_shapes
from emit.inspect.parse.phrases import pattern, phrase

# "3 days ago" is looked for in a block up to the first length. The other forms are ordinary words
# in running text, so they are looked for only in a line up to the second.
_MAX_BLOCK_CHARS, _MAX_LINE_CHARS = 300, 80
# Larger units may come first: "2 days, 3 hours ago".
_NUMBER = r"(?:\d{1,3} ?[^\W\d]{1,12},? (?:\w{1,3} )?){0,2}\d{1,3}"
_COUNT = r"(?<![\d.,$€£¥])\d[\d.,]{0,12} ?[km]?"
_COUNTER = rf"{_COUNT} ?<counters>\b|\b<counters> ?[:(] ?{_COUNT}\b\)?"
# Alone, or between the dots of a byline. In "Bake for 2h" it is what the author says.
_SHORT_AGE = (
    r"(?:^|(?<=[·•|—(] )|(?<=[·•|(])|(?<=posted )|(?<=updated )|(?<=edited )|(?<=active ))"
    r"(?:\d{1,3}(?-i:<age_units>) ?){1,2}(?=$| ?[·•|—)])"
)
_RECENT = r"\b(?=\w)<recent_times>\b|<recent_times_unspaced>"
_VISITORS = r"<visitors_online>(?: ?\(\d+\))? ?[:?]"


def without_tickers(text: str, language: str, *, has_digit: bool) -> tuple[str, int]:
    """Return the text without them, and how many it had."""
    if pattern(_VISITORS).match(text):
        return "", 1
    if len(text) <= _MAX_LINE_CHARS:
        return _line_without_tickers(text, language, has_digit)
    if has_digit and len(text) <= _MAX_BLOCK_CHARS:
        return _ages(language, _NUMBER).subn("", text)
    return text, 0


def _line_without_tickers(text: str, language: str, has_digit: bool) -> tuple[str, int]:
    patterns = [pattern(_RECENT)]
    if _age_words(language).search(text):
        number = rf"(?:\b{phrase('roughly')} )?(?:{_NUMBER}|\b{phrase('small_numbers')})"
        patterns.insert(0, _ages(language, number))
    if has_digit:
        patterns.append(pattern(f"{_COUNTER}|{_SHORT_AGE}"))
    total = 0
    for one in patterns:
        text, count = one.subn("", text)
        total += count
    return text, total


@lru_cache(maxsize=128)
def _ages(language: str, number: str) -> re.Pattern[str]:
    """Compile the ages of a language. Those that begin alike share one copy of `number`."""
    ends: dict[str, list[str]] = {}
    for shape in age_shapes(language):
        start, _, end = shape.partition("0")
        ends.setdefault(start, []).append(re.escape(end))
    starts = sorted(ends, key=len, reverse=True)
    forms = (f"{re.escape(start)}{number}(?:{'|'.join(ends[start])})" for start in starts)
    return re.compile("|".join(forms), re.IGNORECASE)


@lru_cache(maxsize=64)
def _age_words(language: str) -> re.Pattern[str]:
    """Compile a quick test for a word that every age has, such as "ago" or "vor"."""
    shapes = (shape.partition("0") for shape in age_shapes(language))
    words = {start.strip() or end.rpartition(" ")[2] for start, _, end in shapes}
    return re.compile("|".join(map(re.escape, sorted(words))), re.IGNORECASE)
