"""One fetch of a URL: why it is made, and what it found."""

from enum import StrEnum
from typing import NamedTuple

from emit.inspect.parse.fingerprint import differing_keys
from emit.inspect.parse.page import Page
from emit.store.inspections import PageRecord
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
    is_stand_in: bool = False  # it shows the text that has replaced other pages' too
    sizes: tuple[int, ...] = ()  # of the body, as sent and as decompressed


def with_unsteady(first: Sighting, second: Sighting) -> Sighting:
    """Return the second of two looks in a row, with the marks that differ flagged as unsteady."""
    if not (first.page and second.page):
        return second
    unsteady = differing_keys(first.page.outline, second.page.outline)
    outline = second.page.outline._replace(unsteady=unsteady)
    return second._replace(page=second.page._replace(outline=outline))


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
