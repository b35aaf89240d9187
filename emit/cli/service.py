"""The `run` command."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from emit.cli.options import settings_from, with_settings
from emit.cli.pipeline import prepare, report_generation, report_round
from emit.cli.terminal import PlainProgress, complain, say
from emit.job import Run
from emit.run.farm.roles import only_ships
from logpipe import messagelog
from logpipe.account import become
from logpipe.errors import UsageError
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.schema import Site
from logpipe.settings.sources import Options, remember_settings

if TYPE_CHECKING:
    from emit.report.results import Generation
    from emit.run.news import Refreshed

_REPEAT_SEC = 3600

# A container is killed ten seconds after SIGTERM.
_STOP_SEC = 5


@with_settings
def run(
    options: Options,
    logs: Annotated[
        list[Path] | None,
        Argument(metavar="LOG", help=("The access logs for --follow: files or folders.")),
    ] = None,
    follow: Annotated[bool, Option("--follow", help=("Read the LOG files as they grow."))] = False,
    log_file: Annotated[Path | None, Option(metavar="FILE", help=messagelog.HELP)] = None,
) -> None:
    """Keep the sitemaps up to date until you stop it. This is the service.

    It updates all sitemaps once a day (SitemapGenerationPeriodHours). In
    between, it adds new and edited pages to the delta sitemap. It reads no logs
    unless you give --follow, so the visits must otherwise come from
    sitemap-logpipe or `ingest`.
    """
    from emit.run.service.heartbeat import beating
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
    with beating(service.presence), following(options, logs, log_file) if logs else nullcontext():
        become(settings.user, data)
        remember_settings(options, settings)
        service.serve(_report_node_start if only_ships(settings) else _report_start)


class _GenerationLog:
    """Prints each generation's summary, but only once an hour while nothing is published."""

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


@contextmanager
def following(options: Options, logs: Sequence[Path], log_file: Path | None) -> Iterator[None]:
    """Run the consumer as a child process, and enter the block once it has read the logs so far.

    As a child it keeps its own memory cap, and reads on during a long generation. If it ends, so
    does the service.
    """
    flags = {"config": options.config, "site": options.site, "wwwroot": options.wwwroot}
    flags |= {"data": options.data, "origin": options.origin, "log-file": log_file}
    words = [f"--{name}={value}" for name, value in flags.items() if value]
    words += [f"--set={assignment}" for assignment in options.assignments]
    words += [str(log.absolute()) for log in logs]
    command = [sys.executable, "-P", "-m", "logpipe.sources.attached", *words]
    # Ctrl-C is for this process, and a child inherits that a signal is ignored.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    signal.signal(signal.SIGINT, handler)
    assert child.stdin and child.stdout
    is_stopping, has_ended = threading.Event(), threading.Event()

    def watch() -> None:
        child.wait()
        if not is_stopping.is_set():
            has_ended.set()
            _thread.interrupt_main(signal.SIGTERM)

    try:
        # Wait, or a generation would see part of the old log, and take the rest for new pages.
        if not child.stdout.readline():
            raise Exit(child.wait() or 1)
        threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        is_stopping.set()
        child.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_STOP_SEC)
        if has_ended.is_set() and child.returncode:
            complain(f"The consumer ended with code {child.returncode}. Start this command again.")
            raise Exit(1)
