"""Runs the consumer beside the service, for `run --follow`.

It is a child process, so that it keeps its own memory cap and reads on during a long generation.
"""

import _thread
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from typer import Exit

from emit.cli.terminal import complain
from logpipe.settings.load import Options

# A container is killed ten seconds after SIGTERM.
_STOP_SEC = 5


@contextmanager
def following(options: Options, logs: Sequence[Path], log_file: Path | None) -> Iterator[None]:
    """Enter once the logs so far are in the ring. If the consumer ends, so does the service."""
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
        # Or a part of the old log would be taken for the site, and the rest for new pages.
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
