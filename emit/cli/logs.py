"""Finds and reads the logs that a command is given."""

import gc
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Argument

from emit.cli.terminal import complain, say, showing_progress
from emit.job import Now
from emit.report import summary
from logpipe.account import become
from logpipe.datadir import DataDir
from logpipe.errors import UsageError
from logpipe.files import MIB
from logpipe.reasons import Reason
from logpipe.rules.ranges import CrawlerRanges
from logpipe.settings.schema import Settings

if TYPE_CHECKING:
    from logpipe.sources.ingest import Ingest
    from logpipe.sources.logfile import LogObject

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
LOGS = Argument(
    metavar="LOG",
    help=("Access logs: files, folders or s3://BUCKET/PREFIX/. Write - for standard input."),
)


@contextmanager
def found_logs(logs: list[str]) -> Iterator[tuple[list[Path], list["LogObject"]]]:
    """Yield the files and S3 objects that the arguments name. Buckets stay open in the block."""
    from logpipe.sources.logfile import expand

    files = expand(Path(log) for log in logs if not _URL.match(log))
    objects: list[LogObject] = []
    with ExitStack() as stack:
        for url in filter(_URL.match, logs):
            from emit.publish.remote.logs import logs_in_bucket

            objects += stack.enter_context(logs_in_bucket(url))
        yield files, objects


def read_logs(
    settings: Settings, data: DataDir, files: list[Path], objects: list["LogObject"], now: Now
) -> "Ingest":
    from logpipe.ring.room import Room
    from logpipe.sources.ingest import Ingest

    size = sum(file.stat().st_size for file in files if file.is_file())
    size += sum(one.size for one in objects)
    become(settings.user, data, to_read_logs=True)
    update_crawler_ranges(settings, data)
    # No address is stored, so lines that are read now could never be checked later.
    if problems := CrawlerRanges(settings).problems:
        raise UsageError(f"{problems[0]} No log was read.")
    with showing_progress() as progress:
        progress.stage("Reading logs", size or None)
        done = Ingest(
            Room(data, settings),
            tally_bytes=settings.merge_memory_mb * MIB // 4,
            use_cores=True,
            now=now if isinstance(now, int) else None,
            on_progress=progress.advance,
        )
        gc.freeze()  # Nothing imported is garbage, and searching it would delay the exit.
        gc.disable()  # The tally makes no cycles.
        try:
            done.read(files, objects=objects)
        finally:
            gc.enable()
        done.close()
    totals = done.totals
    for line in summary.lines_summary("Lines read", totals.lines, totals.discarded):
        say(line)
    if 0 < totals.discarded[Reason.UNREADABLE] < totals.lines:
        say(f"  The first that is not a log line: {totals.first_unreadable}")
    for warning in totals.warnings.values():
        complain(warning)
    if done.known:
        say(f"  Nothing new in {summary.counted(len(done.known), 'file')} read before.")
    for path in done.unfinished:
        say(f"  {path}: its last line is unfinished, and waits for the next run.")
    for problem in done.problems:
        complain(problem)
    return done


def update_crawler_ranges(settings: Settings, data: DataDir) -> None:
    if settings.verify_crawlers:
        from emit.run.crawler_ranges import update_ranges

        data.create()
        for problem in update_ranges(settings, int(time.time())):
            complain(problem)
