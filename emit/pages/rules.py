"""Loads all the rules that are in force for a site: its own files, and robots.txt."""

from dataclasses import dataclass

from emit.core.catalog import Catalog
from emit.pages.model.marks import digest as digest_of
from emit.pages.robots import Robots, read_robots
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
    return RulesInForce(rules, robots, _digest(rules))


def _digest(rules: SiteRules) -> str:
    names = [(rule.prefix, sorted(rule.names)) for rule in rules.query.rules]
    # The file and the origin's copy may differ in our Sitemap line alone.
    robots = dict.fromkeys(_without_sitemaps(one.text) for one in rules.robots.values())
    texts = [*robots, rules.disallow.text, rules.includes.text, *map(ascii, rules.priorities)]
    lines = _without_sitemaps("\n".join(texts)).splitlines()
    return digest_of(ascii([rules.site, names, lines]).encode())


def _without_sitemaps(text: str) -> str:
    lines = (line for line in text.splitlines() if line.strip())
    return "\n".join(line for line in lines if not line.lstrip().lower().startswith("sitemap"))
