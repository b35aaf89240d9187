"""Notices a clock that has jumped, and clears what one that was ahead has left in the catalog."""

import time
from dataclasses import replace

from emit.core.columns import LISTED_BUT_FOR_AGE, TRAFFIC, URLS
from emit.core.outage import Outage
from emit.decide.hold import Flow
from emit.job import SiteRun
from emit.store.history import rewind_history
from emit.store.outbox import open_outbox
from emit.store.pages import INSPECTIONS, read_inspected
from emit.traffic.tidy import redate_future_segments
from logpipe.ring.rows import DAY_SEC

# A smaller step changes nothing that matters, and is not worth a write.
_STEP_SEC = 600
_LEAP_MEMORY_SEC = 30 * DAY_SEC


def has_gone_back(job: SiteRun) -> bool:
    state = job.catalog.state
    last = state.clock_at or state.generated_at or 0
    return job.run.now != "latest" and job.now < last - _STEP_SEC


def _has_leapt(job: SiteRun) -> bool:
    """Whether the clock has lately made a step that may be no time passing."""
    doubted_at = job.catalog.state.doubted_at
    return doubted_at > 0 and 0 <= job.now - doubted_at < job.site.incident_hold_sec


def flow_of(job: SiteRun, newest_visit_at: int | None) -> Flow:
    is_current = job.site.has_sources or (newest_visit_at or 0) > job.now - 2 * DAY_SEC
    return Flow(is_current, _has_leapt(job))


def recent_leap_sec(job: SiteRun) -> int:
    """Return by how much the clock has just stepped ahead, if that is over two days."""
    state = job.catalog.state
    is_recent = job.now - state.leap_to < job.site.incident_hold_sec
    leap_sec = state.leap_to - state.leap_from
    return leap_sec if is_recent and leap_sec > 2 * DAY_SEC else 0


def follow_clock(job: SiteRun) -> None:
    """Record the time, and the longest recent step forward."""
    catalog, state, now = job.catalog, job.catalog.state, job.now
    last = state.clock_at or state.generated_at or now
    if has_gone_back(job):
        _rewind(job, last)
    elif job.run.now != "latest" and (now - last >= _STEP_SEC or not state.clock_at):
        if now - last >= state.leap_to - state.leap_from or last - state.leap_to > _LEAP_MEMORY_SEC:
            catalog.update(leap_from=last, leap_to=now)
        catalog.update(clock_at=now)
        is_set_right = 0 < state.went_back_from <= now + _STEP_SEC
        if is_set_right or now - last > 2 * job.site.visit_timeout_sec:
            outage = state.outage and replace(state.outage, since=now)
            catalog.update(outage=outage, doubted_at=now, went_back_from=0)


def _rewind(job: SiteRun, last: int) -> None:
    catalog, state, now = job.catalog, job.catalog.state, job.now
    # Otherwise it may be this clock that is behind, and the stored dates are kept for later.
    was_ahead = state.leap_from > 0 and now >= state.leap_from + last - state.leap_to
    job.run.progress.warn(
        f"The clock has gone back since the last run on {job.site.base_url}. "
        "No date after the present is published. Keep the clock set by NTP."
    )
    _rewind_inspections(job, was_ahead=was_ahead)
    _rewind_urls(job, was_ahead=was_ahead)
    rewind_history(catalog, now)
    if catalog.outbox.exists():
        with open_outbox(catalog.outbox) as outbox:
            outbox.rewind(now)
    if was_ahead:
        tomorrow = max(now, int(time.time())) // DAY_SEC + 1
        redate_future_segments(job.run, job.work, now, tomorrow)
    catalog.update(
        basis="",
        clock_at=now,
        leap_from=0,
        leap_to=0,
        went_back_from=0 if was_ahead else last,
        generated_at=state.generated_at and min(now, state.generated_at),
        backlog_until=state.backlog_until and min(now, state.backlog_until),
        since={name: min(now, at) for name, at in state.since.items()},
        outage=_rewound(state.outage, now),
    )


def _rewound(outage: Outage | None, now: int) -> Outage | None:
    if outage is None or (outage.accepted_at or 0) > now:
        return None
    ended_at = outage.ended_at and min(now, outage.ended_at)
    return replace(outage, since=min(now, outage.since), ended_at=ended_at)


def _no_later(now: int, *columns: str) -> str:
    return ", ".join(f"if({name} > {now}, {now}, {name}) AS {name}" for name in columns)


def _rewind_inspections(job: SiteRun, *, was_ahead: bool) -> None:
    work, catalog, now = job.work, job.catalog, job.now
    times = ["checked_at", "watched_from", "bad_since", "logged_until", "logged_error_at"]
    times += ["recovered_at"]
    times += ["changed_at", "previous_changed_at", "lastmod", "previous_lastmod"] * was_ahead
    rows = f"""SELECT * REPLACE ({_no_later(now, *times)},
        if(checked_at > {now}, {now}, due_at) AS due_at) FROM {read_inspected(work, catalog)}"""
    catalog.save_table(work.parquet(INSPECTIONS.to_store(rows)), catalog.inspections)
    catalog.journal.unlink(missing_ok=True)


def _rewind_urls(job: SiteRun, *, was_ahead: bool) -> None:
    work, catalog, now = job.work, job.catalog, job.now
    if not catalog.urls.exists():
        return
    times = ["ok_at", "held_since", "withdrawn_at", "confirm_at"]
    times += ["found_at", "changed_at", "lastmod"] * was_ahead
    # The ring has the true ones, where there are any. A page stays alive by its ok_at.
    logged = [c.name for c in TRAFFIC.columns if c.merge == "max" and c.from_visit != "NULL"]
    logged = [name for name in logged if name not in ("ok_at", "latest_status")]
    is_wrong = f"greatest(ok_at, gone_at, denied_at) > {now + DAY_SEC}"
    cleared = ", ".join(f"if({is_wrong}, NULL, {name}) AS {name}" for name in logged)
    # A row with no status is remembered, in case the ring has expired its visits meanwhile.
    cleared += f", if({is_wrong} OR {LISTED_BUT_FOR_AGE}, NULL, latest_status) AS latest_status"
    ends = _no_later(now + job.site.incident_hold_sec, "held_until")
    rows = f"""SELECT * REPLACE ({_no_later(now, *times)}, {ends}, {cleared})
        FROM {catalog.current_rows(work)}"""
    catalog.save_rows(work.parquet(URLS.to_store(rows)))
