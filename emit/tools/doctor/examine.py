"""`doctor`: follows the data from the log to the served sitemap, and checks each step."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from emit.core.workspace import side_workspace
from emit.inspect.learned import Learned
from emit.job import Now
from emit.report.summary import counted, why_no_visits
from emit.run.farm.roles import only_ships
from emit.run.generation import check_sites
from emit.store.catalog import State
from emit.store.opening import read_catalog
from emit.tools.doctor.check import Check, failure, ok, warning
from emit.tools.doctor.farm import check_farm
from emit.tools.doctor.machine import acting_as, check_data_dir, check_disk, check_wwwroot
from emit.tools.doctor.served import check_served
from emit.tools.explain.status_text import relative
from emit.traffic.overview import Lines, Overview, survey_ring
from logpipe.datadir import DataDir
from logpipe.errors import Failure, describe
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.load import Options, load_settings, require_data_dir
from logpipe.settings.schema import Settings, Site

_SHOWN_HOSTS = 5
_SAMPLE_URLS = 1000
_PIPE_REMEDY = (
    "Check that the server pipes its log to sitemap-logpipe (in Apache, GlobalLog, then a "
    "reload), that its error log has no complaint, and that both use this config.ini. "
    "Or add a log: traffic-sitemap ingest LOG"
)
_NO_SIZES = (
    "the log has no response sizes, so edits may be noticed later. If Apache still logs version 1 "
    "of the tagged format, or IIS lacks the field BytesSent, run the installer again. "
    "In a format of your own, log %B or $body_bytes_sent."
)


def examine(options: Options, now: Now, show: Callable[[Check], None]) -> None:
    def run(subject: str, checks: Iterator[Check]) -> None:
        try:
            for check in checks:
                show(check)
        except (Failure, OSError) as error:  # The other checks go on.
            show(failure(subject, describe(error)))

    try:
        settings = load_settings(options)
        data = require_data_dir(settings)
        with acting_as(settings.user) as account:
            run("settings", _check_settings(settings))
            run("DataDir", check_data_dir(data, account))
            run("disk", check_disk(settings, data))
            run("traffic", _check_ring(settings, data, now))
            run("farm", check_farm(settings, data, now))
            for site in settings.sites:
                run(f"{site.key} wwwroot", check_wwwroot(site, account))
                run(site.key, _check_site(settings, data, site, now))
    except (Failure, OSError) as error:
        show(failure("settings", describe(error)))


def _check_settings(settings: Settings) -> Iterator[Check]:
    for text in settings.warnings:
        yield warning("settings", text)
    check_sites(settings)
    source = settings.config_file or "the command line"
    yield ok("settings", f"{counted(len(settings.sites), 'site')} from {source}")


def _check_ring(settings: Settings, data: DataDir, now: Now) -> Iterator[Check]:
    with side_workspace(settings) as work:
        overview = survey_ring(work, data)
    lines = overview.lines()
    newest = overview.newest_visit(*settings.sites)
    clock = overview.time_for(now, *settings.sites)
    for site in settings.sites:
        yield _traffic(site, overview, clock, any_visits=newest is not None)
        if overview.lacks_sizes(site):
            yield warning(f"{site.key} sizes", _NO_SIZES)
    if not lines.other_hosts:
        yield ok("hosts", "no request for a host that is not configured")
        return
    # Scanners send any Host, so strangers are a fault only where a site has no traffic itself.
    starved = any(overview.newest_visit(site) is None for site in settings.sites)
    hosts = ", ".join(f"{h} ({n:,})" for h, n in lines.other_hosts.most_common(_SHOWN_HOSTS))
    yield (failure if starved else warning)(
        "hosts",
        f"seen but not configured: {hosts}. If one is yours, correct SiteUrl, add it to Aliases, "
        "or give it a section of its own.",
    )


def _traffic(site: Site, overview: Overview, now: int, *, any_visits: bool) -> Check:
    subject, newest = f"{site.key} traffic", overview.newest_visit(site)
    if newest is None:
        cause = None if any_visits else why_no_visits(_from_visitors(overview.lines()), None)
        return failure(subject, f"no visit has arrived. {cause or _PIPE_REMEDY}")
    text = f"the newest visit was {relative(newest, now)}"
    if now - newest > site.visit_timeout_sec:
        return failure(subject, f"{text}, past VisitTimeoutSec. {_PIPE_REMEDY}")
    if now - newest > DAY_SEC:
        return warning(subject, f"{text}. {_PIPE_REMEDY}")
    return ok(subject, text)


def _from_visitors(lines: Lines) -> Lines:
    """Without our own requests, such as those of an earlier `doctor`."""
    discarded = Counter({r: n for r, n in lines.discarded.items() if r != Reason.OWN_FETCH})
    return replace(lines, discarded=discarded)


def _check_site(settings: Settings, data: DataDir, site: Site, now: Now) -> Iterator[Check]:
    catalog = read_catalog(data.catalog(site.key))
    state = catalog.state
    clock = (state.generated_at if now == "latest" else now) or int(time.time())
    if not only_ships(settings):
        yield _generation(site, state, clock)
    yield from (warning(f"{site.key} URLs", doubt) for doubt in catalog.get(Learned).doubts)
    with side_workspace(settings) as work:
        urls = read_catalog(catalog.folder).latest_rows(work)
        visited = work.rows(f"""SELECT url FROM {urls} WHERE ok_at IS NOT NULL
            ORDER BY reason IS NULL DESC, visits DESC, url LIMIT {_SAMPLE_URLS}""")
    yield from check_served(site, data, catalog, [url for (url,) in visited])


def _generation(site: Site, state: State, now: int) -> Check:
    subject, command = f"{site.key} generation", "traffic-sitemap emit"
    if state.problem:
        text = f"the last one published nothing. {state.problem} To try again, with details:"
        return failure(subject, f"{text} {command}")
    if state.generated_at is None:
        return warning(subject, f"none yet. Start the service, or run: {command}")
    text = f"the last one was {relative(state.generated_at, now)}"
    if now - state.generated_at > 2 * site.period_hours * 3600:
        return warning(subject, f"{text}, over two periods. Start the service, or run: {command}")
    return ok(subject, text)
