"""Writes a status as text for people, or as JSON. Pure."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from emit.report.summary import by_reason, counted
from emit.tools.status.read import FarmStatus, SiteStatus, Status
from logpipe.files import MIB

_ALERT_FIELDS = ("since", "cause", "remedy", "site")


def relative(at: int | None, now: int) -> str:
    if at is None:
        return "never"
    return f"{_span(now - at)} ago" if at <= now else f"in {_span(at - now)}"


def _span(seconds: int) -> str:
    units = ((86400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((u for u in units if seconds >= 2 * u[0]), (1, "second"))
    return counted(seconds // size, unit)


def for_people(status: Status) -> Iterator[str]:
    now = status.at
    last_line = relative(status.last_line_at, now)
    yield f"Consumers running: {status.consumers}; last log line: {last_line}"
    yield f"Service: {'running' if status.service_running else 'not running'}"
    yield (
        f"Stored visits: {status.ring_bytes / MIB:,.1f} of {status.ring_cap_bytes / MIB:,g} MB, "
        f"from {counted(status.lines, 'log line')}"
    )
    yield from by_reason("Lines discarded", Counter(status.discarded))
    yield (f"Disk: {status.disk_spare_bytes // MIB:,} MB free above the DiskMinFreeMB reserve")
    if status.farm:
        yield from _farm_lines(status.farm, now)
    for site in status.sites:
        yield f"{site.url}: {counted(site.listed, 'URL')} listed"
        yield f"  Last visit: {relative(site.last_visit_at, now)}"
        if status.farm and not status.farm.is_merger:
            continue
        due = (
            relative(site.next_generation_at, now)
            if (site.next_generation_at or 0) > now
            else "now"
        )
        yield f"  Last generation: {relative(site.generated_at, now)}; next due: {due}"
        yield (
            f"Pages to inspect: {site.inspection_backlog:,}; to notify: "
            f"{site.notifications_queued:,}"
        )
        if site.never_inspected:
            yield f"  First inspection: {_progress(site)}"
    yield from [f"Problem: {line}" for line in alert_lines(status)] or ["All is well."]


def _progress(site: SiteStatus) -> str:
    total, left_sec = site.inspected + site.never_inspected, site.first_inspection_left_sec
    done = f"{site.inspected:,} of {counted(total, 'page')} ({100 * site.inspected // total}%)"
    return f"{done}; {_span(left_sec)} of fetching left" if left_sec else done


def alert_lines(status: Status) -> Iterator[str]:
    for alert in status.alerts:
        began = f" (Began {relative(alert.since, status.at)}.)" if alert.since < status.at else ""
        yield f"{f'{alert.site}: ' if alert.site else ''}{alert.text}{began}"


def _farm_lines(farm: FarmStatus, now: int) -> Iterator[str]:
    role = f"{'the merger' if farm.is_merger else 'a node'} {farm.node}".strip()
    yield f"Farm: this is {role}; last round: {relative(farm.last_round_at, now)}"
    yield f"  Own lag: {_span(farm.lag_sec)}; last copy: {relative(farm.last_copy_at, now)}"
    for node in farm.nodes:
        yield f"  Node {node.name}: lag {_span(node.lag_sec)}"


def as_json(status: Status) -> str:
    alerts = [{name: getattr(alert, name) for name in _ALERT_FIELDS} for alert in status.alerts]
    return json.dumps({"ok": not alerts, **asdict(status), "alerts": alerts}, indent=2)
