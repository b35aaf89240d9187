"""The command line of `sitemap-logpipe`."""

import argparse
from pathlib import Path
from typing import NamedTuple, NoReturn

from logpipe import __version__, messagelog
from logpipe.errors import UsageError
from logpipe.settings.sources import Options

_DESCRIPTIONS = {
    "": "Reads log lines from standard input into the ring, until the input ends.",
    "follow": "Reads log files into the ring as they grow and rotate, each line once.",
    "etw": "Reads IIS's logging events into the ring as they happen. Windows only.",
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
        add("logs", nargs="+", type=Path, metavar="LOG", help="a log file, or a folder of them")
    add("--version", action="version", version=f"sitemap-logpipe {__version__}")
    add("--config", type=Path, metavar="FILE", help="the config.ini to use")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="override a setting")
    add("--site", metavar="URL", help="SiteUrl; picks one site when there are several")
    add("--wwwroot", type=Path, metavar="DIR", help="wwwroot")
    add("--data", type=Path, metavar="DIR", help="DataDir")
    add("--origin", metavar="URL", help="Origin")
    if command:
        add("--log-file", type=Path, metavar="FILE", help=messagelog.HELP)
    given = parser.parse_intermixed_args(words)
    options = Options(given.config, given.set, given.site, given.wwwroot, given.data, given.origin)
    return Arguments(options, getattr(given, "logs", []), getattr(given, "log_file", None))
