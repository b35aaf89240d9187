"""What the operator can do about each reason."""

from logpipe.reasons import Reason

_ALLOW = "If it is a public page, add an Allow line for it to disallow.txt."
_ALLOW_ANEW = f"{_ALLOW} It then needs a new visit."
_NAME = "If the parameter selects public content, name it in normalization.txt."
_ANSWER = "It is listed once an anonymous GET has a 200 for it."
_GROUPS = {
    _ALLOW: (
        Reason.FEED,
        Reason.API,
        Reason.PROBE,
        Reason.ADMIN,
        Reason.LOGIN,
        Reason.CART,
        Reason.ACCOUNT,
        Reason.SEARCH,
        Reason.NOT_A_PAGE,
        Reason.LOGIN_WALL,
    ),
    _ALLOW_ANEW: (Reason.ASSET, Reason.EMAIL, Reason.TOKEN),
    _NAME: (Reason.SECRET_PARAMETER, Reason.ACTION_PARAMETER),
}
_REMEDIES: dict[str, str] = {
    **{reason: text for text, reasons in _GROUPS.items() for reason in reasons},
    Reason.ROBOTS: "Check the site's robots.txt.",
    Reason.DISALLOW: "Check disallow.txt.",
    Reason.NOT_INCLUDED: "Add a pattern for it to include.txt.",
    Reason.FEW_VISITS: "Lower MinVisits.",
    Reason.REDIRECT: "Only a redirect's target is listed; use the log of the host that it is on.",
    Reason.AUTHENTICATED: "Only what anonymous visitors see is listed.",
    Reason.NO_HOST: "Log the host, or pick one site with --site URL.",
    Reason.OTHER_HOST: "Add the host to a site's Aliases, or give it a section.",
    Reason.UNCONFIRMED: "Check that Origin answers, then run again.",
    Reason.CANONICAL_ELSEWHERE: "Set SiteUrl to that host, or add it to Aliases.",
    Reason.CANONICAL_OUT: "Correct the page's canonical, or see why that URL is left out.",
    Reason.DUPLICATE: "Give it its own canonical or, if it has parameters that select content, "
    "name them in normalization.txt.",
    Reason.FUTURE: "Check this machine's clock, or pass --now.",
    Reason.EXPIRED: "Visit it, or raise VisitTimeoutSec.",
    Reason.PDF: "Set IncludePdf=1.",
    Reason.NOINDEX: "Remove noindex from the page's robots meta tag or X-Robots-Tag header.",
    Reason.CATCH_ALL: "A made-up URL gets the same page. Give it content of its own.",
    Reason.TOO_LONG: "A sitemap takes URLs of under 2,048 characters. Shorten it.",
    Reason.MALFORMED: "Remove the control or replacement characters from the link.",
}


def remedy(reason: str) -> str:
    return _REMEDIES.get(reason, _ANSWER)
