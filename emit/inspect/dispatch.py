"""Works through tasks on the origin, politely."""

import time
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue

from emit.inspect.fetcher import PageFetcher
from emit.inspect.judge import Judge
from emit.inspect.origin import CONCURRENCY, FETCH_SEC, Origin, Unreachable
from emit.inspect.record import Look, Sighting, Task

_MAX_FAILURES_IN_A_ROW = 6
_MAX_PAUSE_SEC = 10
_FIRST_PAUSE_SEC = 0.1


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
