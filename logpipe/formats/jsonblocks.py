"""Reads a block of JSON lines at once.

This decides nothing of its own: every line that is not plainly like the others goes to `read_line`,
and a property test holds the two to the same results. A line goes there if it is a *misfit*, which
the schema refuses, or is *doubtful*, because it has an odd value or lacks a key that matters.
"""

import gc
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from itertools import compress
from operator import itemgetter
from typing import Any

from logpipe.formats.batch import NO_TIME, Batch, Role, Source
from logpipe.formats.jsoncolumns import Columns
from logpipe.formats.jsonkeys import JsonKeys, Layout
from logpipe.formats.jsonlines import FIELDS, JsonFormat, RewrittenPath, parse_json
from logpipe.formats.jsonschema import Entries, Schema, SeenKeys
from logpipe.formats.wrappers import may_be_wrapped
from logpipe.memo import Memo

# A new schema costs as much as reading some hundred lines singly.
_MISFITS_PER_SCHEMA = 200
_LEARNED_PER_BLOCK = 5
_MAX_CANDIDATES = 4
_DECODER_BYTES = 2_500_000  # the library, the schema and a decoded block
# For these, a key that is missing reads the same as one that holds "-".
_MAY_BE_MISSING = frozenset(FIELDS) - {Role.STATUS, Role.SIZE, Role.HOST, Role.AGENT}

_Present = tuple[bool, ...]  # which of the optional keys a line has


class JsonBlocks(JsonFormat):
    def __init__(self, setting: JsonKeys = ()) -> None:
        super().__init__(setting)
        self._seen = SeenKeys()
        self._misfits = 0
        self._schema: Schema | None = None
        self._optional: list[str] = []
        self._bulk_layout: Memo[frozenset[_Present], tuple[Layout | None, set[_Present]]]
        self._bulk_layout = Memo(self._choose_layout, max_bytes=30_000)

    @property
    def decoder_bytes(self) -> int:
        """The memory that it has come to need since it was made."""
        return _DECODER_BYTES if self._schema else 0

    def read_block(self, text: str) -> tuple[Batch | None, str]:
        """Return the block's requests in their order, and the lines that are no requests."""
        lines = BytesIO(text.encode("latin-1")).readlines()
        if set(map(itemgetter(0), lines)) != {ord("{")}:
            return None, text
        if self._misfits >= _MISFITS_PER_SCHEMA and self._seen.in_any_line:
            self._renew_schema()
        entries, misfits = self._schema.decode(lines) if self._schema else (None, range(len(lines)))
        if any(may_be_wrapped(lines[index].decode("latin-1")) for index in misfits):
            return None, text
        found = self._read_entries(entries, lines, misfits) if entries and entries.count else None
        self._learn([lines[index] for index in misfits])
        return found or (None, text)

    def _read_entries(
        self, entries: Entries, lines: list[bytes], misfits: Sequence[int]
    ) -> tuple[Batch | None, str] | None:
        present = list(zip(*map(entries.have, self._optional), strict=True)) or [()]
        layout, others = self._bulk_layout[frozenset(present)]
        if layout is None:
            return None
        reader = Columns(layout, entries)
        columns, doubtful = reader.read(self.parse_time), reader.doubtful
        if others:
            doubtful.update(index for index, keys in enumerate(present) if keys in others)
        sources, rest = [layout.source], ""
        if misfits or doubtful:
            columns = list(map(list, columns))  # Two fields may share one list.
            sources, rest = self._amend(columns, layout, lines, misfits, doubtful)
        seconds, requests, *fields = columns
        named = dict(zip(FIELDS, fields, strict=True))
        return Batch(seconds, requests, named, sources=tuple(sources)) if seconds else None, rest

    def _choose_layout(self, kinds: frozenset[_Present]) -> tuple[Layout | None, set[_Present]]:
        """Return the layout that reads the most kinds of line, and the kinds that it does not.

        Two lines are of one kind if they have the same keys.
        """
        required = self._schema.required if self._schema else frozenset()
        keys = {kind: required.union(compress(self._optional, kind)) for kind in sorted(kinds)}
        layouts = {kind: self.layout(its_keys) for kind, its_keys in keys.items()}
        candidates = (self.layout(frozenset().union(*keys.values())), *layouts.values())
        choices = (
            (
                shared,
                {kind for kind in kinds if not _reads_alike(shared, layouts[kind], keys[kind])},
            )
            for shared in filter(_can_be_read_in_bulk, candidates[:_MAX_CANDIDATES])
        )
        return min(choices, key=lambda choice: len(choice[1]), default=(None, set()))

    def _amend(
        self,
        columns: list[list[Any]],
        layout: Layout,
        lines: list[bytes],
        misfits: Sequence[int],
        doubtful: set[int],
    ) -> tuple[list[Source], str]:
        """Put in what `read_line` makes of the odd lines. Return the sources, and lines left."""
        decoded = sorted(set(range(len(lines))).difference(misfits))
        for index in misfits:
            for column in columns:
                column.insert(index, None)
        sources, rest = [layout.source] * len(lines), {}
        for index in sorted([*misfits, *map(decoded.__getitem__, doubtful)]):
            line = lines[index].decode("latin-1")
            if values := self._request_in(line):
                for column, value in zip([*columns, sources], values, strict=True):
                    column[index] = value
            else:
                rest[index] = line
        for index in reversed(rest):
            for column in (*columns, sources):
                del column[index]
        return list(dict.fromkeys(sources)), "".join(rest.values())

    def _request_in(self, line: str) -> list[Any] | None:
        """Like `read_line`, with the time in seconds, and None for all that is no request."""
        with suppress(RewrittenPath):
            if (values := self.read_line(line)) and (time := self.parse_time(values[0])) != NO_TIME:
                return [time, *values[1:]]
        return None

    def _learn(self, misfits: list[bytes]) -> None:
        for line in misfits[:_LEARNED_PER_BLOCK]:
            if self._request_in(text := line.decode("latin-1")):
                self._seen.add(parse_json(text))
        self._misfits += len(misfits)

    def _renew_schema(self) -> None:
        self._misfits = 0
        if self._schema and self._schema.paths == (
            self._seen.in_any_line,
            self._seen.in_every_line,
        ):
            return
        # Only the garbage collector frees the old one's classes, and readers of logs seldom run it.
        self._schema = None
        gc.collect(1)
        # The account that root has switched to may not be allowed to read the library.
        with suppress(ImportError):
            self._schema = Schema(self._seen)
            self._optional = list(filter(self.matters, self._schema.optional))
            self._bulk_layout.clear()


def _can_be_read_in_bulk(layout: Layout) -> bool:
    roles = layout.choices.keys()
    has_url = Role.METHOD in roles and not roles.isdisjoint((Role.TARGET, Role.PATH))
    has_all = roles >= {Role.TIME, Role.STATUS} and (has_url or Role.REQUEST in roles)
    keys = (key for choices in layout.choices.values() for choice in choices for key in choice)
    return has_all and not layout.is_refused and not any(key.endswith(".") for key in keys)


def _reads_alike(shared: Layout, own: Layout, keys: frozenset[str]) -> bool:
    """Whether a line with these keys gives the same fields by the `shared` layout as by its own."""
    may_be_missing = _MAY_BE_MISSING | ({Role.AGENT} if shared.logs_agent else set())
    choices = {
        role: [c for c in found if role not in may_be_missing or len(c) > 1 or c[0] in keys]
        for role, found in shared.choices.items()
    }
    return own == shared._replace(choices={role: found for role, found in choices.items() if found})
