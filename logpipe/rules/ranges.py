"""Tells a crawler from an impostor, by the addresses that its owner publishes."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from itertools import accumulate
from pathlib import Path

from logpipe.errors import UsageError, describe, printable
from logpipe.files import MIB, read_typed_file
from logpipe.rules import lists
from logpipe.rules.agents import CRAWLERS, Proof
from logpipe.settings.schema import Settings

PROXY = "proxy"  # the name of the owner's file of further proxies
MAX_FILE_BYTES = MIB // 4
_IPV4 = 0xFFFF << 32  # Where IPv6 keeps the IPv4 addresses, so that one order serves both.
_PORT = re.compile(r"^\[(.*)\](?::[0-9]+)?$|^([0-9.]+):[0-9]+$")
_MAX_ADDRESSES_CHARS = 200


class Networks:
    def __init__(self, prefixes: Iterable[str]) -> None:
        spans = sorted(map(_span, prefixes))
        self._starts = [start for start, _ in spans]
        self._ends = list(accumulate((end for _, end in spans), max))

    def __contains__(self, address: int) -> bool:
        before = bisect_right(self._starts, address)
        return before > 0 and address <= self._ends[before - 1]


def _span(prefix: str) -> tuple[int, int]:
    network = ip_network(prefix.strip(), strict=False)
    start = int(network.network_address) + _IPV4 * (network.version == 4)
    return start, start + network.num_addresses - 1


def parse_ranges(text: str) -> Networks:
    """Read the engines' format. A ValueError says what is wrong."""
    try:
        entries = json.loads(text)["prefixes"]
        prefixes = [entry.get("ipv4Prefix") or entry["ipv6Prefix"] for entry in entries]
        if not prefixes:
            raise ValueError("it has no prefix, which would make every crawl an impostor's")
        return Networks(prefixes)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at line {error.lineno}, column {error.colno}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError('not like {"prefixes": [{"ipv4Prefix": "192.0.2.0/24"}]}') from None


def range_files(settings: Settings) -> list[Path]:
    folder = settings.ranges_folder
    try:
        return sorted(p for p in folder.iterdir() if p.suffix.lower() == ".json") if folder else []
    except OSError:
        return []


class CrawlerRanges:
    """A file that can't be used leaves its crawler unchecked, and is named in `problems`."""

    def __init__(self, settings: Settings) -> None:
        self.problems: list[str] = []
        self.networks: dict[str, Networks] = {}
        for path in range_files(settings):
            self._load(path)
        is_empty = not (self.networks or self.problems)
        if is_empty and settings.crawler_ranges and not settings.verify_crawlers:
            self.problems.append(
                f"CrawlerRanges {settings.crawler_ranges} is no folder with a file such as "
                "googlebot.json. Put one there, or set VerifyCrawlers=1."
            )
        known = " ".join(lists.load("proxies").values()).split() if self.networks else []
        self._proxies = [Networks(known), self.networks.pop(PROXY, Networks([]))]

    def _load(self, path: Path) -> None:
        name = path.stem.lower()
        try:
            if name not in CRAWLERS and name != PROXY:
                raise ValueError(f"no crawler has that name. The names are {', '.join(CRAWLERS)}")
            if path.stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"it is over {MAX_FILE_BYTES // 1024} KiB")
            self.networks[name] = parse_ranges(read_typed_file(path))
        except ValueError as error:
            self.problems.append(f"{path}: {printable(str(error), 600)}. Correct or remove it.")
        except (UsageError, OSError) as error:
            self.problems.append(describe(error))

    def proof(self, crawler: str, logged: str | None) -> Proof:
        """`logged` may be a list, to which each proxy has added. A client can forge its start."""
        if crawler not in self.networks:
            return Proof.UNCHECKED
        for text in reversed((logged or "")[-_MAX_ADDRESSES_CHARS:].split(",")):
            if (address := _number(text.strip(" +"))) is None:
                break
            if address in self.networks[crawler]:
                return Proof.VERIFIED
            if not any(address in proxies for proxies in self._proxies):
                return Proof.IMPOSTOR
        return Proof.UNCHECKED


def _number(text: str) -> int | None:
    try:
        address = ip_address(_PORT.sub(r"\1\2", text))
    except ValueError:
        # Load balancers log an IPv6 address and its port without brackets.
        host, _, port = text.rpartition(":")
        return _number(host) if port.isdecimal() and ":" in host else None
    return int(address) + _IPV4 * (address.version == 4)
