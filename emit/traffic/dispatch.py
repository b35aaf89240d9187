"""Sends a merge to a Dask cluster, and collects the results.

Chunks travel inside their tasks, so the scheduler can redo whatever a lost worker held.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Mapping, Sequence
from operator import getitem
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from distributed import Client
from distributed.client import FutureCancelledError

from emit.core.sql import parquet
from emit.core.workspace import Relation, Workspace
from emit.traffic import partitions
from emit.traffic.merge import SiteLog
from emit.traffic.visits import Chunk, Visits
from logpipe.errors import Failure, describe
from logpipe.files import MIB

# Both count the ring's compressed bytes.
CHUNK_BYTES = 4 * MIB
PARTITION_BYTES = 16 * MIB
CONNECT_SEC = 5
ANSWER_SEC = 60
NO_WORKERS_SEC = 60  # without any worker, during a merge
_T = TypeVar("_T")


def merge_on_cluster(address: str, work: Workspace, visits: Visits, log: SiteLog) -> Relation:
    """Return a site's merged traffic. A Failure's message ends a sentence about the cluster."""
    chunks = list(visits.chunks(CHUNK_BYTES))
    for name in ("distributed", "distributed.client"):  # The caller reports, with no traceback.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        files = asyncio.run(_merge(address, work, chunks, log))
    except Failure:
        raise
    except FutureCancelledError:
        raise Failure("dropped the merge, or went away. Look in the scheduler's log") from None
    except (Exception, asyncio.CancelledError) as error:  # A worker may raise anything.
        cause = describe(error)[:200]
        raise Failure(f"failed ({cause}). Look in the scheduler's and the workers' logs") from error
    return work.view("merged", f"FROM {parquet(*files)}", owns=files)


async def _merge(
    address: str, work: Workspace, chunks: Sequence[Chunk], log: SiteLog
) -> list[Path]:
    client = Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SEC)
    try:
        try:
            await _answer(client)
        except OSError:
            raise Failure("does not answer. Check that the scheduler runs there") from None
        await _require_same_versions(client)
        threads = await _count_threads(client)
        if not threads:
            raise Failure("has no workers. Start some")
        count = max(threads, math.ceil(sum(chunk.size for chunk in chunks) / PARTITION_BYTES))
        memory_mb = work.settings.merge_memory_mb
        job = partitions.Job(log, count, memory_mb, partitions.own_versions())
        merging = await _submit(client, job, chunks)
        paths = []
        while merging:  # Dropping a future frees its partition on the cluster.
            data = await _result(client, merging.pop(0))
            work.require_room(len(data))
            paths.append(work.new_file(".parquet"))
            paths[-1].write_bytes(data)
        return paths
    finally:
        await _answer(client.close())


async def _submit(client: Any, job: partitions.Job, chunks: Sequence[Chunk]) -> list[Any]:
    """Send the chunks, and return a future for each partition."""
    splits = []
    for chunk in chunks:
        task = (partitions.split_chunk, job, chunk.file.layout, chunk.read())
        splits.append(client.submit(*task, pure=False))
        await _answer(_arrival(client, splits[-1].key))
    # A task for each piece, or the whole of every split would travel to every worker.
    columns = (
        client.map(getitem, splits, [part] * len(splits), pure=False)
        for part in range(job.partitions)
    )
    return [client.submit(partitions.merge_partition, job, each, pure=False) for each in columns]


async def _arrival(client: Any, key: str) -> None:
    """Wait until the scheduler has the task, or the whole ring would queue in this process."""
    while (await client.scheduler.get_task_status(keys=[key]))[key] is None:
        await asyncio.sleep(0.01)


async def _result(client: Any, future: Any) -> bytes:
    """Wait for a result. Fail if the cluster stays without workers: Dask would wait for ever."""
    result = asyncio.ensure_future(future.result())
    try:
        no_workers_sec = 0
        while not (await asyncio.wait([result], timeout=1))[0]:
            no_workers_sec = 0 if await _count_threads(client) else no_workers_sec + 1
            if no_workers_sec >= NO_WORKERS_SEC:
                raise Failure("lost all its workers. Look in their logs")
        return bytes(result.result())
    finally:
        result.cancel()


async def _count_threads(client: Any) -> int:
    return sum((await _answer(client.nthreads())).values())


async def _require_same_versions(client: Any) -> None:
    """Fail unless the scheduler and every worker have our versions.

    They are asked through the standard library, as our package may be missing there.
    """
    for name, own in partitions.own_versions().items():
        place = partitions.VERSIONED[name]
        workers: Mapping[str, object] = await _answer(
            client.run(resolve_name, place, on_error="return")
        )
        found = {f"the worker {address}": version for address, version in workers.items()}
        try:
            found["the scheduler"] = await _answer(client.run_on_scheduler(resolve_name, place))
        except ImportError as error:
            found["the scheduler"] = error
        for who, version in found.items():
            if version != own and not isinstance(version, OSError):  # That one has just gone.
                has = f"{name} {version}" if isinstance(version, str) else f"no {name}"
                raise Failure(f"refused, as {who} has {has}, not {own}. Install the same there")


async def _answer(awaitable: Awaitable[_T]) -> _T:
    try:
        async with asyncio.timeout(ANSWER_SEC):
            return await awaitable
    except TimeoutError:
        raise Failure("does not answer in time. Check the scheduler and the network") from None
