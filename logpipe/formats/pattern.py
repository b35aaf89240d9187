"""A log format that one regular expression reads, a whole block at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from logpipe.formats import times
from logpipe.formats.batch import Batch, Column, Role, Source, reencode_path, request_line

# Starting a match costs about a fifth as much as scanning a line.
_LINES_A_MATCH = 8
NOT_ESCAPED = r"(?<!\\)"


class PatternFormat:
    def __init__(
        self,
        expression: str,
        roles: Sequence[Role],
        parse_time: times.TimeParser,
        *,
        lean: str = "",
        respell: Mapping[Role, Callable[[str], Any]] | None = None,
        from_iis: bool = False,
        source: Source | None = None,
    ) -> None:
        """`roles` names the expression's groups. Several TIME groups are joined by spaces.

        The `lean` expression is a faster one for the usual lines, and must agree on them.
        `respell` turns a field back into what was sent.
        """
        self._line = re.compile(expression)
        self._lean = lean
        self._roles = roles
        self._times = times.Cached(parse_time)
        self._respell = respell or {Role.PATH: reencode_path}
        self._from_iis = from_iis
        has_query = not {Role.REQUEST, Role.TARGET, Role.QUERY}.isdisjoint(roles)
        self._sources = (source._replace(has_query=has_query),) if source else ()

    @cached_property
    def _full_block(self) -> re.Pattern[str]:
        return _block(rf"{self._line.pattern}\r?\n")

    @cached_property
    def _lean_block(self) -> re.Pattern[str]:
        return _lean_block(self._lean)

    @cached_property
    def _unescaped_block(self) -> re.Pattern[str]:
        """For text without a backslash, in which no quote needs to be checked for one."""
        return _lean_block(self._lean.replace(NOT_ESCAPED, ""))

    def read_block(self, text: str) -> Batch | None:
        """The block's requests, if every line is of this format."""
        values: list[str] = []
        rest: str | None = text
        # The fastest first. It leaves to the other what it could not read.
        if text and self._lean:
            values, rest = _scan(self._lean_block if "\\" in text else self._unescaped_block, text)
        if rest:
            more, rest = _scan(self._full_block, rest)
            values += more
        width = len(self._roles)
        # Fields are scanned without looking for newlines, which is several times faster. A cut
        # line can then run into the next one, which shows as fewer matches than lines.
        if rest or not values or _has_more_lines(text, len(values) // width):
            return None
        return self.batch([values[column::width] for column in range(width)])

    def read_line(self, line: str) -> Column | None:
        match = self._line.fullmatch(line)
        return match.groups() if match else None

    def batch(self, columns: Sequence[Column]) -> Batch:
        named = list(zip(self._roles, columns, strict=True))
        fields = dict(named)
        del fields[Role.TIME]
        for role in self._respell.keys() & fields.keys():
            fields[role] = list(map(self._respell[role], fields[role]))
        stamps = [column for role, column in named if role is Role.TIME]
        joined = stamps[0] if len(stamps) == 1 else [*map(" ".join, zip(*stamps, strict=True))]
        seconds = self._times.column(joined)
        requests = fields.pop(Role.REQUEST, None) or self._assemble_requests(fields, len(seconds))
        return Batch(seconds, requests, fields, self._from_iis, self._sources)

    def _assemble_requests(self, fields: dict[Role, Column], count: int) -> Column:
        methods = fields.get(Role.METHOD) or ["GET"] * count
        if Role.TARGET in fields:
            return list(map(request_line, methods, fields[Role.TARGET]))
        queries = fields.get(Role.QUERY) or [""] * count
        return list(map(request_line, methods, fields[Role.PATH], queries))


def _lean_block(lean: str) -> re.Pattern[str]:
    # A lazy field would try all its lengths again for every line after it.
    return _block(rf"{lean}\n" * (1 if "*?" in lean else _LINES_A_MATCH))


def _block(lines: str) -> re.Pattern[str]:
    # The last group takes all from the first line that doesn't match, so nothing is rescanned.
    return re.compile(f"{lines}|((?s:.+))")


def _scan(block: re.Pattern[str], text: str) -> tuple[list[str], str | None]:
    """The values of the lines that match, one after another, and the text that is left."""
    # split() gives a flat list, a third faster than findall()'s tuples.
    found = block.split(text)
    rest = found[-2]
    del found[:: block.groups + 1]  # the nothing between matches
    if rest:
        del found[-block.groups :]
    del found[block.groups - 1 :: block.groups]
    return found, rest


def _has_more_lines(text: str, count: int) -> bool:
    # Many times as fast as str.count, since it goes through memchr.
    return text.replace("\n", " ", count).endswith("\n")
