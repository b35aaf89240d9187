"""Decides on some of a site's URLs, and on all that bears on them."""

from collections.abc import Callable
from dataclasses import replace

from emit.core.run import SiteRun
from emit.core.workspace import Relation
from emit.decide.decisions import Decisions
from emit.decide.inspector import Budget
from emit.decide.scope import Scope, scope_around
from emit.pages.store import read_inspected


def decide_around(
    job: SiteRun,
    urls: Relation,
    current: Relation,
    decide_on: Callable[[Scope, Budget], Decisions],
    budget: Budget,
    *,
    ignore_case: bool,
) -> tuple[Scope, Decisions]:
    """Widen the scope until no decision leads out of it. Only the first attempt fetches pages."""
    work, first = job.work, None
    while True:
        inspected = read_inspected(work, job.catalog)
        scope = scope_around(work, urls, current, inspected, ignore_case=ignore_case)
        decisions = decide_on(scope, Budget(0) if first else budget)
        first = first or decisions
        witnesses = decisions.others_with_news
        if not witnesses and not work.count(decisions.urls, f"NOT {scope.holds}"):
            return scope, replace(decisions, looks=first.looks, is_out_of_time=first.is_out_of_time)
        # A new canonical, variant or witness has led to a page whose own traffic must count too.
        more = work.load("witnesses", "url VARCHAR", (f"{url}\n" for url in witnesses))
        urls = work.table(
            "urls", f"FROM {urls} UNION FROM {more} UNION SELECT url FROM {decisions.urls}"
        )


def overlay(previous: Relation, decided: Relation, older: str) -> str:
    """Query the rows to lay over the catalog's: `decided` in place of `previous`, over `older`."""
    newer = f"""FROM {decided} UNION ALL BY NAME
        SELECT url, true AS is_dropped FROM {previous} ANTI JOIN {decided} USING (url)"""
    return f"({newer}) UNION ALL FROM ({older}) ANTI JOIN ({newer}) USING (url)"
