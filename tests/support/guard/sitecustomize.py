"""Refuses every connection, datagram and name look-up that is not for loopback.

`tests/support/loopback.py` copies this to a folder on PYTHONPATH, so every Python that a test
starts runs it first. It imports nothing at the start, since tests measure memory and imports.
"""

import os
import sys

REFUSALS = os.path.join(os.path.dirname(__file__), "refusals")  # noqa: PTH118, PTH120
# Each audit event, with the place of the host or the address among its arguments.
_HOST_AT = {"socket.getaddrinfo": 0, "socket.gethostbyname": 0, "socket.gethostbyaddr": 0}
_ADDRESS_AT = {"socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1}
_ADDRESS_AT["socket.getnameinfo"] = 0
_EVENTS = frozenset(_HOST_AT | _ADDRESS_AT)


def _is_loopback(host: str) -> bool:
    # Not ipaddress: a process that has changed its user may be unable to import any more.
    from _socket import AF_INET, AF_INET6, inet_pton

    try:
        if ":" not in host:
            return host.lower() == "localhost" or inet_pton(AF_INET, host)[0] == 127
        packed = inet_pton(AF_INET6, host)
    except (OSError, ValueError):
        return False
    return packed == bytes(15) + b"\x01" or packed.startswith(bytes(10) + b"\xff\xff\x7f")


def _refuse_other_hosts(event, arguments):
    if event not in _EVENTS:
        return
    if event in _HOST_AT:
        host = arguments[_HOST_AT[event]]
    else:
        address = arguments[_ADDRESS_AT[event]]
        host = address[0] if isinstance(address, tuple) else None  # A Unix socket has a path.
    if isinstance(host, (bytes, bytearray)):
        host = host.decode("latin-1")
    if not isinstance(host, str) or _is_loopback(host):
        return
    refusal = f"{event} for {host!r}"
    # On disk, because the caller may swallow the error, and may be another process.
    with open(REFUSALS, "ab") as file:  # noqa: PTH123
        file.write(f"{refusal}, in {sys.orig_argv[:4]!r}\n".encode())
    raise PermissionError(f"Tests may reach only loopback: refused {refusal}")


sys.addaudithook(_refuse_other_hosts)
