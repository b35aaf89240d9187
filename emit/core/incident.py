"""An incident: many pages that have turned bad together, which is taken for the site's fault."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from emit.core.sql import literal

WHOLE_SITE = ""
_MIN_SHARE = 0.25  # of the folder or the site
_WHOLE_FOLDER_SHARE, _MIN_WHOLE_FOLDER = 0.75, 6
_FIRST_PROBE_SEC, _MAX_PROBE_SEC = 60, 900
_PROBES = 3


@dataclass(frozen=True, slots=True)
class Incident:
    scope: str  # a top folder, or WHOLE_SITE
    trouble: str  # a Reason
    since: int
    pages: int = 0  # an estimate
    examples: list[str] = field(default_factory=list)
    probed_at: int = 0
    # From then on each page's next look counts, however many there are. Until then none does.
    believed_at: int | None = None

    def covers(self, url: str) -> bool:
        return url.startswith(self.scope)

    @property
    def probes(self) -> list[str]:
        return self.examples[:_PROBES]

    def is_probe_due(self, now: int) -> bool:
        pause = min(_MAX_PROBE_SEC, max(_FIRST_PROBE_SEC, (now - self.since) // 4))
        return abs(now - self.probed_at) >= pause


def _folder_pattern(base_path: str) -> str:
    return "^/" + "[^/?]+/" * base_path.count("/")


def folder_of(url: str, base_path: str) -> str:
    found = re.match(_folder_pattern(base_path), url)
    return found[0] if found else WHOLE_SITE


def folder_sql(base_path: str) -> str:
    """Return SQL for `folder_of`."""
    return f"regexp_extract(url, '{_folder_pattern(base_path)}')"


def in_scope(incidents: Iterable[Incident]) -> str:
    """Return SQL that is true for a `url` that one of the incidents covers."""
    tests = (f"starts_with(url, {literal(one.scope)})" for one in incidents)
    return f"({' OR '.join(tests) or 'false'})"


def is_many(bad: float, scope_pages: int, site_pages: int) -> bool:
    """Whether this many bad pages are more than an owner withdraws one by one."""
    least = min(site_pages, max(3, min(site_pages / 3, max(20, site_pages / 20))))
    if bad >= _WHOLE_FOLDER_SHARE * scope_pages:
        least = min(least, _MIN_WHOLE_FOLDER)
    return site_pages > 0 and bad >= max(least, _MIN_SHARE * scope_pages)
