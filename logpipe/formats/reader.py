"""Reads blocks of lines in whichever known format each line has."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from logpipe.formats.agentless import AgentColumn
from logpipe.formats.batch import NO_TIME, Batch, Column, LogFormat, Source
from logpipe.formats.gaps import Gaps
from logpipe.formats.jsonblocks import JsonBlocks
from logpipe.formats.jsonkeys import JsonKeys
from logpipe.formats.jsonlines import RewrittenPath
from logpipe.formats.known import other_formats, web_server_formats
from logpipe.formats.pattern import PatternFormat
from logpipe.formats.template import compile_template
from logpipe.formats.w3c import compile_header, next_header
from logpipe.formats.wrappers import Unwrapper, is_message, may_be_wrapped, undecorated

_BOM = "\xef\xbb\xbf"
_AGENTS_NOTE = "\n#Agents: "


class ServerMessage(str):
    """A line that is no request and no fault either, such as one of the server's error log."""


@cache
def _custom_format(template: str) -> PatternFormat:
    return compile_template(template, source=Source("LogFormat"))


_json_format = cache(JsonBlocks)


class LogReader:
    """The reader of one stream of lines."""

    def __init__(self, template: str | None, header: str = "", json_keys: JsonKeys = ()) -> None:
        self._w3c_header, _, agents = header.partition(_AGENTS_NOTE)
        self._agents = AgentColumn(agents)
        self.gaps = Gaps()
        self._formats = list(web_server_formats())
        self._has_all_formats = False
        self._unwrapper = Unwrapper()
        self.use_settings(template, json_keys)

    @property
    def header(self) -> str:
        """What the lines so far have shown, for a reader that goes on from here."""
        state = self._agents.state
        return self._w3c_header + (_AGENTS_NOTE + state if state else "")

    @property
    def decoder_bytes(self) -> int:
        return self._json.decoder_bytes

    def use_settings(self, template: str | None, json_keys: JsonKeys) -> None:
        """A W3C header, then the LogFormat setting, are tried before the recognised formats."""
        self._template, self._json_keys = template, json_keys
        self._json = _json_format(json_keys)
        declared = (
            compile_header(self._w3c_header),
            _custom_format(template) if template else None,
        )
        self._custom = [log_format for log_format in declared if log_format]

    def read(self, text: str) -> Iterator[Batch | str]:
        """Yield batches of requests, and each line that no format fits."""
        text = text.removeprefix(_BOM)
        batch, rest = self._read_block(text)
        if batch:
            yield self._checked(batch)
        if rest:
            yield from self._read_singly(rest)

    def _read_block(self, text: str) -> tuple[Batch | None, str]:
        """Return the requests that can be read in bulk, and the lines that are left."""
        if may_be_wrapped(text):
            return None, text
        if text.startswith("{") and not self._custom:
            return self._json.read_block(text)
        batch = (self._custom or self._formats)[0].read_block(text)
        return (batch, "") if batch and NO_TIME not in batch.times else (None, text)

    def _read_singly(self, text: str) -> Iterator[Batch | str]:
        accepted: dict[tuple[LogFormat, bool], list[tuple[str, Column]]] = defaultdict(list)
        for raw in text.split("\n"):
            outer = raw.removeprefix(_BOM).lstrip(" \r").removesuffix("\r")
            line = self._unwrapper.unwrap(outer)
            was_wrapped = line is not outer
            line = line.removeprefix(_BOM).strip(" \r")
            if not line.strip():
                continue
            plain = undecorated(line)
            if line.startswith("#"):
                self._w3c_header = next_header(self._w3c_header, line)
                self.use_settings(self._template, self._json_keys)
            elif not (
                found := self._read_line(plain, outer if was_wrapped or plain is not line else "")
            ):
                yield ServerMessage(line) if is_message(line, was_wrapped=was_wrapped) else line
            elif found[1]:
                accepted[found[0], was_wrapped].append((line, found[1]))
            else:
                yield ServerMessage(line)
        for (log_format, was_wrapped), rows in accepted.items():
            for item in _with_valid_times(log_format, rows):
                yield self._checked(item, was_wrapped) if isinstance(item, Batch) else item

    def _checked(self, batch: Batch, was_wrapped: bool = False) -> Batch:
        batch = self._agents.corrected(batch)
        self.gaps.look_at(batch, was_wrapped=was_wrapped)
        return batch

    def fits(self, line: str) -> bool:
        outer = line.removeprefix(_BOM).strip(" \r")
        plain = undecorated(Unwrapper().unwrap(outer).strip(" \r"))
        return self._read_line(plain, outer) is not None

    def _read_line(self, line: str, outer: str) -> tuple[LogFormat, Column] | None:
        """`outer` is the line with its wrapper, which LogFormat may describe too."""
        for log_format in self._custom:
            values = log_format.read_line(line)
            if values is None and outer:
                values = log_format.read_line(outer.rstrip(" \r"))
            if values is not None:
                return log_format, values
        try:
            if (values := self._json.read_line(line)) is not None:
                return self._json, values
        except RewrittenPath as refusal:
            self.gaps.refuse(refusal.source)
            return None
        for log_format in self._formats:
            if (values := log_format.read_line(line)) is not None:
                if log_format is not self._formats[0]:
                    self._formats.remove(log_format)
                    self._formats.insert(0, log_format)
                return log_format, values
        if self._has_all_formats:
            return None
        self._has_all_formats = True
        self._formats += other_formats()
        return self._read_line(line, "")


def _with_valid_times(
    log_format: LogFormat, rows: list[tuple[str, Column]]
) -> Iterator[Batch | str]:
    batch = log_format.batch(list(zip(*(values for _, values in rows), strict=True)))
    if NO_TIME not in batch.times:
        yield batch
        return
    timed = list(zip(rows, batch.times, strict=True))
    yield from (line for (line, _), time in timed if time == NO_TIME)
    if valid := [row for row, time in timed if time != NO_TIME]:
        yield from _with_valid_times(log_format, valid)
