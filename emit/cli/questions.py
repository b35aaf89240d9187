"""The commands `explain`, `recheck`, `status`, `doctor` and `suggest`."""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from emit.cli.options import (
    NowOption,
    Quiet,
    existing_data_dir,
    parse_now,
    settings_from,
    with_settings,
)
from emit.cli.pipeline import prepare
from emit.cli.terminal import PlainProgress, complain, say
from emit.job import Run
from emit.report.summary import counted
from emit.run.farm.roles import require_decisions
from logpipe.account import become
from logpipe.errors import Failure, UsageError, printable
from logpipe.files import replace_file
from logpipe.settings.sources import Options

if TYPE_CHECKING:
    from emit.tools.explain.url import Explanation

Json = Annotated[bool, Option("--json", help=("Print the result as JSON."))]
_ORDER = {"Spelled": -2, "Rule": -1, "To change": 1, "Warning": 2}
_FOUND = ("Inspected", "Stands for", "Redirects to", "lastmod", "Because", "Last edit", "Next look")
# Why a URL was not read, by whether its site has an Origin.
_NOT_READ = {
    True: (
        "A page is fetched only if it is known from a visit or a source, no rule excludes it, "
        "and your web server answers. `traffic-sitemap explain URL` tells you more."
    ),
    False: (
        "Origin is not set, so a page can be read only if it is already known and has a static "
        "file in the wwwhost folder. Set Origin to your web server's address."
    ),
}


@with_settings
def explain(
    options: Options,
    url: Annotated[
        str,
        Argument(
            metavar="URL", help=("The page's URL. If you have only one site, its path is enough.")
        ),
    ],
    now: Annotated[str | None, Option("--now", hidden=True)] = None,  # The generation's applies.
    as_json: Json = False,
) -> None:
    """Show why a URL is in the sitemap or left out, and how to change that."""
    from emit.core.workspace import side_workspace
    from emit.tools.explain.url import Explainer, locate, other_host

    settings = settings_from(options)
    require_decisions(settings)
    site, target = locate(url, settings)
    with side_workspace(settings) as work:
        data = existing_data_dir(settings)
        found = Explainer(work, data, site).explain(target) if site else other_host(url)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        _say_explanation(found, found.facts)


def _say_explanation(found: "Explanation", labels: Collection[str]) -> None:
    say(f"{found.url}: {'listed' if found.is_listed else f'left out: {found.reason}'}")
    shown = [label for label in found.facts if label in labels]
    for label in sorted(shown, key=lambda label: _ORDER.get(label, 0)):
        say(f"  {label + ':':{max(map(len, shown)) + 1}} {found.facts[label]}")


@with_settings
def recheck(
    options: Options,
    urls: Annotated[
        list[str],
        Argument(
            metavar="URL",
            help=("The pages' URLs. If you have only one site, their paths are enough."),
        ),
    ],
    now: NowOption = None,
) -> None:
    """Fetch pages now and update the sitemaps, for example after you edit them.

    It fetches only URLs that are already known from a visit or a source, and
    that no rule excludes. Exits with 1 if a page could not be read.
    """
    from emit.core.workspace import side_workspace
    from emit.run.recheck import recheck
    from emit.tools.explain.url import Explainer, locate

    settings, clock = settings_from(options), parse_now(now)
    require_decisions(settings)
    by_site = defaultdict(list)
    for url in urls:
        site, target = locate(url, settings)
        if site is None:
            raise UsageError(f"'{printable(url, 200)}' is on no site of these settings. Check it.")
        by_site[site].append(target)
    data = existing_data_dir(settings)
    prepare(settings, create=False)
    become(settings.user, data)
    missed = 0
    for site, targets in by_site.items():
        with side_workspace(settings) as work:
            spelled = dict.fromkeys(map(Explainer(work, data, site).spelling, targets))
        fetched = recheck(Run(settings, data, PlainProgress(), clock), site, spelled)
        with side_workspace(settings) as work:
            for found in map(Explainer(work, data, site).explain, spelled):
                is_read = found.url.removeprefix(str(site.url)) in fetched
                shown = _FOUND if found.is_listed else (*_FOUND, "To change")
                _say_explanation(found, shown)
                if not is_read:
                    complain(f"{found.url} was not read now. {_NOT_READ[site.origin is not None]}")
                    missed += 1
    raise Exit(1 if missed else 0)


@with_settings
def status(
    options: Options,
    as_json: Json = False,
    prometheus: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=("Also write Prometheus metrics to this file, for node_exporter.")
        ),
    ] = None,
    now: NowOption = None,
    quiet: Quiet = False,
) -> None:
    """Show whether visits are arriving and the sitemaps are up to date.

    Each problem comes with the step that fixes it. Exits with 1 if there is a
    problem, so you can use it for monitoring.
    """
    from emit.tools.status import text
    from emit.tools.status.read import read_status

    if prometheus and not prometheus.absolute().parent.is_dir():
        raise UsageError(f"--prometheus: {prometheus.parent} is not a folder. Make it.")
    found = None
    try:
        settings, clock = settings_from(options), parse_now(now)
        found = read_status(settings, existing_data_dir(settings), clock)
    finally:
        if prometheus:  # Also after an error, or the file would go on saying that all is well.
            from emit.tools.status.metrics import as_metrics

            replace_file(prometheus, [as_metrics(found, int(time.time()))], mode=0o644)
    if as_json:
        print(text.as_json(found))
    else:
        for line in (text.alert_lines if quiet else text.for_people)(found):
            say(line)
    raise Exit(1 if found.alerts else 0)


@with_settings
def doctor(options: Options, now: NowOption = None) -> None:
    """Find out which step of the installation is broken, and how to fix it.

    It checks everything from the access log to the sitemap that your server
    sends, and changes nothing. Run it with sudo, so that it can check
    permissions too. Exits with 1 if a check fails.
    """
    from emit.core.problem import Problem, Severity
    from emit.tools.doctor.check import Check, as_line
    from emit.tools.doctor.examine import examine

    severities = []

    def show(check: Check) -> None:
        if isinstance(check, Problem):
            severities.append(check.severity)
        say(as_line(check))

    examine(options, parse_now(now), show)
    failures, warnings = severities.count(Severity.FAILURE), severities.count(Severity.WARNING)
    say(f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}")
    raise Exit(1 if failures else 0)


@with_settings
def suggest(
    options: Options,
    redirects: Annotated[
        Literal["apache", "nginx", "iis"] | None,
        Option(
            metavar="SERVER",
            case_sensitive=False,
            help="Print only the redirects for moved pages, for apache, nginx or iis.",
        ),
    ] = None,
) -> None:
    """Print rules that would improve the sitemap, and pages that have moved. Changes nothing."""
    from emit.tools.redirects import Server
    from emit.tools.suggest import advise

    settings = settings_from(options)
    require_decisions(settings)
    data, failed = existing_data_dir(settings), False
    for site in settings.sites:
        try:
            for line in advise(settings, data, site, Server(redirects) if redirects else None):
                say(line)
        except Failure as error:  # The other sites go on.
            complain(f"Error: {error}")
            failed = True
    raise Exit(1 if failed else 0)
