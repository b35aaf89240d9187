"""The commands that advise: doctor and suggest."""

from typer import Exit

from emit.cli.options import NowOption, existing_data_dir, parse_now, settings_from, with_settings
from emit.cli.terminal import complain, say
from emit.report.summary import counted
from emit.run.farm.roles import require_decisions
from logpipe.errors import Failure
from logpipe.settings.load import Options


@with_settings
def doctor(options: Options, now: NowOption = None) -> None:
    """Check the installation, from the log to the served sitemap. Changes nothing."""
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
def suggest(options: Options) -> None:
    """Propose lines for normalization.txt and disallow.txt. Edits nothing."""
    from emit.tools.suggest.advise import advise

    settings = settings_from(options)
    require_decisions(settings)
    data, failed = existing_data_dir(settings), False
    for site in settings.sites:
        try:
            for line in advise(settings, data, site):
                say(line)
        except Failure as error:  # The other sites go on.
            complain(f"Error: {error}")
            failed = True
    raise Exit(1 if failed else 0)
