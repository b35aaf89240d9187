"""Reads a site's robots.txt, from the file in wwwroot and from the origin.

For a site below a path only the origin's counts, since wwwroot is not the host's root.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emit.core.progress import Progress
from logpipe.files import read_typed_file
from logpipe.rules.agents import OWN_NAME
from logpipe.rules.content import INDEX_FILES, SCRIPT_EXTENSIONS, extension
from logpipe.settings.schema import Site

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

# Stands for a served robots.txt without rules. An empty text means that the origin has none, so
# that writing a file would hide nothing.
_NO_RULES = "\n"
# robots.txt is a run's first request. If Origin is only the default, a wrong one must show soon.
_DEFAULT_ORIGIN_SEC = 6
_GROUP = re.compile(r"^[ \t]*user-agent[ \t]*:", re.IGNORECASE | re.MULTILINE)


class Robots(NamedTuple):
    """The robots.txt texts that apply to a site."""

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


def copy_robots_file(site: Site, copy: str | None, *, may_hold: bool) -> tuple[str | None, bool]:
    """Return the rules of the robots.txt file, to be kept as the new `copy`.

    If they have vanished and `may_hold` allows it, return the old copy and True.
    """
    found = _read_file(site)
    has_vanished = found is None or _is_only_our_line(site, found[1])
    if has_vanished and may_hold and copy and _folders(site):
        return copy, True
    return found[1] if found and _GROUP.search(found[1]) else None, False


def read_robots(site: Site, served: str | None, copy: str | None = None) -> Robots:
    """Return the robots.txt texts that are in force, without fetching.

    `served` is the origin's last response, which applies while the origin is down. `copy` has the
    file's last rules, which apply while a deploy has removed the file.
    """
    folders, found = _folders(site), _read_file(site)
    texts = {str(found[0]): found[1]} if found else {}
    if copy and folders and (not found or _is_only_our_line(site, found[1])):
        texts[f"the last copy of {folders[0] / 'robots.txt'}"] = copy
    if site.origin is None:
        scripts = [name for name in INDEX_FILES if extension(name) in SCRIPT_EXTENSIONS]
        return Robots(texts, True, any((f / name).exists() for f in folders for name in scripts))
    if served is None:
        return Robots(texts, bool(texts), True)
    if served.strip() and served not in texts.values():
        texts[f"{site.url}/robots.txt"] = served
    return Robots(texts, True, bool(served))


class ServedRobots(NamedTuple):
    text: str | None
    is_held: bool = False  # its rules have vanished, so `text` is the last that had some
    failure: str | None = None  # such as "answers 502"


def fetch_robots(
    site: Site, origin: "Origin", last: str | None, progress: Progress, *, may_hold: bool = False
) -> ServedRobots:
    """Return the origin's robots.txt. If it cannot be read, warn and return the `last` one.

    If its rules have vanished and `may_hold` allows it, return the last one too.
    """
    fetched = origin.get(
        "/robots.txt", reach_sec=0 if site.is_origin_given else _DEFAULT_ORIGIN_SEC
    )
    status, body = fetched.status, fetched.body
    if status in (0, 408, 429) or status >= 500 or (status == 200 and body is None):
        answer = f"answers {status}" if status not in (0, 200) else "gives no readable answer"
        progress.warn(
            f"{origin.address} {answer} for robots.txt. Its last known rules apply. If it has "
            "never been read, no page is fetched until it can be. Check the server's error log."
        )
        return ServedRobots(last, failure=answer)
    if 300 <= status < 400 or status in (401, 403):
        progress.warn(
            f"{origin.address} redirects robots.txt, and no redirect is followed. "
            "Check that Origin is the server's final address, such as its HTTPS port."
            if status < 400
            else f"{origin.address} answers {status} for robots.txt, so its rules cannot be read. "
            f"Check that the server lets this machine and the user agent {OWN_NAME} in."
        )
        return ServedRobots(_NO_RULES if last is None else last)
    text = (body or b"").decode("utf-8-sig", "replace")
    text = (text or _NO_RULES) if status == 200 and not _is_page(text) else ""
    has_vanished = not text or _is_only_our_line(site, text)
    is_held = has_vanished and may_hold and bool(_GROUP.search(last or ""))
    return ServedRobots(last if is_held else text, is_held)


def _is_page(text: str) -> bool:
    """Whether it is HTML, as from a catch-all site. Rules after a script's warning still count."""
    return text.lstrip().startswith("<") and not _GROUP.search(text)
