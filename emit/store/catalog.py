"""One site's last decisions, kept between runs. See docs/internals/catalog-format.md.

Files are only ever replaced whole, so a command can take a snapshot while the emitter runs.
"""

import json
import os
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from emit.core.columns import URLS
from emit.core.facts import SiteFacts
from emit.core.outage import Outage
from emit.core.workspace import Relation, Workspace
from emit.store.snapshot import take_snapshot
from emit.store.stored import from_stored
from logpipe.datadir import make_subfolder
from logpipe.files import DRAFT_SUFFIX, move_into_place, replace_file
from logpipe.ring.segments import NewerStore

# It rises only when a meaning changes. A new key, column or file needs no new version.
VERSION = 1
DAMAGE = (ValueError, TypeError, KeyError, AttributeError)


@dataclass(frozen=True, slots=True)
class State:
    generated_at: int | None = None
    # The newest visit at the first generation. Only what is visited from then on can be new.
    backlog_until: int | None = None
    newest_visit_at: int = 0
    # How many URLs were listed when traffic last arrived; a collapse is measured against it.
    baseline: int = 0
    ignore_case: bool = False
    # If so, a 200 to a private address proves nothing. None until a public address is logged.
    has_outside_visitors: bool | None = None
    release: str = ""  # that made the last generation
    rules_digest: str = ""
    basis: str = ""  # see decide/incremental.py. Empty if the next generation must decide on all
    basis_tables: list[str] = field(default_factory=list)  # the files that existed with it
    ring_offsets: dict[str, int] = field(default_factory=dict)
    origin_paused_until: int = 0
    origin_problem: str | None = None
    indexnow_key: str | None = None
    problem: str | None = None  # why the last generation published nothing
    source_problems: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)  # what the last generation had to set aside
    since: dict[str, int] = field(default_factory=dict)  # when each kind of problem above began
    outage: Outage | None = None  # the latest
    # The published files by name, each with its size, its time in nanoseconds and its CRC-32.
    files: dict[str, list[int]] = field(default_factory=dict)
    has_robots_line: bool = False
    is_closed: bool = False  # every page has been withdrawn, so nothing may be published
    # When robots.txt vanished from wwwroot, as in a deploy, and when from the origin.
    robots_file_lost_at: int | None = None
    robots_lost_at: int | None = None
    # The time of the last run, roughly, and the longest recent step from one run to the next.
    clock_at: int = 0
    leap_from: int = 0
    leap_to: int = 0
    went_back_from: int = 0  # the time before a step back that no such leap explains
    doubted_at: int = 0  # when the clock last made a step that may be no time passing

    @property
    def open_outage(self) -> Outage | None:
        return self.outage if self.outage and self.outage.is_open else None


class Catalog:
    def __init__(self, folder: Path, snapshot: Path | None = None) -> None:
        """The tables, the journal and the state are read from the `snapshot`, if there is one."""
        self.folder, source = folder, snapshot or folder
        self.urls = source / "urls.parquet"
        self.amended = source / "amended.parquet"
        self.recent = source / "recent.parquet"
        self.refused = source / "refused.parquet"
        self.inspections = source / "inspections.parquet"
        self.tables = (self.urls, self.amended, self.recent, self.refused, self.inspections)
        self.journal = source / "inspections.jsonl"
        self.crawls = source / "crawls.parquet"
        self.checksums = folder / "checksums.parquet"
        self.model = folder / "model.json"
        self.learned = folder / "learned.json"
        self.hints = folder / "hints.json"
        self.robots = folder / "robots.txt"
        self.robots_file = folder / "robots-file.txt"
        self.own_sitemap = folder / "own-sitemap.parquet"
        self.outbox = folder / "outbox.sqlite"
        self.upload = folder / "upload.json"
        self._facts_file = folder / "facts.json"
        self.history = folder / "history.json"
        self.changes = folder / "changes.parquet"
        self.state_file = folder / "state.json"
        self.is_state_damaged = False  # It then reads as a new one, until a generation mends it.
        self.state = self._read_state(source / self.state_file.name)

    def _read_state(self, file: Path) -> State:
        try:
            stored = json.loads(file.read_bytes())
            if stored["version"] > VERSION:
                raise NewerStore(self.state_file, stored["version"], VERSION)
            state = from_stored(State, stored | {"outage": _stored_outage(stored)})
            usual = asdict(State())
            for name, default in usual.items():
                if default is not None and not isinstance(getattr(state, name), type(default)):
                    raise TypeError(name)
            return state
        except FileNotFoundError:
            return State()
        except DAMAGE:
            self.is_state_damaged = True
            return State()

    def source_list(self, digest: str) -> Path:
        return self.folder / f"source-{digest}.parquet"

    def snapshot_into(self, target: Path, held: ExitStack) -> None:
        """Keep the files that must agree with each other. The others are read in one go."""
        replaced = (*self.tables, self.crawls, self.state_file)
        take_snapshot(target, held, replaced=replaced, appended=[self.journal])

    def prepare(self) -> None:
        """Make the folder, and clear a crash's drafts. The caller holds the emitter's lock."""
        make_subfolder(self.folder.parent)
        make_subfolder(self.folder)
        for leftover in self.folder.glob(f".*{DRAFT_SUFFIX}"):
            leftover.unlink()

    def update(self, **changes: Any) -> None:
        """Change fields of the state, and store it."""
        if (state := replace(self.state, **changes)) != self.state:
            text = json.dumps({"version": VERSION, **asdict(state)})
            replace_file(self.state_file, [text.encode()])
            self.state = state

    def note(self, now: int, **problems: object) -> None:
        """Like `update`, for problems: it keeps track of when each began."""
        since = {name: at for name, at in self.state.since.items() if problems.get(name, True)}
        self.update(**problems, since={name: now for name in problems if problems[name]} | since)

    def read_facts(self) -> SiteFacts | None:
        """Return None if a generation has yet to measure them."""
        with suppress(FileNotFoundError, *DAMAGE):
            return from_stored(SiteFacts, json.loads(self._facts_file.read_bytes()))
        return None

    def save_facts(self, facts: SiteFacts) -> None:
        replace_file(self._facts_file, [json.dumps(asdict(facts)).encode()])

    def save_table(self, source: Path, target: Path) -> None:
        """Move a finished Parquet file in from the scratch folder."""
        with source.open("r+b") as file:
            os.fsync(file.fileno())
        move_into_place(source, target)

    @property
    def overlay(self) -> Path:
        """The rows that are newer than urls.parquet. A refresh carries the amended ones along."""
        return self.recent if self.recent.exists() else self.amended

    def generated_rows(self, work: Workspace) -> Relation:
        """Return the rows of the last generation that was published."""
        return self.current_rows(work, self.amended)

    def current_rows(self, work: Workspace, overlay: Path | None = None) -> Relation:
        """Return those rows, overlaid with what refreshes have decided since."""
        rows, overlay = read_rows(self.urls), overlay or self.overlay
        if overlay.exists():
            rows = f"""FROM ({rows}) ANTI JOIN ({read_rows(overlay)}) USING (url)
                UNION ALL FROM ({read_rows(overlay)}) WHERE is_dropped IS NOT true"""
        return work.view("current", rows)

    def save_rows(self, source: Path, *, is_overlay: bool = False) -> None:
        """Make a file of all rows, or of those that differ from urls.parquet, the current ones."""
        if not is_overlay:
            self.amended.unlink(missing_ok=True)
        self.recent.unlink(missing_ok=True)
        self.save_table(source, self.amended if is_overlay else self.urls)

    def latest_rows(self, work: Workspace) -> Relation:
        """Like `current_rows`, but the last generation's rows even if they were not published."""
        if self.refused.exists():
            return work.view("refused", read_rows(self.refused))
        return self.current_rows(work)


def _stored_outage(stored: dict[str, Any]) -> Outage | None:
    """Release 1 called it an incident, and had them for folders too. Those hold nothing now."""
    incidents = stored.get("incidents", ())
    whole = (one for one in incidents if not (one["scope"] or one.get("believed_at")))
    found = stored.get("outage") or next(whole, None)
    return from_stored(Outage, found) if found else None


def catalog_to_read(work: Workspace, folder: Path) -> Catalog:
    """Open a catalog that no other process changes while the workspace lasts.

    A side workspace holds no lock, so it takes a snapshot at its first call for each site.
    """
    if work.snapshots is None:
        return Catalog(folder)
    snapshot = work.folder / "snapshots" / folder.name
    if not snapshot.exists():
        Catalog(folder).snapshot_into(snapshot, work.snapshots)
    return Catalog(folder, snapshot)


def read_rows(file: Path) -> str:
    """Query a file of catalog rows. A missing file has none."""
    return URLS.read(file) if file.exists() else URLS.read()
