"""Why a line was discarded or a URL left out, and what follows from each reason."""

from enum import Flag, StrEnum, auto
from typing import Self

NEEDS_AN_ANSWER = "It is listed once an anonymous GET has a 200 for it."
_ALLOW = "If it is a public page, add an Allow line for it to disallow.txt."
_ALLOW_ANEW = f"{_ALLOW} It then needs a new visit."
_NAME_IT = "If the parameter selects public content, name it in normalization.txt."


class Trait(Flag):
    NONE = 0
    # Engines are told when a listed URL leaves for this reason. Never for a rule, which hides it.
    ANNOUNCED = auto()
    # Visitors can still see the page, so its links are part of the site's link graph.
    LINKS_COUNT = auto()
    # It goes by the URL's words or shape, so the owner's word overrides it.
    GUESS = auto()


class Reason(StrEnum):
    """Each has its text, its remedy and its traits. The texts are stored, so they never change."""

    remedy: str
    traits: Trait

    def __new__(cls, text: str, remedy: str = NEEDS_AN_ANSWER, traits: Trait = Trait.NONE) -> Self:
        reason = str.__new__(cls, text)
        reason._value_, reason.remedy, reason.traits = text, remedy, traits
        return reason

    # A log line.
    UNREADABLE = "not a log line"
    SERVER_MESSAGE = "server's other message", "Turn the access log on, and read that."
    OVERLONG = "line over 64 KiB"
    SHED = "shed while the ring was unwritable"
    LOST = "event dropped by Windows"
    FUTURE = "time in the future", "Check this machine's clock, or pass --now."
    NO_REQUEST = "no request"
    NO_HOST = "no host in the line", "Log the host, or pick one site with --site URL."
    OTHER_HOST = "other host", "Add the host to a site's Aliases, or give it a section."
    NOT_GET = "not a GET"
    OWN_FETCH = "our own fetch"
    AUTHENTICATED = "authenticated", "Only what anonymous visitors see is listed."
    PARTIAL = "partial content"
    VARIANT_ERROR = "error on another spelling"
    SITEMAP = "crawler's fetch of the sitemap"

    # The URL itself.
    MALFORMED = "malformed URL", "Remove the control or replacement characters from the link."
    TOO_LONG = "URL too long", "A sitemap takes URLs of under 2,048 characters. Shorten it."
    SECRET_PARAMETER = "secret parameter", _NAME_IT
    ACTION_PARAMETER = "action parameter", _NAME_IT
    EMAIL = "e-mail address in URL", _ALLOW_ANEW
    TOKEN = "token in URL", _ALLOW_ANEW, Trait.GUESS
    ASSET = "asset", _ALLOW_ANEW, Trait.GUESS
    PDF = "PDF", "Set IncludePdf=1."
    FEED = "feed", _ALLOW, Trait.GUESS
    API = "API", _ALLOW, Trait.GUESS
    PROBE = "scanner probe", _ALLOW
    ADMIN = "admin", _ALLOW, Trait.GUESS
    LOGIN = "login", _ALLOW, Trait.GUESS
    CART = "cart", _ALLOW, Trait.GUESS
    ACCOUNT = "account", _ALLOW, Trait.GUESS
    SEARCH = "search results", _ALLOW, Trait.GUESS
    BROKEN_LINK = "a script's broken link", _ALLOW, Trait.GUESS
    TOOL = "part of the application", _ALLOW
    ACTION = "action on another page", _ALLOW
    OUTSIDE = "outside SiteUrl's path", "Only URLs that begin with SiteUrl are listed. Check it."
    ROBOTS = "robots.txt", "Check the site's robots.txt."
    DISALLOW = "disallow.txt", "Check disallow.txt."
    NOT_INCLUDED = "not in include.txt", "Add a pattern for it to include.txt."

    # What the server answered.
    NOT_A_PAGE = "not a page", _ALLOW
    NOINDEX = (
        "noindex",
        "Remove noindex from the page's robots meta tag or X-Robots-Tag header.",
        Trait.ANNOUNCED | Trait.LINKS_COUNT,
    )
    GONE = "404 or 410", NEEDS_AN_ANSWER, Trait.ANNOUNCED
    DENIED = "401 or 403", NEEDS_AN_ANSWER, Trait.ANNOUNCED
    REDIRECT = (
        "redirect",
        "Only a redirect's target is listed. If that is on another host, use that host's log.",
        Trait.ANNOUNCED,
    )
    INSIDE = (
        "visited only from inside",
        "It is listed once a visitor from outside your network gets a 200 for it.",
    )
    SENT_AWAY = (
        "crawlers are sent away",
        "A search engine was redirected or refused. It is listed once one gets a 200 for it.",
    )
    NEVER_OK = "never answered 200"
    EXPIRED = "no recent visit", "Visit it, or raise VisitTimeoutSec.", Trait.LINKS_COUNT
    FEW_VISITS = "under MinVisits", "Lower MinVisits.", Trait.LINKS_COUNT
    DUPLICATE = (
        "listed under another URL",
        "Give it its own content and canonical or, if it has parameters that select content, "
        "name them in normalization.txt.",
        Trait.LINKS_COUNT,
    )

    # What proof it lacks.
    NEEDS_LINK = (
        "random id that no public page links to",
        "It may be a private link. If it is a public page, link to it from another, name it in "
        "the site's own sitemap, or add an Allow line for it to disallow.txt.",
    )
    NEEDS_FAMILY_LINK = (
        "numbered series that no public page links to",
        "It may be a private record, such as an order. If such pages are public, link to one of "
        "them from another page, or add an Allow line for them to disallow.txt.",
    )
    MAY_ACT = (
        "action or back-office link",
        "Fetching it might cancel or confirm something, whatever links to it. " + _ALLOW,
    )

    # What inspection found.
    UNCONFIRMED = (
        "not yet confirmed by the origin",
        (
            "Check that the origin answers, then run again. Name another with "
            "--origin http://127.0.0.1, or trust the log alone with --origin none."
        ),
    )
    LOGIN_WALL = "login wall", _ALLOW, Trait.ANNOUNCED
    CATCH_ALL = "catch-all page", "A made-up URL gets the same page. Give it content of its own."
    NO_CONTENT = (
        "no content of its own",
        "It shows only what other pages show too. Give it some text, or name it in UrlList.",
    )
    FAMILY = (
        "like URLs that are no pages",
        "It was not fetched, since a sample of its kind had no content. Run recheck on it.",
    )
    SHELL = (
        "single-page app",
        "Its content comes from scripts, so every path looks alike. Name the routes in UrlList.",
    )
    CANONICAL_ELSEWHERE = (
        "canonical on another host",
        "Set SiteUrl to that host, or add it to Aliases.",
    )
    CANONICAL_OUT = (
        "canonical is left out",
        "Correct the page's canonical, or see why that URL is left out.",
    )
