"""Read published sitemaps back, using none of the product's code."""

import functools
import gzip
import re
from pathlib import Path

from lxml import etree

from tests.support.needs import shared

NAME = "trafficbasedsspsitemap"
INDEX = f"{NAME}.xml"
NAMESPACE = "{http://www.sitemaps.org/schemas/sitemap/0.9}"


def parts(wwwroot, kind="pages") -> list[Path]:
    """The part files of one kind: pages, delta, news or 404."""
    pattern = re.compile(rf"{NAME}-{kind}(-[-a-z0-9]+)?-\d{{4,}}\.xml(\.gz)?")
    return sorted(path for path in Path(wwwroot).glob("*") if pattern.fullmatch(path.name))


def parse(path):
    content = path.read_bytes()
    return etree.fromstring(gzip.decompress(content) if path.suffix == ".gz" else content)


def entries(wwwroot, kind="pages") -> dict[str, dict[str, str | None]]:
    """Each loc with its lastmod and priority, as written; None where the element is absent."""
    found = {}
    for part in parts(wwwroot, kind):
        for url in parse(part).iterfind(f"{NAMESPACE}url"):
            loc = url.findtext(f"{NAMESPACE}loc")
            # A dict would hide the repeat from every test that uses this.
            assert loc not in found, f"{loc} is listed twice, the second time in {part.name}"
            found[loc] = {tag: url.findtext(NAMESPACE + tag) for tag in ("lastmod", "priority")}
    return found


def paths(wwwroot, kind="pages") -> list[str]:
    """The sorted locs, without scheme and host."""
    return sorted(re.sub(r"^https?://[^/]+", "", loc) for loc in entries(wwwroot, kind))


def index_locs(wwwroot) -> list[str]:
    """What a crawler sees in the index, in order: commented-out parts are not among them."""
    return [loc.text for loc in parse(Path(wwwroot) / INDEX).iter(f"{NAMESPACE}loc")]


@functools.cache
def schema(name):
    return etree.XMLSchema(etree.parse(shared(f"data/xsd/{name}")))


def assert_schema_valid(wwwroot) -> None:
    """There is an index, and it and every part pass the sitemaps.org schemas."""
    schema_names = {Path(wwwroot) / INDEX: "siteindex.xsd"}
    for kind in ("pages", "delta", "news", "404"):
        schema_names |= dict.fromkeys(parts(wwwroot, kind), "urlset-all.xsd")
    for path, name in schema_names.items():
        assert schema(name).validate(parse(path)), f"{path.name}: {schema(name).error_log}"
