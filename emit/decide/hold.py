"""Keeps listed pages listed for a while, when many would be lost on the word of a log or a rule.

What inspection finds has passed triage.py already. This is for the rest: errors in a log with no
origin to ask, visits that have stopped arriving, a robots.txt from the staging site.
"""

from dataclasses import dataclass

from emit.core.columns import LISTED, TRAFFIC, URLS
from emit.core.incident import folder_sql, in_scope, is_many
from emit.core.run import SiteRun
from emit.core.slices import by_slice
from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.decide.routing import WITHDRAWN
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC

_ERRORS = f"('{Reason.GONE}', '{Reason.DENIED}', '{Reason.NOINDEX}')"
# A page that a rule hides is not fetched, so the log's word on it must do.
_CAUSE = f"if(reason IS NULL, NULL, coalesce({WITHDRAWN}, reason))"
# Errors reach a refresh a few at a time. Those within this time count as together.
_TOGETHER_SEC = 3600
# For a smaller site, losing half of its pages can be normal.
MIN_GUARDED_URLS, _MIN_GUARDED_FROM_EXPIRY = 100, 10
# So many visits or fewer, or none after its first day: it was junk, or a page of no interest.
_WAS_FLEETING = f"""page_visits + page_crawls <= 1
    OR (found_at > 0 AND ok_at < found_at + {DAY_SEC})"""


@dataclass(frozen=True, slots=True)
class Flow:
    """Whether visits still arrive, without which a lack of them says nothing."""

    is_current: bool
    has_leapt: bool  # months have passed since the last run, by a clock that may be wrong


def hold_losses(
    job: SiteRun, previous: Relation, urls: Relation, inspected: Relation, flow: Flow
) -> Relation | None:
    """Return `urls` with the held pages put back, or None if there are none."""
    work, site, now = job.work, job.site, job.now
    if job.run.force or site.max_loss_percent == 100 or not site.incident_hold_sec:
        return None
    lost = _find_lost(job, previous, urls, inspected)
    if not work.count(lost):
        return None
    current = job.catalog.current_rows(work)
    is_expiry = f"cause = '{Reason.EXPIRED}'"
    is_junk = f"{is_expiry} AND was_fleeting AND {flow.is_current and not flow.has_leapt}"
    is_new = f"""{_is_outage(job, current, lost)}
        OR ({is_expiry} AND {in_scope(job.catalog.state.open_incidents)})
        OR {_is_collapse(job, current, previous, urls, lost, is_junk)}"""
    # These return only with a visit, so they stay held when the others are back.
    waits = f"held_until IS NOT NULL AND (cause IN {_ERRORS} OR {is_expiry})"
    restarts = f"{flow.has_leapt} OR ({is_expiry} AND {not flow.is_current})"
    held = work.table(
        "held",
        f"""SELECT url, cause, coalesce(held_since, {now}) AS since,
            if({restarts} OR held_until IS NULL, {now + site.incident_hold_sec}, held_until) AS ends
        FROM {lost} WHERE ends > {now} AND cause <> {literal(Reason.OUTSIDE)}
            AND NOT ({is_junk}) AND (({is_new}) OR ({waits}))""",
    )
    return _put_back(job, previous, urls, held) if work.count(held) else None


def _find_lost(job: SiteRun, previous: Relation, urls: Relation, inspected: Relation) -> Relation:
    olds = by_slice(f"FROM {previous} WHERE {LISTED}", urls.cuts)
    news = by_slice(f"SELECT url, {_CAUSE} AS reason FROM {urls}", urls.cuts)
    lost = job.work.on_disk(
        "lost",
        (
            f"""SELECT url, coalesce(new.reason, '{Reason.EXPIRED}') AS cause,
                if(held_as = cause, old.held_since, NULL) AS held_since,
                if(held_as = cause, old.held_until, NULL) AS held_until,
                coalesce({_WAS_FLEETING}, false) AS was_fleeting
            FROM ({old}) AS old LEFT JOIN ({new}) AS new USING (url)
            WHERE new.url IS NULL OR new.reason IS NOT NULL"""
            for old, new in zip(olds, news, strict=True)
        ),
    )
    found = f"nullif(finding, '{Reason.UNCONFIRMED}') IS NOT NULL OR canonical <> url"
    return job.work.view(
        "unexplained",
        f"FROM {lost} ANTI JOIN (SELECT url FROM {inspected} WHERE {found}) USING (url)",
    )


def _is_outage(job: SiteRun, current: Relation, lost: Relation) -> str:
    """Return SQL for a lost page whose logged error is one of many, in its folder or the site."""
    work, folder = job.work, folder_sql(job.site.base_path)
    if not work.count(lost, f"cause IN {_ERRORS}"):
        return "false"
    is_recent = f"ok_at > 0 AND greatest(gone_at, denied_at) > {job.now - _TOGETHER_SEC}"
    pages = work.view(
        "pages",
        f"""SELECT {folder} AS folder, coalesce(cause, held_as, reason) AS trouble
        FROM {current} LEFT JOIN (SELECT url, cause FROM {lost}) USING (url)
        WHERE {LISTED} OR (reason IN {_ERRORS} AND {is_recent})""",
    )
    total = work.count(pages)
    groups = work.rows(f"""SELECT trouble, folder, bad, size FROM (
            SELECT trouble, folder, count(*) AS bad, sum(bad) OVER (PARTITION BY folder) AS size
            FROM {pages} GROUP BY trouble, folder
            UNION ALL SELECT trouble, NULL, count(*), {total} FROM {pages} GROUP BY trouble
        ) WHERE trouble IN {_ERRORS} AND folder IS DISTINCT FROM ''""")
    lines = (f"{g[0]}\t{g[1] or ''}\n" for g in groups if is_many(g[2], g[3], total))
    many = work.load("many", "trouble VARCHAR, folder VARCHAR", lines)
    return f"EXISTS (FROM {many} WHERE trouble = cause AND coalesce(folder = {folder}, true))"


def _is_collapse(
    job: SiteRun, current: Relation, previous: Relation, urls: Relation, lost: Relation, junk: str
) -> str:
    """Return SQL for a lost page whose cause is a main one in a loss of over MaxLossPercent."""
    work, sound = job.work, f"{LISTED} AND held_as IS NULL"
    after = work.count(current, sound) - work.count(previous, sound) + work.count(urls, LISTED)
    before = max(job.catalog.state.baseline, work.count(current, LISTED)) - work.count(lost, junk)
    expired = work.count(lost, f"cause = '{Reason.EXPIRED}'")
    least = _MIN_GUARDED_FROM_EXPIRY if 2 * expired > work.count(lost) else MIN_GUARDED_URLS
    if after and (before < least or not is_over_limit(job.site.max_loss_percent, before, after)):
        return "false"
    # One page that has turned private in the same hour still goes.
    return f"""cause IN (SELECT cause FROM {lost} GROUP BY cause
        HAVING 10 * count(*) >= {work.count(lost)}
            AND (cause NOT IN {_ERRORS} OR count(*) > 2
                OR count(*) = {work.count(current, LISTED)}))"""


def is_over_limit(max_loss_percent: int, before: int, after: int) -> bool:
    return (before - after) * 100 > before * max_loss_percent


def _put_back(job: SiteRun, previous: Relation, urls: Relation, held: Relation) -> Relation:
    """A held page keeps its old row, with its new traffic. No priority moves meanwhile."""
    names = [column.name for column in TRAFFIC.columns]
    traffic = ", ".join(f"if(new.url IS NULL, old.{n}, new.{n}) AS {n}" for n in names)
    rows = f"""SELECT old.* REPLACE ({traffic}, new.inspect_at AS inspect_at, cause AS held_as,
            since AS held_since, ends AS held_until)
        FROM {previous} AS old JOIN {held} USING (url) LEFT JOIN {urls} AS new USING (url)
        UNION ALL BY NAME SELECT new.* REPLACE (
            if(new.reason IS NULL, coalesce(old.priority, new.priority), NULL) AS priority)
        FROM {urls} AS new ANTI JOIN {held} USING (url) LEFT JOIN {previous} AS old USING (url)"""
    return job.work.view("with_held", f"SELECT {URLS.names} FROM ({rows})", cuts=urls.cuts)
