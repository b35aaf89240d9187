"""Tells whether a URL's words name an action or a back office, as in /event/ID/cancel."""

import re

from logpipe.rules import lists

_ACTION_WORDS = lists.NameList(lists.load("paths")["action_words"])
ACTION_WORD = _ACTION_WORDS.expression
_PIECE = re.compile("[^/?&=;]+")
_RUN = re.compile("[A-Za-z0-9]+")
_WORDS_ONLY = re.compile("[A-Z]+|[a-z]*(?:[A-Z][a-z]+)*")
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
# A piece with more words is a title, such as how-to-cancel-a-booking.
_MAX_WORDS, _MAX_WORDS_BESIDE_ID = 3, 1


def names_action(url: str) -> bool:
    return any(map(piece_names_action, _PIECE.findall(url)))


def piece_names_action(piece: str) -> bool:
    """`piece` is a path segment, or a parameter's name or value."""
    runs = _RUN.findall(piece.rpartition(".")[0] or piece)
    worded = [run for run in runs if _WORDS_ONLY.fullmatch(run)]
    words = [word.lower() for run in worded for word in _WORD.findall(run)]
    most = _MAX_WORDS if len(worded) == len(runs) else _MAX_WORDS_BESIDE_ID
    return len(words) <= most and any(word in _ACTION_WORDS for word in words)
