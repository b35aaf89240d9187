"""Loads all the rules that are in force for a site: its own files, and robots.txt."""

from dataclasses import dataclass

from emit.core.catalog import Catalog
from emit.pages.learned import Verdict, read_learned
from emit.pages.model.marks import digest as digest_of
from emit.pages.robots import Robots, read_robots
from logpipe.rules.query import ParameterRule
from logpipe.rules.site import SiteRules, load_rules
from logpipe.settings.schema import Site


@dataclass(frozen=True, slots=True)
class RulesInForce:
    rules: SiteRules
    robots: Robots
    digest: str  # changes with anything that could change a decision on an untouched URL


def rules_in_force(site: Site, catalog: Catalog) -> RulesInForce:
    robots = read_robots(site, catalog.robots)
    rules = load_rules(site, robots.texts, ignore_case=catalog.state.ignore_case)
    learned = read_learned(catalog)
    selecting = (one for one in learned.parameters if one.selects and not one.is_guess)
    rules.query.learned, rules.action_folders = (
        tuple(_rule(one, site) for one in selecting),
        (*learned.actions,),
    )
    rules.has_numbered_files = learned.has_numbered_files
    return RulesInForce(rules, robots, _digest(rules))


def _rule(verdict: Verdict, site: Site) -> ParameterRule:
    scope, place = verdict.scope.lower(), f"learned ({verdict.line}): {verdict.because}"
    is_folder = scope.endswith("/") and scope != site.base_path.lower()
    return ParameterRule(scope, frozenset([verdict.name]), place, is_exact=not is_folder)


def _digest(rules: SiteRules) -> str:
    names = [
        (rule.prefix, sorted(rule.names)) for rule in (*rules.query.rules, *rules.query.learned)
    ]
    names += [(folder, []) for folder in sorted(rules.action_folders)]
    # The file and the origin's copy may differ in our Sitemap line alone.
    robots = dict.fromkeys(_without_sitemaps(one.text) for one in rules.robots.values())
    texts = [*robots, rules.disallow.text, rules.includes.text, *map(ascii, rules.priorities)]
    lines = _without_sitemaps("\n".join(texts)).splitlines()
    return digest_of(ascii([rules.site, names, lines]).encode())


def _without_sitemaps(text: str) -> str:
    lines = (line for line in text.splitlines() if line.strip())
    return "\n".join(line for line in lines if not line.lstrip().lower().startswith("sitemap"))
