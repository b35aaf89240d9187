"""Reads blocks of lines in whichever known format each line has."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from logpipe.formats.batch import NO_TIME, Batch, Column, LogFormat
from logpipe.formats.jsonlines import JsonFormat
from logpipe.formats.template import (
    COMMON,
    REFERRER_AND_AGENT,
    TAGGED,
    TAGGED_V1,
    compile_later_tagged,
    compile_template,
)
from logpipe.formats.w3c import compile_header, next_header

# Without this, a user name with a space would pass for one more field.
_HAS_CLIENT = "(?![^ ]*+ - )"
_BOM = "\xef\xbb\xbf"


@cache
def _recognised_formats() -> tuple[LogFormat, ...]:
    # No line fits two of these, so their order is free to follow the traffic.
    return (
        compile_template(COMMON, optional_tail=REFERRER_AND_AGENT),
        compile_template(TAGGED),
        compile_template(TAGGED_V1),
        compile_template(f"%v {COMMON}", optional_tail=REFERRER_AND_AGENT, guard=_HAS_CLIENT),
        JsonFormat(),
        compile_later_tagged(),
    )


@cache
def _custom_format(template: str) -> LogFormat:
    return compile_template(template)


class LogReader:
    """The reader of one stream of lines."""

    def __init__(self, template: str | None, header: str = "") -> None:
        self.header = header
        self._formats = list(_recognised_formats())
        self.use_template(template)

    def use_template(self, template: str | None) -> None:
        """A W3C header, then the LogFormat setting, are tried before the recognised formats."""
        self._template = template
        declared = (compile_header(self.header), _custom_format(template) if template else None)
        self._custom = [log_format for log_format in declared if log_format]

    def read(self, text: str) -> Iterator[Batch | str]:
        """Yield batches of requests, and each line that no format fits."""
        text = text.removeprefix(_BOM)
        batch = (self._custom or self._formats)[0].read_block(text)
        if batch and NO_TIME not in batch.times:
            yield batch
            return
        accepted: dict[LogFormat, list[tuple[str, Column]]] = defaultdict(list)
        for raw in text.split("\n"):
            line = raw.removeprefix(_BOM).strip(" \r")
            if not line.strip():
                continue
            if line.startswith("#"):
                self.header = next_header(self.header, line)
                self.use_template(self._template)
            elif found := self._read_line(line):
                accepted[found[0]].append((line, found[1]))
            else:
                yield line
        for log_format, rows in accepted.items():
            yield from _with_valid_times(log_format, rows)

    def fits(self, line: str) -> bool:
        return self._read_line(line.removeprefix(_BOM).strip(" \r")) is not None

    def _read_line(self, line: str) -> tuple[LogFormat, Column] | None:
        for log_format in (*self._custom, *self._formats):
            if (values := log_format.read_line(line)) is not None:
                if log_format in self._formats[1:]:
                    self._formats.remove(log_format)
                    self._formats.insert(0, log_format)
                return log_format, values
        return None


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
