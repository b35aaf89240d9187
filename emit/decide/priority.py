"""Each listed URL's priority and changefreq."""

import math
import re
from collections.abc import Sequence
from urllib.parse import unquote

from emit.core.facts import SiteFacts
from emit.core.sql import case_forms, folded, literal
from emit.core.workspace import Relation, Workspace
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.patterns import PriorityRule
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site

# The longest mean time between changes for each word.
_PACES = {
    "hourly": DAY_SEC // 6,
    "daily": 3 * DAY_SEC,
    "weekly": 14 * DAY_SEC,
    "monthly": 120 * DAY_SEC,
}
_TYPES = {"priority": "TINYINT", "changefreq": "VARCHAR"}


def measure_popularity(work: Workspace, site: Site, resolved: Relation) -> SiteFacts:
    """Return the facts that priorities are relative to."""
    pages, visits, crawls, most_visits, most_hits = work.rows(f"""
        SELECT count(*), coalesce(sum(page_visits), 0), coalesce(sum(page_crawls), 0),
            max(page_visits), max(page_visits + page_crawls)
        FROM {resolved} WHERE reason IS NULL""")[0]
    if site.count_crawlers or not visits:
        return SiteFacts(pages, visits + crawls, most_hits or 0, hits_include_crawls=True)
    return SiteFacts(pages, visits, most_visits)


def rank(work: Workspace, rules: SiteRules, rows: Relation, facts: SiteFacts) -> Relation:
    """Return `rows` with priority, changefreq and the lines of priority.txt that set them."""
    computed = {"priority": _priority(rules.site, facts), "changefreq": _changefreq(rules.site)}
    columns, joins = [], []
    for name, value in computed.items():
        place = "NULL"
        if chosen := [rule for rule in rules.priorities if getattr(rule, name) is not None]:
            joins.append(_join_rules(work, name, chosen, ignore_case=rules.ignore_case))
            value, place = f"coalesce(set_{name}, {value})", f"{name}_place"
        columns.append(
            f"""if(reason IS NULL, {value}, NULL) AS {name},
            if(reason IS NULL, {place}, NULL) AS {name}_rule"""
        )
    query = f"SELECT page.*, {', '.join(columns)} FROM {rows} AS page {' '.join(joins)}"
    return work.view("ranked", query)


def _join_rules(
    work: Workspace, name: str, rules: Sequence[PriorityRule], *, ignore_case: bool
) -> str:
    """Join each page to the first rule that fits. An exact URL is looked up, never compared."""
    numbered = work.load(
        "rules",
        f"number BIGINT, pattern VARCHAR, set_{name} {_TYPES[name]}, {name}_place VARCHAR",
        (f"{n}\t{r.pattern}\t{getattr(r, name)}\t{r.place}\n" for n, r in enumerate(rules)),
    )
    patterns = "".join(
        f" WHEN {_matches(rule.pattern, ignore_case=ignore_case)} THEN {number}"
        for number, rule in enumerate(rules)
        if not rule.is_exact
    )
    key = folded if ignore_case else str
    return f"""LEFT JOIN (
            SELECT {key("pattern")} AS exact_url, min(number) AS number FROM {numbered}
            WHERE NOT contains(pattern, '*') GROUP BY ALL
        ) AS exact_{name} ON exact_{name}.exact_url = {key("page.url")}
        LEFT JOIN {numbered} ON {numbered}.number
            = coalesce(exact_{name}.number, {f"CASE{patterns} END" if patterns else "NULL"})"""


def _matches(pattern: str, *, ignore_case: bool) -> str:
    texts = (unquote(text) if ignore_case else text for text in pattern.split("*"))
    like = literal("%".join(re.sub("[%_^]", r"^\g<0>", text) for text in texts))
    if not ignore_case:
        return f"page.url LIKE {like} ESCAPE '^'"
    lower, upper = case_forms("page.url")
    return f"{lower} LIKE lower({like}) ESCAPE '^' AND {upper} LIKE upper({like}) ESCAPE '^'"


def _priority(site: Site, facts: SiteFacts) -> str:
    """Return SQL for the priority in hundredths."""
    hits = "(page_visits + page_crawls)" if facts.hits_include_crawls else "page_visits"
    if site.priority_method == "none":
        return "NULL"
    if site.priority_method == "depth":
        return "coalesce([100, 50, 30][depth + 1], 20)"
    if not facts.hits:  # Nothing sets one page above another.
        return "50"
    if site.priority_method == "log":
        return f"least(100, 10 + round(90 * ln(1 + {hits}) / {math.log(1 + facts.most_hits)}))"
    # In integers, so that rounding is the same on every machine.
    share = f"({hits}::HUGEINT * {100 * facts.pages} + {facts.hits})"
    return f"greatest(1, least(100, {share} // {2 * facts.hits}))"


def _changefreq(site: Site) -> str:
    """Return SQL for the pace of edits. It takes two of them, or a long time without."""
    if not site.observe_changefreq:
        return "NULL"
    paces = " ".join(
        f"WHEN edits >= 2 AND watched_sec / edits <= {most} THEN '{word}'"
        for word, most in _PACES.items()
    )
    return f"""CASE {paces}
        WHEN watched_sec / (coalesce(edits, 0) + 1) > {_PACES["monthly"]} THEN 'yearly' END"""
