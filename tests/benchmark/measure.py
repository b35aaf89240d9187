"""Time commands side by side, and find their peak memory."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.benchmark.logs import Log
from tests.benchmark.targets import Target


class BenchmarkError(Exception):
    """A command failed or left its work undone, so its time means nothing."""


@dataclass(frozen=True)
class Case:
    """One command. Each run starts in a new, empty folder, so relative paths are its own."""

    name: str
    log: Log
    command: list
    check: Callable[[Log, Path], None] | None  # Raises unless the folder shows the work done.
    prepare: Callable[[Path], None] | None = None  # Fills the folder, before the clock starts.
    piped: bool = False  # The log comes through a pipe on stdin.
    once: bool = False  # Too slow to repeat.
    rated: bool = True  # It goes through all the log's lines, so lines a second mean something.
    measure: Callable[["Case", Path], tuple[float, float]] | None = None  # Instead of run_once.
    figures: Callable[[Log, Path], dict[str, float]] | None = None  # More to report, by unit.
    targets: tuple[Target, ...] = ()
    yardstick: str = ""  # The case that its ratio is to, if not the suite's first.


@dataclass(frozen=True)
class Result:
    case: Case
    times_sec: tuple[float, ...]
    peak_mb: float  # The highest of all runs, because a cap must hold every time.
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def median_sec(self) -> float:
        return statistics.median(self.times_sec)

    @property
    def lines_per_sec(self) -> float:
        return self.case.log.lines / self.median_sec


def run_once(case, folder) -> tuple[float, float]:
    """Wall seconds and peak resident MiB. What the command prints goes to `folder`/output."""
    if case.prepare:
        case.prepare(folder)
    # A child's ru_maxrss starts from its parent's size at the fork, and this process is large.
    # GNU time is a parent of about 1 MiB.
    command = ["time", "--format=%M %U %S", "--output=usage", *case.command]
    # A build without a DataDir must not find the pages of the run before.
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    with contextlib.ExitStack() as stack:
        output = stack.enter_context((folder / "output").open("wb"))
        stdin = subprocess.DEVNULL
        started = time.perf_counter()
        if case.piped:
            feeder = subprocess.Popen(["cat", case.log.path], stdout=subprocess.PIPE)
            stdin = stack.enter_context(feeder).stdout
        # No timeout here: with one, Python polls for the exit and rounds the time up.
        code = subprocess.call(
            command, stdin=stdin, stdout=output, stderr=output, cwd=folder, env=environment
        )
        seconds = time.perf_counter() - started
    if code:
        printed = (folder / "output").read_text(errors="replace")
        raise BenchmarkError(f"it exited with {code}:\n{printed[-2000:]}")
    return seconds, int((folder / "usage").read_text().split()[0]) / 1024


def run_for_cpu(case, folder) -> tuple[float, float]:
    """Like `run_once`, but the seconds are those of all cores together."""
    peak_mb = run_once(case, folder)[1]
    return sum(map(float, (folder / "usage").read_text().split()[1:])), peak_mb


def run_with_workers(case, folder) -> tuple[float, float]:
    """Like `run_once`, whose peak is the largest process's. This is the sum of all, sampled."""
    me, done, sums = psutil.Process(), threading.Event(), [0]
    others = set(me.children(recursive=True))

    def sample():
        while not done.wait(0.05):
            with contextlib.suppress(psutil.NoSuchProcess):
                tree = set(me.children(recursive=True)) - others
                # Between its fork and its exec, a child shows all of its parent's memory.
                own = (p for p in tree if p.cmdline() != psutil.Process(p.ppid()).cmdline())
                sums.append(sum(process.memory_info().rss for process in own))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        seconds, largest_mb = run_once(case, folder)
    finally:
        done.set()
        sampler.join()
    return seconds, max(largest_mb, max(sums) / 2**20)


def compare(cases, *, repeats) -> list[Result]:
    """Run the cases in turns, so that a busy spell on the machine slows them all alike."""
    runs, figures = {case.name: [] for case in cases}, {}
    for path in {case.log.path for case in cases if case.log.path.is_file()}:
        # Otherwise the first to read a log pays for the disk.
        subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    for turn in range(repeats):
        for case in cases:
            if case.once and turn:
                continue
            print(f"Turn {turn + 1} of {repeats}: {case.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
                try:
                    runs[case.name].append((case.measure or run_once)(case, Path(folder)))
                    if case.check:
                        case.check(case.log, Path(folder))
                    if case.figures and turn == 0:
                        figures[case.name] = case.figures(case.log, Path(folder))
                except BenchmarkError as error:
                    raise BenchmarkError(f"{case.name}: {error}") from None
    results = []
    for case in cases:
        times_sec, peaks_mb = zip(*runs[case.name], strict=True)
        results.append(Result(case, times_sec, max(peaks_mb), figures.get(case.name, {})))
    return results
