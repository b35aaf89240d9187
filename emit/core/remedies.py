"""Says in plain words why a URL is left out and what to do, for the report, `explain` and `audit`.

In a text, {url} stands for the URL's path and query, and {target} for where it leads.
"""

from enum import StrEnum
from typing import NamedTuple

from logpipe.reasons import Reason


class Finding(StrEnum):
    """What says more of a URL than its reason does, or applies to one that has no reason."""

    NEVER_SEEN = "never seen"
    MOVED = "moved"
    NEVER_THERE = "asked for, but never there"
    MISSING_FILE = "missing file"
    NOT_THERE = "not there"
    KNOWN_REDIRECT = "redirect to a known URL"
    BROKEN_REDIRECT = "redirect to a missing page"
    UNSEEN_VARIANT = "never seen with these parameters"


class Remedy(NamedTuple):
    cause: str  # what happened, and whether it matters
    step: str = "Nothing to do."


_ANY_URL, _ANY_TARGET = "/its/path", "another URL"
_LINE = "add this line to disallow.txt: Allow: {url}$"
_ALLOW = f"Nothing to do, unless it is a public page. If so, {_LINE}"
_ALLOW_ANEW = (
    "Nothing to do, unless it is a public page. If so, it needs a new visit and this line in "
    "disallow.txt: Allow: {url}$"
)
_LINK_OR_ALLOW = "Nothing to do if it is private. If it is public, link to {} from a page, or "
_NAME_IT = (
    "Nothing to do, unless that parameter chooses a public page. "
    "If so, add the parameter's name to normalization.txt, and visit the page again."
)
_DISK = "Run traffic-sitemap doctor, and mend what it finds."


def _looks_like(what: str) -> Remedy:
    return Remedy(f"It looks like {what}, which does not belong in a sitemap.", _ALLOW)


REMEDIES: dict[str, Remedy] = {
    # A log line.
    Reason.UNREADABLE: Remedy(
        "The line is in no known log format.", "Set LogFormat to your server's format."
    ),
    Reason.SERVER_MESSAGE: Remedy(
        "The line is a message from the server, not a request.",
        "Turn the access log on, and read that.",
    ),
    Reason.OVERLONG: Remedy("The line is far longer than any real request."),
    Reason.SHED: Remedy("Visits could not be saved for a while, so some were lost.", _DISK),
    Reason.LOST: Remedy(
        "Windows dropped log events because they came too fast.",
        "Nothing to do, unless it keeps happening. If so, read IIS's log files instead.",
    ),
    Reason.FUTURE: Remedy(
        "The line is dated in the future.", "Check this machine's clock, or pass --now."
    ),
    Reason.NO_REQUEST: Remedy("The client connected, but asked for nothing."),
    Reason.NO_HOST: Remedy(
        "The line does not say which of your sites it is for.",
        "Log the host, or pick one site with --site URL.",
    ),
    Reason.OTHER_HOST: Remedy(
        "Its host is not one of this site's names, and a sitemap lists only its own site.",
        "If it is another name for this site, add it to Aliases in config.ini. "
        "If it is another site, give it a section there.",
    ),
    Reason.NOT_GET: Remedy("The request sent a form or the like, and did not read a page."),
    Reason.OWN_FETCH: Remedy("traffic-sitemap made the request itself."),
    Reason.AUTHENTICATED: Remedy(
        "The visitor was logged in, so the page may be private.",
        "Nothing to do. If it is public, open it once while logged out.",
    ),
    Reason.PARTIAL: Remedy("The request was for a piece of a file, as a video player makes it."),
    Reason.VARIANT_ERROR: Remedy("An oddly written URL failed, which says nothing of the page."),
    Reason.SITEMAP: Remedy("A crawler fetched the sitemap."),
    # The URL itself.
    Reason.MALFORMED: Remedy(
        "It has a control character or a garbled letter, so it is probably a broken link.",
        "Nothing to do, unless one of your pages links to it. If so, correct that link.",
    ),
    Reason.TOO_LONG: Remedy(
        "A sitemap takes only URLs of under 2,048 characters.", "If it is a page, shorten its URL."
    ),
    Reason.SECRET_PARAMETER: Remedy(
        "One of its parameters looks like a password or a key, so its visits are not stored.",
        _NAME_IT,
    ),
    Reason.ACTION_PARAMETER: Remedy(
        "One of its parameters does something, such as add to a cart, so it is not a page.",
        _NAME_IT,
    ),
    Reason.EMAIL: Remedy("It holds an e-mail address, so it may be private.", _ALLOW_ANEW),
    Reason.TOKEN: Remedy("It holds what looks like a secret key.", _ALLOW_ANEW),
    Reason.ASSET: Remedy(
        "It is an image, a script or another file, and a sitemap lists only pages.", _ALLOW_ANEW
    ),
    Reason.PDF: Remedy(
        "It is a PDF, and this site's settings leave those out.",
        "To list PDFs, set IncludePdf=1 in config.ini.",
    ),
    Reason.FEED: _looks_like("a news feed"),
    Reason.API: _looks_like("an address for programs"),
    Reason.PROBE: _looks_like("a scanner's search for weak spots"),
    Reason.ADMIN: _looks_like("an administration page"),
    Reason.LOGIN: _looks_like("a page for logging in or out"),
    Reason.CART: _looks_like("a shopping cart or a checkout"),
    Reason.ACCOUNT: _looks_like("a visitor's own account page"),
    Reason.SEARCH: _looks_like("a page of search results"),
    Reason.BROKEN_LINK: _looks_like("a link that a script built wrongly"),
    Reason.TOOL: _looks_like("one of your application's tools, such as a page's history"),
    Reason.ACTION: _looks_like("a form or a tool that belongs to another page"),
    Reason.OUTSIDE: Remedy(
        "Only URLs that begin with SiteUrl are listed, and this one does not.",
        "If it belongs to the site, correct SiteUrl in config.ini.",
    ),
    Reason.ROBOTS: Remedy(
        "Your robots.txt tells search engines not to fetch it.",
        "Nothing to do if that is meant. If not, remove the Disallow line from robots.txt.",
    ),
    Reason.DISALLOW: Remedy(
        "A line in your disallow.txt keeps it out.",
        "Nothing to do if that is meant. If not, remove the line from disallow.txt.",
    ),
    Reason.NOT_INCLUDED: Remedy(
        "Only URLs that match your include.txt are listed, and this one does not.",
        "To list it, add this line to include.txt: {url}$",
    ),
    # What the server answered.
    Reason.NOT_A_PAGE: Remedy("The server sends a file or data for it, not a web page.", _ALLOW),
    Reason.NOINDEX: Remedy(
        "The page says noindex, which asks search engines not to show it.",
        "Nothing to do if that is meant. If not, remove noindex from the page's robots meta tag "
        "or X-Robots-Tag header.",
    ),
    Reason.GONE: Remedy(
        "The server answers that the page is gone, so its visitors see an error.",
        "Nothing to do if you removed it for good. If not, restore it, or redirect it to the page "
        "that replaces it.",
    ),
    Reason.DENIED: Remedy(
        "The server refuses visitors who are not logged in, so search engines cannot read it.",
        "Nothing to do if it is private. If not, remove the password or the access rule.",
    ),
    Reason.REDIRECT: Remedy(
        "It redirects to another address, and only that address belongs in a sitemap.",
        "Nothing to do. To see where it leads, open it in a browser.",
    ),
    Reason.INSIDE: Remedy(
        "Only visitors from your own network have opened it, so it may be closed to the public.",
        "Nothing to do if it is private. If not, open it once from outside your network.",
    ),
    Reason.SENT_AWAY: Remedy(
        "The server refused or redirected the last search engine that asked for it.",
        "Nothing to do if that is meant. If not, check your firewall's and server's rules on bots.",
    ),
    Reason.NEVER_OK: Remedy(
        "Every request for it has ended in an error.",
        "If it should be a page, look it up in your web server's error log.",
    ),
    Reason.EXPIRED: Remedy(
        "Nobody has visited it lately, and a page stays listed only while it gets visits.",
        "To list it again, open it once. To keep such pages for longer, raise VisitTimeoutSec.",
    ),
    Reason.FEW_VISITS: Remedy(
        "It has fewer visits than your MinVisits setting asks for.",
        "To list it, lower MinVisits in config.ini.",
    ),
    Reason.DUPLICATE: Remedy(
        "It shows the same page as {target}, and a page is listed only once.",
        "Nothing to do, unless it is a page of its own. If so, make its canonical tag name its own "
        "URL, or add the names of the parameters that choose it to normalization.txt.",
    ),
    # What proof it lacks.
    Reason.NEEDS_LINK: Remedy(
        "It has a random id and no link to it was found, so it may be a private link.",
        _LINK_OR_ALLOW.format("it") + _LINE,
    ),
    Reason.NEEDS_FAMILY_LINK: Remedy(
        "It is one of a numbered series to which no link was found, so it may be a private record, "
        "such as an order.",
        _LINK_OR_ALLOW.format("one of the series") + _LINE,
    ),
    Reason.MAY_ACT: Remedy("Opening it might cancel, confirm or delete something.", _ALLOW),
    # What inspection found.
    Reason.UNCONFIRMED: Remedy(
        "A page is listed only after it has been fetched from your server, and this one has not "
        "been yet.",
        "Run again, since a large site takes several runs. If the server cannot be reached, name "
        "another address with --origin http://127.0.0.1, or trust the log alone with "
        "--origin none.",
    ),
    Reason.LOGIN_WALL: Remedy("Visitors who are not logged in get a login page for it.", _ALLOW),
    Reason.CATCH_ALL: Remedy(
        "A made-up URL gets the same page, so it is probably an error page that answers 200.",
        "If it is no page, make the server answer 404. If it is one, give it text of its own.",
    ),
    Reason.NO_CONTENT: Remedy(
        "It shows an error, or only what other pages show too, such as menus or an empty form.",
        "Nothing to do, unless it should be found. If so, give it text of its own, or name it in "
        "the file that UrlList points to.",
    ),
    Reason.FAMILY: Remedy(
        "It was not fetched, because a sample of URLs like it had no content.",
        "If it is a real page, run: traffic-sitemap recheck {url}",
    ),
    Reason.SHELL: Remedy(
        "Scripts fill in its content, so a real page cannot be told from a made-up URL.",
        "Write the site's pages in a file, one URL on each line, and set UrlList to that file.",
    ),
    Reason.CANONICAL_ELSEWHERE: Remedy(
        "Its canonical tag says that the real page is on another host.",
        "If that host is this site, set SiteUrl to it, or add it to Aliases. "
        "If the tag is wrong, correct the site's address in your application.",
    ),
    Reason.CANONICAL_OUT: Remedy(
        "Its canonical tag says that the real page is {target}, which is itself left out.",
        "Correct the tag, or look up why that URL is left out.",
    ),
    Finding.NEVER_SEEN: Remedy(
        "No visit to it was counted, and only visited pages are listed. A link alone is not "
        "enough, and visits by logged-in users or with a secret in the URL do not count.",
        "If it is a public page, open it once while logged out. To list pages that are only "
        "linked to, set LinkDepth=3 in config.ini.",
    ),
    Finding.MOVED: Remedy(
        "The page is now at {target}, but visitors still ask for the old URL and see an error.",
        "Redirect it. For the lines to paste, run traffic-sitemap suggest --redirects apache, "
        "or the same with nginx or iis.",
    ),
    Finding.NEVER_THERE: Remedy(
        "People or search engines ask for it, but the log shows only errors for it.",
        "Correct the link that leads to it, or redirect it to the page that was meant.",
    ),
    Finding.MISSING_FILE: Remedy(
        "The file is asked for, but the server does not have it.",
        "Restore it, redirect it to the file that replaces it, or correct what links to it.",
    ),
    Finding.NOT_THERE: Remedy(
        "The server answers that there is no such page. Scanners try such addresses on every site."
    ),
    Finding.KNOWN_REDIRECT: Remedy(
        "It redirects to {target}, and only that address belongs in a sitemap."
    ),
    Finding.BROKEN_REDIRECT: Remedy(
        "It redirects to {target}, which is gone, so its visitors see an error.",
        "Point the redirect at a page that exists.",
    ),
    Finding.UNSEEN_VARIANT: Remedy(
        "No visit with these parameters was counted. Unless they choose another page, it would "
        "count as {target}.",
        "Nothing to do, unless it is a page of its own. If so, open it once while logged out.",
    ),
}
_UNKNOWN = Remedy("A later release of traffic-sitemap left it out.", "Run traffic-sitemap emit.")


def template(reason: str) -> str:
    """Return the text with its {url} and {target} still in place."""
    return " ".join(REMEDIES.get(reason, _UNKNOWN))


def remedy(reason: str, url: str = _ANY_URL, target: str | None = None) -> str:
    return template(reason).format(url=url, target=target or _ANY_TARGET)


def cause(reason: str) -> str:
    return REMEDIES[reason].cause.format(target=_ANY_TARGET)
