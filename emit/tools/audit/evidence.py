"""Decides on the traffic and the sitemap's entries together, as a generation would."""

from dataclasses import dataclass

from emit.core.columns import STATUS
from emit.core.slices import by_slice
from emit.core.sql import url_key
from emit.core.workspace import Relation
from emit.decide.decisions import decide
from emit.decide.routing import WITHDRAWN
from emit.inspect.inspector import Budget
from emit.inspect.origin import Origin
from emit.inspect.rules import RulesInForce
from emit.job import SiteRun
from emit.run.clock import flow_of
from emit.sources.named import SourceKind, named_by
from emit.store.pages import read_inspected
from emit.traffic.cluster import logged_traffic
from emit.traffic.merge import remembered_traffic
from emit.traffic.overview import Overview
from emit.traffic.visits import Visits
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules


@dataclass(frozen=True, slots=True)
class Evidence:
    pages: Relation  # for each URL: the decision, the log's last word and the last look
    rules: SiteRules
    is_out_of_time: bool


def gather_evidence(
    job: SiteRun,
    in_force: RulesInForce,
    origin: Origin | None,
    entries: Relation,
    visits: Visits,
    overview: Overview,
) -> Evidence:
    """The job's catalog must be a copy."""
    work, site, catalog = job.work, job.site, job.catalog
    since, previous = job.now - site.visit_timeout_sec, catalog.current_rows(work)
    key = url_key("url", ignore_case=in_force.rules.ignore_case)
    own = work.view("own", f"SELECT url, key FROM {entries} WHERE fault IS NULL")
    is_entry = f"{key} IN (SELECT key FROM {own})"
    traffic = [
        logged_traffic(work, visits, overview.log_of(job), job.run.progress),
        remembered_traffic(work, previous, since),
    ]
    earlier = work.on_disk(
        "earlier",
        [
            f"""SELECT url, checked_at AS was_checked_at, coalesce(edits, 0) AS had_edits
            FROM {read_inspected(work, catalog)} WHERE signature IS NOT NULL"""
        ],
    )
    if site.origin:
        _make_due(job, is_entry)
        # A logged 404 would keep an entry from being fetched, though it may be older than the page.
        gone_at = f"if({is_entry}, NULL, gone_at) AS gone_at"
        traffic = [
            work.view(
                "doubted",
                f"""FROM {part} WHERE gone_at IS NULL UNION ALL
                SELECT * REPLACE ({gone_at}) FROM {part} WHERE gone_at IS NOT NULL""",
            )
            for part in traffic
        ]
    # Their lastmods stay out, since those are what is to be judged.
    source = f"{named_by(SourceKind.SITEMAP, 'false')} AS named_by, 0 AS visits, 0 AS crawls"
    traffic.append(work.view("named", f"SELECT url, {source} FROM {own}"))
    decisions = decide(
        job,
        in_force,
        origin,
        traffic,
        previous=previous,
        facts=None,
        budget=Budget(site.max_inspection_sec),
        flow=flow_of(job, overview.newest_visit(site)),
    )
    pages = _pages(job, decisions.urls, decisions.inspected, earlier, key)
    return Evidence(pages, decisions.in_force.rules, decisions.is_out_of_time)


def _make_due(job: SiteRun, is_entry: str) -> None:
    """Have pages fetched anew. Afterwards only this run's looks are dated `job.now`."""
    work, catalog = job.work, job.catalog
    with work.temporary():
        rows = f"""SELECT * REPLACE (least(checked_at, {job.now - 1}) AS checked_at,
                if(finding IS NULL OR {is_entry}, 0, due_at) AS due_at)
            FROM {read_inspected(work, catalog)}"""
        catalog.save_table(work.parquet(rows), catalog.inspections)
    catalog.journal.unlink(missing_ok=True)


def _pages(
    job: SiteRun, urls: Relation, inspected: Relation, earlier: Relation, key: str
) -> Relation:
    since = job.now - job.site.visit_timeout_sec
    logged = f"""SELECT url, {key} AS key, reason, page, page_visits, page_crawls,
            greatest(visits, page_visits) AS visits, named_by IS NOT NULL AS is_named,
            if(ok_at >= {since}, ok_at, NULL) AS ok_at,
            if({STATUS.at} >= {since}, {STATUS.at}, NULL) AS logged_at,
            {STATUS.number} AS logged_status, {WITHDRAWN} AS withdrawn
        FROM {urls}"""
    looks = f"""SELECT url, checked_at, status, canonical, same_as, location, lastmod, evidence,
            watched_from, changed_at, previous_changed_at, coalesce(edits, 0) AS edits,
            nullif(coalesce(finding, likeness), '{Reason.UNCONFIRMED}') AS finding,
            by_origin AND checked_at = {job.now} AND {job.site.origin is not None}
                AND inspected.finding IS DISTINCT FROM '{Reason.UNCONFIRMED}' AS is_fetched
        FROM {inspected} AS inspected"""
    slices = [by_slice(rows, urls.cuts) for rows in (logged, looks, f"FROM {earlier}")]
    joined = "FROM ({}) LEFT JOIN ({}) USING (url) LEFT JOIN ({}) USING (url)"
    return job.work.on_disk("pages", map(joined.format, *slices))
