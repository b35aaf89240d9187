"""The commands `explain` and `status`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emit.cli.options import (
    NowOption,
    Quiet,
    existing_data_dir,
    parse_now,
    settings_from,
    with_settings,
)
from emit.cli.terminal import say
from emit.jobs.farm.roles import require_decisions
from logpipe.errors import UsageError
from logpipe.files import replace_file
from logpipe.settings.load import Options

Json = Annotated[bool, Option("--json", help="Answer in JSON.")]
_ORDER = {"Spelled": -2, "Rule": -1, "To change": 1, "Warning": 2}


@with_settings
def explain(
    options: Options,
    url: Annotated[str, Argument(metavar="URL", help="A URL, or with one site a path.")],
    now: Annotated[str | None, Option("--now", hidden=True)] = None,  # The generation's applies.
    as_json: Json = False,
) -> None:
    """Say why a URL is in the sitemap or not, and how to change that."""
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
        return
    say(f"{found.url}: {'listed' if found.is_listed else f'left out: {found.reason}'}")
    width = max(map(len, found.facts)) + 1
    for label, text in sorted(found.facts.items(), key=lambda fact: _ORDER.get(fact[0], 0)):
        say(f"  {label + ':':{width}} {text}")


@with_settings
def status(
    options: Options,
    as_json: Json = False,
    prometheus: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a textfile for node_exporter.")
    ] = None,
    now: NowOption = None,
    quiet: Quiet = False,
) -> None:
    """Show the processes, the ring and each site. Exits with 1 if anything needs attention."""
    from emit.tools.explain import status_text
    from emit.tools.explain.status import read_status

    settings, clock = settings_from(options), parse_now(now)
    found = read_status(settings, existing_data_dir(settings), clock)
    if prometheus:
        if not prometheus.absolute().parent.is_dir():
            raise UsageError(f"--prometheus: {prometheus.parent} is not a folder. Make it.")
        replace_file(prometheus, map(str.encode, status_text.for_prometheus(found)), mode=0o644)
    if as_json:
        print(json.dumps({"ok": not found.all_problems, **asdict(found)}, indent=2))
    else:
        for line in found.all_problems if quiet else status_text.for_people(found):
            say(line)
    raise Exit(1 if found.all_problems else 0)
