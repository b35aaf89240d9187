"""Between generations: decides again only the paths that something has happened to."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from emit.core.catalog import Catalog
from emit.core.run import Run, locked_workspace
from emit.core.workspace import parquet
from emit.decide.conclude import conclusions
from emit.decide.evaluation import Evaluation, rules_digest
from emit.decide.priority import Popularity
from emit.decide.routing import WITHDRAWN
from emit.decide.scope import Scope
from emit.output.notify.changes import announce_changes, deliver
from emit.output.publish.guard import refuse_collapse
from emit.output.publish.site import publish, sitemap_folder
from emit.traffic.merge import COLUMNS, KIND, VALIDATOR, visits_as_traffic
from emit.traffic.overview import Overview
from emit.traffic.visits import stage_visits
from logpipe.errors import Failure
from logpipe.ring.reader import live_segments, replaced_ids
from logpipe.settings.schema import Site

_INSPECTION_SEC = 20
_ROBOTS_MAX_AGE_SEC = 600
_MAX_DUE = 2000
# Past this, a generation is cheaper than carrying the rows along.
_MAX_RECENT_ROWS = 200_000
# Up to this size the pages parts are kept current too. Above it, only removals rewrite them.
_SMALL_SITE_URLS = 20_000


@dataclass(slots=True)
class Refreshed:
    needs_generation: bool = False
    changed: int = 0
    removed: int = 0
    notified: int = 0
    # Confirmed pages of a large site's backlog: not new, so only a generation lists them.
    waiting: int = 0


def refresh(run: Run, site: Site, touched_urls: Iterable[str] = ()) -> Refreshed:
    with locked_workspace(run) as work:
        catalog = Catalog(run.data.catalog(site.key))
        if not catalog.urls.exists() or not sitemap_folder(run.data, site).has_index:
            return Refreshed(needs_generation=True)
        now = run.now if isinstance(run.now, int) else int(time.time())
        result = _refresh_site(Evaluation(run, work, site, catalog, now), touched_urls)
        result.notified = deliver(run, site, catalog, now)
        return result


def _refresh_site(evaluation: Evaluation, touched_urls: Iterable[str]) -> Refreshed:
    run, work, site, now = evaluation.run, evaluation.work, evaluation.site, evaluation.now
    catalog, state = evaluation.catalog, evaluation.catalog.state
    segments = live_segments(run.data.ring)
    # Compacted for another site's generation: there is no telling which of its rows are news.
    if any(replaced_ids(segment) for segment in segments if segment.id not in state.ring_offsets):
        return Refreshed(needs_generation=True)
    offsets = stage_visits(work, segments, run.progress, state.ring_offsets)
    visits = visits_as_traffic(Overview(work).stored_names(site), now - site.visit_timeout_sec)
    work.table("arrived", visits)
    work.load("touched", "url VARCHAR", (f"{url}\n" for url in touched_urls))
    with evaluation.connected(robots_max_age_sec=_ROBOTS_MAX_AGE_SEC):
        rules, robots = evaluation.read_rules()
        if rules_digest(rules) != state.rules_digest:
            return Refreshed(needs_generation=True)
        scope = Scope(evaluation, _urls_with_news(site, now))
        if scope:
            traffic = [f"SELECT url, {COLUMNS} FROM previous", f"FROM arrived WHERE {scope.holds}"]
            evaluation.resolve(rules, robots, traffic, budget_sec=_INSPECTION_SEC, spare=0)
    catalog.save_state()

    recent = catalog.recent
    work.table("decided", "FROM previous LIMIT 0")
    if scope:
        popularity = Popularity(*state.popularity)
        work.view("depths", "SELECT url, depth FROM previous")
        rows = conclusions(work, rules, popularity, now=now, backlog_until=state.backlog_until)
        # Priorities are relative to each other, so they move together, at a generation.
        work.table(
            "decided",
            f"""SELECT fresh.* REPLACE (if(fresh.reason IS NULL,
                coalesce(previous.priority, fresh.priority), NULL) AS priority)
            FROM ({scope.only_inside(rows)}) AS fresh LEFT JOIN previous USING (url)""",
        )
        older = f" UNION ALL BY NAME FROM {parquet(recent)} ANTI JOIN decided USING (url)"
        recent = work.parquet("FROM decided" + older * recent.exists())
    catalog.show(work, "urls", recent)
    result = _publish(evaluation)
    if scope:
        catalog.save_table(recent, catalog.recent)
        size = work.value(f"SELECT count(*) FROM {parquet(catalog.recent)}")
        result.needs_generation = size > _MAX_RECENT_ROWS
    state.ring_offsets = offsets
    catalog.save_state()
    return result


def _urls_with_news(site: Site, now: int) -> str:
    """One more visit to a listed page that looks unchanged can wait for the generation.

    Not if the page depends on that visit to stay alive until then.
    """
    safe_since = now - site.visit_timeout_sec + int(2 * site.period_hours * 3600)
    return f"""SELECT url FROM arrived ANTI JOIN (
            SELECT url, {VALIDATOR} AS known_validator, {KIND} AS known_kind FROM previous
            WHERE reason IS NULL AND ok_at >= {safe_since}
        ) AS listed ON listed.url = arrived.url AND ({WITHDRAWN}) IS NULL
            AND {KIND} IN ('', known_kind)
            AND coalesce({VALIDATOR}, known_validator) IS NOT DISTINCT FROM known_validator
        UNION FROM touched
        UNION (SELECT url FROM previous WHERE inspect_at <= {now}
            ORDER BY page_visits + page_crawls DESC LIMIT {_MAX_DUE})"""


def _publish(evaluation: Evaluation) -> Refreshed:
    run, work, site = evaluation.run, evaluation.work, evaluation.site
    work.table(
        "compared",
        """SELECT url, new.reason, new.reason IS NULL AS is_listed,
            old.url IS NOT NULL AND old.reason IS NULL AS was_listed,
            new.changed_at IS DISTINCT FROM old.changed_at AS has_changed,
            new.in_404 <> coalesce(old.in_404, false) AS moves_404s
        FROM decided AS new LEFT JOIN previous AS old USING (url)""",
    )
    removed = work.rows("SELECT url, reason FROM compared WHERE was_listed AND NOT is_listed")
    changed, backlog, moves_404s = work.rows("""
        SELECT count(*) FILTER (is_listed AND has_changed),
            count(*) FILTER (is_listed AND NOT was_listed AND NOT has_changed), bool_or(moves_404s)
        FROM compared""")[0]
    baseline = evaluation.catalog.state.baseline
    if removed:
        listed = work.value("SELECT count(*) FROM urls WHERE reason IS NULL")
        if not listed:
            raise Failure(
                f"No URL of {site.url} would be left, so the old sitemap stays. "
                "Check that the site still answers."
            )
        refuse_collapse(site, baseline, listed, Counter(reason for _, reason in removed))
    is_whole = baseline <= _SMALL_SITE_URLS and bool(changed or backlog)
    publish(
        work,
        evaluation.rules,
        sitemap_folder(run.data, site),
        evaluation.now,
        only_parts_with=None if is_whole else [url for url, _ in removed],
        with_404s=bool(moves_404s),
    )
    # Even if no file was written: a run that was cut short may have published this already.
    if work.value("SELECT count(*) FROM decided"):
        announce_changes(evaluation, "decided", sitemap_changed=bool(changed or removed))
    return Refreshed(changed=changed, removed=len(removed), waiting=0 if is_whole else backlog)
