"""Fetches pages from the origin a few at a time, and backs off when it fails."""

import time
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue

from emit.inspect.fetch import Fetch, OriginStopped, PageRequest, PageResponse
from emit.inspect.fetcher import PageFetcher
from emit.inspect.judge import Judge
from emit.inspect.origin import CONCURRENCY, Origin, Unreachable

# The pause doubles with each failure in a row. Past either maximum, the run stops fetching.
_MAX_FAILURES_IN_A_ROW = 6
_MAX_PAUSE_SEC = 10
_FIRST_PAUSE_SEC = 0.1


def from_origin(
    requests: Iterator[PageRequest],
    origin: Origin,
    fetcher: PageFetcher,
    judge: Judge,
    deadline: float,
) -> Iterator[Fetch]:
    """Yield each fetch as it completes. No request starts after `deadline`.

    If the origin should be left alone, raise OriginStopped once the running fetches have ended.
    """
    finished: SimpleQueue[Fetch | BaseException] = SimpleQueue()

    def fetch(request: PageRequest) -> Fetch:
        return Fetch(request, fetcher.fetch(request.previous, conditional=request.is_conditional))

    running = failures = 0
    stop: OriginStopped | None = None
    # Its threads are daemons, so that a signal ends the run without waiting for a response.
    with ThreadPool(CONCURRENCY) as pool:
        while True:
            while not stop and running < (1 if failures else CONCURRENCY):
                if time.monotonic() > deadline or (request := next(requests, None)) is None:
                    break
                pool.apply_async(fetch, (request,), {}, finished.put, finished.put)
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
            url, response = result.request.previous.url, result.response
            failures = 0 if judge.is_answer(url, response) else failures + 1
            if failures:
                pause = max(response.retry_after_sec, _FIRST_PAUSE_SEC * 2**failures / 2)
                if failures >= _MAX_FAILURES_IN_A_ROW or pause > _MAX_PAUSE_SEC:
                    stop = OriginStopped(
                        _describe_failure(judge, url, response), response.retry_after_sec
                    )
                else:
                    origin.hold_off(pause)
    if stop:
        raise stop


def _describe_failure(judge: Judge, url: str, response: PageResponse) -> str:
    if response.is_challenge:
        return "answers with a CDN's test for robots; set Origin to the server behind the CDN"
    if judge.redirects_to_itself(url, response):
        return "redirects pages to their own public URL; set Origin to its HTTPS port"
    return (
        f"answers {response.status}"
        if response.status
        else "times out, or sends what cannot be read"
    )
