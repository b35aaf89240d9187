"""What each published generation changed. docs/internals/catalog-format.md specifies the file."""

import json
from pathlib import Path
from typing import NamedTuple

from emit.core.catalog import Catalog
from emit.core.workspace import Workspace, parquet
from emit.output.results import SiteResult
from logpipe.errors import Failure
from logpipe.files import replace_file
from logpipe.ring.segments import NewerStore

VERSION = 1
MAX_ENTRIES = 1000


class Entry(NamedTuple):
    at: int
    listed: int
    added: int
    removed: int
    changed: int
    gone: int


class Before(NamedTuple):
    """What the last generation listed. Hashes join in a fraction of the memory that URLs need."""

    generated_at: int
    hashes: Path


def _path(catalog: Catalog) -> Path:
    return catalog.folder / "history.json"


def read_history(catalog: Catalog) -> list[Entry]:
    path = _path(catalog)
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise NewerStore(path, stored["version"], VERSION)
        return [Entry(*map(int, entry)) for entry in stored["generations"]]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError) as error:
        raise Failure(f"{path}: damaged ({error}). Delete it; the charts start again.") from error


def append_history(catalog: Catalog, entry: Entry) -> None:
    entries = [*read_history(catalog), entry][-MAX_ENTRIES:]
    text = json.dumps({"version": VERSION, "generations": entries})
    replace_file(_path(catalog), [text.encode()])


def _listed(catalog: Catalog, columns: str) -> str:
    # Without the rows decided since, so that what a refresh did counts at the next generation.
    return f"SELECT {columns} FROM {parquet(catalog.urls)} WHERE reason IS NULL"


def note_before(work: Workspace, catalog: Catalog) -> Before | None:
    if catalog.state.generated_at is None or not catalog.urls.exists():
        return None
    hashes = work.parquet(_listed(catalog, "hash(url) AS id"))
    return Before(catalog.state.generated_at, hashes)


def compare(work: Workspace, catalog: Catalog, before: Before | None, result: SiteResult) -> Entry:
    if before is None:  # The backlog is no change.
        return Entry(result.now, result.listed, 0, 0, 0, result.gone)
    kept, changed = work.rows(
        f"""SELECT count(*), count(*) FILTER (changed_at > {before.generated_at})
        FROM ({_listed(catalog, "hash(url) AS id, changed_at")})
        SEMI JOIN {parquet(before.hashes)} AS before USING (id)"""
    )[0]
    removed = work.value(f"SELECT count(*) FROM {parquet(before.hashes)}") - kept
    return Entry(result.now, result.listed, result.listed - kept, removed, changed, result.gone)
