"""Runs `doctor`: all that the health model finds, and the probes that only `doctor` makes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from emit.core.problem import Problem, Severity
from emit.core.workspace import Workspace, side_workspace
from emit.job import Now
from emit.publish.remote.folder import RemoteError, open_remote
from emit.report.summary import counted
from emit.run.farm.record import read_record
from emit.run.farm.roles import in_farm, only_ships
from emit.run.farm.store import Damaged, Store
from emit.run.health.alerts import RepeatFilter
from emit.run.health.machine import machine_problems, spare_by_disk
from emit.run.health.permissions import Acting, acting_as, permission_problems
from emit.run.health.settings import check_sites
from emit.run.health.site import damaged_files, site_problems
from emit.run.upload import UploadRecord
from emit.store.opening import read_catalog
from emit.tools.doctor.check import Check, failure, ok, warning
from emit.tools.doctor.served import check_served
from emit.tools.status.text import relative
from emit.traffic.overview import Overview, read_overview
from logpipe.datadir import DataDir
from logpipe.errors import Failure, describe
from logpipe.files import MIB
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sources import Options

_SAMPLE_URLS = 1000


def examine(options: Options, clock: Now, show: Callable[[Check], None]) -> None:
    """Make every check, and pass each result to `show` as soon as it is known."""
    repeats = RepeatFilter()

    def run(subject: str, checks: Iterator[Check], site: Site | None = None) -> None:
        for check in _error_as_failure(subject, checks):
            if isinstance(check, Problem) and check.severity is Severity.FAILURE:
                alert = replace(check, site=site.base_url) if site else check
                if not repeats.is_new(alert):
                    continue
            show(check)

    try:
        settings = load_settings(options)
        data = require_data_dir(settings)
        with acting_as(settings.user, data) as account:
            run("settings", _check_settings(settings))
            run("DataDir", _check_permissions(settings, data, account))
            run("status", _check_health(settings, data, clock))
            run("store", _check_store(settings, data))
            for site in settings.sites:
                run(f"{site.key} upload", _check_upload(data, site), site)
                run(site.key, _check_served(settings, data, site), site)
    except (Failure, OSError) as error:
        show(failure("settings", describe(error)))


def _error_as_failure(subject: str, checks: Iterator[Check]) -> Iterator[Check]:
    """End these checks with a failure if they raise an error, so that the others can go on."""
    try:
        yield from checks
    except (Failure, OSError) as error:
        yield failure(subject, describe(error))


def _check_settings(settings: Settings) -> Iterator[Check]:
    for text in settings.warnings:
        yield warning("settings", text)
    check_sites(settings)
    source = settings.config_file or "the command line"
    yield ok("settings", f"{counted(len(settings.sites), 'site')} from {source}")


def _check_permissions(settings: Settings, data: DataDir, account: Acting) -> Iterator[Check]:
    """Come before the health model, which cannot read a DataDir that is closed."""
    if account.stands_in_for:
        yield warning(
            "permissions",
            f"not checked, since this is {account.name} and not {account.stands_in_for}. "
            "Run doctor as that user, or as root.",
        )
        return
    problems = permission_problems(settings, data, 0)
    yield from problems
    subjects = {problem.subject for problem in problems}
    if "DataDir" not in subjects and not data.root.exists():
        yield warning("DataDir", f"{data.root} does not exist yet. The first visit makes it.")
    elif "DataDir" not in subjects:
        yield ok("DataDir", f"{account.name} may write to {data.root}")
    for site in settings.sites:
        if not site.publish:
            yield ok(f"{site.key} wwwroot", "not written to, with PublishSitemap=0")
        elif site.wwwroot and (subject := f"{site.key} wwwroot") not in subjects:
            yield ok(subject, f"{account.name} may write to {site.wwwroot}")


def _check_upload(data: DataDir, site: Site) -> Iterator[Check]:
    """Connect to a remote UploadUrl. The health model checks one that is a local folder."""
    if not (site.publish and isinstance(site.upload_url, str)):
        return
    try:
        with open_remote(site.upload_url, public=True) as remote:
            yield ok(f"{site.key} upload", f"{remote.label} can be reached")
    except RemoteError as error:
        if not read_catalog(data.catalog(site.key)).get(UploadRecord).arrived:
            raise
        yield warning(f"{site.key} upload", f"{error} (The service may have other credentials.)")


def _check_health(settings: Settings, data: DataDir, clock: Now) -> Iterator[Check]:
    """Yield the health model's problems, and an `ok` line for each main subject that has none."""
    with side_workspace(settings) as work:
        overview = read_overview(work, data)
        now = overview.time_for(clock, *settings.sites)
        problems = list(machine_problems(settings, data, overview, now))
        yield from problems
        subjects = {problem.subject for problem in problems}
        if "hosts" not in subjects:
            yield ok("hosts", "no request for a host that is not configured")
        if "disk" not in subjects:
            for folder, spare in spare_by_disk(settings, data).items():
                yield ok(
                    "disk", f"{spare // MIB:,} MB free above the DiskMinFreeMB reserve at {folder}"
                )
        if in_farm(settings) and "farm" not in subjects:
            when = relative(read_record(data).round_at, now)
            yield ok("farm", f"the last round with the store was {when}")
        for site in settings.sites:
            checks = _check_site(work, data, overview, now, site, subjects)
            yield from _error_as_failure(site.key, checks)


def _check_site(
    work: Workspace,
    data: DataDir,
    overview: Overview,
    now: int,
    site: Site,
    machine_subjects: set[str],
) -> Iterator[Check]:
    problems = list(site_problems(work, data, overview, now, site))
    yield from problems
    subjects = machine_subjects | {one.subject.removeprefix(f"{site.key} ") for one in problems}
    if "traffic" not in subjects:
        when = relative(overview.newest_visit(site), now)
        yield ok(f"{site.key} traffic", f"the newest visit was {when}")
    if not only_ships(work.settings) and subjects.isdisjoint({"generation", "catalog"}):
        when = relative(read_catalog(data.catalog(site.key)).last.generated_at, now)
        yield ok(f"{site.key} generation", f"the last one was {when}")


def _check_served(settings: Settings, data: DataDir, site: Site) -> Iterator[Check]:
    catalog, visited = read_catalog(data.catalog(site.key)), []
    with side_workspace(settings) as work:
        if not damaged_files(work, catalog):
            visited = work.rows(f"""SELECT url FROM {catalog.latest_rows(work)}
                WHERE ok_at IS NOT NULL
                ORDER BY reason IS NULL DESC, visits DESC, url LIMIT {_SAMPLE_URLS}""")
    yield from check_served(site, data, catalog, [url for (url,) in visited])


def _check_store(settings: Settings, data: DataDir) -> Iterator[Check]:
    if not in_farm(settings):
        return
    try:
        with open_remote(str(settings.store)) as remote:
            store = Store(remote)
            beats = [beat for node in store.nodes() if (beat := store.heartbeat(node))]
    except Damaged as error:
        yield warning("store", str(error))
        return
    except RemoteError as error:
        record = read_record(data)
        if record.failures or record.round_at is None:
            yield failure("store", str(error))
        else:  # The last round reached it.
            yield warning("store", f"{error} (The service may have other credentials.)")
        return
    if any(beat.merges for beat in beats):
        yield ok("store", f"{remote.label} can be read; machines that use it: {len(beats)}")
    else:
        yield warning("store", f"no merger has used {remote.label}. Run one machine with Merger=1.")
