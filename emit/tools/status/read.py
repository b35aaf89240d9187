"""Reads the state of both processes and of every site. The fields are public, as JSON."""

import math
from dataclasses import dataclass, field

from emit.core.problem import Problem
from emit.core.workspace import Workspace, side_workspace
from emit.job import Now
from emit.publish.site import sitemap_folder
from emit.run.farm.record import FarmRecord, read_record
from emit.run.farm.roles import in_farm, only_ships
from emit.run.health.alerts import find_alerts
from emit.run.health.site import damaged_files
from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from emit.traffic.overview import Overview, read_overview
from logpipe.datadir import DataDir
from logpipe.files import MIB
from logpipe.presence import consumer_locks, is_held
from logpipe.ring.room import spare_bytes
from logpipe.ring.segments import list_segments
from logpipe.settings.schema import Settings, Site


@dataclass(frozen=True, slots=True)
class NodeStatus:
    name: str
    lag_sec: int
    heard_at: int


@dataclass(frozen=True, slots=True)
class FarmStatus:
    node: str
    is_merger: bool
    last_round_at: int | None
    lag_sec: int  # how long this machine's oldest unshipped data has waited
    last_copy_at: int | None  # when every site's sitemaps last agreed with the store's
    nodes: list[NodeStatus]  # on the merger


@dataclass(slots=True)
class SiteStatus:
    url: str
    last_visit_at: int | None
    listed: int
    generated_at: int | None
    next_generation_at: int | None
    inspection_backlog: int
    notifications_queued: int = 0
    inspected: int = 0  # the pages that the origin has been asked for
    never_inspected: int = 0
    first_inspection_left_sec: int | None = None  # at InspectionsPerSecond, if that is a limit
    problems: list[str] = field(default_factory=list)  # its alerts, as text


@dataclass(slots=True)
class Status:
    at: int
    consumers: int
    service_running: bool
    last_line_at: int | None
    ring_bytes: int
    ring_cap_bytes: int
    disk_spare_bytes: int  # above DiskMinFreeMB
    lines: int
    discarded: dict[str, int]
    sites: list[SiteStatus]
    farm: FarmStatus | None = None
    alerts: list[Problem] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # the machine's alerts, as text


def read_status(settings: Settings, data: DataDir, clock: Now) -> Status:
    with side_workspace(settings) as work:
        overview = read_overview(work, data)
        lines, now = overview.lines(), overview.time_for(clock, *settings.sites)
        status = Status(
            at=now,
            consumers=sum(map(is_held, consumer_locks(data))),
            service_running=is_held(data.lock("service")),
            last_line_at=overview.last_seen(),
            ring_bytes=sum(segment.size for segment in list_segments(data.ring)),
            ring_cap_bytes=int(settings.max_snapshot_mb * MIB),
            disk_spare_bytes=spare_bytes(data.root, settings),
            lines=lines.total,
            discarded=dict(lines.discarded.most_common()),
            sites=[_site_status(work, data, site, overview, now) for site in settings.sites],
        )
        status.alerts = find_alerts(work, settings, data, overview, now, *settings.sites)
    status.problems = [alert.text for alert in status.alerts if alert.site is None]
    for site in status.sites:
        site.problems = [alert.text for alert in status.alerts if alert.site == site.url]
    if in_farm(settings):
        status.farm = _farm_status(settings, read_record(data), now)
    return status


def _farm_status(settings: Settings, record: FarmRecord, now: int) -> FarmStatus:
    copies = [record.copied_at.get(site.key, 0) for site in settings.sites if site.publish]
    nodes = record.nodes if settings.merger else {}
    return FarmStatus(
        node=record.node,
        is_merger=settings.merger,
        last_round_at=record.round_at,
        lag_sec=max(0, now - (record.unshipped_since or now)),
        last_copy_at=min(copies, default=0) or None,
        nodes=[NodeStatus(name, s.lag_sec(now), s.changed_at) for name, s in nodes.items()],
    )


def _site_status(
    work: Workspace, data: DataDir, site: Site, overview: Overview, now: int
) -> SiteStatus:
    catalog = read_catalog(data.catalog(site.key))
    state, period_sec = catalog.last, int(site.period_hours * 3600)
    if only_ships(work.settings) or damaged_files(work, catalog):
        listed, visit_at = sitemap_folder(data, site).count_pages(), overview.newest_visit(site)
        return SiteStatus(site.base_url, visit_at, listed, state.generated_at, None, 0)
    status = SiteStatus(
        url=site.base_url,
        last_visit_at=overview.newest_visit(site),
        listed=work.count(catalog.current_rows(work), "reason IS NULL"),
        generated_at=state.generated_at,
        next_generation_at=state.generated_at and state.generated_at + period_sec,
        inspection_backlog=work.count(catalog.latest_rows(work), f"inspect_at <= {now}"),
    )
    status.inspected = work.count(catalog.latest_rows(work), "inspect_at > 0")
    status.never_inspected = work.count(catalog.latest_rows(work), "inspect_at = 0")
    if rate := site.inspections_per_second:
        status.first_inspection_left_sec = math.ceil(status.never_inspected / rate)
    if site.ping:
        status.notifications_queued = len(Outbox(catalog).queued())
    return status
