"""Hides client addresses in a line that is quoted in a message."""

import re

_ADDRESS = re.compile(
    # The tagged format's, which follows the size and may be cut short.
    r"(?<=[0-9]\t)[0-9a-f]{0,4}[:.][0-9a-f:.]*"
    # IPv6 has :: or eight groups, which sets it apart from a time.
    r"|(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:){0,6}[0-9a-f]{0,4}::[0-9a-f:.]*"
    r"|[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
    # The end of a tagged line whose start was lost.
    r"|^[0-9a-f]*[:.][0-9a-f:.]*$",
    re.IGNORECASE,
)
_LONGEST_ADDRESS = 45


def sample_of(line: str, *, max_chars: int = 300) -> str:
    """The start of the line. It is masked before it is cut, so that half an address can't show."""
    start = line[: max_chars + _LONGEST_ADDRESS]
    pieces, position = [], 0
    for match in _ADDRESS.finditer(start):
        if match.start() >= max_chars:
            break
        pieces += [start[position : match.start()], "(address)"]
        position = match.end()
    return "".join([*pieces, start[position:max_chars]])
