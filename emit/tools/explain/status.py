"""`status`: the state of both processes and of every site. Its fields are public, as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from emit.core.catalog import Catalog
from emit.core.run import Now
from emit.core.workspace import Workspace, side_workspace
from emit.jobs import upload
from emit.jobs.farm.health import FarmStatus, farm_problems, farm_status
from emit.jobs.farm.record import read_record
from emit.jobs.farm.roles import in_farm, only_ships
from emit.output.notify.outbox import open_outbox
from emit.output.publish.site import sitemap_folder
from emit.traffic.overview import Overview, survey_ring
from logpipe.datadir import DataDir
from logpipe.files import MIB
from logpipe.presence import consumer_locks, is_held
from logpipe.reasons import Reason
from logpipe.ring.room import spare_bytes
from logpipe.ring.rows import DAY_SEC
from logpipe.ring.segments import list_segments
from logpipe.settings.schema import Settings, Site

_GRACE_SEC = 3600
# An engine's single hiccup should wake nobody.
_FAILURES_WORTH_TELLING = 5


@dataclass(slots=True)
class SiteStatus:
    url: str
    last_visit_at: int | None
    listed: int
    generated_at: int | None
    next_generation_at: int | None
    inspection_backlog: int
    notifications_queued: int = 0
    problems: list[str] = field(default_factory=list)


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
    problems: list[str] = field(default_factory=list)

    @property
    def all_problems(self) -> list[str]:
        return self.problems + [f"{s.url}: {text}" for s in self.sites for text in s.problems]


def read_status(settings: Settings, data: DataDir, clock: Now) -> Status:
    with side_workspace(settings) as work:
        overview = survey_ring(work, data)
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
    status.problems = list(_problems(status, settings, data, overview))
    if in_farm(settings):
        record = read_record(data)
        status.farm = farm_status(settings, record, now)
        status.problems += farm_problems(settings, record, now)
    return status


def _problems(
    status: Status, settings: Settings, data: DataDir, overview: Overview
) -> Iterator[str]:
    now = status.at
    # A lock file shows that the process has run here. Without one, cron may do its job.
    if not status.consumers and (locks := consumer_locks(data)):
        names = ", ".join(map(str, locks))
        yield f"No consumer is running. Check the web server; if that is meant, delete {names}."
    if not status.service_running and (lock := data.lock("service")).exists():
        yield f"The service has stopped. Start it; if cron has taken over, delete {lock}."
    if status.last_line_at is None:
        if not all(site.has_sources for site in settings.sites):
            yield "No line has arrived yet. Run doctor."
    elif status.last_line_at < now - 2 * DAY_SEC:
        yield "No line has arrived for two days. Run doctor."
    if status.disk_spare_bytes < 0:
        yield "The disk is below DiskMinFreeMB, so nothing more is stored. Free some space."
    if (overview.last_seen(Reason.SHED) or 0) >= now - now % DAY_SEC - DAY_SEC:
        yield "Lines were shed today or yesterday. See the web server's error log."


def _site_status(
    work: Workspace, data: DataDir, site: Site, overview: Overview, now: int
) -> SiteStatus:
    if only_ships(work.settings):
        listed = sitemap_folder(data, site).count_pages()
        return SiteStatus(str(site.url), overview.newest_visit(site), listed, None, None, 0)
    catalog = Catalog(data.catalog(site.key))
    state, period_sec = catalog.state, int(site.period_hours * 3600)
    status = SiteStatus(
        url=str(site.url),
        last_visit_at=overview.newest_visit(site),
        listed=work.count(catalog.current_rows(work), "reason IS NULL"),
        generated_at=state.generated_at,
        next_generation_at=state.generated_at and state.generated_at + period_sec,
        inspection_backlog=work.count(catalog.latest_rows(work), f"inspect_at <= {now}"),
    )
    if state.problem:
        status.problems.append(f"The last generation published nothing. {state.problem}")
    elif status.next_generation_at is None:
        status.problems.append("There has been no generation. Run emit, or start the service.")
    elif now > status.next_generation_at + period_sec + _GRACE_SEC:
        status.problems.append("Generations are overdue. Check the service or the cron job.")
    is_placed = site.wwwroot or not site.publish
    if state.generated_at and is_placed and not (folder := sitemap_folder(data, site)).has_index:
        status.problems.append(f"{folder.index} is missing, or is not ours. Run emit.")
    status.problems += state.source_problems
    if site.upload_url and site.publish and (problem := upload.read_record(catalog).problem):
        status.problems.append(problem)
    if site.origin and state.origin_problem:
        status.problems.append(f"The origin {state.origin_problem}.")
    if site.ping and catalog.outbox.exists():
        with open_outbox(catalog.outbox) as outbox:
            status.notifications_queued = len(outbox.queued())
            status.problems += [
                f"{target.name} {target.problem}"
                for target in outbox.targets().values()
                if target.failures >= _FAILURES_WORTH_TELLING
            ]
    return status
