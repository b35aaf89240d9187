"""Loads all the rules that are in force for a site: its own files, and robots.txt."""

import os
from dataclasses import dataclass, fields
from pathlib import Path

from emit.inspect.learned import Learned, LearnedParameter
from emit.inspect.parse.fingerprint import digest as digest_of
from emit.inspect.robots import Robots, read_robots
from emit.store.catalog import Catalog
from logpipe.rules.query import ParameterRule
from logpipe.rules.site import SiteRules, load_rules
from logpipe.settings.schema import Site

# A setting that is in neither list counts as deciding on URLs.
_WITHOUT_EFFECT = (
    *("inspections_per_second", "max_inspection_sec", "gzip", "decompress", "period_hours"),
    "is_origin_given",
    # What these files say counts, not where they are.
    *("normalization_file", "disallow_file", "include_file", "priority_file"),
)
_PUBLISHING = (
    *("publish", "write_to_robots", "help_ssp", "sitemap_name", "compress", "max_urls"),
    *("max_sitemap_mb", "text_sitemap", "atom_feed", "stylesheet", "upload_url", "ping"),
    *("indexnow_endpoint", "ping_urls", "search_console_key_file", "search_console_property"),
    "sections",
)


@dataclass(frozen=True, slots=True)
class RulesInForce:
    """A site's rules from all sources, with a digest that shows when they change."""

    rules: SiteRules
    robots: Robots
    digest: str  # changes with anything that could change what is published for an untouched URL


def decide_differently(stored: str, digest: str) -> bool:
    """Whether two digests differ in the part that decides on URLs.

    An old digest without a colon has no such part, and gives False.
    """
    deciding, colon, _ = stored.partition(":")
    return bool(colon) and deciding != digest.partition(":")[0]


def rules_in_force(site: Site, catalog: Catalog) -> RulesInForce:
    robots = read_robots(site, catalog.robots.served, catalog.robots.file)
    rules = load_rules(site, robots.texts, ignore_case=catalog.log.ignore_case)
    learned = catalog.get(Learned)
    selecting = (one for one in learned.parameters if one.selects and not one.is_guess)
    rules.query.learned, rules.action_folders = (
        tuple(_rule(one, site) for one in selecting),
        (*learned.actions,),
    )
    rules.has_numbered_files = learned.has_numbered_files
    return RulesInForce(rules, robots, _digest(rules))


def _rule(parameter: LearnedParameter, site: Site) -> ParameterRule:
    scope, place = parameter.scope.lower(), f"learned ({parameter.line}): {parameter.because}"
    is_folder = scope.endswith("/") and scope != site.base_path.lower()
    return ParameterRule(scope, frozenset([parameter.name]), place, is_exact=not is_folder)


def _digest(rules: SiteRules) -> str:
    """Return "a:b", where a hashes what decides on URLs and b how they are published."""
    names = [
        (rule.prefix, sorted(rule.names)) for rule in (*rules.query.rules, *rules.query.learned)
    ]
    names += [(folder, []) for folder in sorted(rules.action_folders)]
    # The file and the origin's copy may differ in our Sitemap line alone.
    robots = sorted({_rules_only(one.text) for one in rules.robots.values()} - {""})
    texts = [_rules_only(rules.disallow.text), _rules_only(rules.includes.text)]
    priorities = [(rule.pattern, rule.priority, rule.changefreq) for rule in rules.priorities]
    # A setting at its default is left out, so that a release may add settings.
    settings = {
        field.name: _spelled_one_way(value)
        for field in fields(Site)
        if field.name not in _WITHOUT_EFFECT
        and (value := getattr(rules.site, field.name)) != field.default
    }
    publishing = {name: settings.pop(name) for name in _PUBLISHING if name in settings}
    parts = ([settings, names, robots, texts, priorities], publishing)
    return ":".join(digest_of(ascii(part).encode()) for part in parts)


def _spelled_one_way(value: object) -> object:
    if isinstance(value, Path):
        return os.path.normcase(os.path.realpath(value))
    if isinstance(value, tuple):
        return sorted({ascii(_spelled_one_way(one)) for one in value})
    return value


def _rules_only(text: str) -> str:
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.lower().startswith("sitemap"))
