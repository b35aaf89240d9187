"""Fetches pages from the origin a few at a time, and backs off when it fails."""

import time
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue

from emit.inspect.fetcher import PageFetcher
from emit.inspect.judge import Judge
from emit.inspect.origin import CONCURRENCY, Origin, Unreachable
from emit.inspect.record import Look, Sighting, Task

_MAX_FAILURES_IN_A_ROW = 6
_MAX_PAUSE_SEC = 10
_FIRST_PAUSE_SEC = 0.1


class OriginStopped(Exception):
    """The origin is failing or has asked for a pause, so this run fetches no more."""

    def __init__(self, cause: str, retry_after_sec: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_sec = retry_after_sec


def from_origin(
    tasks: Iterator[Task], origin: Origin, fetcher: PageFetcher, judge: Judge, deadline: float
) -> Iterator[Look]:
    """Yield each task's result as it arrives. No task starts after `deadline`.

    If the origin should be left alone, raise OriginStopped once the running fetches have ended.
    """
    finished: SimpleQueue[Look | BaseException] = SimpleQueue()

    def fetch(task: Task) -> Look:
        return Look(task, fetcher.look(task.previous, conditional=task.is_conditional))

    running = failures = 0
    stop: OriginStopped | None = None
    # Its threads are daemons, so that a signal ends the run without waiting for a response.
    with ThreadPool(CONCURRENCY) as pool:
        while True:
            while not stop and running < (1 if failures else CONCURRENCY):
                if time.monotonic() > deadline or (task := next(tasks, None)) is None:
                    break
                pool.apply_async(fetch, (task,), {}, finished.put, finished.put)
                running += 1
            if not running:
                break
            result = finished.get()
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
