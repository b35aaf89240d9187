"""What one look at a URL found, and what is known of a URL from all looks so far."""

from enum import StrEnum
from typing import NamedTuple

from emit.inspect.parse.fingerprint import differing_keys
from emit.inspect.parse.page import Page
from logpipe.rules.content import Kind

# No real signature begins so. The page is measured afresh, and keeps its lastmod.
RECOVERED = "recovered:"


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
    is_stand_in: bool = False  # it shows the text that has replaced other pages' too
    sizes: tuple[int, ...] = ()  # of the body, as sent and as decompressed


def with_unsteady(first: Sighting, second: Sighting) -> Sighting:
    """Return the second of two looks in a row, with the marks that differ flagged as unsteady."""
    if not (first.page and second.page):
        return second
    unsteady = differing_keys(first.page.outline, second.page.outline)
    outline = second.page.outline._replace(unsteady=unsteady)
    return second._replace(page=second.page._replace(outline=outline))


def is_server_failure(status: int) -> bool:
    """0 stands for no answer at all."""
    return status in (0, 408, 429) or status >= 500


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
    outline: str | None = None
    layout: int | None = None
    epoch: int | None = None
    previous_content: str | None = None
    previous_lastmod: int | None = None
    previous_evidence: str | None = None
    previous_changed_at: int | None = None
    noindex_with_edit: bool | None = None
    sizes: str | None = None
    logged_until: int | None = None
    last_edit: str | None = None
    bad_since: int | None = None
    stand_in: str | None = None
    logged_error_at: int | None = None
    text_key: str | None = None
    gist: str | None = None
    frame: str | None = None
    is_shell: bool | None = None
    same_as: str | None = None
    likeness: str | None = None
    is_mostly_gist: bool | None = None
    is_stub: bool | None = None
    names_itself: bool | None = None
    is_partial: bool | None = None  # it passes a limit for heavy pages
    link_hashes: str | None = None
    id_links: str | None = None  # empty if it has none, and None if its links were never read
    recovered_at: int | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self.checked_at) and is_server_failure(self.status)

    @property
    def is_public(self) -> bool:
        """Whether it was a page in its own right at the last look."""
        is_out = self.finding or self.same_as or self.likeness
        return bool(self.signature) and not is_out and self.canonical in (None, self.url)


class Sign(StrEnum):
    """Why a page is looked at before it is due."""

    RECHECK = "recheck"
    FILE = "file"
    # Hints from the log, the most telling first.
    STATUS = "status"
    VALIDATOR = "validator"
    SIZE = "size"
    WRITE = "write"


HINTS = (Sign.STATUS, Sign.VALIDATOR, Sign.SIZE, Sign.WRITE)


class Task(NamedTuple):
    previous: PageRecord
    file_stamp: str | None = None
    sign: str | None = None
    # Only a routine look trusts the page's validators: they may be what has failed to change.
    is_conditional: bool = False
    # The latest that the log says of the page, if it was consulted.
    logged_validator: int | None = None
    logged_size: int | None = None
    logged_until: int | None = None
    logged_error_at: int | None = None
    is_listed: bool = False


class Look(NamedTuple):
    task: Task
    seen: Sighting

    @property
    def url(self) -> str:
        return self.task.previous.url
