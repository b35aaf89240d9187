"""The merge on one machine beside the merge on a Dask cluster."""

import random
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from logpipe.ring.rows import DAY_SEC
from tests.benchmark.logs import Log
from tests.benchmark.measure import BenchmarkError
from tests.benchmark.rings import DAYS, write_segment
from tests.benchmark.suites.checks import check_sitemaps
from tests.benchmark.suites.emitting import first_emit
from tests.benchmark.targets import EMITTER_MEMORY
from tests.support.dask import Cluster


def write_busy_ring(ring, *, urls, seed, ends_at) -> Log:
    """Every URL is visited every day, which leaves a cluster the most to do."""
    rng = random.Random(seed)
    paths = [f"/articles/{rng.getrandbits(32):x}-{number}/" for number in range(urls)]
    for day in range(ends_at // DAY_SEC - DAYS, ends_at // DAY_SEC):
        rows = (
            (p, rng.randint(1, 9), day * DAY_SEC + rng.randrange(DAY_SEC), 0, 0, 0) for p in paths
        )
        write_segment(ring, day, rows)
    return Log(ring, urls * DAYS, urls)


def check_merged_there(log, folder) -> None:
    if "DaskScheduler" in (output := (folder / "output").read_text()):
        raise BenchmarkError(f"the cluster was not used:\n{output}")
    check_sitemaps(log, folder)


@contextmanager
def cluster(logs):
    """A first generation, alone and with two Dask workers here. The memory is the emitter's."""
    with tempfile.TemporaryDirectory(prefix="benchmark-cluster-") as temporary:
        folder = Path(temporary)
        ring = write_busy_ring(
            folder / "ring", urls=logs.lines // 10, seed=logs.seed, ends_at=logs.ends_at
        )
        alone = first_emit(ring, EMITTER_MEMORY)
        with Cluster(folder) as dask:
            command = [*alone.command, "--set", f"DaskScheduler={dask.address}"]
            name = f"{alone.name}, on Dask"
            yield [alone, replace(alone, name=name, command=command, check=check_merged_there)]
