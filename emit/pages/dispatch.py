"""Works through tasks: politely on the origin, or as fast as the files can be read."""

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice, zip_longest
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue

from emit.pages.fetcher import PageFetcher
from emit.pages.judge import Judge
from emit.pages.origin import CONCURRENCY, FETCH_SEC, Origin, Unreachable
from emit.pages.record import Look, Sighting, Task
from emit.pages.room import kept_bytes, within
from emit.pages.static import StaticFiles
from logpipe.files import MIB
from logpipe.sources.parallel import start_worker

_MAX_FAILURES_IN_A_ROW = 6
_MAX_PAUSE_SEC = 10
_FIRST_PAUSE_SEC = 0.1
_MIN_FILES_FOR_WORKERS = 2000
# Workers read ahead by this many chunks of files, and hand back so much of each.
_CHUNKS_AHEAD, _CHUNK_FILES, _CHUNK_BYTES = 20, 32, MIB
_MAX_WORKER_FILE_BYTES = MIB


class OriginStopped(Exception):
    def __init__(self, cause: str, retry_after_sec: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_sec = retry_after_sec


def from_origin(
    tasks: Iterator[Task], origin: Origin, looks: PageFetcher, judge: Judge, deadline: float
) -> Iterator[Look]:
    """Raises OriginStopped, after the looks under way, when the origin should be left alone."""
    finished: SimpleQueue[Look | BaseException] = SimpleQueue()

    def look(task: Task) -> Look:
        return Look(task, looks.look(task.previous, conditional=task.is_conditional))

    running = failures = 0
    stop: OriginStopped | None = None
    # Its threads are daemons, so that a response that trickles for ever can be left behind.
    with ThreadPool(CONCURRENCY) as pool:
        while True:
            while not stop and running < (1 if failures else CONCURRENCY):
                if time.monotonic() > deadline or (task := next(tasks, None)) is None:
                    break
                pool.apply_async(look, (task,), {}, finished.put, finished.put)
                running += 1
            if not running:
                break
            try:
                result = finished.get(timeout=origin.longest_look_sec)
            except Empty:
                raise OriginStopped(f"takes over {FETCH_SEC} seconds to answer") from None
            running -= 1
            if isinstance(result, Unreachable):
                stop = OriginStopped(f"cannot be reached ({result})")
                continue
            if isinstance(result, BaseException):
                raise result
            yield result
            url, seen = result.task.previous.url, result.seen
            failures = 0 if judge.is_answer(url, seen) else failures + 1
            if failures:
                pause = max(seen.retry_after_sec, _FIRST_PAUSE_SEC * 2**failures / 2)
                if failures >= _MAX_FAILURES_IN_A_ROW or pause > _MAX_PAUSE_SEC:
                    stop = OriginStopped(_complaint(judge, url, seen), seen.retry_after_sec)
                else:
                    origin.hold_off(pause)
    if stop:
        raise stop


def _complaint(judge: Judge, url: str, seen: Sighting) -> str:
    if judge.redirects_to_itself(url, seen):
        return "redirects pages to their own public URL; set Origin to its HTTPS port"
    return f"answers {seen.status}" if seen.status else "times out, or sends what cannot be read"


def from_files(
    tasks: Iterator[Task], count: int, files: StaticFiles, workers: int, deadline: float
) -> Iterator[Look]:
    if workers < 2 or count < _MIN_FILES_FOR_WORKERS:
        while time.monotonic() < deadline and (task := next(tasks, None)):
            yield Look(task, files.look(task.previous.url))
        return
    # Not forked: DuckDB has threads running.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start_worker) as pool:
        ahead: deque[tuple[list[Task], Future[list[Sighting | None]]]] = deque()
        while True:
            while len(ahead) < _CHUNKS_AHEAD and time.monotonic() < deadline:
                if not (chunk := list(islice(tasks, _CHUNK_FILES))):
                    break
                urls = [task.previous.url for task in chunk]
                ahead.append((chunk, pool.submit(_look_at_light_files, files, urls)))
            if not ahead:
                return
            chunk, found = ahead.popleft()
            for task, seen in zip_longest(chunk, found.result()):
                if seen or time.monotonic() < deadline:
                    yield Look(task, seen or files.look(task.previous.url))


def _look_at_light_files(files: StaticFiles, urls: list[str]) -> list[Sighting | None]:
    """The emitter reads the others itself, one at a time: those that get None, and the last."""
    sightings = (files.look(url) if _is_light(files, url) else None for url in urls)
    return list(within(_CHUNK_BYTES, ((one, kept_bytes(one and one.page)) for one in sightings)))


def _is_light(files: StaticFiles, url: str) -> bool:
    found = files.find(url)
    return not found or found[1].st_size <= _MAX_WORKER_FILE_BYTES
