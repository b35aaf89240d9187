"""Reads wwwroot as a crawler does: from robots.txt to the index, and on to the parts it names."""

import zlib
from dataclasses import dataclass, field
from datetime import datetime

from lxml import etree

from tests.support.logs import SITE
from tests.support.sitemaps import INDEX, NAMESPACE, parse


class Violation(Exception):
    """The emitter has broken a promise. `promise` is a short name by which to count them."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


@dataclass
class Published:
    lastmods: dict[str, int | None] = field(default_factory=dict)  # of all listed pages
    delta: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)  # the 404 sitemap
    latest_date: tuple[int, str] = (0, "")  # in any file, and where it is


def read_published(wwwroot, owners_lines) -> Published:
    """`owners_lines` is what robots.txt must begin with."""
    file, found = wwwroot / "robots.txt", Published()
    robots = file.read_text() if file.exists() else ""
    if not robots.startswith(owners_lines):
        raise Violation("broken files", "the owner's lines in robots.txt have changed")
    if not any(wwwroot.glob("*.xml*")):  # The protocol has no empty sitemap.
        return found
    if f"Sitemap: {SITE}/{INDEX}" not in robots:
        raise Violation("broken files", "robots.txt does not name the index")
    for path in wwwroot.glob("*-404-*"):
        found.gone |= _entries(path, "urlset", found).keys()
    parts = _entries(wwwroot / INDEX, "sitemapindex", found)
    for name in parts:
        entries = _entries(wwwroot / name.lstrip("/"), "urlset", found)
        if "-pages-" in name:
            found.lastmods |= entries
        elif "-delta-" in name:
            found.delta |= entries.keys()
    return found


def checksum(wwwroot) -> str:
    """Equal only if all sitemap files are, so that two versions' logs can be compared."""
    files = sorted(wwwroot.glob("*.xml*"))
    return f"{zlib.crc32(b''.join(f.name.encode() + f.read_bytes() for f in files)):08x}"


def _entries(path, root_tag, found) -> dict[str, int | None]:
    try:
        root = parse(path)
    except (OSError, etree.XMLSyntaxError) as error:
        raise Violation("broken files", f"{path.name}: {type(error).__name__}") from error
    if root.tag != NAMESPACE + root_tag:
        raise Violation("broken files", f"{path.name} is no {root_tag}")
    entries = {}
    for entry in root.iterchildren(etree.Element):
        url = entry.findtext(f"{NAMESPACE}loc").removeprefix(SITE)
        if url in entries:
            raise Violation("broken files", f"{path.name} has {url} twice")
        text = entry.findtext(f"{NAMESPACE}lastmod")
        entries[url] = int(datetime.fromisoformat(text).timestamp()) if text else None
        found.latest_date = max(found.latest_date, (entries[url] or 0, f"{url} in {path.name}"))
    if not entries and root_tag == "sitemapindex":
        raise Violation("broken files", "the index names no part")
    return entries
