"""Looks up a server's keys in OpenSSH's known_hosts files.

paramiko's own reader gives up on a file that has a marker line, and knows no wildcards.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paramiko import HostKeys, PKey, SSHException
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey


class KnownHost(NamedTuple):
    keys: list[PKey]  # without the revoked ones
    revoked: list[PKey]
    has_authority: bool  # a @cert-authority line covers the server


def look_up(name: str, files: Iterable[Path]) -> KnownHost:
    """Look up `name`, which is "host" or "[host]:port". Skip unreadable lines, as ssh does."""
    keys: list[PKey] = []
    revoked: list[PKey] = []
    has_authority = False
    for file in files:
        try:
            lines = file.read_text("utf-8", "replace").splitlines()
        except OSError:
            continue
        for fields in map(str.split, lines):
            marker = fields.pop(0) if fields and fields[0][0] in "@#" else ""
            if len(fields) < 3:
                continue
            # A key that is revoked for any host is trusted for none.
            if marker == "@revoked":
                revoked += _key_of(fields)
            elif marker == "@cert-authority":
                has_authority = has_authority or _covers(fields[0], name)
            elif not marker and _covers(fields[0], name):
                keys += _key_of(fields)
    return KnownHost([key for key in keys if key not in revoked], revoked, has_authority)


def _key_of(fields: list[str]) -> list[PKey]:
    with suppress(InvalidHostKey, SSHException, ValueError):
        entry = HostKeyEntry.from_line(" ".join(fields))
        return [entry.key] if entry and entry.key else []
    return []


def _covers(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        with suppress(ValueError, AssertionError):  # paramiko asserts the salt's length.
            return HostKeys.hash_host(name, patterns) == patterns
        return False
    matching = [one for one in patterns.split(",") if _matches(one.removeprefix("!"), name)]
    return bool(matching) and not any(one.startswith("!") for one in matching)


def _matches(pattern: str, name: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, name, re.IGNORECASE) is not None
