"""What `suggest` proposes."""

from collections.abc import Sequence
from typing import NamedTuple

EXAMPLES = 3


class Suggestion(NamedTuple):
    line: str | None  # None for a finding that needs no line
    evidence: Sequence[str]
    examples: Sequence[str] = ()
