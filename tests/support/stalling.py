"""Responses that never end, for the `pages` or `fallback` of tests.support.origin.Origin."""

import time
from typing import NamedTuple

_GIVE_UP_SEC = 10  # Then it sends a good response, so a client with no deadline fails its test.
_GAP_SEC = 0.02


class Stall(NamedTuple):
    first: bytes
    repeated: bytes
    last: bytes

    def send(self, write) -> None:
        write(self.first)
        for _ in range(int(_GIVE_UP_SEC / _GAP_SEC)):
            write(self.repeated)
            time.sleep(_GAP_SEC)
        write(self.last)


_OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html\r\n"
SLOW_HEADER = Stall(_OK + b"X-Slow: ", b"a", b"\r\n\r\n<p>Late")
PROCESSING = Stall(b"", b"HTTP/1.1 102 Processing\r\n\r\n", _OK + b"\r\n<p>Late")
SLOW_BODY = Stall(_OK + b"\r\n<p>", b"a", b"")
BEFORE_THE_BODY = {"slow header": SLOW_HEADER, "102": PROCESSING}
STALLS = BEFORE_THE_BODY | {"slow body": SLOW_BODY}
