"""Notices a clock that has jumped, and clears what one that was ahead has left in the catalog."""

import time
from dataclasses import replace

from emit.core.columns import LISTED_BUT_FOR_AGE, TRAFFIC, URLS
from emit.core.outage import Outage
from emit.job import SiteRun
from emit.store.catalog import Table
from emit.store.inspections import read_inspections, replace_inspections
from emit.store.outbox import Outbox
from emit.store.state import ClockState, History, LastUpdate, OriginState, Troubles
from emit.traffic.maintenance import redate_future_segments
from logpipe.ring.rows import DAY_SEC

# A smaller step changes nothing that matters, and is not worth a write.
_STEP_SEC = 600
_LEAP_MEMORY_SEC = 30 * DAY_SEC


def _last_run_at(job: SiteRun) -> int | None:
    return job.catalog.clock.clock_at or job.catalog.last.generated_at


def has_gone_back(job: SiteRun) -> bool:
    return job.run.now != "latest" and job.now < (_last_run_at(job) or 0) - _STEP_SEC


def has_clock_leapt(job: SiteRun) -> bool:
    """Whether the clock has lately made a step that may be no time passing."""
    doubted_at = job.catalog.clock.doubted_at
    return doubted_at > 0 and 0 <= job.now - doubted_at < job.site.incident_hold_sec


def recent_leap_sec(job: SiteRun) -> int:
    """Return by how much the clock has just stepped ahead, if that is over two days."""
    clock = job.catalog.clock
    is_recent = job.now - clock.leap_to < job.site.incident_hold_sec
    leap_sec = clock.leap_to - clock.leap_from
    return leap_sec if is_recent and leap_sec > 2 * DAY_SEC else 0


def follow_clock(job: SiteRun, *, may_change_ring: bool = True) -> None:
    """Record the time, and the longest recent step forward. After a step back, correct the past."""
    catalog, clock, now, last = (
        job.catalog,
        job.catalog.clock,
        job.now,
        _last_run_at(job) or job.now,
    )
    with catalog.transaction():
        if has_gone_back(job):
            # Otherwise this clock may be the wrong one, and the stored dates are kept for later.
            was_ahead = clock.leap_from > 0 and now >= clock.leap_from + last - clock.leap_to
            _rewind(job, last, was_ahead=was_ahead)
            if was_ahead and may_change_ring:
                tomorrow = max(now, int(time.time())) // DAY_SEC + 1
                redate_future_segments(job.run, job.work, now, tomorrow)
        elif job.run.now != "latest" and (now - last >= _STEP_SEC or not clock.clock_at):
            _advance(job, last)


def _advance(job: SiteRun, last: int) -> None:
    catalog, clock, now = job.catalog, job.catalog.clock, job.now
    if now - last >= clock.leap_to - clock.leap_from or last - clock.leap_to > _LEAP_MEMORY_SEC:
        clock = replace(clock, leap_from=last, leap_to=now)
    is_set_right = 0 < clock.went_back_from <= now + _STEP_SEC
    if is_set_right or now - last > 2 * job.site.visit_timeout_sec:
        clock, outage = replace(clock, doubted_at=now, went_back_from=0), catalog.origin.outage
        catalog.change(OriginState, outage=outage and replace(outage, since=now))
    catalog.put(replace(clock, clock_at=now))


def _rewind(job: SiteRun, last: int, *, was_ahead: bool) -> None:
    catalog, now = job.catalog, job.now
    job.run.progress.warn(
        f"The clock has gone back since the last run on {job.site.base_url}. "
        "No date after the present is published. Keep the clock set by NTP."
    )
    _rewind_inspections(job, was_ahead=was_ahead)
    _rewind_urls(job, was_ahead=was_ahead)
    Outbox(catalog).rewind(now)
    history = catalog.get(History).generations
    catalog.put(History([entry._replace(at=min(entry.at, now)) for entry in history]))
    generated_at, backlog_until = (
        at and min(now, at) for at in (catalog.last.generated_at, catalog.last.backlog_until)
    )
    catalog.change(LastUpdate, generated_at=generated_at, backlog_until=backlog_until)
    catalog.change(
        Troubles, since={name: min(now, at) for name, at in catalog.troubles.since.items()}
    )
    catalog.change(OriginState, outage=_rewound(catalog.origin.outage, now))
    went_back_from = 0 if was_ahead else last
    catalog.change(ClockState, clock_at=now, leap_from=0, leap_to=0, went_back_from=went_back_from)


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
        if(checked_at > {now}, {now}, due_at) AS due_at) FROM {read_inspections(work, catalog)}"""
    replace_inspections(work, catalog, rows)


def _rewind_urls(job: SiteRun, *, was_ahead: bool) -> None:
    work, catalog, now = job.work, job.catalog, job.now
    if not catalog.file(Table.URLS):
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
    catalog.save(Table.URLS, work.parquet(URLS.to_store(rows)))
    catalog.drop(Table.RECENT)
