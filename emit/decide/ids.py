"""Finds the ids in a URL, which say what proof it needs before it is fetched. Pure.

A *random* part is too long to guess, so the URL may be a secret. A *counted* id, as in
/order/10432, may belong to a series that is not public. URLs that differ only in their ids are a
*family*, which is written like /order/{id} or /share/{random}.
"""

import math
import re
import string
from functools import lru_cache
from itertools import repeat
from operator import add

from logpipe.rules import lists
from logpipe.rules.actions import piece_names_action
from logpipe.rules.content import DOCUMENT_EXTENSIONS, PAGE_EXTENSIONS
from logpipe.rules.linear import compile_linear
from logpipe.rules.secrets import HASHED, TOKEN_SECTIONS, with_token_hashed
from logpipe.rules.site import SiteRules

RANDOM, COUNTED, _SLUG = "{random}", "{id}", "{slug}"  # A stored URL has no braces.

_LETTERS = string.ascii_lowercase
# The evidence, in bits, that a pair of letters comes from random text and not from a word.
_PAIR_BITS = {
    first + second: int(surprise) - math.log2(len(_LETTERS))
    for first, row in lists.load("letter_pairs").items()
    for second, surprise in zip(_LETTERS, row, strict=True)
}
# The same for a change of case, or between letters and digits. These three were set on generated
# tokens and on dictionary words: tests/unit/test_ids.py holds the rates that they give.
_CHANGE_BITS = 3
_MIN_RUN_BITS = 4
_MIN_GROUPED_BITS = 9
_RARE_BITS = 3  # Letters of one case are taken for random only with such a pair among them.
# The lengths at which each alphabet holds about 40 bits.
_MIXED_CHARS, _ALPHANUMERIC_CHARS, _LETTER_CHARS, _HEX_CHARS, _DIGIT_CHARS = 7, 8, 9, 10, 12
_MAX_RUNS_OF_NAME, _IN_TITLE_CHARS = 2, 11
_MAX_CACHED_CHARS = 300

_RUN = re.compile("[A-Za-z0-9]+")
_CHUNK = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_ESCAPE = re.compile("%[0-9A-F]{2}")
_HEX = re.compile("[0-9a-f]+|[0-9A-F]+")
_GROUPS = "[A-Za-z0-9]{3,6}(?:-[A-Za-z0-9]{3,6}){2,}"  # as in a voucher's code
_GROUPED = re.compile(_GROUPS)
_CHANGE_OF_CASE = re.compile("[a-z0-9][A-Z]|[A-Z]{2}[a-z]")
_YEAR, _MONTH, _DAY = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
_DATE = re.compile(f"{_YEAR}-?{_MONTH}-?{_DAY}")
_DATED_FOLDERS = re.compile(f"/{_YEAR}/{_MONTH}(?:/{_DAY})?(?=/|$)")
# In a name, a shorter number or a year is one more word: /top-100, /report-2024.
_NUMBER = f"(?!{_YEAR}(?![0-9]))[0-9]{{4,}}"
_NUMBERED = re.compile(f"^{_NUMBER}(?=[^0-9]|$)|(?<![0-9]){_NUMBER}$")
_EXTENSION = re.compile(rf"(?i)\.(?:{'|'.join(sorted(PAGE_EXTENSIONS | DOCUMENT_EXTENSIONS))})$")


_RARE_PAIR = "|".join(
    f"{first}[{''.join(rare)}]"
    for first in _LETTERS
    if (rare := [second for second in _LETTERS if _PAIR_BITS[first + second] > _RARE_BITS])
)
# Patterns for RE2, so that SQL spares Python most URLs. One of them is found in any URL with a
# random part. Joined into one, they would outgrow RE2's tables and be thirty times slower.
_MAY_BE_RANDOM = (
    "[a-z][A-Z]|[A-Z][A-Z0-9][A-Za-z0-9]|[0-9][A-Z][A-Za-z0-9]"
    "|[0-9][a-f]*[g-z]|[g-z][a-f]*[0-9]"
    f"|[0-9a-f]{{{_HEX_CHARS}}}|[/=]{_GROUPS}(?:[/.?&]|$)|{re.escape(HASHED)}",
    "|".join(
        f"[a-z]{{{before}}}(?:{_RARE_PAIR})[a-z]{{{_LETTER_CHARS - 2 - before}}}"
        for before in range(_LETTER_CHARS - 1)
    ),
)
MAY_BE_RANDOM = "({})".format(" OR ".join(f"regexp_matches(url, '{p}')" for p in _MAY_BE_RANDOM))
MAY_BE_COUNTED = "regexp_matches(url, '[0-9]{4}|[/?&=][0-9]')"


def family_of(url: str, may_be_random: bool | None = None) -> str | None:
    """Return the URL with its ids replaced, or None if it is made of words.

    A caller that has the value of MAY_BE_RANDOM saves the search for it.
    """
    if may_be_random is None:
        may_be_random = any(compile_linear(one).search(url.encode()) for one in _MAY_BE_RANDOM)
    path, _, query = url.partition("?")
    segments = _DATED_FOLDERS.sub("/{date}", path).split("/")
    # The caches would keep a long piece.
    with_id, without_slug = _CACHED if len(url) < _MAX_CACHED_CHARS else (_with_id, _without_slug)
    folders = [with_id(one, may_be_random) for one in segments]
    if query:
        pairs = [pair.rpartition("=") for pair in query.split("&")]
        values = [with_id(value, may_be_random) for _, _, value in pairs]
    if not (has_value := query and any(values)) and not any(folders):
        return None
    for place, old in enumerate(segments):
        # The first folder names the section, whatever its length.
        segments[place] = folders[place] or (old if place < 2 else without_slug(old))
    family = "/".join(segments)
    if not has_value:
        return family
    named = zip(pairs, values, strict=True)
    return f"{family}?" + "&".join([n + eq + (new or without_slug(v)) for (n, eq, v), new in named])


def is_random(family: str | None) -> bool:
    return family is not None and RANDOM in family


def has_random_value(pair: str) -> bool:
    return is_random(family_of(f"/?{pair}"))


def _with_id(piece: str, may_be_random: bool) -> str | None:
    """Return what stands for a path segment or a value in its family, if it has an id."""
    name = _EXTENSION.sub("", piece) if "." in piece else piece
    extension = piece[len(name) :]
    name = _ESCAPE.sub(" ", name) if "%" in name else name
    if may_be_random and (piece.startswith(HASHED[1:]) or _is_random(name)):
        return RANDOM + extension
    if name.isdecimal():
        return COUNTED + extension
    if not _NUMBERED.search(name):
        return None
    # One word says what is counted, as in invoice-10432. More are the item's title.
    words = re.findall("[A-Za-z]+", name)
    return f"{words[0] if len(words) == 1 else _SLUG}-{COUNTED}{extension}"


def _without_slug(piece: str) -> str:
    """An item's title differs within its family. An action, such as cancel-order, does not."""
    is_title = len(_RUN.findall(_EXTENSION.sub("", piece))) > 1
    is_kept = not is_title or piece.lower() in TOKEN_SECTIONS or piece_names_action(piece)
    return piece if is_kept else _SLUG


_CACHED = lru_cache(maxsize=4096)(_with_id), lru_cache(maxsize=4096)(_without_slug)


def _is_random(name: str) -> bool:
    runs = _RUN.findall(name)
    # A title is full of model numbers and rare words, so only a longer run counts there.
    is_title = len(runs) > _MAX_RUNS_OF_NAME or " " in name
    for run in runs:
        is_long = len(run) >= _MIXED_CHARS
        if is_long and not (is_title and _may_be_a_name(run)) and _is_random_run(run):
            return True
    if len(runs) < 2 or " " in name:
        return False
    # A token may have a few dashes of its own, as base64url and a voucher's code do.
    has_few = len(runs) <= _MAX_RUNS_OF_NAME + 1 + len(name) // 12
    is_base64 = has_few and not name.islower() and _CHANGE_OF_CASE.search(name)
    if not (is_base64 or _GROUPED.fullmatch(name)):
        return False
    joined = "".join(runs)
    is_unlike_words = _HEX.fullmatch(joined) or sum(map(_evidence, runs)) >= _MIN_GROUPED_BITS
    return bool(is_unlike_words) and _holds_40_bits(joined)


def _may_be_a_name(run: str) -> bool:
    is_one_case = run.islower() or run.isupper()
    return len(run) < _IN_TITLE_CHARS and is_one_case and not _HEX.fullmatch(run)


def _is_random_run(run: str) -> bool:
    # No word is that long in the letters a to f.
    return _holds_40_bits(run) and bool(_HEX.fullmatch(run) or _evidence(run) >= _MIN_RUN_BITS)


def _holds_40_bits(run: str) -> bool:
    if run.isdecimal():
        return len(run) >= _DIGIT_CHARS and not _DATE.match(run)
    if _HEX.fullmatch(run):
        return len(run) >= _HEX_CHARS
    if not (run.islower() or run.isupper()):
        return len(run) >= _MIXED_CHARS
    return len(run) >= (_LETTER_CHARS if run.isalpha() else _ALPHANUMERIC_CHARS)


@lru_cache(maxsize=1024)
def _evidence(run: str) -> float:
    """Return the evidence, in bits, that the run is random."""
    if run.isdecimal():
        return 0
    chunks = _CHUNK.findall(run)
    # A space keeps the letters of two chunks from counting as a pair.
    letters = " ".join(chunks).lower()
    pairs = map(_PAIR_BITS.get, map(add, letters, letters[1:]), repeat(0))
    return _CHANGE_BITS * (len(chunks) - 1) + sum(pairs)


def family_of_url(
    rules: SiteRules, url: str, may_be_random: bool | None = None, *, may_have_token: bool = True
) -> str | None:
    """Like `family_of`, but ids in SiteUrl's own path don't count, and a token always does."""
    own = rules.own_part(url)
    family = family_of(own, None if may_be_random and own != url else may_be_random)
    if may_have_token and not is_random(family) and (hashed := with_token_hashed(own)):
        family = family_of(hashed)
    return family and url[: len(url) - len(own)] + family
