"""Works through tasks on static files, with worker processes if there are many."""

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice, zip_longest

from emit.inspect.memory import kept_bytes, within
from emit.inspect.record import Look, Sighting, Task
from emit.inspect.static import StaticFiles
from logpipe.files import MIB
from logpipe.sources.parallel import start_worker

_MIN_FILES_FOR_WORKERS = 2000
# Workers read ahead by this many chunks of files, and hand back so much of each.
_CHUNKS_AHEAD, _CHUNK_FILES, _CHUNK_BYTES = 20, 32, MIB
_MAX_WORKER_FILE_BYTES = MIB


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
