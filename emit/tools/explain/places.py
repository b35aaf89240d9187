"""Finds the file and line of the rule that decided on a URL."""

import re
from collections.abc import Callable
from pathlib import Path

from emit.inspect.learned import Learned
from emit.inspect.learning.usage import scope_of
from logpipe.files import read_typed_file
from logpipe.reasons import Reason
from logpipe.rules import lists
from logpipe.rules.content import extension
from logpipe.rules.paths import excluded_by_path
from logpipe.rules.query import QueryRules, name_of, split_pairs
from logpipe.rules.robots import RobotsRules, parse_disallow
from logpipe.rules.site import SiteRules
from logpipe.settings.entries import is_section_of
from logpipe.settings.ini import read_sections
from logpipe.settings.schema import Site
from logpipe.spelling import spell_escapes

_DISALLOW = re.compile(r"\s*dis+al+[oa]w", re.IGNORECASE)


def rule_place(reason: str, url: str, rules: SiteRules, config: Path | None) -> str | None:
    """Return where the rule behind `reason` is written, or None if a response decided."""
    site, (path, _, query) = rules.site, url.partition("?")
    settings = {
        Reason.FEW_VISITS: ("MinVisits", site.min_visits),
        Reason.EXPIRED: ("VisitTimeoutSec", site.visit_timeout_sec),
        Reason.PDF: ("IncludePdf", 0),
    }
    if reason in settings:
        return _setting(config, site, *settings[Reason(reason)])
    if reason == Reason.OUTSIDE:
        return f"SiteUrl={site.base_url}/"
    if reason == Reason.NOT_INCLUDED:
        return f"{site.include_file}: no pattern matches"
    if reason in (Reason.ROBOTS, Reason.DISALLOW):
        return _robots_rule(reason, url, rules)
    for pair in split_pairs(spell_escapes(query)):
        if rules.query.clean(path, pair) == reason:
            return _listed("parameters", name_of(pair)) or f"built in: the value of {name_of(pair)}"
    found = excluded_by_path(rules.own_part(path), query)
    if reason == Reason.ASSET and (place := _listed("files", extension(path))):
        return place
    if found and found[0] == reason:
        return (
            _listed("paths", found[1], below=f"[reasons.{found[0].name}]")
            or f"built in: {found[1]}"
        )
    if reason == Reason.TOOL:
        return str(lists.path_of("applications"))
    return "built in" if reason in (Reason.EMAIL, Reason.TOKEN, Reason.TOO_LONG) else None


def parameter_places(url: str, rules: SiteRules) -> list[str]:
    """Return the lines of normalization.txt, or the learned rules, that keep a URL's parameters."""
    path, _, query = url.partition("?")
    pairs = split_pairs(query)
    kept = rules.query.rules if rules.query.has_owners_rule(path) else rules.query.learned
    return [rule.place for rule in kept if QueryRules((rule,)).significant(path, pairs)]


def dropped_parameters(url: str, rules: SiteRules, learned: Learned) -> str:
    """Describe the URL's parameters that were found to have no effect on its content."""
    path, _, query = url.partition("?")
    names = () if rules.query.has_owners_rule(path) else {*map(name_of, split_pairs(query))}
    return "; ".join(
        f"{one.name} (learned: {one.because})"
        for one in learned.parameters
        if not one.selects
        and one.name in names
        and one.scope == scope_of(path, rules.site.base_path)
    )


def action_place(url: str, learned: Learned) -> str | None:
    found = (item for item in learned.actions.items() if url.startswith(item[0]))
    return next((f"learned: {folder} mirrors {main}" for folder, main in found), None)


def _robots_rule(reason: str, url: str, rules: SiteRules) -> str | None:
    fold = rules.ignore_case
    if reason == Reason.DISALLOW and (file := rules.site.disallow_file):

        def blocks(text: str) -> bool:
            ours = parse_disallow(text, file).text
            return RobotsRules(ours, is_ours=True, ignore_case=fold).blocks(url)

        return _blocking_line(str(file), read_typed_file(file), blocks)
    for source, robots in rules.robots.items():
        if robots.blocks(url):
            return _blocking_line(
                source, robots.text, lambda text: RobotsRules(text, ignore_case=fold).blocks(url)
            )
    return None


def _blocking_line(source: str, text: str, blocks: Callable[[str], bool]) -> str | None:
    """Return the longest Disallow line that blocks the URL by itself."""
    lines = text.splitlines()
    matching = [
        number
        for number, line in enumerate(lines)
        if _DISALLOW.match(line) and blocks(f"User-agent: *\n{line}")
    ]
    for number in sorted(matching, key=lambda n: -len(lines[n].partition("#")[0].strip())):
        # An empty rule keeps the groups apart, as the line did.
        alone = ("Disallow:" if n in matching and n != number else s for n, s in enumerate(lines))
        if blocks("\n".join(alone)):
            return f"{source}:{number + 1}: {lines[number].strip()}"
    return source if matching else None


def _listed(name: str, word: str, *, below: str = "") -> str | None:
    path = lists.path_of(name)
    lines = list(enumerate(path.read_text("utf-8").splitlines(), 1))
    start = next((number for number, line in lines if line == below), 0) if below else 0
    for number, line in lines[start:]:
        entries = line.partition("#")[0].rpartition("=")[2].replace('"', " ").split()
        for entry in entries:
            if word in lists.NameList(entry):
                return f"{path}:{number}: {entry}"
    return None


def _setting(config: Path | None, site: Site, name: str, value: int) -> str:
    defaults, sections = read_sections(config) if config else ({}, {})
    own = next((s for s in sections.values() if is_section_of(defaults | s, site)), {})
    entry = (defaults | own).get(name.lower())
    is_there = entry and (entry.text == str(value) or name == "IncludePdf")
    return f"{entry.place}: {name}={value}" if entry and is_there else f"{name}={value}"
