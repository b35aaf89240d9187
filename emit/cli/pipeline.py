"""The commands `ingest`, `emit` and `build`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from emit.cli.logs import LOGS, found_logs, read_logs, update_crawler_ranges
from emit.cli.options import (
    NowOption,
    Quiet,
    existing_data_dir,
    parse_now,
    settings_from,
    with_settings,
)
from emit.cli.terminal import PlainProgress, complain, quiet_output, say, showing_progress
from emit.job import Now, Run
from emit.report import summary
from emit.run.farm.roles import in_farm, only_ships, require_decisions
from logpipe.account import become, hand_over
from logpipe.datadir import DataDir
from logpipe.errors import UsageError
from logpipe.settings.load import require_data_dir
from logpipe.settings.schema import Settings
from logpipe.settings.sources import Options, remember_settings

if TYPE_CHECKING:
    from emit.report.results import Generation
    from emit.run.farm.rounds import Round
    from logpipe.sources.ingest import Ingest

Logs = Annotated[list[str], LOGS]
Force = Annotated[
    bool,
    Option(
        "--force",
        help=(
            "Publish even if the whole site is failing, or many URLs would be removed for lack of "
            "visits."
        ),
    ),
]


def _source(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text, rich_help_panel="Sources")


@with_settings
def ingest(options: Options, logs: Logs, now: NowOption = None, quiet: Quiet = False) -> None:
    """Read access logs and store their visits, for `emit` to make sitemaps from.

    It is safe to read a log again, since no line is counted twice.
    """
    settings = settings_from(options)
    data, clock = require_data_dir(settings), parse_now(now)
    with quiet_output(quiet), found_logs(logs) as (files, objects):
        done = read_logs(settings, data, files, objects, clock)
    totals = done.totals
    if totals.lines and totals.lines == totals.discarded.total():
        complain(f"No visit was stored. {summary.why_no_visits(totals, totals.first_unreadable)}")
        raise Exit(1)
    raise Exit(1 if done.problems else 0)


@with_settings
def emit(
    options: Options,
    now: NowOption = None,
    force: Force = False,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help=("Show which URLs would be added, removed or changed, and publish nothing."),
        ),
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Write the sitemaps now, from the visits that are already stored.

    It reads no logs. To add a log first, use `ingest` or `build`.
    """
    settings = settings_from(options)
    data = require_data_dir(settings)
    if dry_run:
        with quiet_output(quiet):
            raise Exit(0 if _dry_run(settings, parse_now(now), force=force) else 1)
    prepare(settings, create=options.wwwroot is not None)
    with quiet_output(quiet):
        raise Exit(0 if _emit(options, settings, data, parse_now(now), force=force) else 1)


@with_settings
def build(
    options: Options,
    logs: Annotated[list[str] | None, LOGS] = None,
    folder: Annotated[
        Path | None, _source("DIR", "Also list the static pages in this folder (SourceFolder).")
    ] = None,
    urls: Annotated[
        str | None,
        _source(
            "FILE",
            "Also list the URLs in this file, one on each line (UrlList). Write - for stdin.",
        ),
    ] = None,
    sitemap: Annotated[
        list[str] | None,
        _source(
            "FILE|URL",
            "Also list the URLs in this sitemap or feed (ImportSitemaps). May be repeated.",
        ),
    ] = None,
    solr: Annotated[
        str | None,
        _source(
            "URL", "Also list a page for each facet value that this Solr query returns (SolrQuery)."
        ),
    ] = None,
    solr_template: Annotated[
        str | None,
        _source("URL", "The URL for each value, such as /brand/{value} (SolrTemplate)."),
    ] = None,
    links: Annotated[
        int | None,
        _source(
            "DEPTH",
            "Also list pages that are found by following links, up to this many clicks away "
            "(LinkDepth).",
        ),
    ] = None,
    now: NowOption = None,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Read access logs and write the sitemaps, in one step.

    You need no config file if you give --site and --wwwroot. Logs are optional
    if you give a source such as --folder, --urls or --sitemap.
    """
    sources = {
        "SourceFolder": folder,
        "UrlList": urls,
        "ImportSitemaps": ", ".join(sitemap) if sitemap else None,
        "SolrQuery": solr,
        "SolrTemplate": solr_template,
        "LinkDepth": links,
    }
    given = [f"{name}={value}" for name, value in sources.items() if value is not None]
    options = replace(options, assignments=[*options.assignments, *given])
    settings = settings_from(options, expects_visits=bool(logs))
    if given and len(settings.sites) > 1:
        raise UsageError("A source belongs to one site. Pick it with --site URL.")
    if not logs and not any(site.has_sources for site in settings.sites):
        raise UsageError("Name a log, or a source such as --folder DIR. See build --help.")
    clock = parse_now(now)
    with found_logs(logs or []) as (files, objects):
        prepare(settings, create=options.wwwroot is not None)
        with quiet_output(quiet), _data_dir(settings) as (settings, data):
            done = read_logs(settings, data, files, objects, clock) if logs else None
            published = _emit(options, settings, data, clock, force=force, ingested=done)
    raise Exit(0 if published and not (done and done.problems) else 1)


def prepare(settings: Settings, *, create: bool) -> None:
    """Check the sites' settings. With `create`, first make each wwwroot that is missing.

    That is for a folder given on the command line. One missing from config.ini is a mistake.
    """
    from emit.run.health.settings import check_sites

    for site in settings.sites:
        if create and site.wwwroot and not site.wwwroot.exists():
            if not site.wwwroot.parent.is_dir():
                raise UsageError(
                    f"--wwwroot is {site.wwwroot}, but {site.wwwroot.parent} does not exist. "
                    "Check the path, or create that folder."
                )
            site.wwwroot.mkdir()
            site.wwwroot.chmod(0o755)
            if settings.data_dir:
                hand_over(site.wwwroot, settings.user, DataDir(settings.data_dir))
    check_sites(settings)


@contextmanager
def _data_dir(settings: Settings) -> Iterator[tuple[Settings, DataDir]]:
    # Unpublished sitemaps go under DataDir, so a temporary one would lose them.
    if settings.data_dir or not all(site.publish for site in settings.sites):
        yield settings, require_data_dir(settings)
        return
    with tempfile.TemporaryDirectory(prefix="traffic-sitemap-") as folder:
        ranges = replace(settings, data_dir=Path(folder)).ranges_folder
        yield replace(settings, user=None, crawler_ranges=ranges), DataDir(Path(folder))


def _emit(
    options: Options,
    settings: Settings,
    data: DataDir,
    now: Now,
    *,
    force: bool,
    ingested: "Ingest | None" = None,
) -> bool:
    from emit.run.farm.rounds import Farm
    from emit.run.generation import generate
    from emit.run.upload import upload_generation

    become(settings.user, data)
    remember_settings(options, settings)
    update_crawler_ranges(settings, data)
    if only_ships(settings):
        return _ship(Run(settings, data, PlainProgress(), now))
    with showing_progress() as progress:
        run, farm = Run(settings, data, progress, now, force), Farm()
        failures = farm.round(run).failures if in_farm(settings) else []
        generation = generate(run)
        failures += farm.round(run).failures if in_farm(settings) else []
        uploaded = upload_generation(run, generation)
    report_generation(generation, ingested)
    published = all(
        r.published and not (r.problem or r.source_problems or r.holds) for r in generation.sites
    )
    return published and uploaded and not failures


def _ship(run: Run) -> bool:
    from emit.run.farm.rounds import Farm

    done = Farm().round(run)
    say(f"Shipped {summary.counted(done.shipped, 'segment')}.")
    report_round(done)
    for site in run.settings.sites:
        if site.publish and site not in done.copied and not done.failures:
            say(f"{site.base_url}: the merger has no sitemaps ready in the store.")
    return not done.failures


def report_round(done: "Round") -> None:
    for site, pulled in done.copied.items():
        if pulled.written or pulled.removed:
            files = summary.counted(pulled.written, "file")
            say(f"{site.base_url}: {files} copied from the store, {pulled.removed:,} removed")


def _dry_run(settings: Settings, now: Now, *, force: bool) -> bool:
    from emit.run.dry_run import differences

    require_decisions(settings)
    would_publish = True
    run = Run(settings, existing_data_dir(settings), PlainProgress(), now, force)
    for difference in differences(run):
        result = difference.result
        for line in chain(difference.lines, summary.site_summary(result)):
            say(line)
        counts = ", ".join(f"{number:,} {change}" for change, number in difference.counts.items())
        say(f"Dry run for {result.site.base_url}: {counts}. No file was touched.")
        for line in summary.what_was_fetched(result):
            say(line)
        if result.problem or not result.listed:
            cause = result.problem or summary.why_empty(result, difference.ring, None)
            complain(f"None of that would be published. {cause}")
            would_publish = False
        for hold in result.holds:
            complain(hold.text)
        would_publish &= not (result.holds or result.source_problems)
    return would_publish


def report_generation(generation: "Generation", ingested: "Ingest | None" = None) -> None:
    lines = generation.lines
    if ingested is None and lines.total:
        for line in summary.lines_summary("Log lines read so far", lines.total, lines.discarded):
            say(line)
    for result in generation.sites:
        for line in summary.site_summary(result):
            say(line)
        if not result.published:
            sample = ingested.totals.first_unreadable if ingested else None
            cause = result.problem or summary.why_empty(result, lines, sample)
            if ingested and ingested.problems and not lines.total:
                cause = "No log could be read."
            elif ingested and not lines.total:
                cause = "The log is empty, or has no line that ends in a newline."
            if result.is_unpublished:
                cause += " The old sitemaps were removed."
            complain(f"Nothing published for {result.site.base_url}. {cause}")
