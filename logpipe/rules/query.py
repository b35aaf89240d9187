"""Query strings: what is removed, what discards a request, and what selects content."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from logpipe.errors import UsageError, printable
from logpipe.memo import Memo
from logpipe.reasons import Reason
from logpipe.rules import lists
from logpipe.rules.secrets import secret_in_value
from logpipe.spelling import encode_text, spell_escapes

_TEXTS = lists.load("parameters")
_LISTS = {name: lists.NameList(text) for name, text in _TEXTS.items()}
REMOVED_NAMES = lists.NameList(f"{_TEXTS['tracking']} {_TEXTS['session']}")
_VERB_NAMES = frozenset(_TEXTS["verb_names"].split())
_EVERY_NAME = "*"
# Links copied out of HTML keep the entity, sometimes half escaped.
_SEPARATOR = re.compile(r"&(?:amp(?:;|%3B))*|;(?=[\w.-]+=)")


@dataclass(frozen=True, slots=True)
class ParameterRule:
    prefix: str
    names: frozenset[str]
    place: str
    is_exact: bool = False  # the prefix is the whole path

    def covers(self, path: str) -> bool:
        lowered = path.lower()
        return lowered == self.prefix if self.is_exact else lowered.startswith(self.prefix)


def parse_normalization(text: str, path: Path) -> tuple[ParameterRule, ...]:
    rules = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        prefix = words.pop(0) if words[0].startswith("/") else "/"
        names = " ".join(words).replace(",", " ").split()
        # A prefix that was taken for a name would keep the other names on the whole site.
        has_names = names and not any("/" in name for name in names)
        if not has_names or re.search(r"[?&=;\"']|\S\*|\*\S", " ".join([prefix, *names])):
            raise UsageError(
                f"{path}:{number}: '{printable(line.strip(), 80)}' is not a rule. "
                "Write a parameter's bare name, or a path prefix and names: /shop/ id page"
            )
        spelled = frozenset(_spell(name) for name in names)
        rules.append(ParameterRule(_spell(prefix), spelled, f"{path}:{number}"))
    return tuple(rules)


def _spell(typed: str) -> str:
    return spell_escapes(encode_text(typed)).lower()


def name_of(pair: str) -> str:
    return pair.partition("=")[0].lower()


def split_pairs(query: str) -> list[str]:
    pairs = _SEPARATOR.split(query) if ";" in query or "&amp" in query else query.split("&")
    return list(filter(None, pairs))


class QueryRules:
    """Queries given to these methods are already spelled."""

    def __init__(self, rules: tuple[ParameterRule, ...] = ()) -> None:
        self.rules = rules
        self.learned: tuple[ParameterRule, ...] = ()  # They never let a secret be stored.

    def clean(self, path: str, query: str) -> list[str] | Reason:
        """The pairs worth storing, in a fixed order, or why the request is discarded."""
        named = _names(self.rules, path)
        kept = []
        for pair in split_pairs(query):
            name, equals, value = pair.partition("=")
            name = name.lower()
            if name not in named:
                is_removed, reason = _BY_NAME[name]
                if is_removed:
                    continue
                if reason := reason or _by_value(name, value if equals else pair):
                    return reason
            kept.append(pair)
        return in_stored_order(dict.fromkeys(kept))

    def kept_places(self, names: list[str]) -> list[int] | None:
        """Return which pairs `clean` keeps, in its order, of any query with these names.

        That holds if no kept value is a secret. Return None if more than that may matter.
        """
        lowered = [name.lower() for name in names]
        everywhere = _names(tuple(r for r in self.rules if r.prefix == "/" and not r.is_exact), "/")
        for name in set(lowered) - everywhere:
            depends_on_path = any(_BY_NAME[name]) and any(name in r.names for r in self.rules)
            if depends_on_path or name in _VERB_NAMES:
                return None
        pairs = self.clean("/", "&".join(f"{name}={place}" for place, name in enumerate(names)))
        if isinstance(pairs, Reason):
            return None
        places = [int(pair.partition("=")[2]) for pair in pairs]
        # A repeated pair is stored once.
        return places if len({lowered[place] for place in places}) == len(places) else None

    def significant(self, path: str, pairs: list[str]) -> list[str]:
        named = _names(self.rules, path) or _names(self.learned, path)
        if _EVERY_NAME in named:
            return pairs
        return [
            pair
            for pair in pairs
            if name_of(pair) in named and pair.partition("=")[1:] != ("=", "")
        ]

    def has_owners_rule(self, path: str) -> bool:
        return bool(_names(self.rules, path))


def _names(rules: tuple[ParameterRule, ...], path: str) -> frozenset[str]:
    if not rules:
        return frozenset()
    found = [rule.names for rule in rules if rule.covers(path)]
    return found[0] if len(found) == 1 else frozenset().union(*found)


def _by_name(name: str) -> tuple[bool, Reason | None]:
    """Return whether the parameter is removed, and else why it discards the request."""
    # As in user[password], token[] and password2.
    bare = name.replace("%5d", "").removesuffix("%5b").rpartition("%5b")[2].rstrip("0123456789")
    if name in _LISTS["secret"] or bare in _LISTS["secret"]:
        return name in REMOVED_NAMES, Reason.SECRET_PARAMETER
    return name in REMOVED_NAMES, Reason.ACTION_PARAMETER if name in _LISTS["action"] else None


_BY_NAME = Memo(_by_name, max_bytes=50_000)


def _by_value(name: str, value: str) -> Reason | None:
    if name in _VERB_NAMES and value.lower() in _LISTS["verbs"]:
        return Reason.ACTION_PARAMETER
    return secret_in_value(value)


def in_stored_order(pairs: Iterable[str]) -> list[str]:
    """By name only: the order of a repeated parameter's values can matter."""
    return sorted(pairs, key=name_of)


def join_url(path: str, pairs: list[str]) -> str:
    return f"{path}?{'&'.join(pairs)}" if pairs else path
