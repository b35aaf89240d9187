"""The one list of what needs attention, for `status`, its exit code and the report."""

from collections.abc import Iterator
from dataclasses import replace

from emit.core.alert import Alert, alert_from
from emit.core.workspace import Workspace
from emit.inspect.connection import ORIGIN_REMEDY
from emit.publish.manifest import disturbed_files
from emit.publish.site import sitemap_folder
from emit.run import upload
from emit.run.farm.health import farm_problems
from emit.run.farm.record import read_record
from emit.run.farm.roles import in_farm, only_ships
from emit.run.holds import hold_alerts
from emit.store.catalog import Catalog
from emit.store.damage import damaged_tables
from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir
from logpipe.presence import consumer_locks, is_held
from logpipe.reasons import Reason
from logpipe.ring.room import spare_bytes
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.schema import Site

_GRACE_SEC = 3600
# On a quiet site, a stray line may well be the last for a while.
_UNREADABLE_LINES = 10
_UNREADABLE_SEC = 600
# An engine's single hiccup should wake nobody.
_FAILURES_WORTH_TELLING = 5


def find_alerts(
    work: Workspace, data: DataDir, overview: Overview, now: int, *sites: Site
) -> list[Alert]:
    """Return the machine's alerts, then those of `sites`."""
    alerts = list(_machine_alerts(work, data, overview, now))
    for site in () if only_ships(work.settings) else sites:
        alerts += (replace(one, site=site.base_url) for one in _site_alerts(work, data, site, now))
    return alerts


def damaged_files(work: Workspace, catalog: Catalog) -> list[str]:
    return [*catalog.damage, *(str(catalog.file(t)) for t in damaged_tables(work, catalog))]


def _machine_alerts(
    work: Workspace, data: DataDir, overview: Overview, now: int
) -> Iterator[Alert]:
    settings, last_line_at = work.settings, overview.last_seen()
    since = min(now, last_line_at or now)
    # A lock file shows that the process has run here. Without one, cron may do its job.
    if (locks := consumer_locks(data)) and not any(map(is_held, locks)):
        remedy = f"Check the web server; if that is meant, delete {', '.join(map(str, locks))}."
        yield Alert(since, "No consumer is running.", remedy)
    if (lock := data.lock("service")).exists() and not is_held(lock):
        last_run_at = max(read_catalog(data.catalog(s.key)).clock.clock_at for s in settings.sites)
        remedy = f"Start it; if cron has taken over, delete {lock}."
        yield Alert(last_run_at or now, "The service has stopped.", remedy)
    if last_line_at is None:
        if not all(site.has_sources for site in settings.sites):
            yield Alert(now, "No line has arrived yet.", "Run doctor.")
    elif last_line_at < now - 2 * DAY_SEC:
        yield Alert(since, "No line has arrived for two days.", "Run doctor.")
    else:
        yield from _unread_line_alerts(overview, now)
    if spare_bytes(data.root, settings) < 0:
        cause = "The disk is below DiskMinFreeMB, so nothing more is stored."
        yield Alert(since, cause, "Free some space.")
    if (shed_at := overview.last_seen(Reason.SHED) or 0) >= now - now % DAY_SEC - DAY_SEC:
        cause = "Lines were shed today or yesterday."
        yield Alert(shed_at, cause, "See the web server's error log.")
    if in_farm(settings):
        record = read_record(data)
        for problem in farm_problems(settings, record, now):
            yield alert_from(problem, record.notices.get(problem) or record.round_at or now)


def _unread_line_alerts(overview: Overview, now: int) -> Iterator[Alert]:
    read_at, unreadable_at = overview.last_understood(), overview.last_seen(Reason.UNREADABLE)
    since = min(now, read_at or now)
    is_many = overview.lines().discarded[Reason.UNREADABLE] >= _UNREADABLE_LINES
    if unreadable_at and (not read_at or (is_many and unreadable_at > read_at + _UNREADABLE_SEC)):
        remedy = "Set LogFormat or JsonKeys. The consumer's messages quote a line."
        yield Alert(since, "Lines arrive, but none fits a known format.", remedy)
    elif (read_at or 0) < now - 2 * DAY_SEC:
        yield Alert(since, "Lines arrive, but none is a request.", Reason.SERVER_MESSAGE.remedy)


def _site_alerts(work: Workspace, data: DataDir, site: Site, now: int) -> Iterator[Alert]:
    catalog = read_catalog(data.catalog(site.key))
    state, since = catalog.troubles, catalog.troubles.since
    if damaged := damaged_files(work, catalog):
        remedy = "Run emit, or wait for the service: it is set aside and rebuilt."
        yield from (Alert(now, f"{path} is damaged.", remedy) for path in damaged)
        return
    if state.problem:
        found = alert_from(state.problem, since.get("problem", now))
        yield replace(found, cause=f"The last generation published nothing. {found.cause}")
    elif catalog.last.generated_at is None:
        yield Alert(now, "There has been no generation.", "Run emit, or start the service.")
    elif (
        now > (due_at := catalog.last.generated_at + int(2 * site.period_hours * 3600)) + _GRACE_SEC
    ):
        yield Alert(due_at, "Generations are overdue.", "Check the service or the cron job.")
    yield from hold_alerts(work, catalog, site, catalog.current_rows(work))
    yield from _file_alerts(data, site, catalog, now)
    for name in ("damage", "source_problems"):
        yield from (alert_from(text, since.get(name, now)) for text in getattr(state, name))
    if site.upload_url and site.publish and (problem := catalog.get(upload.UploadRecord).problem):
        yield alert_from(problem, catalog.last.generated_at or now)
    if site.origin and state.origin_problem:
        remedy = f"What was known stands. {ORIGIN_REMEDY}"
        yield Alert(since.get("origin_problem", now), f"The origin {state.origin_problem}.", remedy)
    if site.ping:
        yield from _engine_alerts(catalog, now)


def _file_alerts(data: DataDir, site: Site, catalog: Catalog, now: int) -> Iterator[Alert]:
    if not catalog.last.generated_at or (site.publish and not site.wwwroot):
        return
    folder, remedy = sitemap_folder(data, site), "Run emit; the service does it within a minute."
    since = min(now, int(folder.folder.stat().st_mtime)) if folder.folder.exists() else now
    if not folder.has_index:
        yield Alert(since, f"{folder.index} is missing, or is not ours.", remedy)
    elif disturbed := disturbed_files(catalog, site, folder.folder):
        yield Alert(since, f"{disturbed[0]} has been removed or replaced.", remedy)


def _engine_alerts(catalog: Catalog, now: int) -> Iterator[Alert]:
    for target in Outbox(catalog).targets().values():
        if target.failures >= _FAILURES_WORTH_TELLING:
            yield alert_from(f"{target.name} {target.problem}", target.failing_since or now)
