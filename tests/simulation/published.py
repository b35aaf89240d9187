"""Reads wwwroot as a crawler does: from robots.txt to the index, and on to the parts it names."""

from dataclasses import dataclass, field
from datetime import datetime

from lxml import etree

from tests.simulation.website import ROBOTS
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
    latest_date: tuple[int, str] = (0, "")  # in any file, and where it is


def read_published(wwwroot) -> Published:
    robots = wwwroot / "robots.txt"
    if not robots.exists() or f"Sitemap: {SITE}/{INDEX}" not in robots.read_text():
        raise Violation("broken files", "robots.txt does not name the index")
    if not robots.read_text().startswith(ROBOTS):
        raise Violation("broken files", "the owner's lines in robots.txt have changed")
    found = Published()
    parts = _entries(wwwroot / INDEX, "sitemapindex", found)
    for name in parts:
        entries = _entries(wwwroot / name.lstrip("/"), "urlset", found)
        if "-pages-" in name:
            found.lastmods |= entries
        elif "-delta-" in name:
            found.delta |= entries.keys()
    return found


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
