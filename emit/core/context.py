"""What one run of the emitter was asked to do."""

from dataclasses import dataclass
from typing import Literal

from emit.core.progress import Progress
from logpipe.datadir import DataDir
from logpipe.settings.schema import Settings

Now = int | Literal["latest"] | None


@dataclass(frozen=True, slots=True)
class Run:
    settings: Settings
    data: DataDir
    progress: Progress
    now: Now = None
    force: bool = False
