"""Whether a request came from the site's own network or from the public. No address is stored."""

import re
from collections.abc import Sequence
from enum import StrEnum

from logpipe.rules.linear import compile_linear

# RFC 1918, loopback, link-local and unique local. Not `ipaddress`'s is_private, which is slow and
# includes the ranges for documentation and benchmarks.
_RANGES = (
    r"(?:::ffff:)?(?:10|127|172\.(?:1[6-9]|2[0-9]|3[01])|192\.168|169\.254)\."
    r"|f[cd][0-9a-f]{2}:|fe[89ab][0-9a-f]:"
)
_START = rf"{_RANGES}|::1(?![0-9a-f])|localhost(?![\w.-])"
_PRIVATE = rf"\[?(?:{_START})[^,]*+"
# Each proxy adds an address to the list. One public address among them shows an outside client.
_ALL_PRIVATE = re.compile(rf"{_PRIVATE}(?:,[ +]*+{_PRIVATE})*+", re.IGNORECASE)
_ANY_DOUBTFUL = rf"(?i)\n(?:\[?(?:{_RANGES}|::1|localhost)|-?\n)"


class Network(StrEnum):
    UNKNOWN = ""  # the log has no address
    INSIDE = "inside"
    OUTSIDE = "outside"


def network_of(logged: str) -> Network:
    if logged in ("", "-"):
        return Network.UNKNOWN
    return Network.INSIDE if _ALL_PRIVATE.fullmatch(logged) else Network.OUTSIDE


def are_all_outside(addresses: Sequence[str]) -> bool:
    """Answer for a whole block of lines at once. False only says that each must be looked at."""
    text = "\n".join(["", *addresses, ""]).encode("latin-1", "replace")
    return not compile_linear(_ANY_DOUBTFUL).search(text)
