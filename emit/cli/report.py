"""The command that writes the report on demand."""

from pathlib import Path
from typing import Annotated

from typer import Option

from emit.cli.options import NowOption, existing_data_dir, parse_now, settings_from, with_settings
from emit.cli.terminal import say, showing_progress
from emit.job import Run
from emit.run.farm.roles import require_decisions
from logpipe.datadir import become
from logpipe.settings.load import Options

Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Where to write, instead of DataDir/reports/HOST."),
]


@with_settings
def report(options: Options, out: Out = None, now: NowOption = None) -> None:
    """Write a page on what to do, what is listed and what was crawled, with CSV files."""
    from emit.core.workspace import side_workspace
    from emit.report.findings import survey_site
    from emit.report.write import PAGE_NAME, report_folder, verdict_in_any_case, write_report
    from emit.run.health.alerts import find_alerts
    from emit.traffic.overview import Overview
    from emit.traffic.visits import present_segments, stage_visits

    settings, clock = settings_from(options), parse_now(now)
    require_decisions(settings)
    data = existing_data_dir(settings)
    if out is None:  # The emitter must be able to replace these files.
        become(settings.user, data)
    pages = []
    with showing_progress() as progress, side_workspace(settings) as work:
        run = Run(settings, data, progress, clock)
        visits = stage_visits(work, present_segments(run), progress).rows
        overview = Overview(work, visits)
        for site in settings.sites:
            folder = report_folder(data, site)
            if out:
                folder = out if len(settings.sites) == 1 else out / folder.name
            at = overview.time_for(clock, site)
            alerts = find_alerts(work, settings, data, overview, at, site)
            with verdict_in_any_case(folder, alerts, at), work.temporary():
                found = survey_site(run, work, overview, visits, site, at)
                write_report(run, work, found, folder, alerts)
            pages.append(folder / PAGE_NAME)
    for page in pages:
        say(str(page))
