"""One site's last decisions, kept between runs. docs/internals/catalog-format.md specifies the files.

Tables are only ever replaced whole, so any command can read them while the emitter runs.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from emit.core.workspace import Workspace, parquet
from emit.traffic.merge import COLUMNS
from logpipe.datadir import make_subfolder
from logpipe.errors import Failure
from logpipe.files import DRAFT_SUFFIX, move_into_place, replace_file
from logpipe.ring.segments import NewerStore

VERSION = 1
_URL_COLUMNS = f"""url VARCHAR, {COLUMNS.replace(",", " BIGINT,")} BIGINT, page VARCHAR,
    reason VARCHAR, page_visits BIGINT, page_crawls BIGINT, in_404 BOOLEAN, priority TINYINT,
    lastmod BIGINT, evidence VARCHAR, found_at BIGINT, changed_at BIGINT, inspect_at BIGINT,
    depth INTEGER, priority_rule VARCHAR, changefreq VARCHAR, changefreq_rule VARCHAR"""


@dataclass(slots=True)
class State:
    generated_at: int | None = None
    # The newest visit at the first generation. Only what is visited from then on can be new.
    backlog_until: int | None = None
    newest_visit_at: int = 0
    # How many URLs were listed when traffic last arrived; a collapse is measured against it.
    baseline: int = 0
    popularity: tuple[int, int, bool, int] = (1, 1, False, 1)
    ignore_case: bool = False
    rules_digest: str = ""
    ring_offsets: dict[str, int] = field(default_factory=dict)
    origin_paused_until: int = 0
    origin_problem: str | None = None
    indexnow_key: str | None = None
    problem: str | None = None  # why the last generation published nothing
    source_problems: list[str] = field(default_factory=list)


class Catalog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.urls = folder / "urls.parquet"
        self.recent = folder / "recent.parquet"
        self.refused = folder / "refused.parquet"
        self.inspections = folder / "inspections.parquet"
        self.journal = folder / "inspections.jsonl"
        self.robots = folder / "robots.txt"
        self.outbox = folder / "outbox.sqlite"
        self.upload = folder / "upload.json"
        self._state_file = folder / "state.json"
        self.state = self._read_state()

    def _read_state(self) -> State:
        try:
            stored = json.loads(self._state_file.read_bytes())
            version = stored.pop("version")
            if version > VERSION:
                raise NewerStore(self._state_file, version, VERSION)
            return State(**stored)
        except FileNotFoundError:
            return State()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Failure(
                f"{self._state_file}: damaged ({error}). Delete it; it is rebuilt from the ring."
            ) from error

    def source_list(self, digest: str) -> Path:
        return self.folder / f"source-{digest}.parquet"

    def prepare(self) -> None:
        """The caller holds the emitter's lock."""
        make_subfolder(self.folder.parent)
        make_subfolder(self.folder)
        for leftover in self.folder.glob(f".*{DRAFT_SUFFIX}"):
            leftover.unlink()

    def save_state(self) -> None:
        text = json.dumps({"version": VERSION, **asdict(self.state)})
        replace_file(self._state_file, [text.encode()])

    def save_table(self, source: Path, target: Path) -> None:
        """Move a finished Parquet file in from the scratch folder."""
        with source.open("r+b") as file:
            os.fsync(file.fileno())
        move_into_place(source, target)

    def show(self, work: Workspace, name: str, recent: Path | None = None) -> None:
        """Make a view of the last generation's rows, overlaid with those decided since."""
        recent = recent or self.recent
        work.load("no_urls", _URL_COLUMNS, [])
        # By name, so that a column which an earlier release did not write reads as NULL.
        base = "no_urls"
        if self.urls.exists():
            base += f" UNION ALL BY NAME FROM {parquet(self.urls)}"
        if recent.exists():
            overlay = parquet(recent)
            base += f" ANTI JOIN {overlay} AS recent USING (url) UNION ALL BY NAME FROM {overlay}"
        work.view(name, f"FROM {base}")

    def show_latest(self, work: Workspace, name: str) -> None:
        """Like `show`, but the last generation's rows even if they were not published."""
        if self.refused.exists():
            work.view(name, f"FROM {parquet(self.refused)}")
        else:
            self.show(work, name)
