"""Crawlers with addresses of their own, and what `crawls` says of them."""

import json

from tests.support import in_process
from tests.support.logs import GOOGLEBOT, iso

AGENTS = {
    "googlebot": GOOGLEBOT,
    "bingbot": "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "gptbot": "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2)",
}
# GPTBot has no file.
PREFIXES = {
    "googlebot": [{"ipv4Prefix": "192.0.2.64/26"}, {"ipv6Prefix": "2001:db8:1::/48"}],
    "bingbot": [{"ipv4Prefix": "198.51.100.0/24"}],
}
ADDRESSES = {
    "googlebot": ["192.0.2.64", "192.0.2.127", "2001:db8:1::7"],
    "bingbot": ["198.51.100.9"],
}
IMPOSTOR, PROXY = "192.0.2.128", "10.1.2.3"


def ranges_text(name) -> str:
    return json.dumps({"creationTime": "2025-01-01T00:00:00", "prefixes": PREFIXES[name]})


def write_ranges(folder):
    folder.mkdir()
    for name in PREFIXES:
        (folder / f"{name}.json").write_text(ranges_text(name))
    return folder


def figures(project, now) -> dict:
    """The one site of `crawls --json`, with its crawlers by name."""
    done = in_process.run(project.config, "crawls", "--json", "--now", iso(now))
    (site,) = json.loads(done.stdout)["sites"]
    return site | {"crawlers": {one["name"]: one for one in site["crawlers"]}}
