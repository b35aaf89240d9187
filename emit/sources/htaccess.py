"""Finds the files that an .htaccess restricts. An unclear rule counts as a restriction. Pure."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence

EVERY_NAME = re.compile("")
_FILES = re.compile(r"<Files(?P<is_regex>Match| ~)? (?P<names>.+?) ?>", re.IGNORECASE)
_DENIES = re.compile(r"authtype (?!none)|require (?!all granted|not )")


def restricted_names(text: str) -> list[re.Pattern[str]]:
    """Return patterns for the restricted file names. EVERY_NAME covers the subfolders too."""
    directives: dict[re.Pattern[str], list[str]] = defaultdict(list)
    scope = EVERY_NAME
    for raw in re.sub(r"\\\r?\n", "", text).splitlines():
        line = " ".join(raw.split())
        if section := _FILES.match(line):
            scope = _names(section["names"].strip("\"'"), is_regex=bool(section["is_regex"]))
        elif line.lower().startswith("</files"):
            scope = EVERY_NAME
        else:
            directives[scope].append(line.lower())
    return [names for names, lines in directives.items() if _restricts(lines)]


def _names(written: str, *, is_regex: bool) -> re.Pattern[str]:
    try:
        return re.compile(written if is_regex else "^" + fnmatch.translate(written))
    except (re.error, OverflowError, RecursionError):
        return EVERY_NAME


def _restricts(lines: list[str]) -> bool:
    return any(map(_DENIES.match, lines)) or denies_strangers(lines)


def denies_strangers(lines: Sequence[str]) -> bool:
    """Whether one section's Order, Allow and Deny turn away a client that they do not name."""
    rules = [line.lower().replace('"', "").split() for line in lines]
    for_all = {words[0] for words in rules if words[1:2] == ["from"] and "all" in words[2:]}
    orders = [words[1] for words in rules if words[:1] == ["order"] and words[1:]]
    if orders[-1:] in ([], ["deny,allow"]):
        return "deny" in for_all and "allow" not in for_all
    return "deny" in for_all or "allow" not in for_all
