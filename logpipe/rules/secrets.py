"""E-mail addresses and tokens in URLs. Their text is never stored."""

import re
from binascii import crc32
from itertools import pairwise

from logpipe.reasons import Reason
from logpipe.rules import lists
from logpipe.rules.linear import compile_linear

_PATHS = lists.load("paths")
_CATALOG_SECTIONS = frozenset(_PATHS["catalog_sections"].split())
TOKEN_SECTIONS = frozenset(_PATHS["token_sections"].split())

# Begins the hash that is stored in a token's place. No path with such a segment is ever listed.
HASHED = "/.~"
_EMAIL = re.compile(
    r"[a-z0-9](?:@|%40|%2540|--at--|%5Bat%5D|\(at\))(?![0-9]x\.)(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2}",
    re.IGNORECASE,
)
_AT_SIGN = re.compile(r"@|%40|%2540|--at--|%5Bat|\(at\)")
_SHORTEST_TOKEN = 8
_WORD = re.compile("[A-Z][a-z]{2,}|[a-z]{4,}")
_SLUG_WORD = re.compile("[a-z]{0,20}|(?:[A-Z][a-z]{2,20}){1,6}")
_SLUG_ID = re.compile("[a-z0-9]{1,12}|[A-Z0-9]{1,12}")
_MAX_ID_CHARS = 20
_VOWEL = re.compile("[aeiouAEIOU]")
_SMALL_RUN = re.compile("[a-z]+")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,2000}+\.[\w-]{8}")
_HEX = re.compile(r"[0-9a-fA-F]{32,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_OPAQUE = re.compile(r"[A-Za-z0-9_+-]+")
# A token has a letter after a digit, a capital after a small letter, or a very long number.
_MIXED = re.compile(r"[0-9][A-Za-z]|[a-z][A-Z]|[0-9]{12}")
_MIN_TOKEN_CHARS = 20
# A path without reserved characters holds no secret unless this is found in it.
SUSPECT = rf"--at--|/[\w-]*(?:{_MIXED.pattern})|eyJ|[0-9a-fA-F]{{32}}|-[0-9a-fA-F]{{12}}"

_PLAIN_WORD = "(?:[a-z]*|[0-9]{1,8}|[A-Z]+[a-z]*)"
_UNMIXED = "[A-Z]*[a-z]*[0-9]{0,11}"
_SIGN = "(?:%(?:[89A-DF][0-9A-F]|E[0-9A-E]|20)|[~!$'*,:()])"  # or an escaped letter or space
# The parts of a path, up to a dot, that are no token unless they are below a token section.
_PLAIN_NAMES = (
    rf"[\w-]{{1,{_MIN_TOKEN_CHARS - 1}}}",
    rf"(?:{_PLAIN_WORD}[-_])*(?:[a-z0-9]{{1,12}}|[A-Z0-9]{{1,12}})(?:[-_]{_PLAIN_WORD})*",
    rf"[\w-]*{_SIGN}(?:[\w-]|{_SIGN})*",
    rf"(?:[a-z]+-)*{_UUID.pattern}",
    rf"{_UNMIXED}(?:[-_]{_UNMIXED})*",
)
_PLAIN_NAME = f"(?:{'|'.join(_PLAIN_NAMES)})"
_BELOW_TOKEN_SECTION = f"/(?i:{'|'.join(sorted(TOKEN_SECTIONS))})/"
_ANY_PATH = r"[^ ?\n]*"
# For RE2. A PLAIN_PATH in which DOUBTFUL is not found is spelled as it is stored, and is no secret.
PLAIN_PATH = rf"(?:/{_PLAIN_NAME}(?:\.[\w.-]*)?)+"
DOUBTFUL = (
    rf"--at--|\(at\)|eyJ|//|/[.(]|{_BELOW_TOKEN_SECTION}{_ANY_PATH}(?:{_MIXED.pattern})"
    rf"|(?:{_MIXED.pattern}){_ANY_PATH}{_BELOW_TOKEN_SECTION}"
)
# The same holds for a parameter's value that is short, has a sign that no token has, or is words.
PLAIN_VALUE = (
    rf"(?:[\w+-]{{0,{_MIN_TOKEN_CHARS - 1}}}|[\w+-]*(?:{_SIGN}|[./])(?:[\w+./-]|{_SIGN})*"
    rf"|{_UNMIXED}(?:[-_+]{_UNMIXED})+)"
)


def secret_in_path(path: str) -> Reason | None:
    if (reason := _unmistakable(path)) or not _MIXED.search(path):
        return reason
    return None if _first_token(path.split("/")) is None else Reason.TOKEN


def with_token_hashed(url: str) -> str | None:
    """Return the URL with a hash in place of its token and all after it, or None if it has none.

    The hash lets a visit meet a public page's link to the same URL. It has at most two bits for
    each character of the token, so it cannot give the token away.
    """
    segments = url.partition("?")[0].split("/")
    if _unmistakable(url) or (index := _first_token(segments)) is None:
        return None
    digits = len(segments[index].partition(".")[0]) // 2
    return "/".join(segments[:index]) + HASHED + f"{crc32(url.encode()):08x}"[:digits]


def _first_token(segments: list[str]) -> int | None:
    for index, segment in enumerate(segments):
        if len(segment) >= _SHORTEST_TOKEN:
            name = segment.partition(".")[0].replace("%3D", "").rstrip("=")
            before = {word.lower() for word in segments[max(0, index - 2) : index]}
            if _is_token(name, before):
                return index
    return None


def _is_token(name: str, folders: set[str]) -> bool:
    if folders & TOKEN_SECTIONS:
        is_random = _UUID.fullmatch(name) or _looks_random(name, min_length=_SHORTEST_TOKEN)
        return bool(is_random) and not _is_slug(name, only_numbers=True)
    if folders & _CATALOG_SECTIONS or _UUID.fullmatch(name) or not _looks_random(name):
        return False
    is_plain = compile_linear(_PLAIN_NAME).fullmatch(name.encode())
    return not (is_plain or _is_slug(name, only_numbers=False))


def _is_slug(name: str, *, only_numbers: bool) -> bool:
    """Whether it is words, with an id that is too short to be a key. A UUID counts as an id."""
    parts = re.split("[-_+]", name if only_numbers else _UUID.sub("0", name))
    ids = [part for part in parts if not _SLUG_WORD.fullmatch(part)]
    has_word = any(len(part) > 3 and _VOWEL.search(part) for part in set(parts).difference(ids))
    is_short = sum(map(len, ids)) <= (_MAX_ID_CHARS // 2 if only_numbers else _MAX_ID_CHARS)
    shape = str.isdecimal if only_numbers else _SLUG_ID.fullmatch
    return has_word and len(parts) > 1 and is_short and all(map(shape, ids))


def secret_in_file_path(path: str) -> Reason | None:
    """For an image or a video that a public page shows, whose name is often a content hash."""
    folder = path.rpartition("/")[0]
    if TOKEN_SECTIONS.isdisjoint(folder.lower().split("/")[-2:]):
        return _unmistakable(path) or secret_in_path(folder)
    return secret_in_path(path)


def secret_in_value(value: str) -> Reason | None:
    if len(value) < _MIN_TOKEN_CHARS and value.isalnum():  # as most are
        return None
    bare = value.replace("%2B", "").replace("%2F", "").replace("%3D", "").rstrip("=")
    return _unmistakable(value) or (Reason.TOKEN if _looks_random(bare) else None)


def _unmistakable(text: str) -> Reason | None:
    if _AT_SIGN.search(text) and _EMAIL.search(text):
        return Reason.EMAIL
    return Reason.TOKEN if "eyJ" in text and _JWT.search(text) else None


def _looks_random(text: str, *, min_length: int = _MIN_TOKEN_CHARS) -> bool:
    """Random text keeps switching between digits, capitals and small letters; words don't."""
    if len(text) < min_length or text.count("-") + text.count("_") > max(2, len(text) // 8):
        return False
    if _HEX.fullmatch(text):
        return True
    if not _OPAQUE.fullmatch(text) or not _MIXED.search(text):
        return False
    if text.islower() or text.isupper():
        switches = sum(
            a.isdigit() != b.isdigit() for a, b in pairwise(text) if a.isalnum() and b.isalnum()
        )
        return switches >= max(4, len(text) // 5)
    in_words = sum(len(word) for word in _WORD.findall(text) if _VOWEL.search(word))
    return in_words < len(text) * 0.6 and len(_SMALL_RUN.findall(text)) >= max(2, len(text) // 8)
