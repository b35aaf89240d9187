"""The totals over a site's URLs.

A generation measures it and stores it. A refresh sees only a few URLs, so it only reads it, and no
stage that decides on a URL may aggregate over the site by itself.
"""

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class SiteFacts:
    KEY: ClassVar[str] = "facts"

    # Priorities are relative to the listed pages and their hits.
    pages: int = 1
    hits: int = 1
    most_hits: int = 1  # of one page
    hits_include_crawls: bool = False
    # Such as "php". A 404 for a script of another kind was a probe, not a page.
    script_extensions: list[str] = field(default_factory=list)
    # When a scanner ran through the site, as minutes since 1970.
    scan_minutes: list[int] = field(default_factory=list)
    # If too many 404s were never pages: the time and URL of the last that the 404 sitemap takes.
    last_404_at: int = 0
    last_404_url: str = ""
