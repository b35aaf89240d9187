"""The `install` and `uninstall` commands."""

import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from emit.cli.options import PlainCommand, PlainGroup
from emit.cli.terminal import say
from logpipe.errors import UsageError, printable
from logpipe.settings import values
from logpipe.settings.load import SYSTEM_CONFIG

if TYPE_CHECKING:
    from emit.tools.install.changes import MachineChanges

install = Typer(cls=PlainGroup, no_args_is_help=True, help="Set up beside a web server.")
uninstall = Typer(cls=PlainGroup, no_args_is_help=True, help="Undo an installation.")
Config = Annotated[Path, Option(metavar="FILE", help="Where config.ini is kept.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show every change, and make none.")]


@install.command(
    "apache", cls=PlainCommand, epilog="Example: traffic-sitemap install apache --write-to-robots"
)
def install_apache(
    site: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A site's public URL; repeatable. Default: every virtual host."),
    ] = None,
    config: Config = SYSTEM_CONFIG,
    data: Annotated[Path | None, Option(metavar="DIR", help="DataDir.")] = None,
    prefix: Annotated[
        Path | None, Option(metavar="DIR", help="Run the programs through the link DIR/bin.")
    ] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="The account to run as.")] = None,
    apachectl: Annotated[
        str | None, Option(metavar="COMMAND", help="Apache's, if it is not found.")
    ] = None,
    write_to_robots: Annotated[
        bool, Option("--write-to-robots", help="Switch on WriteToRobots.")
    ] = False,
    ping_search_engines: Annotated[
        bool, Option("--ping-search-engines", help="Switch on PingSearchEngines.")
    ] = False,
    no_check: Annotated[
        bool, Option("--no-check", help="Do not end by trying the sites through Apache.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Write the settings, import the logs, add the log pipe and the service, and check them."""
    changes = _changes(dry_run=dry_run)
    from emit.tools.install.apache import install
    from emit.tools.install.plan import Request

    switches = {"WriteToRobots": write_to_robots, "PingSearchEngines": ping_search_engines}
    request = Request(
        config.absolute(),
        prefix and prefix.absolute(),
        data and data.absolute(),
        user,
        [_address(url) for url in site or ()],
        apachectl,
        [name for name, is_on in switches.items() if is_on],
        check=not no_check,
    )
    install(request, changes)


@uninstall.command(
    "apache", cls=PlainCommand, epilog="Example: traffic-sitemap uninstall apache --dry-run"
)
def uninstall_apache(
    config: Config = SYSTEM_CONFIG,
    purge: Annotated[
        bool, Option("--purge", help="Also remove the settings, data, sitemaps and user.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Remove the log pipe, the service and the programs. Keeps the data."""
    changes = _changes(dry_run=dry_run)
    from emit.tools.install.removal import uninstall

    uninstall(config.absolute(), changes, purge=purge)


def _changes(*, dry_run: bool) -> "MachineChanges":
    if sys.platform != "linux":
        raise UsageError("This command is for Linux. For IIS, run install/install-iis.ps1.")
    if os.geteuid() != 0:
        raise UsageError("Apache's settings are root's. Run this with sudo.")
    from emit.tools.install.changes import STOP_SIGNALS, MachineChanges

    os.umask(0o022)
    for number in STOP_SIGNALS:  # So that a dropped SSH session undoes the changes.
        signal.signal(number, signal.default_int_handler)
    return MachineChanges(say, dry_run=dry_run)


def _address(url: str) -> values.Address:
    try:
        return values.site_address(url)
    except ValueError as error:
        raise UsageError(f"--site is '{printable(url, 200)}', {error}.") from None
