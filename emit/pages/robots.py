"""The site's robots.txt: the file in wwwroot, and what the origin answers.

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
    from emit.pages.origin import Origin

# Unlike an empty cache, this says that the origin may have a robots.txt, which a file would hide.
_NO_RULES = b"\n"
_GROUP = re.compile(rb"^[ \t]*user-agent[ \t]*:", re.IGNORECASE | re.MULTILINE)


class Robots(NamedTuple):
    texts: dict[str, str]  # by where each came from
    is_known: bool  # False forbids fetching, as RFC 9309 has it
    may_be_generated: bool


def read_robots(site: Site, cache: Path) -> Robots:
    """`cache` holds the origin's last answer, which stands while the origin is down."""
    folders = [folder for folder in (site.wwwroot, site.wwwhost) if folder and site.owns_robots]
    file = next((f / "robots.txt" for f in folders if (f / "robots.txt").is_file()), None)
    texts = {str(file): read_typed_file(file, errors="replace")} if file else {}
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
    origin: "Origin", cache: Path, progress: Progress, *, may_hold: bool = False, home: str = "/"
) -> bool:
    """Return whether the answer has no rules, but looks like part of an outage.

    If `may_hold`, the last rules then stand.
    """
    fetched = origin.get("/robots.txt")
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
    elif status == 200 and body is not None and not _is_page(body):
        replace_file(cache, [body or _NO_RULES])
    elif may_hold and _has_rules(cache) and (status == 200 or origin.get(home).status >= 400):
        progress.warn(
            f"{origin.address} answers with an error or a page for robots.txt. Its last rules "
            "stand for now. To drop them at once, serve an empty robots.txt."
        )
        cache.touch()
        return True
    else:
        replace_file(cache, [])
    if cache.exists():
        cache.touch()  # Its time says when it was last asked for.
    return False


def _has_rules(cache: Path) -> bool:
    return cache.exists() and _GROUP.search(cache.read_bytes().removeprefix(BOM_UTF8)) is not None


def _is_page(body: bytes) -> bool:
    """As a catch-all site answers. Rules that follow a script's warning in HTML still count."""
    return body.removeprefix(BOM_UTF8).lstrip().startswith(b"<") and not _GROUP.search(body)
