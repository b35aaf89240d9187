"""Why a line was discarded or a URL left out, and what follows from each reason."""

from enum import Flag, StrEnum, auto
from typing import Self


class Trait(Flag):
    NONE = 0
    # Engines are told when a listed URL leaves for this reason. Never for a rule, which hides it.
    ANNOUNCED = auto()
    # Visitors can still see the page, so its links are part of the site's link graph.
    LINKS_COUNT = auto()
    # It goes by the URL's words or shape, so the owner's word overrides it.
    GUESS = auto()


class Reason(StrEnum):
    """The texts are stored, so they never change. emit/core/remedies.py explains each."""

    traits: Trait

    def __new__(cls, text: str, traits: Trait = Trait.NONE) -> Self:
        reason = str.__new__(cls, text)
        reason._value_, reason.traits = text, traits
        return reason

    # A log line.
    UNREADABLE = "not a log line"
    SERVER_MESSAGE = "server's other message"
    OVERLONG = "line over 64 KiB"
    SHED = "shed while the ring was unwritable"
    LOST = "event dropped by Windows"
    FUTURE = "time in the future"
    NO_REQUEST = "no request"
    NO_HOST = "no host in the line"
    OTHER_HOST = "other host"
    NOT_GET = "not a GET"
    OWN_FETCH = "our own fetch"
    AUTHENTICATED = "authenticated"
    PARTIAL = "partial content"
    VARIANT_ERROR = "error on another spelling"
    SITEMAP = "crawler's fetch of the sitemap"

    # The URL itself.
    MALFORMED = "malformed URL"
    TOO_LONG = "URL too long"
    SECRET_PARAMETER = "secret parameter"
    ACTION_PARAMETER = "action parameter"
    EMAIL = "e-mail address in URL"
    TOKEN = "token in URL", Trait.GUESS
    ASSET = "asset", Trait.GUESS
    PDF = "PDF"
    FEED = "feed", Trait.GUESS
    API = "API", Trait.GUESS
    PROBE = "scanner probe"
    ADMIN = "admin", Trait.GUESS
    LOGIN = "login", Trait.GUESS
    CART = "cart", Trait.GUESS
    ACCOUNT = "account", Trait.GUESS
    SEARCH = "search results", Trait.GUESS
    BROKEN_LINK = "a script's broken link", Trait.GUESS
    TOOL = "part of the application"
    ACTION = "action on another page"
    OUTSIDE = "outside SiteUrl's path"
    ROBOTS = "robots.txt"
    DISALLOW = "disallow.txt"
    NOT_INCLUDED = "not in include.txt"

    # What the server answered.
    NOT_A_PAGE = "not a page"
    NOINDEX = "noindex", Trait.ANNOUNCED | Trait.LINKS_COUNT
    GONE = "404 or 410", Trait.ANNOUNCED
    DENIED = "401 or 403", Trait.ANNOUNCED
    REDIRECT = "redirect", Trait.ANNOUNCED
    INSIDE = "visited only from inside"
    SENT_AWAY = "crawlers are sent away"
    NEVER_OK = "never answered 200"
    EXPIRED = "no recent visit", Trait.LINKS_COUNT
    FEW_VISITS = "under MinVisits", Trait.LINKS_COUNT
    DUPLICATE = "listed under another URL", Trait.LINKS_COUNT

    # What proof it lacks.
    NEEDS_LINK = "random id that no public page links to"
    NEEDS_FAMILY_LINK = "numbered series that no public page links to"
    MAY_ACT = "action or back-office link"

    # What inspection found.
    UNCONFIRMED = "not yet confirmed by the origin"
    LOGIN_WALL = "login wall", Trait.ANNOUNCED
    CATCH_ALL = "catch-all page"
    NO_CONTENT = "no content of its own"
    FAMILY = "like URLs that are no pages"
    SHELL = "single-page app"
    CANONICAL_ELSEWHERE = "canonical on another host"
    CANONICAL_OUT = "canonical is left out"
