"""The command line of `sitemap-logpipe`."""

import argparse
from pathlib import Path
from typing import NamedTuple, NoReturn

from logpipe import __version__, messagelog
from logpipe.errors import UsageError
from logpipe.settings.sources import Options

_DESCRIPTIONS = {
    "": "Count the visits in an access log, for traffic-sitemap to make sitemaps from.\n\n"
    "It reads the log from standard input, and is usually started by Apache.\n"
    "To read log files, use `sitemap-logpipe follow`. For IIS, use\n`sitemap-logpipe etw`.",
    "follow": "Count the visits in access logs as they grow, until you stop it.\n\n"
    "It keeps reading when a log is rotated, and counts no line twice.",
    "etw": "Count the visits to IIS as they happen, until you stop it.\n\n"
    "It reads IIS's logging events (ETW), so it works only on Windows.",
}
_EXAMPLES = """examples:
  GlobalLog "|/opt/traffic-sitemap/bin/sitemap-logpipe --config /etc/traffic-sitemap/config.ini" sitemap
  sitemap-logpipe follow /var/log/nginx/access.log --site https://www.example.com --data data
  sitemap-logpipe etw --config C:/ProgramData/traffic-sitemap/config.ini
"""  # noqa: E501


class Arguments(NamedTuple):
    options: Options
    logs: list[Path]
    log_file: Path | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def parse_arguments(words: list[str], command: str = "") -> Arguments:
    parser = _Parser(
        prog=f"sitemap-logpipe {command}".strip(),
        description=_DESCRIPTIONS[command],
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    if command == "follow":
        add(
            "logs", nargs="+", type=Path, metavar="LOG", help=("an access log, or a folder of them")
        )
    add("--version", action="version", version=f"sitemap-logpipe {__version__}")
    add("--config", type=Path, metavar="FILE", help=("read the settings from this config.ini"))
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=("change a setting for this run; may be repeated"),
    )
    add(
        "--site",
        metavar="URL",
        help=("your site's public URL (SiteUrl); if config.ini has several sites, this picks one"),
    )
    add("--wwwroot", type=Path, metavar="DIR", help="the folder that the sitemaps are written to")
    add("--data", type=Path, metavar="DIR", help="the private folder for visit counts (DataDir)")
    add("--origin", metavar="URL", help="the address of your web server (Origin)")
    if command:
        add("--log-file", type=Path, metavar="FILE", help=messagelog.HELP)
    given = parser.parse_intermixed_args(words)
    options = Options(given.config, given.set, given.site, given.wwwroot, given.data, given.origin)
    return Arguments(options, getattr(given, "logs", []), getattr(given, "log_file", None))
