"""The command `audit`."""

import csv
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emit.cli.logs import LOGS, found_logs, read_logs
from emit.cli.options import (
    NowOption,
    existing_data_dir,
    parse_now,
    settings_from,
    with_settings,
    without_default_origin,
)
from emit.cli.terminal import complain, say, showing_progress
from emit.job import Run
from emit.run.farm.roles import require_decisions
from logpipe.datadir import DataDir
from logpipe.errors import UsageError, printable
from logpipe.settings import values
from logpipe.settings.load import NoSite, load_settings
from logpipe.settings.schema import Settings
from logpipe.settings.sources import Options


@with_settings
def audit(
    options: Options,
    sitemap: Annotated[
        str,
        Argument(metavar="SITEMAP", help=("The file or URL of a sitemap, sitemap index or feed.")),
    ],
    logs: Annotated[list[str] | None, LOGS] = None,
    as_csv: Annotated[bool, Option("--csv", help=("Print every finding as a row of CSV."))] = False,
    now: NowOption = None,
) -> None:
    """Find dead, redirected and missing pages in a sitemap made by any tool.

    The sitemap is compared with the logs that you name, or else with the visits
    stored in DataDir. If Origin is set, its pages are fetched too. Nothing is
    published. Exits with 1 if it finds a fault.
    """
    from emit.tools.audit.run import audited, csv_rows, for_audit, for_people

    place, clock = _place(sitemap), parse_now(now)
    with ExitStack() as stack:
        files, objects = stack.enter_context(found_logs(logs or []))
        settings = for_audit(_settings(options, place))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="traffic-sitemap-"))
        data = ring = DataDir(Path(scratch))
        if settings.data_dir and (settings.data_dir.exists() or not logs):
            data = existing_data_dir(settings)
        problems = []
        if logs:  # They stand in for the ring, which may hold their lines already.
            with redirect_stdout(sys.stderr):
                problems = read_logs(settings, ring, files, objects, clock).problems
        else:
            require_decisions(settings)
            ring = data
        with showing_progress() as progress:
            found = stack.enter_context(audited(Run(settings, data, progress, clock), ring, place))
        if as_csv:
            csv.writer(sys.stdout, lineterminator="\n").writerows(csv_rows(found))
        for line in for_people(found, with_examples=not as_csv):
            (complain if as_csv else say)(line)
    raise Exit(1 if found.counts or problems else 0)


def _place(sitemap: str) -> Path | str:
    if "://" not in sitemap:
        if not Path(sitemap).exists() or Path(sitemap).is_dir():
            raise UsageError(f"{sitemap}: no such file. Name a sitemap's file, or its whole URL.")
        return Path(sitemap)
    try:
        values.endpoints(sitemap)
    except ValueError:
        shown = printable(values.without_password(sitemap), 200)
        raise UsageError(f"{shown}: not an HTTP URL. Write https://host/sitemap.xml.") from None
    return sitemap


def _settings(options: Options, place: Path | str) -> Settings:
    """Load the settings of the sitemap's site. Unless they have just one, its entries say which."""
    from emit.tools.audit.entries import site_of

    try:
        is_chosen = len(load_settings(options).sites) == 1
    except NoSite:
        is_chosen = False
    if is_chosen:
        return settings_from(options)
    settings = settings_from(replace(options, site=site_of(place)))
    # With no config file the sitemap may be anyone's, so its pages are fetched only on request.
    return settings if settings.config_file else without_default_origin(settings, settings.sites)
