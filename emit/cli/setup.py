"""The `install` and `uninstall` commands."""

import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer

from emit.cli.options import PlainCommand, PlainGroup
from emit.cli.terminal import say
from logpipe.errors import UsageError, printable
from logpipe.settings import values
from logpipe.settings.sources import SYSTEM_CONFIG

if TYPE_CHECKING:
    from emit.tools.install.adapter import Adapter
    from emit.tools.install.changes import MachineChanges

install = Typer(cls=PlainGroup, no_args_is_help=True)
uninstall = Typer(cls=PlainGroup, no_args_is_help=True)


def _flag(name: str, text: str) -> Any:
    return Option(name, help=text)


def _value(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


Sites = Annotated[
    list[str] | None,
    _value(
        "URL",
        "Set up only the site with this public URL. May be repeated. By default, every site is "
        "set up.",
    ),
]
Config = Annotated[Path, _value("FILE", "The path of the installation's config.ini.")]
Data = Annotated[
    Path | None, _value("DIR", "The private folder for visit counts and reports (DataDir).")
]
User = Annotated[str | None, _value("NAME", "The user account that the service runs as.")]
Robots = Annotated[
    bool,
    _flag(
        "--write-to-robots",
        "Add a Sitemap line to robots.txt, so that search engines find it (WriteToRobots).",
    ),
]
Ping = Annotated[
    bool,
    _flag("--ping-search-engines", "Notify search engines when pages change (PingSearchEngines)."),
]
NoCheck = Annotated[
    bool,
    _flag("--no-check", "Skip the final check that visits are counted and the sitemap is served."),
]
NoService = Annotated[
    bool,
    _flag("--no-service", "Do not set up the service. Print the command for you to run instead."),
]
Root = Annotated[
    Path | None,
    _value(
        "DIR",
        "Write the files into this folder instead of installing them, and change nothing else.",
    ),
]
DryRun = Annotated[bool, _flag("--dry-run", "Show what would be changed, and change nothing.")]
Purge = Annotated[
    bool,
    _flag(
        "--purge",
        "Also remove the settings, the data, the sitemaps and the user account that `install` "
        "created.",
    ),
]


@install.callback(
    invoke_without_command=True,
    subcommand_metavar="[apache|nginx]",
    epilog="Example: traffic-sitemap install --follow /var/log/caddy/access.log "
    "--site https://www.example.com --wwwroot /var/www/html",
)
def install_follow(
    context: Context,
    follow: Annotated[
        list[Path] | None, _value("LOG", "The access log to read, or its folder. May be repeated.")
    ] = None,
    site: Annotated[list[str] | None, _value("URL", "The site's public URL.")] = None,
    wwwroot: Annotated[
        Path | None,
        _value("DIR", "The folder to write the sitemaps to, usually the site's document root."),
    ] = None,
    origin: Annotated[
        str | None,
        _value(
            "URL",
            "The address of your web server, from which pages are fetched. By default, the same as "
            "--site.",
        ),
    ] = None,
    config: Config = SYSTEM_CONFIG,
    data: Data = None,
    user: User = None,
    write_to_robots: Robots = False,
    ping_search_engines: Ping = False,
    no_check: NoCheck = False,
    no_service: NoService = False,
    root: Root = None,
    dry_run: DryRun = False,
) -> None:
    """Set up automatic sitemaps for the sites on this machine.

    Use `install apache` or `install nginx`. For any other web server, name its
    access log with --follow, and give --site and --wwwroot.

    If a step fails, the changes are undone. Run it with sudo, and add --dry-run
    to see the changes first.
    """
    if _has_subcommand(context):
        return
    if not follow:
        raise UsageError("Write install apache, install nginx or install --follow LOG.")
    _install(
        "follow",
        locals(),
        logs=[log.absolute() for log in follow],
        wwwroot=wwwroot and wwwroot.absolute(),
        origin=_parsed("--origin", origin, values.address) if origin else None,
    )


@install.command(
    "apache", cls=PlainCommand, epilog="Example: traffic-sitemap install apache --write-to-robots"
)
def install_apache(
    site: Sites = None,
    config: Config = SYSTEM_CONFIG,
    data: Data = None,
    prefix: Annotated[
        Path | None,
        _value(
            "DIR",
            "Have Apache and the service start the programs from DIR/bin, a link that survives "
            "upgrades.",
        ),
    ] = None,
    user: User = None,
    apachectl: Annotated[
        str | None, _value("COMMAND", "The path of apachectl, if it is not found automatically.")
    ] = None,
    write_to_robots: Robots = False,
    ping_search_engines: Ping = False,
    no_check: NoCheck = False,
    no_service: NoService = False,
    root: Root = None,
    dry_run: DryRun = False,
) -> None:
    """Set up automatic sitemaps for the sites that Apache serves.

    It writes config.ini, imports your old logs, has Apache send its log to
    sitemap-logpipe, starts the service, and checks that it all works.

    If a step fails, the changes are undone. Run it with sudo, and add --dry-run
    to see the changes first.
    """
    _install("apache", locals(), command=apachectl, prefix=prefix and prefix.absolute())


@install.command(
    "nginx", cls=PlainCommand, epilog="Example: traffic-sitemap install nginx --write-to-robots"
)
def install_nginx(
    site: Sites = None,
    config: Config = SYSTEM_CONFIG,
    data: Data = None,
    user: User = None,
    nginx: Annotated[
        str | None,
        _value("COMMAND", "The command that starts nginx, with any -c or -p option that it needs."),
    ] = None,
    write_to_robots: Robots = False,
    ping_search_engines: Ping = False,
    no_check: NoCheck = False,
    no_service: NoService = False,
    root: Root = None,
    dry_run: DryRun = False,
) -> None:
    """Set up automatic sitemaps for the sites that nginx serves.

    It writes config.ini, adds an access log to nginx, imports your old logs,
    starts the service, and checks that it all works.

    If a step fails, the changes are undone. Run it with sudo, and add --dry-run
    to see the changes first.
    """
    _install("nginx", locals(), command=nginx)


@uninstall.callback(
    invoke_without_command=True,
    subcommand_metavar="[apache|nginx]",
    epilog="Example: traffic-sitemap uninstall --follow",
)
def uninstall_follow(
    context: Context,
    follow: Annotated[bool, _flag("--follow", "Undo `install --follow`.")] = False,
    config: Config = SYSTEM_CONFIG,
    purge: Purge = False,
    dry_run: DryRun = False,
) -> None:
    """Stop updating the sitemaps, and undo what `install` set up.

    Your settings, data and sitemaps are kept unless you add --purge.
    """
    if _has_subcommand(context):
        return
    if not follow:
        raise UsageError("Write uninstall apache, uninstall nginx or uninstall --follow.")
    _uninstall("follow", config, purge=purge, dry_run=dry_run)


@uninstall.command(
    "apache", cls=PlainCommand, epilog="Example: traffic-sitemap uninstall apache --dry-run"
)
def uninstall_apache(
    config: Config = SYSTEM_CONFIG, purge: Purge = False, dry_run: DryRun = False
) -> None:
    """Disconnect from Apache, and remove the service.

    Programs that install-apache.py installed are removed too. Your settings,
    data and sitemaps are kept unless you add --purge.
    """
    _uninstall("apache", config, purge=purge, dry_run=dry_run)


@uninstall.command(
    "nginx", cls=PlainCommand, epilog="Example: traffic-sitemap uninstall nginx --dry-run"
)
def uninstall_nginx(
    config: Config = SYSTEM_CONFIG, purge: Purge = False, dry_run: DryRun = False
) -> None:
    """Disconnect from nginx, and remove the service.

    The configuration lines and the access log that `install nginx` added are
    removed. Your settings, data and sitemaps are kept unless you add --purge.
    """
    _uninstall("nginx", config, purge=purge, dry_run=dry_run)


def _has_subcommand(context: Context) -> bool:
    """Refuse options before the server's name: an unheeded --dry-run would change the machine."""
    server, given = context.invoked_subcommand, dict(context.params)
    if server and (Path(given.pop("config")) != SYSTEM_CONFIG or any(given.values())):
        raise UsageError(f"Put the options last: {context.info_name} {server} OPTIONS")
    return server is not None


def _install(server: str, given: dict[str, Any], **own: Any) -> None:
    """`given` has the options that all the installers share, and `own` has this one's."""
    root, data = (given[name] and given[name].absolute() for name in ("root", "data"))
    changes = _changes(dry_run=given["dry_run"], root=root)
    from emit.tools.install.flow import install
    from emit.tools.install.request import Request

    switches = {"WriteToRobots": "write_to_robots", "PingSearchEngines": "ping_search_engines"}
    request = Request(
        given["config"].absolute(),
        data,
        given["user"],
        [_parsed("--site", url, values.site_address) for url in given["site"] or ()],
        [setting for setting, option in switches.items() if given[option]],
        check=not given["no_check"],
        service=not given["no_service"],
        root=root,
    )
    install(_adapter(server), replace(request, **own), changes)


def _uninstall(server: str, config: Path, *, purge: bool, dry_run: bool) -> None:
    changes = _changes(dry_run=dry_run)
    from emit.tools.install.removal import uninstall

    uninstall(_adapter(server), config.absolute(), changes, purge=purge)


def _adapter(server: str) -> type["Adapter"]:
    from emit.tools.install.apache import Apache
    from emit.tools.install.followed import FollowedLog
    from emit.tools.install.nginx.steps import Nginx

    kinds: dict[str, type[Adapter]] = {"apache": Apache, "nginx": Nginx, "follow": FollowedLog}
    return kinds[server]


def _changes(*, dry_run: bool, root: Path | None = None) -> "MachineChanges":
    if sys.platform != "linux":
        raise UsageError("This command is for Linux. For IIS, run install/install-iis.ps1.")
    if os.geteuid() != 0 and not root:
        raise UsageError(
            "This changes the web server's configuration, which only root may do. Run this with "
            "sudo."
        )
    if root and root.resolve() == Path("/"):
        raise UsageError("--root is for another folder than /. To install here, leave it out.")
    from emit.tools.install.changes import STOP_SIGNALS, MachineChanges

    os.umask(0o022)
    for number in STOP_SIGNALS:  # So that a dropped SSH session undoes the changes.
        signal.signal(number, signal.default_int_handler)
    return MachineChanges(say, dry_run=dry_run, root=root)


def _parsed(flag: str, url: str, parse: Callable[[str], values.Address]) -> values.Address:
    try:
        return parse(url)
    except ValueError as error:
        raise UsageError(f"{flag} is '{printable(url, 200)}', {error}.") from None
