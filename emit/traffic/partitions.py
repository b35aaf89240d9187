"""The two steps of a merge that run on a cluster's workers. Bytes go in, and bytes come out."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from distributed import get_worker

from emit.core.columns import MERGED
from emit.core.sql import literal, parquet
from emit.core.workspace import Workspace, open_workspace
from emit.traffic.merge import SiteLog, site_visits
from emit.traffic.visits import Layout, read_visits
from logpipe.errors import Failure
from logpipe.settings.schema import Settings

# DuckDB's too, since another version may hash a URL to another partition.
VERSIONED = {"traffic-sitemap": "logpipe:__version__", "DuckDB": "duckdb:__version__"}


@dataclass(frozen=True, slots=True)
class Job:
    log: SiteLog
    partitions: int
    memory_mb: int
    versions: dict[str, str]


def own_versions() -> dict[str, str]:
    return {name: resolve_name(place) for name, place in VERSIONED.items()}


def split_chunk(job: Job, layout: Layout, chunk: bytes) -> list[bytes]:
    """Merge a chunk of the ring, and return its piece of each partition as Parquet."""
    with _workspace(job) as work:
        visits = read_visits(work, {layout: [_saved(work, chunk, ".tsv.gz")]})
        merged = work.table(
            "merged",
            f"""SELECT url, {MERGED}, hash(url) % {job.partitions} AS part
            FROM {site_visits(work, visits, job.log)} GROUP BY url""",
        )
        return [
            _as_parquet(work, f"SELECT * EXCLUDE (part) FROM {merged} WHERE part = {part}")
            for part in range(job.partitions)
        ]


def merge_partition(job: Job, pieces: Sequence[bytes]) -> bytes:
    with _workspace(job) as work:
        rows = parquet(*(_saved(work, piece, ".parquet") for piece in pieces))
        return _as_parquet(work, f"SELECT url, {MERGED} FROM {rows} GROUP BY url")


@contextmanager
def _workspace(job: Job) -> Iterator[Workspace]:
    # The emitter checked the workers that it found, but this one may have joined since.
    if own_versions() != job.versions:
        raise Failure(f"a worker has {own_versions()}, not {job.versions}. Install the same there")
    settings = Settings(sites=(), merge_memory_mb=job.memory_mb, disk_min_free_mb=0)
    with (
        # Dask clears this folder after a killed worker.
        tempfile.TemporaryDirectory(dir=get_worker().local_directory) as folder,
        open_workspace(Path(folder), settings) as work,
    ):
        yield work


def _saved(work: Workspace, data: bytes, suffix: str) -> Path:
    path = work.new_file(suffix)
    path.write_bytes(data)
    return path


def _as_parquet(work: Workspace, query: str) -> bytes:
    path = work.new_file(".parquet")
    work.run(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd)")
    return path.read_bytes()
