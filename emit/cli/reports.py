"""The commands `crawls` and `report`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from emit.cli.options import NowOption, existing_data_dir, parse_now, settings_from, with_settings
from emit.cli.questions import Json
from emit.cli.terminal import PlainProgress, complain, say, showing_progress
from emit.job import Run
from emit.run.farm.roles import require_decisions
from logpipe.account import become
from logpipe.errors import Failure, UsageError, printable
from logpipe.rules.agents import CRAWLERS
from logpipe.settings.sources import Options

Uncrawled = Annotated[
    str | None,
    Option(
        metavar="CRAWLER", help=("Print the URLs in the sitemap that this crawler has not fetched.")
    ),
]


Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help=("Write the report to this folder instead of DataDir/reports/HOST."),
    ),
]


@with_settings
def crawls(
    options: Options, as_json: Json = False, uncrawled: Uncrawled = None, now: NowOption = None
) -> None:
    """Show which search engines and AI crawlers came, what they fetched, and how soon."""
    from emit.core.workspace import side_workspace
    from emit.report.crawls import measure_crawls
    from emit.run.crawler_ranges import range_problems
    from emit.store.opening import read_catalog
    from emit.tools.explain.crawls import crawl_lines
    from emit.traffic.overview import Overview
    from emit.traffic.visits import stage_visits
    from logpipe.ring.reader import live_segments

    settings, clock = settings_from(options), parse_now(now)
    require_decisions(settings)
    name = None if uncrawled is None else _crawler_named(uncrawled)
    if name and as_json:
        raise UsageError("--uncrawled prints one URL a line. Leave out --json.")
    data, sites = existing_data_dir(settings), []
    with side_workspace(settings) as work:
        visits = stage_visits(work, live_segments(data.ring), PlainProgress()).rows
        overview = Overview(work, visits)
        for site in settings.sites:
            catalog = read_catalog(data.catalog(site.key))
            warnings = []
            if not catalog.has_rows:
                warnings.append(f"{site.base_url} has had no generation. Run traffic-sitemap emit.")
                if len(settings.sites) == 1:
                    raise Failure(warnings[0])
            at, names = overview.time_for(clock, site), overview.stored_names(site)
            found = measure_crawls(work, site, catalog.current_rows(work), visits, names, at)
            warnings += [*found.warnings, *range_problems(settings)]
            if (overview.newest_visit(site) or at) < found.since:
                warnings.append("Every visit is older than VisitTimeoutSec. Pass --now latest.")
            if name:
                query = f"SELECT url FROM ({found.uncrawled(name)}) ORDER BY page_visits DESC, url"
                sys.stdout.writelines(f"{site.url}{url}\n" for (url,) in work.stream(query))
            elif as_json:
                fields = {key: getattr(found, key) for key in ("since", "listed", "unnamed")}
                fields |= {"crawlers": list(map(asdict, found.crawlers)), "warnings": warnings}
                sites.append({"site": site.base_url, **fields})
            else:
                for line in crawl_lines(site, found):
                    say(line)
            for warning in () if as_json else warnings:
                complain(warning)
    if as_json:
        print(json.dumps({"sites": sites}, indent=2))


def _crawler_named(text: str) -> str:
    for name, crawler in CRAWLERS.items():
        if text.strip().lower() in (name, crawler.title.lower()):
            return name
    raise UsageError(f"'{printable(text, 60)}' is no known crawler. Use {', '.join(CRAWLERS)}.")


@with_settings
def report(options: Options, out: Out = None, now: NowOption = None) -> None:
    """Write an HTML report on what to fix, what is listed and what was crawled.

    It prints the path of the report, which you can open in a browser. CSV files
    with the full lists are written beside it.
    """
    from emit.core.workspace import side_workspace
    from emit.report.build import build_report
    from emit.report.write import PAGE_NAME, report_folder, updating_verdict_on_error, write_report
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
            with updating_verdict_on_error(folder, alerts, at), work.temporary():
                found = build_report(run, work, overview, visits, site, at)
                write_report(run, work, found, folder, alerts, is_requested=True)
            pages.append(folder / PAGE_NAME)
    for page in pages:
        say(str(page))
