"""Decides on some of a site's URLs, and on all that bears on them."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from emit.core.workspace import Relation
from emit.decide.decisions import MAX_OTHERS, Decisions
from emit.decide.scope import Scope, scope_around
from emit.inspect.inspector import Budget
from emit.job import SiteRun
from emit.store.pages import read_inspected

_MAX_FETCHING_ATTEMPTS = 8


class TooWide(Exception):
    """The decisions bear on so many other URLs that deciding on all is quicker."""


def decide_around(
    job: SiteRun,
    urls: Relation,
    current: Relation,
    decide_on: Callable[[Scope, Budget], Decisions],
    budget: Budget,
    *,
    ignore_case: bool,
) -> tuple[Scope, Decisions]:
    """Widen the scope until no decision leads out of it. All attempts share the budget."""
    work, deadline = job.work, time.monotonic() + budget.seconds
    looks, is_out_of_time = 0, False
    for attempt in count(1):
        inspected = read_inspected(work, job.catalog)
        scope = scope_around(work, urls, current, inspected, ignore_case=ignore_case)
        decisions = decide_on(scope, budget)
        looks, is_out_of_time = looks + decisions.looks, is_out_of_time or decisions.is_out_of_time
        # A new canonical, link or witness has led to a page whose own traffic must count too.
        lines = (f"{url}\n" for url in decisions.others_with_news)
        with_news = f"FROM {work.load('with_news', 'url VARCHAR', lines)}"
        more = work.table(
            "more",
            f"FROM ({with_news} UNION SELECT url FROM {decisions.urls}) WHERE NOT {scope.holds}",
        )
        if not (found := work.count(more)):
            break
        if found >= MAX_OTHERS:
            raise TooWide
        urls = work.table("urls", f"FROM {urls} UNION FROM {more}")
        seconds = deadline - time.monotonic() if attempt < _MAX_FETCHING_ATTEMPTS else 0
        budget = Budget(max(0, seconds), is_continued=True)
    return scope, replace(decisions, looks=looks, is_out_of_time=is_out_of_time)


def overlay(previous: Relation, decided: Relation, older: str) -> str:
    """Query the rows to lay over the catalog's: `decided` in place of `previous`, over `older`."""
    newer = f"""FROM {decided} UNION ALL BY NAME
        SELECT url, true AS is_dropped FROM {previous} ANTI JOIN {decided} USING (url)"""
    return f"({newer}) UNION ALL FROM ({older}) ANTI JOIN ({newer}) USING (url)"
