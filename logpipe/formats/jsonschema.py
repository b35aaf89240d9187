"""Decodes JSON lines into columns, by a schema that is learned from earlier lines.

The schema allows no key that it has not seen, since any new one might mark a request as private.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import attrgetter, is_not
from typing import Any, NamedTuple

from logpipe.formats.jsonlines import MAX_DEPTH

# The names that lead to a value. The path of an object ends in None.
_Path = tuple[str | None, ...]
_VALUE = str | int | float | bool | list[str | int | float] | None
# Clients choose the names of their headers.
_MAX_KEYS = 300
_MAX_NAME_CHARS = 100


class _Absent(str):
    """Reads as a log's "-", and is told from one by its identity."""


_ABSENT = _Absent("-")


class _Place(NamedTuple):
    parent: str  # the key of the object that holds the value
    getter: Callable[[Any], Any]
    absent: object


class SeenKeys:
    """The keys that some lines had, and those that all had."""

    def __init__(self) -> None:
        # In the order in which they came, since the decoder finds them faster that way.
        self.in_any_line: dict[_Path, None] = {}
        self.in_every_line: frozenset[_Path] = frozenset()

    def add(self, entry: dict[str, Any]) -> None:
        """Begin again with this entry if it does not go with those before it."""
        with suppress(ValueError):
            paths = dict.fromkeys(_paths(entry))
            if self.in_any_line and _can_be_one_schema(self.in_any_line | paths):
                self.in_any_line, self.in_every_line = (
                    self.in_any_line | paths,
                    self.in_every_line.intersection(paths),
                )
            elif _can_be_one_schema(paths):
                self.in_any_line, self.in_every_line = paths, frozenset(paths)


def _paths(entry: dict[str, Any], parent: _Path = ()) -> Iterator[_Path]:
    for name, value in entry.items():
        # msgspec takes no name that JSON would escape.
        is_plain = name and name.isprintable() and '"' not in name and "\\" not in name
        if not is_plain or len(name) > _MAX_NAME_CHARS or len(parent) >= MAX_DEPTH:
            raise ValueError(name)
        if type(value) is dict:
            yield (*parent, name, None)
            yield from _paths(value, (*parent, name))
        else:
            yield (*parent, name)


def _can_be_one_schema(paths: Collection[_Path]) -> bool:
    """No key may mean two things, and no line of Docker's may fit, since it holds another line."""
    distinct = {_key(path).removesuffix(".") for path in paths}
    return len(distinct) == len(paths) <= _MAX_KEYS and not distinct >= {"log", "stream"}


def _key(path: _Path) -> str:
    """As jsonkeys.py writes it."""
    return ".".join(name or "" for name in path)


class Schema:
    def __init__(self, seen: SeenKeys) -> None:
        # It takes a megabyte, which the reader of any other log is spared.
        import msgspec

        self.paths = seen.in_any_line, seen.in_every_line
        self.required = frozenset(map(_key, seen.in_every_line))
        self.optional = sorted(map(_key, seen.in_any_line.keys() - seen.in_every_line))
        self._msgspec = msgspec
        self._places: dict[str, _Place] = {}
        self._decode = msgspec.json.Decoder(self._struct(seen, ())).decode

    def decode(self, lines: Sequence[bytes]) -> tuple["Entries", list[int]]:
        """Return the entries of the lines that fit, and the indexes of the other lines."""
        structs: list[Any] = []
        misfits: list[int] = []
        decoded = map(self._decode, lines)
        while True:
            try:
                structs.extend(decoded)
                return Entries(structs, self._places), misfits
            except ValueError:
                misfits.append(len(structs) + len(misfits))

    def _struct(self, seen: SeenKeys, parent: _Path) -> Any:
        """Make one object's class. Its attributes are numbered, since a key may be any text."""
        fields: list[Any] = []
        names = {}
        for path in seen.in_any_line:
            *parents, name = path[:-1] if path[-1] is None else path
            if tuple(parents) != parent:
                continue
            kind, absent = _VALUE, _ABSENT
            if path[-1] is None:
                kind = self._struct(seen, path[:-1])
                absent = _ABSENT if path in seen.in_every_line else kind()
            attribute = f"key{len(fields)}"
            self._places[_key(path)] = _Place(_key((*parent, None)), attrgetter(attribute), absent)
            fields.append(
                (attribute, kind) if path in seen.in_every_line else (attribute, kind, absent)
            )
            names[attribute] = name
        options: dict[str, Any] = {"kw_only": True, "frozen": True, "gc": False, "rename": names}
        return self._msgspec.defstruct("Entry", fields, forbid_unknown_fields=True, **options)


class Entries:
    """Decoded lines, to be taken a key at a time."""

    def __init__(self, structs: list[Any], places: dict[str, _Place]) -> None:
        self.count = len(structs)
        self._places = places
        self._columns = {"": structs}

    def column(self, key: str) -> list[Any]:
        """Return each line's value, or "-" if it lacks the key."""
        if key not in self._columns:
            parent, getter, _ = self._places[key]
            self._columns[key] = list(map(getter, self.column(parent)))
        return self._columns[key]

    def have(self, key: str) -> Iterator[bool]:
        return map(is_not, self.column(key), repeat(self._places[key].absent))
