"""Between generations: decides again only the paths that something has happened to."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from emit.core.columns import LISTED, MERGED, STATUS, URLS
from emit.core.facts import SiteFacts
from emit.core.problem import Problem
from emit.core.workspace import Relation
from emit.decide.changes import Change, Changes, compare
from emit.decide.decisions import Decisions, decide
from emit.decide.partial import TooWide, decide_around, overlay
from emit.decide.scope import MAX_DUE, Scope, traffic_with, urls_with_news
from emit.inspect.connection import ROBOTS_MAX_AGE_SEC, connected
from emit.inspect.hint_budget import read_hint_memory, remember_writes
from emit.inspect.hints import find_hints, latest_writes
from emit.inspect.inspector import Budget
from emit.inspect.rules import RulesInForce, rules_in_force
from emit.job import Run, SiteRun, locked_workspace
from emit.publish.notify.announce import announce, deliver
from emit.publish.site import publish, sitemap_folder
from emit.run.clock import flow_of, follow_clock, has_gone_back
from emit.run.health.holds import hold_alerts
from emit.run.repair import repair_wwwroot
from emit.run.reporting import update_report_from_ring
from emit.run.restored import may_be_restored
from emit.store.catalog import Catalog, read_rows
from emit.store.damage import READ_ERRORS, is_readable
from emit.store.pages import fold_journal, read_inspected
from emit.traffic.merge import has_outside_visitors, site_visits
from emit.traffic.overview import Overview
from emit.traffic.visits import present_segments, stage_visits
from logpipe import __version__
from logpipe.files import MIB
from logpipe.reasons import Reason
from logpipe.ring.reader import replaced_ids
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

_INSPECTION_SEC = 20
# Of each kind. The others wait for another visit, or for the generation.
_MAX_HINTS = 500
# Past this, a generation is cheaper than carrying the rows along.
_MAX_RECENT_ROWS = 200_000
# Up to this size the pages parts are kept current too. Above it, only removals rewrite them.
_SMALL_SITE_URLS = 20_000
_TINY_SITE_URLS = 10
_MAX_JOURNAL_BYTES = 2 * MIB


@dataclass(slots=True)
class Refreshed:
    needs_generation: bool = False
    changed: int = 0
    removed: int = 0
    notified: int = 0
    # Changes to a large site that are no news for the delta, so only a generation lists them.
    waiting: int = 0
    has_decided: bool = field(default=False, compare=False)
    # The origin answers well, and more pages were due than one refresh takes.
    has_more_to_inspect: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class _Update:
    """The rows that a refresh has decided again."""

    decided: Relation
    inspected: Relation
    changes: Changes
    recent: Path  # the next recent.parquet
    is_cut_short: bool


def refresh(
    run: Run, site: Site, touched_urls: Iterable[str] = (), passed: Mapping[str, int] | None = None
) -> Refreshed:
    """`passed` says how far each segment is known to hold nothing new for this site."""
    with locked_workspace(run) as work:
        catalog = Catalog(run.data.catalog(site.key))
        now = run.now if isinstance(run.now, int) else int(time.time())
        job, facts = SiteRun(run, work, site, catalog, now), catalog.read_facts()
        is_sound = catalog.urls.exists() and not catalog.is_state_damaged
        is_sound = is_sound and catalog.state.release == __version__
        if not (facts and is_sound) or has_gone_back(job) or may_be_restored(job):
            return Refreshed(needs_generation=True)
        try:
            follow_clock(job)
            repair_wwwroot(job)
            _skip_passed(catalog, passed or {})
            _fold_long_journal(job)
            result = _refresh_and_tell(job, facts, touched_urls)
        except (duckdb.OutOfMemoryException, TooWide):
            return Refreshed(needs_generation=True)  # That works slice by slice.
        except READ_ERRORS:
            if all(is_readable(work, table, thorough=True) for table in catalog.tables):
                raise
            return Refreshed(needs_generation=True)  # That mends it.
        result.notified = deliver(run, site, catalog, now)
        return result


def _skip_passed(catalog: Catalog, passed: Mapping[str, int]) -> None:
    read = catalog.state.ring_offsets
    if further := {id_: end for id_, end in passed.items() if end > read.get(id_, 0)}:
        catalog.update(ring_offsets=read | further)


def _fold_long_journal(job: SiteRun) -> None:
    """Each refresh reads the journal several times, which would slow a long inspection down."""
    catalog, is_long_inspection = job.catalog, job.site.key in job.run.inspection_sec
    size = catalog.journal.stat().st_size if catalog.journal.exists() else 0
    if is_long_inspection and size > _MAX_JOURNAL_BYTES:
        catalog.update(basis="")  # The journal told the next generation what has changed.
        with job.work.temporary():
            fold_journal(job.work, catalog, read_inspected(job.work, catalog), job.now)


def _refresh_and_tell(job: SiteRun, facts: SiteFacts, touched_urls: Iterable[str]) -> Refreshed:
    """Refresh, and say so if that begins or ends a hold."""
    run, work, site, catalog = job.run, job.work, job.site, job.catalog

    def holds() -> list[Problem]:
        return list(hold_alerts(work, catalog, site, catalog.current_rows(work)))

    before = holds()
    if _has_lasted(job) or not sitemap_folder(run.data, site).has_index:
        return Refreshed(needs_generation=True)
    result = _refresh_site(job, facts, touched_urls)
    after = holds() if result.has_decided else before
    if len(after) != len(before):
        update_report_from_ring(run, work, site, job.now)
    for hold in after if len(after) > len(before) or run.rechecks else ():
        run.progress.warn(f"{site.url}: {hold.text}")
    return result


def _has_lasted(job: SiteRun) -> bool:
    """Whether a hold's time is up. What follows bears on many pages, so a generation does it."""
    state, since = job.catalog.state, job.now - job.site.incident_hold_sec
    rows = job.catalog.current_rows(job.work)
    return bool(state.open_outage and state.open_outage.since <= since) or bool(
        job.work.count(rows, f"held_until <= {job.now}") and not state.problem
    )


def _refresh_site(job: SiteRun, facts: SiteFacts, touched_urls: Iterable[str]) -> Refreshed:
    work, site, catalog, state = job.work, job.site, job.catalog, job.catalog.state
    segments = present_segments(job.run)
    # Compacted for another site's generation: there is no telling which of its rows are news.
    if any(replaced_ids(segment) for segment in segments if segment.id not in state.ring_offsets):
        return Refreshed(needs_generation=True)
    visits = stage_visits(work, segments, job.run.progress, state.ring_offsets)
    log = Overview(work, visits.rows).log_of(job)
    # The first outsider's visit changes what the insiders' visits prove.
    if state.has_outside_visitors is None and has_outside_visitors(work, visits.rows, log):
        return Refreshed(needs_generation=True)
    arrived = work.table("arrived", f"FROM {site_visits(work, visits.rows, log)}")
    outage = state.open_outage
    home = [site.base_path] if site.origin and outage and outage.is_check_due(job.now) else []
    lines = (f"{url}\n" for url in (*touched_urls, *job.run.rechecks, *home))
    touched = work.load("touched", "url VARCHAR", lines)
    if site.origin and work.count(visits.rows):
        remember_writes(catalog, latest_writes(work, visits.rows, log.names), job.now)
        touched = work.view("touched", f"FROM {touched} UNION FROM {_hinted(job, arrived)}")
    with connected(job, robots_max_age_sec=ROBOTS_MAX_AGE_SEC) as origin:
        in_force = rules_in_force(site, catalog)
        if in_force.digest != state.rules_digest:
            return Refreshed(needs_generation=True)
        update = _decide_news(job, in_force, origin, facts, arrived, touched)
    result = _publish(job, in_force.rules, update)
    if result.needs_generation:
        return result
    if update:
        catalog.save_table(update.recent, catalog.recent)
        size = work.value(f"SELECT count(*) FROM ({read_rows(catalog.recent)})")
        result.needs_generation, result.has_decided = size > _MAX_RECENT_ROWS, True
        is_well = site.origin is not None and not catalog.state.origin_problem
        result.has_more_to_inspect = is_well and update.is_cut_short
    catalog.update(ring_offsets=visits.offsets)
    return result


def _hinted(job: SiteRun, arrived: Relation) -> Relation:
    """Return the URLs whose new visits hold the strongest hints."""
    work, memory = job.work, read_hint_memory(job.catalog)
    traffic = work.table("merged", f"SELECT url, {MERGED} FROM {arrived} GROUP BY url")
    hints = find_hints(work, traffic, read_inspected(work, job.catalog), memory, job.now)
    return work.view(
        "hinted",
        f"""SELECT url FROM {hints} QUALIFY {_MAX_HINTS}
        >= row_number() OVER (PARTITION BY sign ORDER BY strength DESC, url)""",
    )


def _decide_news(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    facts: SiteFacts,
    arrived: Relation,
    touched: Relation,
) -> _Update | None:
    work, current = job.work, job.catalog.current_rows(job.work)
    urls = urls_with_news(work, job.site, current, arrived, touched, job.now)
    if not work.count(urls):
        return None
    slice_sec = job.run.inspection_sec.get(job.site.key, _INSPECTION_SEC)
    seconds = job.site.max_inspection_sec if job.run.rechecks else slice_sec
    newest = work.value(f"SELECT coalesce(max({STATUS.at}), 0) FROM {arrived}")
    flow = flow_of(job, max(newest, job.catalog.state.newest_visit_at))

    def decide_on(scope: Scope, budget: Budget) -> Decisions:
        return decide(
            job,
            in_force,
            origin,
            [traffic_with(work, scope, arrived)],
            previous=scope.previous,
            facts=facts,
            budget=budget,
            flow=flow,
            others=scope.others,
        )

    budget, ignore_case = Budget(seconds), in_force.rules.ignore_case
    scope, decisions = decide_around(job, urls, current, decide_on, budget, ignore_case=ignore_case)
    previous = scope.previous
    # Priorities are relative to each other, so they move together, at a generation.
    decided = work.table(
        "decided",
        f"""SELECT new.* REPLACE (if(new.reason IS NULL,
            coalesce(old.priority, new.priority), NULL) AS priority)
        FROM {decisions.urls} AS new LEFT JOIN {previous} AS old USING (url)""",
    )
    file = work.parquet(URLS.to_store(overlay(previous, decided, read_rows(job.catalog.overlay))))
    is_cut_short = decisions.looks >= (1 if decisions.is_out_of_time else MAX_DUE)
    changes = compare(work, previous, decided)
    return _Update(decided, decisions.inspected, changes, file, is_cut_short)


def _publish(job: SiteRun, rules: SiteRules, update: _Update | None) -> Refreshed:
    """Publish even with no update, since pages leave the delta as time passes."""
    work, site, baseline = job.work, job.site, job.catalog.state.baseline
    folder = sitemap_folder(job.run.data, site)
    urls = job.catalog.current_rows(work, update.recent if update else None)
    if update is None:
        inspected = read_inspected(work, job.catalog)
        publish(job, rules, urls, inspected, folder, only_parts_with=(), with_404s=False)
        return Refreshed()
    rows = update.changes.rows
    removed = dict(work.rows(f"SELECT url, reason FROM {rows} WHERE change = '{Change.WITHDRAWN}'"))
    news, backlog, moves_404s = work.rows(f"""SELECT count(*) FILTER (is_listed AND is_news),
            count(*) FILTER (is_listed AND NOT is_news), bool_or(moves_404)
        FROM (SELECT *, change IN ('{Change.ADDED}', '{Change.EDITED}') AS is_listed FROM {rows})
        """)[0]
    if removed and not work.count(urls, LISTED):
        return Refreshed(needs_generation=True)
    is_whole = baseline <= _SMALL_SITE_URLS and bool(news or backlog)
    publish(
        job,
        rules,
        urls,
        update.inspected,
        folder,
        only_parts_with=None if is_whole else removed,
        with_404s=bool(moves_404s),
    )
    # Even if no file was written: a run that was cut short may have published this already.
    announce(job, update.decided, update.changes, sitemap_changed=bool(news or removed))
    # More variants than pages: a generation may find that a parameter selects them.
    variants = work.count(urls, f"reason = '{Reason.DUPLICATE}' AND contains(url, '?')")
    is_unlearned = baseline <= _TINY_SITE_URLS and variants > baseline + 1
    waiting = (0 if is_whole else backlog) + is_unlearned
    return Refreshed(changed=news, removed=len(removed), waiting=waiting)
