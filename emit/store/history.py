"""What each published generation changed. docs/internals/catalog-format.md specifies the file."""

import json
from contextlib import suppress
from typing import NamedTuple

from emit.decide.changes import Change, Changes
from emit.report.results import SiteResult
from emit.store.catalog import Catalog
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


def read_history(catalog: Catalog) -> list[Entry]:
    path = catalog.history
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise NewerStore(path, stored["version"], VERSION)
        known = len(Entry._fields)  # A later release may append values.
        return [Entry(*map(int, entry[:known])) for entry in stored["generations"]]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError) as error:
        raise Failure(f"{path}: damaged ({error}). The next generation sets it aside.") from error


def append_history(catalog: Catalog, result: SiteResult, changes: Changes | None) -> None:
    """Record a published generation. The first has no `changes`: the backlog is none."""
    kinds = (Change.ADDED, Change.WITHDRAWN, Change.EDITED)
    added, removed, changed = (changes.counts[kind] if changes else 0 for kind in kinds)
    entry = Entry(result.now, result.listed, added, removed, changed, result.gone)
    _save(catalog, [*read_history(catalog), entry][-MAX_ENTRIES:])


def is_history_damaged(catalog: Catalog) -> bool:
    try:
        read_history(catalog)
    except Failure as error:
        return not isinstance(error, NewerStore)
    return False


def rewind_history(catalog: Catalog, now: int) -> None:
    with suppress(NewerStore):
        _save(catalog, [entry._replace(at=min(entry.at, now)) for entry in read_history(catalog)])


def _save(catalog: Catalog, entries: list[Entry]) -> None:
    text = json.dumps({"version": VERSION, "generations": entries})
    replace_file(catalog.history, [text.encode()])
