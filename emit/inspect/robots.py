"""Reads a site's robots.txt, from the file in wwwroot and from the origin.

For a site below a path only the origin's counts, since wwwroot is not the host's root.
"""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emit.core.progress import Progress
from logpipe.files import read_typed_file, replace_file
from logpipe.rules.agents import OWN_NAME
from logpipe.rules.content import INDEX_FILES, SCRIPT_EXTENSIONS, extension
from logpipe.settings.schema import Site

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

# Unlike an empty cache, this says that the origin may have a robots.txt, which a file would hide.
_NO_RULES = b"\n"
# robots.txt is a run's first request. If Origin is only the default, a wrong one must show soon.
_DEFAULT_ORIGIN_SEC = 6
_GROUP = re.compile(rb"^[ \t]*user-agent[ \t]*:", re.IGNORECASE | re.MULTILINE)


class Robots(NamedTuple):
    texts: dict[str, str]  # by where each came from
    is_known: bool  # False forbids fetching, as RFC 9309 has it
    may_be_generated: bool


def _folders(site: Site) -> list[Path]:
    return [folder for folder in (site.wwwroot, site.wwwhost) if folder and site.owns_robots]


def _read_file(site: Site) -> tuple[Path, str] | None:
    file = next((f / "robots.txt" for f in _folders(site) if (f / "robots.txt").is_file()), None)
    return (file, read_typed_file(file, errors="replace")) if file else None


def _is_only_our_line(site: Site, text: str) -> bool:
    """Whether this is the robots.txt that we write where there is none. It has no rules."""
    return text.strip() == f"Sitemap: {site.base_url}/{site.sitemap_name}.xml"


def copy_robots_file(site: Site, copy: Path, *, may_hold: bool) -> bool:
    """Save the rules of the robots.txt file in `copy`.

    Return True if the file has vanished and, as `may_hold` allows, the old copy stays in force.
    """
    found = _read_file(site)
    has_vanished = found is None or _is_only_our_line(site, found[1])
    if has_vanished and may_hold and copy.exists() and _folders(site):
        return True
    data = found[1].encode() if found else b""
    if not _GROUP.search(data):
        copy.unlink(missing_ok=True)
    elif not copy.exists() or copy.read_bytes() != data:
        replace_file(copy, [data])
    return False


def read_robots(site: Site, cache: Path, copy: Path | None = None) -> Robots:
    """Return the robots.txt texts that are in force, without fetching.

    `cache` has the origin's last response, which applies while the origin is down. `copy` has the
    file's last rules, which apply while a deploy has removed the file.
    """
    folders, found = _folders(site), _read_file(site)
    texts = {str(found[0]): found[1]} if found else {}
    if copy and copy.exists() and folders and (not found or _is_only_our_line(site, found[1])):
        texts[str(copy)] = copy.read_text("utf-8", "replace")
    if site.origin is None:
        scripts = [name for name in INDEX_FILES if extension(name) in SCRIPT_EXTENSIONS]
        return Robots(texts, True, any((f / name).exists() for f in folders for name in scripts))
    if not cache.exists():
        return Robots(texts, bool(texts), True)
    served = cache.read_bytes().decode("utf-8-sig", "replace")
    if served.strip() and served not in texts.values():
        texts[f"{site.url}/robots.txt"] = served
    return Robots(texts, True, bool(served))


def fetch_robots(
    site: Site, origin: "Origin", cache: Path, progress: Progress, *, may_hold: bool = False
) -> bool:
    """Fetch robots.txt into `cache`. If it cannot be read, warn and keep the last one.

    Return True if its rules have vanished and, as `may_hold` allows, the old ones stay in force.
    """
    fetched = origin.get(
        "/robots.txt", reach_sec=0 if site.is_origin_given else _DEFAULT_ORIGIN_SEC
    )
    status, body = fetched.status, fetched.body
    if status in (0, 408, 429) or status >= 500 or (status == 200 and body is None):
        answer = f"answers {status}" if status not in (0, 200) else "gives no readable answer"
        progress.warn(
            f"{origin.address} {answer} for robots.txt. What was known of it stands; "
            "while nothing is, no page is fetched."
        )
    elif 300 <= status < 400 or status in (401, 403):
        progress.warn(
            f"{origin.address} redirects robots.txt, and no redirect is followed. "
            "Check that Origin is the server's final address, such as its HTTPS port."
            if status < 400
            else f"{origin.address} answers {status} for robots.txt, so its rules cannot be read. "
            f"Check that the server lets this machine and the user agent {OWN_NAME} in."
        )
        if not cache.exists():
            replace_file(cache, [_NO_RULES])
    else:
        text = (body or _NO_RULES) if status == 200 and not _is_page(body or b"") else b""
        has_vanished = not text or _is_only_our_line(site, text.decode("latin-1"))
        if has_vanished and may_hold and _has_rules(cache):
            cache.touch()
            return True
        replace_file(cache, [text])
    if cache.exists():
        cache.touch()  # Its time says when it was last asked for.
    return False


def _has_rules(cache: Path) -> bool:
    return cache.exists() and _GROUP.search(cache.read_bytes().removeprefix(BOM_UTF8)) is not None


def _is_page(body: bytes) -> bool:
    """Whether this is an HTML page with no rules, as from a site that answers every URL."""
    return body.removeprefix(BOM_UTF8).lstrip().startswith(b"<") and not _GROUP.search(body)
