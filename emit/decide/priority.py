"""Each listed URL's priority and changefreq, as SQL over the columns of `resolved`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from emit.core.workspace import Workspace, literal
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


class Popularity(NamedTuple):
    """The listed URLs' visits, which priorities are relative to."""

    pages: int = 1
    visits: int = 1
    with_crawlers: bool = False
    most: int = 1


def measure_popularity(work: Workspace, site: Site) -> Popularity:
    pages, visits, crawls, most_visits, most_hits = work.rows("""
        SELECT count(*), coalesce(sum(page_visits), 0), coalesce(sum(page_crawls), 0),
            max(page_visits), max(page_visits + page_crawls)
        FROM resolved WHERE reason IS NULL""")[0]
    with_crawlers = site.count_crawlers or not visits
    most = (most_hits if with_crawlers else most_visits) or 0
    return Popularity(pages, visits + crawls * with_crawlers, with_crawlers, most)


def ranked(work: Workspace, rules: SiteRules, popularity: Popularity, rows: str) -> str:
    """The query `rows`, with priority, changefreq and the lines of priority.txt that set them."""
    site, fold = rules.site, "lower" if rules.ignore_case else ""
    computed = {"priority": _priority(site, popularity), "changefreq": _changefreq(site)}
    columns, joins = [], []
    for name, kind in _TYPES.items():
        value, place = computed[name], "NULL"
        if chosen := [rule for rule in rules.priorities if getattr(rule, name) is not None]:
            joins.append(_join_rules(work, name, chosen, fold))
            value, place = f"coalesce(set_{name}, {value})", f"{name}_place"
        columns.append(
            f"""if(reason IS NULL, {value}, NULL)::{kind} AS {name},
            if(reason IS NULL, {place}, NULL)::VARCHAR AS {name}_rule"""
        )
    return f"""SELECT page.* EXCLUDE (checked_at, watched_from, edits), {", ".join(columns)}
        FROM ({rows}) AS page {" ".join(joins)}"""


def _join_rules(work: Workspace, name: str, rules: Sequence[PriorityRule], fold: str) -> str:
    """The rules are numbered from the most specific. An exact URL is looked up, never compared."""
    work.load(
        f"{name}_rules",
        f"number BIGINT, pattern VARCHAR, set_{name} {_TYPES[name]}, {name}_place VARCHAR",
        (f"{n}\t{r.pattern}\t{getattr(r, name)}\t{r.place}\n" for n, r in enumerate(rules)),
    )
    patterns = "".join(
        f" WHEN {fold}(page.url) LIKE {fold}({_like(rule.pattern)}) ESCAPE '^' THEN {number}"
        for number, rule in enumerate(rules)
        if not rule.is_exact
    )
    return f"""LEFT JOIN (
            SELECT {fold}(pattern) AS exact_url, min(number) AS number FROM {name}_rules
            WHERE NOT contains(pattern, '*') GROUP BY ALL
        ) AS exact_{name} ON exact_{name}.exact_url = {fold}(page.url)
        LEFT JOIN {name}_rules ON {name}_rules.number
            = coalesce(exact_{name}.number, {f"CASE{patterns} END" if patterns else "NULL"})"""


def _like(pattern: str) -> str:
    return literal(pattern.replace("%", "^%").replace("_", "^_").replace("*", "%"))


def _priority(site: Site, popularity: Popularity) -> str:
    """In hundredths."""
    hits = "(page_visits + page_crawls)" if popularity.with_crawlers else "page_visits"
    if site.priority_method == "none":
        return "NULL"
    if site.priority_method == "depth":
        return "coalesce([100, 50, 30][depth + 1], 20)"
    if not popularity.visits:  # Nothing sets one page above another.
        return "50"
    if site.priority_method == "log":
        return f"least(100, 10 + round(90 * ln(1 + {hits}) / {math.log(1 + popularity.most)}))"
    # In integers, so that rounding is the same on every machine.
    share = f"({hits}::HUGEINT * {100 * popularity.pages} + {popularity.visits})"
    return f"greatest(1, least(100, {share} // {2 * popularity.visits}))"


def _changefreq(site: Site) -> str:
    """One change says nothing of a pace; nor does none, until a page has been watched for long."""
    if not site.observe_changefreq:
        return "NULL"
    watched = "(checked_at - watched_from)"
    paces = " ".join(
        f"WHEN edits >= 2 AND {watched} / edits <= {most} THEN '{word}'"
        for word, most in _PACES.items()
    )
    return f"""CASE {paces}
        WHEN {watched} / (coalesce(edits, 0) + 1) > {_PACES["monthly"]} THEN 'yearly' END"""
