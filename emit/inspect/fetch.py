"""Defines one fetch of a page: the request, what triggered it, and the response."""

from enum import StrEnum
from typing import NamedTuple

from emit.inspect.parse.fingerprint import differing_keys
from emit.inspect.parse.page import Page
from emit.store.inspections import PageRecord
from logpipe.rules.content import Kind


class PageResponse(NamedTuple):
    """What the origin or a static file gave for a URL, with the page already parsed."""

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
    is_error_page: bool = False  # the same text has replaced that of other pages too
    is_challenge: bool = False  # a CDN's test for robots, which says nothing of the page
    sizes: tuple[int, ...] = ()  # of the body, as sent and as decompressed


def with_unsteady(first: PageResponse, second: PageResponse) -> PageResponse:
    """Return the second of two responses in a row, with the features that differ as unsteady."""
    if not (first.page and second.page):
        return second
    unsteady = differing_keys(first.page.fingerprint, second.page.fingerprint)
    unsteady |= first.page.fingerprint.unsteady
    fingerprint = second.page.fingerprint._replace(unsteady=unsteady)
    return second._replace(page=second.page._replace(fingerprint=fingerprint))


class Trigger(StrEnum):
    """Why a page is fetched before it is due."""

    RECHECK = "recheck"
    FILE = "file"
    # Hints from the log, the most telling first.
    STATUS = "status"
    VALIDATOR = "validator"
    SIZE = "size"
    WRITE = "write"


HINTS = (Trigger.STATUS, Trigger.VALIDATOR, Trigger.SIZE, Trigger.WRITE)


class PageRequest(NamedTuple):
    """A planned fetch of one page, with what was known of the page before."""

    previous: PageRecord
    file_stamp: str | None = None
    trigger: str | None = None
    # Only a routine fetch trusts the page's validators: they may be what has failed to change.
    is_conditional: bool = False
    # The latest that the log says of the page, if it was consulted.
    logged_validator: int | None = None
    logged_size: int | None = None
    logged_until: int | None = None
    logged_error_at: int | None = None
    is_listed: bool = False


class Fetch(NamedTuple):
    """A request and its response."""

    request: PageRequest
    response: PageResponse

    @property
    def url(self) -> str:
        return self.request.previous.url


class OriginStopped(Exception):
    """The origin is failing or has asked for a pause, so this run fetches no more."""

    def __init__(self, cause: str, retry_after_sec: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_sec = retry_after_sec
