"""The `run` command."""

import signal
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emit.cli.following import following
from emit.cli.options import settings_from, with_settings
from emit.cli.pipeline import prepare, report_generation, report_round
from emit.cli.terminal import PlainProgress, say
from emit.job import Run
from emit.run.farm.roles import only_ships
from logpipe import messagelog
from logpipe.datadir import become
from logpipe.errors import UsageError
from logpipe.settings.load import Options, load_settings, require_data_dir
from logpipe.settings.schema import Site

if TYPE_CHECKING:
    from emit.report.results import Generation
    from emit.run.news import Refreshed

_REPEAT_SEC = 3600


@with_settings
def run(
    options: Options,
    logs: Annotated[list[Path] | None, Argument(metavar="LOG", help="Files or folders.")] = None,
    follow: Annotated[bool, Option("--follow", help="Also read these logs as they grow.")] = False,
    log_file: Annotated[Path | None, Option(metavar="FILE", help=messagelog.HELP)] = None,
) -> None:
    """Run as a service: a generation every SitemapGenerationPeriodHours, the delta in between."""
    from emit.run.service.loop import Service

    if follow != bool(logs):
        raise UsageError("Logs and --follow go together. Write: run --follow LOG...")
    messagelog.send_messages_to(log_file, "traffic-sitemap run")
    settings = settings_from(options, expects_visits=True)
    data = require_data_dir(settings)
    prepare(settings, create=options.wwwroot is not None)
    context = Run(settings, data, PlainProgress(), is_service=True)
    service = Service(
        context,
        lambda: load_settings(options),
        _GenerationLog().report,
        _report_refresh,
        report_round,
    )

    def stop(*_: object) -> None:
        # At once: every write is atomic or journaled, so there is nothing to finish.
        if not service.stopping:
            service.stopping = True
            raise SystemExit(0)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    with following(options, logs, log_file) if logs else nullcontext():
        become(settings.user, data)
        service.serve(_report_node_start if only_ships(settings) else _report_start)


class _GenerationLog:
    """One that publishes nothing is soon tried again, which must not flood the log."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def report(self, generation: "Generation") -> None:
        now = time.monotonic()
        if all(
            not r.published and now < self._quiet_until.get(r.site.key, 0) for r in generation.sites
        ):
            return
        report_generation(generation)
        for result in generation.sites:
            self._quiet_until[result.site.key] = 0 if result.published else now + _REPEAT_SEC


def _report_start(site: Site, left_sec: float) -> None:
    at = time.strftime("at %Y-%m-%d %H:%M", time.localtime(time.time() + min(left_sec, 1e9)))
    say(f"{site.base_url}: running; the next generation is {at if left_sec else 'now'}")


def _report_node_start(site: Site, _left_sec: float) -> None:
    say(f"{site.base_url}: running; visits go to the store, and the sitemaps come from there")


def _report_refresh(site: Site, done: "Refreshed") -> None:
    if done.changed or done.removed or done.notified:
        say(
            f"{site.base_url}: {done.changed:,} new or changed, {done.removed:,} removed, "
            f"{done.notified:,} sent to IndexNow"
        )
