"""What one run of the emitter was asked to do, and what it works with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from emit.core.progress import Progress
from logpipe.datadir import DataDir
from logpipe.errors import describe
from logpipe.files import locked
from logpipe.settings.schema import Settings, Site

if TYPE_CHECKING:
    from emit.core.workspace import Workspace
    from emit.store.catalog import Catalog

Now = int | Literal["latest"] | None


@dataclass(frozen=True, slots=True)
class Run:
    settings: Settings
    data: DataDir
    progress: Progress
    now: Now = None
    force: bool = False
    rechecks: frozenset[str] = frozenset()  # paths to fetch now, whether they are due or not
    is_service: bool = False
    # By site key: how long to fetch for, where the service does a long inspection in slices.
    inspection_sec: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SiteRun:
    """A run's work on one site. Making one runs no SQL."""

    run: Run
    work: "Workspace"
    site: Site
    catalog: "Catalog"
    now: int


@contextmanager
def warning_only(
    run: Run, consequence: str, errors: tuple[type[Exception], ...] = (Exception,)
) -> Iterator[None]:
    """Turn an error into a warning, for work that matters less than the sitemaps."""
    try:
        yield
    except errors as error:
        run.progress.warn(f"{consequence} {describe(error)}")


@contextmanager
def locked_workspace(run: Run) -> Iterator["Workspace"]:
    """Open a workspace under the lock that lets one process change the catalog and wwwroot."""
    # DuckDB is slow to import, and `ingest` does without it.
    from emit.core.workspace import open_workspace
    from logpipe.ring.room import scratch_folder

    run.data.create()
    busy = "another emitter is at work in this DataDir. Try again when it has finished."
    with (
        locked(run.data.lock("emitter"), wait_sec=60, busy=busy),
        scratch_folder(run.data) as folder,
        open_workspace(folder, run.settings) as work,
    ):
        yield work
