"""Assembles the commands, and turns errors into messages and exit codes."""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from emit.cli import audit, config, pipeline, questions, reports, service, setup
from emit.cli.options import PlainCommand, PlainGroup
from emit.cli.terminal import complain, say
from emit.report.summary import counted
from logpipe import __version__
from logpipe.errors import Failure, UsageError, describe, printable

app = Typer(
    cls=PlainGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(command: Callable[..., None], example: str) -> None:
    epilog = f"Example: traffic-sitemap {command.__name__} {example}"
    app.command(cls=PlainCommand, epilog=epilog)(command)


_add(pipeline.build, "access.log --site https://www.example.com --wwwroot out --now latest")
_add(pipeline.ingest, "/var/log/apache2/access.log*")
_add(pipeline.emit, "--dry-run --set MinVisits=3")
_add(service.run, "--config /etc/traffic-sitemap/config.ini")
_add(questions.status, "--json")
_add(config.config, "--data /var/lib/traffic-sitemap")
_add(questions.explain, "https://www.example.com/about/")
_add(questions.recheck, "https://www.example.com/about/")
_add(reports.crawls, "--uncrawled googlebot")
_add(reports.report, "--out ~/sitemap-report")
_add(audit.audit, "sitemap.xml access.log --site https://www.example.com --csv")
_add(questions.doctor, "--site https://www.example.com")
_add(questions.suggest, "--site https://www.example.com")
app.add_typer(setup.install, name="install")
app.add_typer(setup.uninstall, name="uninstall")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"traffic-sitemap {__version__}")
        raise Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        Option("--version", "-v", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Make sitemaps from the pages that people visit on your site.

    To try it on an access log, use `build`. To keep your sitemaps up to date,
    use `install`. Add --help to any command to see its options and an example.
    """


@app.command(
    cls=PlainCommand, epilog="Example: traffic-sitemap validate out/trafficbasedsspsitemap.xml"
)
def validate(
    name: Annotated[
        str, Argument(metavar="FILE", help=("A sitemap or a sitemap index. It may be gzipped."))
    ],
) -> None:
    """Check that a sitemap file follows the sitemap protocol.

    For a sitemap index, the files that it names are checked too. They must be
    in the index's folder or below it. No page is fetched: to check the pages,
    use `audit`. Exits with 1 if a file is not valid.
    """
    from emit.tools.validate import validate

    if "://" in name:
        raise UsageError(
            f"{printable(name, 200)} is a URL, and validate reads files. Name the file in wwwroot, "
            "or download it first. To check a published sitemap's pages, use audit."
        )
    if not (file := Path(name)).is_file():
        raise UsageError(f"{file}: no such file. Check the path.")
    valid = True
    for checked in validate(file):
        for problem in checked.problems:
            complain(problem)
            valid = False
        if not checked.problems:
            entries = counted(len(checked.locs), "sitemap file" if checked.is_index else "URL")
            say(f"{checked.path}: valid, {entries}")
    raise Exit(0 if valid else 1)


def main() -> None:
    # Redirected output on Windows is in a code page, which lacks most characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (Failure, OSError) as error:
        complain(f"Error: {describe(error)}")
        sys.exit(error.exit_code if isinstance(error, Failure) else 1)
    except ImportError:
        if os.access(__file__, os.R_OK, effective_ids=os.name != "nt"):
            raise
        complain(
            f"Error: this command runs as User or as DataDir's owner, who may not read {sys.prefix}"
            f" or {Path(__file__).parents[2]}. Install it where every user may, such as in /opt."
        )
        sys.exit(1)
