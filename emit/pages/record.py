"""What one look at a URL found, and what is known of a URL from all looks so far."""

from typing import NamedTuple

from emit.pages.page import Page
from logpipe.rules.content import Kind


class Sighting(NamedTuple):
    status: int
    at: int  # by this machine's clock
    kind: Kind = Kind.UNKNOWN
    page: Page | None = None
    location: str | None = None
    header_canonicals: tuple[str, ...] = ()
    header_alternates: tuple[tuple[str, str], ...] = ()  # hreflang and address
    header_noindex: bool = False
    header_nofollow: bool = False
    etag: str | None = None
    last_modified: str | None = None
    file_time: int | None = None
    retry_after_sec: int = 0
    served_at: int | None = None  # by the origin's clock
    is_catch_all: bool = False
    is_unsteady: bool = False  # two fetches in a row differed


class PageRecord(NamedTuple):
    """Stored: docs/internals/catalog-format.md explains the fields. New ones need a default."""

    url: str
    checked_at: int = 0
    due_at: int = 0
    interval_sec: int = 0
    status: int = 0
    by_origin: bool = False
    finding: str | None = None
    canonical: str | None = None
    location: str | None = None
    signature: str | None = None
    doubt: int = 0
    lastmod: int | None = None
    evidence: str | None = None
    changed_at: int | None = None
    etag: str | None = None
    last_modified: str | None = None
    file_stamp: str | None = None
    logged_validator: int | None = None
    false_alarms: int = 0
    watched_from: int | None = None
    edits: int | None = None
    details: str | None = None
    links: str | None = None
    extras: str | None = None


class Task(NamedTuple):
    previous: PageRecord
    file_stamp: str | None
    logged_validator: int | None
