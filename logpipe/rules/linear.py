"""Patterns for RE2, which reads text once and ten times as fast as Python's engine does.

DuckDB has RE2 too, so the consumer and the emitter's SQL can share a pattern.
"""

from functools import cache
from typing import Any

import re2

_MAX_BYTES = 1_500_000  # of one pattern's tables


@cache
def compile_linear(pattern: str) -> Any:
    """The result matches bytes, and has no groups."""
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, _MAX_BYTES
    options.longest_match = options.never_capture = True
    options.log_errors = False
    return re2.compile(pattern.encode(), options)
