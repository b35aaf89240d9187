"""Whether a request came from the site's own network or from the public. No address is stored."""

import re
from collections.abc import Sequence
from enum import StrEnum

# RFC 1918, loopback, link-local and unique local. Not `ipaddress`'s is_private, which is slow and
# includes the ranges for documentation and benchmarks.
_START = (
    r"(?:::ffff:)?(?:10|127|172\.(?:1[6-9]|2[0-9]|3[01])|192\.168|169\.254)\."
    r"|::1(?![0-9a-f])|f[cd][0-9a-f]{2}:|fe[89ab][0-9a-f]:|localhost(?![\w.-])"
)
_PRIVATE = rf"\[?(?:{_START})[^,]*+"
# Each proxy adds an address to the list. One public address among them shows an outside client.
_ALL_PRIVATE = re.compile(rf"{_PRIVATE}(?:,[ +]*+{_PRIVATE})*+", re.IGNORECASE)
_ANY_DOUBTFUL = re.compile(rf"\n(?:\[?(?:{_START})|-?\n)", re.IGNORECASE)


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
    return not _ANY_DOUBTFUL.search("\n".join(["", *addresses, ""]))
