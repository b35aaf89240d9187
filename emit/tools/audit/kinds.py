"""What an audit can find, and what to do about each. Scripts rely on the names."""

from enum import StrEnum
from typing import NamedTuple, Self

UNCHECKED = "unchecked"  # the kind of an entry that could not be judged, which is no fault
BY_ROBOTS = "disallowed by robots.txt"


class Fault(StrEnum):
    """The kinds of finding, in the order in which they are shown."""

    remedy: str

    def __new__(cls, name: str, remedy: str) -> Self:
        fault = str.__new__(cls, name)
        fault._value_, fault.remedy = name, remedy
        return fault

    UNREADABLE = "unreadable-part", "Repair the part, or take it out of the index."
    DEAD = "dead", "Remove the entry, or restore the page."
    EMPTY = "empty", "Remove the entry, or give the page content of its own."
    REDIRECTED = "redirected", "List the redirect's target instead."
    NOINDEX = "noindex", "Remove the entry, or the page's noindex."
    NON_CANONICAL = "non-canonical", "List the canonical URL instead, or correct the page's."
    BLOCKED = "blocked", "Remove the entry, or let crawlers in."
    OTHER_HOST = "other-host", "Begin the URL as the site's address does, or remove the entry."
    NOT_ABSOLUTE = "not-absolute", "Write the whole URL, with its scheme and host."
    DUPLICATE = "duplicate", "List it once."
    LASTMOD_INVALID = "lastmod-invalid", "Write it like 2025-03-10 or 2025-03-10T12:00:00+00:00."
    LASTMOD_FUTURE = "lastmod-future", "Check the generator's clock, and which date it gives."
    LASTMOD_SHARED = "lastmod-shared", "Give the time of each page's own last edit, or no lastmod."
    LASTMOD_CONTRADICTED = "lastmod-contradicted", "Give the time of the last edit, or no lastmod."
    MISSING = "missing", "Add it to the sitemap, or mark the page noindex."


class Finding(NamedTuple):
    kind: Fault
    url: str
    detail: str
    visits: int  # by people, within VisitTimeoutSec
