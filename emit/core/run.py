"""What one run of the emitter was asked to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from emit.core.progress import Progress
from emit.core.workspace import Workspace, open_workspace
from logpipe.datadir import DataDir
from logpipe.files import locked
from logpipe.ring.room import scratch_folder
from logpipe.settings.schema import Settings

Now = int | Literal["latest"] | None


@dataclass(frozen=True, slots=True)
class Run:
    settings: Settings
    data: DataDir
    progress: Progress
    now: Now = None
    force: bool = False


@contextmanager
def locked_workspace(run: Run) -> Iterator[Workspace]:
    """One process at a time changes the catalog and wwwroot."""
    run.data.create()
    busy = "another emitter is at work in this DataDir. Try again when it has finished."
    with (
        locked(run.data.lock("emitter"), wait_sec=60, busy=busy),
        scratch_folder(run.data) as folder,
        open_workspace(folder, run.settings) as work,
    ):
        yield work
