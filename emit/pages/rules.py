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
    texts = [*(robots.text for robots in rules.robots.values()), rules.disallow.text]
    texts += [rules.includes.text, *map(ascii, rules.priorities)]
    # Without the Sitemap lines, one of which we write ourselves.
    lines = [
        line
        for line in "\n".join(texts).splitlines()
        if line.strip() and not line.lstrip().lower().startswith("sitemap")
    ]
    return digest_of(ascii([rules.site, names, lines]).encode())
