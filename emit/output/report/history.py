"""What each published generation changed. docs/internals/catalog-format.md specifies the file."""

import json
from pathlib import Path
from typing import NamedTuple

from emit.core.catalog import Catalog
from emit.decide.changes import Change, Changes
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


def _path(catalog: Catalog) -> Path:
    return catalog.folder / "history.json"


def read_history(catalog: Catalog) -> list[Entry]:
    path = _path(catalog)
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise NewerStore(path, stored["version"], VERSION)
        known = len(Entry._fields)  # A later release may append values.
        return [Entry(*map(int, entry[:known])) for entry in stored["generations"]]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError) as error:
        raise Failure(f"{path}: damaged ({error}). Delete it; the charts start again.") from error


def append_history(catalog: Catalog, result: SiteResult, changes: Changes | None) -> None:
    """Record a published generation. The first has no `changes`: the backlog is none."""
    kinds = (Change.ADDED, Change.WITHDRAWN, Change.EDITED)
    added, removed, changed = (changes.counts[kind] if changes else 0 for kind in kinds)
    entry = Entry(result.now, result.listed, added, removed, changed, result.gone)
    entries = [*read_history(catalog), entry][-MAX_ENTRIES:]
    text = json.dumps({"version": VERSION, "generations": entries})
    replace_file(_path(catalog), [text.encode()])
