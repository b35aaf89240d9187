"""One pass over the unread part of one log file."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from logpipe.collect.screen import Screen
from logpipe.collect.tally import Tally, Totals
from logpipe.formats.lines import MAX_LINE_BYTES, LineSplitter
from logpipe.formats.reader import LogReader
from logpipe.ring.rows import DAY_SEC, Parcel
from logpipe.settings.schema import Settings
from logpipe.sources.ledger import Cursor
from logpipe.sources.logfile import LogFile, UnreadableLog

Harvest = tuple[list[Parcel], Totals]


class Plan(NamedTuple):
    settings: Settings
    screen: Screen
    tally_bytes: int
    on_progress: Callable[[int], None]
    use_cores: bool


class Reading:
    def __init__(self, plan: Plan, log: LogFile, cursor: Cursor, now: int) -> None:
        self._plan, self._log, self._cursor, self._now = plan, log, cursor, now
        self._tally = Tally(plan.screen)
        self._splitter = LineSplitter()
        self._reader = LogReader(plan.settings.log_format, cursor.header, plan.settings.json_keys)
        self._reported = 0

    @property
    def left_a_line(self) -> bool:
        return bool(self._splitter.unfinished.strip())

    def harvests(self, *, is_final: bool, is_growing: bool) -> Iterator[Harvest]:
        """Each is to be committed with the cursor, which has moved past the lines in it."""
        log = self._log
        # A line that was counted before its newline came must not count again.
        in_counted_line = bool(self._cursor.offset) and not log.recent.endswith(b"\n")
        may_go_parallel = self._plan.use_cores and not log.compressed
        try:
            while data := log.read():
                if in_counted_line:
                    _, newline, data = data.partition(b"\n")
                    in_counted_line = not newline
                self._feed(data)
                # After the first block, which has any header that the workers need.
                if may_go_parallel and not in_counted_line:
                    may_go_parallel = False
                    yield from self._in_parallel()
                if self._tally.estimated_bytes >= self._plan.tally_bytes:
                    yield from self._checkpoint()
                self._report()
        except UnreadableLog:
            yield from self._checkpoint()
            raise
        is_overlong = self._splitter.unfinished_bytes > MAX_LINE_BYTES
        is_whole = not is_growing and self._reader.fits(self._splitter.unfinished)
        if is_final or is_overlong or is_whole:
            self._feed(b"\n")
        yield from self._checkpoint()

    def _feed(self, data: bytes) -> None:
        for block in self._splitter.feed(data):
            self._tally.read(block, self._reader)

    def _report(self) -> None:
        self._plan.on_progress(self._log.disk_position - self._reported)
        self._reported = self._log.disk_position

    def _checkpoint(self) -> Iterator[Harvest]:
        cursor, unfinished = self._cursor, self._splitter.unfinished_bytes
        # After a truncation, the lines in the tally are read from the rotated copy instead.
        if unfinished > MAX_LINE_BYTES or self._log.was_rewritten():
            return
        before = cursor.offset
        self._log.advance(cursor, unfinished_bytes=unfinished)
        cursor.header = self._reader.header
        if cursor.offset > before or (before and time.time() > cursor.seen_at + DAY_SEC):
            yield self._tally.drain(self._now)

    def _in_parallel(self) -> Iterator[Harvest]:
        from logpipe.sources import parallel

        plan, log, cursor = self._plan, self._log, self._cursor
        workers, status = parallel.worker_count(plan.settings), log.status()
        if workers < 2 or status.st_size - log.position < parallel.MIN_PARALLEL_BYTES:
            return
        yield from self._checkpoint()
        if cursor.offset != log.position - self._splitter.unfinished_bytes:
            return
        share = plan.tally_bytes // workers
        job = parallel.Job(log.path, status.st_ino, cursor.header, plan.settings, share, self._now)
        for stretch in parallel.read_in_parallel(job, cursor.offset, workers):
            if log.was_rewritten():
                return
            log.skip_to(stretch.end)
            log.advance(cursor, unfinished_bytes=0)
            cursor.header = stretch.header
            self._splitter = LineSplitter()
            self._reader = LogReader(
                plan.settings.log_format, cursor.header, plan.settings.json_keys
            )
            yield stretch.parcels, stretch.totals
            self._report()
