"""Keeps pages listed for a while when many would expire, so a dead consumer empties no sitemap.

Every other reason takes a page out at once.
"""

from dataclasses import dataclass

from emit.core.columns import LISTED, TRAFFIC, URLS
from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.schema import Site

# For a smaller site, losing half of its pages can be normal. Without DataDir the last sitemap may
# be that of a trial with another log.
_MIN_GUARDED_URLS, _MIN_GUARDED_WITHOUT_DATA = 10, 100
# So many visits or fewer, or none after its first day: it was junk, or a page of no interest.
_WAS_FLEETING = f"""ok_at IS NOT NULL AND (page_visits + page_crawls <= 1
    OR (found_at > 0 AND ok_at < found_at + {DAY_SEC}))"""


@dataclass(frozen=True, slots=True)
class Past:
    """How the site stood before this update, which new and lost pages are measured against."""

    current: Relation  # all of the catalog's rows
    generated: Relation  # those rows as the last generation left them
    baseline: int = 0  # how many URLs were listed when traffic last arrived
    backlog_until: int | None = None  # what was visited before this is not new
    has_data_dir: bool = True
    is_in_outage: bool = False
    has_recent_visits: bool = True  # without them, a lack of visits to a page says nothing
    has_clock_leapt: bool = False  # months have passed, by a clock that may be wrong


def hold_expiry(
    work: Workspace,
    site: Site,
    past: Past,
    previous: Relation,
    urls: Relation,
    inspected: Relation,
    now: int,
) -> Relation | None:
    """Return `urls` with the held pages put back, or None if there are none."""
    if site.max_loss_percent == 100 or not site.incident_hold_sec:
        return None
    expired = _find_expired(work, previous, urls, inspected)
    if not work.count(expired):
        return None
    is_junk = f"was_fleeting AND {past.has_recent_visits and not past.has_clock_leapt}"
    gained = work.count(
        urls, f"{LISTED} AND url NOT IN (SELECT url FROM {previous} WHERE {LISTED})"
    )
    is_loss = past.is_in_outage or _is_collapse(work, site, past, expired, is_junk, gained)
    restarts = past.has_clock_leapt or not past.has_recent_visits
    # A held page returns only with a visit, so it stays held when the others are back.
    held = work.table(
        "held",
        f"""SELECT url, coalesce(held_since, {now}) AS since,
            if({restarts} OR held_until IS NULL, {now + site.incident_hold_sec}, held_until) AS ends
        FROM {expired}
        WHERE ends > {now} AND NOT ({is_junk}) AND ({is_loss} OR held_until IS NOT NULL)""",
    )
    return _put_back(work, previous, urls, held) if work.count(held) else None


def _find_expired(
    work: Workspace, previous: Relation, urls: Relation, inspected: Relation
) -> Relation:
    olds = by_slice(f"FROM {previous} WHERE {LISTED}", urls.cuts)
    news = by_slice(f"SELECT url, reason FROM {urls}", urls.cuts)
    was_held = f"held_as = '{Reason.EXPIRED}'"
    lost = work.on_disk(
        "lost",
        (
            f"""SELECT url, if({was_held}, held_since, NULL) AS held_since,
                if({was_held}, held_until, NULL) AS held_until,
                coalesce({_WAS_FLEETING}, false) AS was_fleeting
            FROM ({old}) AS old LEFT JOIN ({new}) AS new USING (url)
            WHERE new.url IS NULL OR new.reason = '{Reason.EXPIRED}'"""
            for old, new in zip(olds, news, strict=True)
        ),
    )
    found = f"nullif(finding, '{Reason.UNCONFIRMED}') IS NOT NULL OR canonical <> url"
    return work.view(
        "expired",
        f"FROM {lost} ANTI JOIN (SELECT url FROM {inspected} WHERE {found}) USING (url)",
    )


def _is_collapse(
    work: Workspace, site: Site, past: Past, expired: Relation, is_junk: str, gained: int
) -> bool:
    """Whether expiry has taken more than MaxLossPercent since traffic last arrived."""
    current = past.current
    listed, junk = work.count(current, LISTED), work.count(expired, is_junk)
    # A dead consumer's pages expire day by day. What refreshes have withdrawn is no part of that.
    generated = work.count(past.generated, LISTED)
    earlier = max(0, past.baseline - generated)
    earlier += work.count(current, f"reason = '{Reason.EXPIRED}'")
    earlier = min(earlier, max(0, past.baseline - listed))
    held = work.count(current, f"held_as IS NOT NULL AND url NOT IN (SELECT url FROM {expired})")
    before = listed + earlier - junk
    after = listed + gained - held - work.count(expired)
    least = _MIN_GUARDED_URLS if past.has_data_dir else _MIN_GUARDED_WITHOUT_DATA
    is_large = before >= least and is_over_limit(site.max_loss_percent, before, after)
    return is_large or (after <= 0 and past.has_data_dir)


def is_over_limit(max_loss_percent: int, before: int, after: int) -> bool:
    return (before - after) * 100 > before * max_loss_percent


def _put_back(work: Workspace, previous: Relation, urls: Relation, held: Relation) -> Relation:
    """A held page keeps its old row, with its new traffic. No priority moves meanwhile."""
    names = [column.name for column in TRAFFIC.columns]
    traffic = ", ".join(f"if(new.url IS NULL, old.{n}, new.{n}) AS {n}" for n in names)
    rows = f"""SELECT old.* REPLACE ({traffic}, new.inspect_at AS inspect_at,
            '{Reason.EXPIRED}' AS held_as, since AS held_since, ends AS held_until)
        FROM {previous} AS old JOIN {held} USING (url) LEFT JOIN {urls} AS new USING (url)
        UNION ALL BY NAME SELECT new.* REPLACE (
            if(new.reason IS NULL, coalesce(old.priority, new.priority), NULL) AS priority)
        FROM {urls} AS new ANTI JOIN {held} USING (url) LEFT JOIN {previous} AS old USING (url)"""
    return work.view("with_held", f"SELECT {URLS.names} FROM ({rows})", cuts=urls.cuts)
