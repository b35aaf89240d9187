"""Conditions in SQL that spare Python the URLs on which the rules have nothing to say.

They decide nothing: when in doubt they pass a URL on, and property tests hold them to that.
"""

import re
from collections.abc import Iterable, Iterator

from emit.core.sql import literal
from emit.decide.ids import RANDOM, family_of_url
from logpipe.rules import applications, paths, secrets
from logpipe.rules.actions import ACTION_WORD
from logpipe.rules.content import ASSET_EXTENSIONS, DOCUMENT_EXTENSIONS, Kind
from logpipe.rules.query import ParameterRule
from logpipe.rules.robots import RobotsRules
from logpipe.rules.site import SiteRules
from logpipe.spelling import encode_text, spell_escapes

HAS_ACTION_WORD = f"regexp_matches(lower(url), '{ACTION_WORD}')"
_MAX_EXPRESSION_CHARS = 50_000


def rule_files(rules: SiteRules) -> list[RobotsRules]:
    return [*rules.robots.values(), rules.disallow]


def may_be_excluded(rules: SiteRules) -> str:
    """SQL that is false only for a `url` and `kind` that no rule excludes.

    A long rule file is not covered, since it has an index of its own.
    """
    files = "|".join(sorted(ASSET_EXTENSIONS | DOCUMENT_EXTENSIONS))
    built_in = [paths.SUSPECT, applications.SUSPECT, rf"^[^?]*\.(?:{files})(?:\?|$)"]
    built_in += (re.escape(folder.lower()) for folder in rules.action_folders)
    owners = ["%"] if rules.ignore_case else []
    for one in rule_files(rules):
        owners += () if one.is_long else sorted(one.suspect_patterns())
    if rules.includes.text or len("|".join(built_in + owners)) > _MAX_EXPRESSION_CHARS:
        return "true"
    # An Allow line overrules everything that is built in.
    return f"""(NOT starts_with(url, {literal(rules.site.base_path)})
        OR if({is_below_allow(rules)}, {_finds(owners, "lower(url)")},
            kind NOT IN ('', '{Kind.PAGE}') OR {_finds(built_in + owners, "lower(url)")}
            OR NOT regexp_full_match(url, {literal(secrets.PLAIN_PATH + "(?:[?].*)?")})
            OR regexp_matches(url, {literal(secrets.DOUBTFUL)})))"""


def is_below_allow(rules: SiteRules) -> str:
    """SQL that is true only for a `url` whose whole family an Allow line matches."""
    starts = [f"^{re.escape(start)}" for start in _allowed_starts(rules)]
    if not starts or len("|".join(starts)) > _MAX_EXPRESSION_CHARS:
        return "false"
    return f"({_finds(starts)} AND NOT contains(url, '{secrets.HASHED}'))"


def _allowed_starts(rules: SiteRules) -> Iterator[str]:
    """Yield the Allow lines that end before a folder's content or a parameter's value."""
    for line in rules.allowances.splitlines()[1:]:
        start = line.partition(":")[2].strip().rstrip("*")
        if "*" not in start and "$" not in start:
            start = spell_escapes(encode_text(start))
            start += "" if start.endswith("=" if "?" in start else "/") else "/"
            # An id, a title or a year in the line would leave a part of the family outside it.
            # The family of a made-up URL below the line shows whether it has one.
            family = family_of_url(rules, f"{start}01/0123456789abcdef")
            is_whole = family in (start + RANDOM, f"{start}{{id}}/{RANDOM}")
            if is_whole and rules.is_allowed(start):
                yield start


def may_lose_parameters(rules: SiteRules) -> str:
    """SQL that is false only for a `url` that is its own page."""
    owners, learned = rules.query.rules, rules.query.learned
    covered = _finds(f"^{_covered_path(rule)}" for rule in owners)
    is_whole = f"""{_finds(map(_only_its_parameters, owners))}
        OR ({_finds(map(_only_its_parameters, learned))} AND NOT {covered})"""
    is_whole = is_whole if len(is_whole) <= _MAX_EXPRESSION_CHARS else "false"
    return f"if(contains(url, '?'), NOT ({is_whole}), false)"


def _covered_path(rule: ParameterRule) -> str:
    return f"(?i:{re.escape(rule.prefix)}){'' if rule.is_exact else '[^?]*'}[?]"


def _only_its_parameters(rule: ParameterRule) -> str:
    names = "|".join("[^&=]+" if name == "*" else re.escape(name) for name in sorted(rule.names))
    pair = f"(?i:{names})=[^&]+"
    return f"^{_covered_path(rule)}{pair}(?:&{pair})*$"


def _finds(patterns: Iterable[str], text: str = "url") -> str:
    either = "|".join(patterns)
    return f"regexp_matches({text}, {literal(either)})" if either else "false"
