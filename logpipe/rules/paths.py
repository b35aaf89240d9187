"""The built-in exclusions by path. data/paths.toml has the words and explains their scopes."""

import re

from logpipe.reasons import Reason
from logpipe.rules import lists
from logpipe.rules.content import ASSET_EXTENSIONS, PAGE_EXTENSIONS, extension

_PATHS = lists.load("paths")
_CONTENT_SECTIONS = frozenset(_PATHS["content_sections"].split())
_IMAGE_SECTIONS = frozenset(_PATHS["image_sections"].split())
_SCOPES = {
    scope: {
        word: Reason[name]
        for name, scopes in _PATHS["reasons"].items()
        for word in scopes.get(scope, "").split()
    }
    for scope in ("anywhere", "uncovered", "first", "last", "whole")
}
ALL_WORDS = frozenset(word for words in _SCOPES.values() for word in words) | _IMAGE_SECTIONS
# No lower-case path without reserved characters is excluded unless this is found in it.
SUSPECT = rf"/\.|[./](?:{'|'.join(map(re.escape, sorted(ALL_WORDS)))})(?:[./?]|$)"
_LEAD_IN = re.compile(r"[a-z]{2}(?:[-_][a-z]{2})?|index")
_IMAGE_SIZE = re.compile(r"[0-9]{2,4}x[0-9]{2,4}")


def excluded_by_path(
    path: str, query: str = "", *, is_typed: bool = False
) -> tuple[Reason, str] | None:
    """The reason, and the word of the path that gave it."""
    lowered = path.lower()
    if "/." in lowered:
        return Reason.PROBE, "/."
    if ALL_WORDS.isdisjoint(lowered.replace(".", "/").replace(";", "/").split("/")):
        return None
    words = [_word(segment) for segment in lowered.split("/") if segment]
    covered = False
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        applies = {
            "anywhere": True,
            "uncovered": not covered,
            "first": index == 0 or (index == 1 and _LEAD_IN.fullmatch(previous)),
            "last": index == len(words) - 1 and previous not in _CONTENT_SECTIONS,
            "whole": lowered[1:] == word,
        }
        for scope, reasons in _SCOPES.items():
            if word in reasons and applies[scope]:
                return reasons[word], word
        if word in _IMAGE_SECTIONS and not is_typed:
            if _names_an_image(words[index + 1 :], query):
                return Reason.ASSET, word
            is_typed = True  # Asking again further down would only cost time.
        covered = covered or word in _CONTENT_SECTIONS
    return None


def is_certain(path: str) -> bool:
    """Whether it has a word that never names a public page."""
    return not _SCOPES["anywhere"].keys().isdisjoint(map(_word, path.lower().split("/")))


def _word(segment: str) -> str:
    segment = segment.partition(";")[0]
    return segment.rpartition(".")[0] if extension(segment) in PAGE_EXTENSIONS else segment


def _names_an_image(later_words: list[str], query: str) -> bool:
    match later_words:
        case [number, rendition] if number.isdecimal() and rendition.isalpha():
            return True
    values = [pair.partition("=")[2] for pair in query.split("&")]
    return any(map(_IMAGE_SIZE.fullmatch, later_words + values)) or any(
        extension(value) in ASSET_EXTENSIONS for value in values
    )
