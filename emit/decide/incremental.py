"""A generation of a large site that decides again only where something may have changed.

It gives the rows that deciding on every URL would, and a property test holds it to that. Where
that can't be sure, or would not be quicker, it gives up.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import duckdb

from emit.core.catalog import read_rows
from emit.core.columns import LISTED, URLS
from emit.core.run import SiteRun
from emit.core.slices import choose_cuts
from emit.core.sql import url_key
from emit.core.workspace import Relation
from emit.decide import plan
from emit.decide.decisions import Decisions, decide, store
from emit.decide.hints import find_hints
from emit.decide.hold import Flow
from emit.decide.inspector import Budget
from emit.decide.partial import TooWide, decide_around, overlay
from emit.decide.priority import reprioritised
from emit.decide.proof import UNPROVEN
from emit.decide.ration import read_hint_memory
from emit.decide.scope import Scope
from emit.pages.rules import RulesInForce
from emit.pages.sources.own_sitemap import own_sitemap
from emit.pages.static import StaticFiles
from emit.pages.store import read_inspected, read_journal
from logpipe import __version__
from logpipe.reasons import Reason
from logpipe.rules.secrets import HASHED

if TYPE_CHECKING:
    from emit.pages.origin import Origin

MIN_URLS = 20_000  # A smaller site takes about a second anyway.
MAX_CHANGED_SHARE = 0.25
_MAX_CHANGED_URLS = 50_000  # They are held in memory.
MAX_AMENDED_ROWS = 30_000


def may_be_incremental(job: SiteRun, rows: int) -> bool:
    """One changed link can move any page's click depth, so a site that keeps links is not."""
    return bool(job.run.settings.data_dir) and rows >= MIN_URLS and not job.site.keeps_links


def basis_of(job: SiteRun, in_force: RulesInForce) -> str:
    """Return all that bears on every URL. An earlier decision stands only while this is equal."""
    named = job.work.value(f"SELECT sum(hash(url)) FROM {own_sitemap(job.work, job.catalog)}")
    is_public = job.catalog.state.has_outside_visitors
    rules = (in_force.digest, in_force.rules.ignore_case, in_force.rules.has_numbered_files)
    return ascii([__version__, duckdb.__version__, *rules, named, is_public])


def decide_changes(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    traffic: Relation,
    *,
    has_changed: str,
    basis: str,
    budget: Budget,
    flow: Flow,
) -> Decisions | None:
    """`has_changed` is SQL for a `url` whose traffic differs from that of the last generation."""
    work, current = job.work, job.catalog.current_rows(job.work)
    ignore_case, inspected = in_force.rules.ignore_case, read_inspected(work, job.catalog)
    # A hashed visit and the URL that it counts for lie in different slices of the checksums.
    if basis_of(job, in_force) != basis or work.count(traffic, f"contains(url, '{HASHED}')"):
        return None
    urls = _to_decide(job, traffic, current, inspected, has_changed, budget)
    if work.count(urls) > min(MAX_CHANGED_SHARE * work.count(current), _MAX_CHANGED_URLS):
        return None
    key = url_key("url", ignore_case=ignore_case)

    def decide_on(scope: Scope, budget: Budget) -> Decisions:
        its = work.table("its", f"FROM {traffic} WHERE {key} IN (SELECT {key} FROM {scope.urls})")
        return decide(
            job,
            in_force,
            origin,
            [its],
            previous=scope.previous,
            facts=None,
            budget=budget,
            flow=flow,
            others=scope.others,
        )

    start = work.checkpoint()
    try:
        scope, found = decide_around(job, urls, current, decide_on, budget, ignore_case=ignore_case)
    except (duckdb.OutOfMemoryException, TooWide):  # One family can be most of the site.
        work.drop_since(start)
        return None
    is_held = job.catalog.state.open_outage or work.count(found.urls, "held_as IS NOT NULL")
    if is_held or basis_of(job, found.in_force) != basis:
        return None
    return _with_the_rest(job, scope, found)


def _to_decide(
    job: SiteRun,
    traffic: Relation,
    current: Relation,
    inspected: Relation,
    has_changed: str,
    budget: Budget,
) -> Relation:
    """Return the URLs that traffic, time, a refresh or an inspection may have something for."""
    work, site, catalog, now = job.work, job.site, job.catalog, job.now
    last_at = catalog.state.generated_at or 0
    expiring = f"BETWEEN {last_at - site.visit_timeout_sec - 1} AND {now - site.visit_timeout_sec}"
    # The 404 sitemap is chosen from all that are gone, and a family is checked again each time.
    queries = [
        f"SELECT url FROM {traffic} WHERE {has_changed}",
        f"""SELECT url FROM {current} WHERE {has_changed} OR ok_at {expiring}
            OR named_lastmod >= {last_at} OR inspect_at <= {now} OR confirm_at <= {now}
            OR ({UNPROVEN} AND {LISTED})
            OR reason IN ('{Reason.GONE}', '{Reason.FAMILY}')""",
        f"SELECT url FROM (({read_rows(catalog.overlay)}) EXCEPT ({read_rows(catalog.amended)}))",
        f"SELECT url FROM ({read_journal(catalog)})",
        f"SELECT url FROM {inspected} WHERE lastmod >= {last_at}",
    ]
    if site.wwwhost:
        files = StaticFiles(site.wwwhost, base_path=site.base_path)
        queries.append(f"""SELECT url FROM {plan.stamp_files(work, current, files)}
            FULL JOIN {inspected} USING (url) WHERE stamp IS DISTINCT FROM file_stamp""")
    if site.origin:
        hints = find_hints(
            work, current, inspected, read_hint_memory(catalog), now, catalog.state.outage
        )
        queries.append(f"SELECT url FROM {hints}")
        queries.append(f"""SELECT url FROM {current} WHERE inspect_at > {now}
            ORDER BY NOT was_public, inspect_at, url LIMIT {budget.min_looks}""")
    return work.on_disk("to_decide", [" UNION ".join(f"({query})" for query in queries)])


def _with_the_rest(job: SiteRun, scope: Scope, found: Decisions) -> Decisions:
    """Lay the few rows that differ over the catalog's. If they are many, write it whole."""
    work, catalog = job.work, job.catalog
    moved = work.on_disk("moved", [reprioritised(job.site, scope.others, found.facts)])
    dropped = work.view("dropped", f"FROM {scope.previous} ANTI JOIN {found.urls} USING (url)")
    differing = f"(FROM {found.urls} EXCEPT FROM {scope.previous}) UNION ALL FROM {moved}"
    rows = overlay(dropped, work.on_disk("differing", [differing]), read_rows(catalog.overlay))
    file = work.parquet(URLS.to_store(rows))
    amended, urls = work.view("amended", read_rows(file)), catalog.current_rows(work, file)
    if work.count(amended) <= MAX_AMENDED_ROWS:
        return replace(found, urls=urls, file=file, amended=amended)
    file, urls = store(work, urls, choose_cuts(work, f"FROM {urls}"))
    return replace(found, urls=urls, file=file)
