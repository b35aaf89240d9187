"""Prints messages with control characters escaped, and shows progress on a terminal."""

import io
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout

from emit.core.progress import Progress
from logpipe.errors import printable

_REPEAT_SEC = 3600
_FIRST_LINE_SEC, _NEXT_LINE_SEC = 5, 30


def say(text: str = "") -> None:
    print(printable(text, 5000), flush=True)


def quiet_output(is_quiet: bool) -> AbstractContextManager[object]:
    """If `is_quiet`, discard standard output within the block. Warnings and errors still show."""
    return redirect_stdout(io.StringIO()) if is_quiet else nullcontext()


def complain(text: str) -> None:
    print(printable(text, 5000), file=sys.stderr, flush=True)


class PlainProgress(Progress):
    def __init__(self) -> None:
        self._said_at: dict[str, float] = {}

    def warn(self, message: str) -> None:
        now = time.monotonic()
        self._said_at = {said: at for said, at in self._said_at.items() if now - at < _REPEAT_SEC}
        if message not in self._said_at:
            self._said_at[message] = now
            complain(f"Warning: {message}")


class _Lines(PlainProgress):
    """Prints a long stage's progress now and then, for output that is not a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self.stage("")

    def stage(self, title: str, total: int | None = None) -> None:
        self._title, self._total, self._done = title, total or 0, 0
        self._started_at = time.monotonic()
        self._next_line_at = self._started_at + _FIRST_LINE_SEC

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if 0 < self._done < self._total and (now := time.monotonic()) >= self._next_line_at:
            self._next_line_at = now + _NEXT_LINE_SEC
            left_sec = (now - self._started_at) * (self._total - self._done) / self._done
            left = f"{left_sec:.0f} seconds" if left_sec < 120 else f"{left_sec / 60:.0f} minutes"
            say(f"{self._title}: {self._done / self._total:.0%}, about {left} left")


class _Bar(PlainProgress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._task = self.bar.add_task("", total=None)

    def stage(self, title: str, total: int | None = None) -> None:
        self.bar.remove_task(self._task)
        self._task = self.bar.add_task(title, total=total)

    def advance(self, amount: int = 1) -> None:
        self.bar.advance(self._task, amount)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    shown = _Bar()
    with shown.bar:
        yield shown
