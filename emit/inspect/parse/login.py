"""Recognises a login page's address, and a page that only asks the visitor to log in. Pure."""

import re

from selectolax.lexbor import LexborNode

from logpipe.reasons import Reason
from logpipe.rules.paths import excluded_by_path

LOGIN_WORDS = re.compile(
    r"\b(?:log|sign)[ -]?(?:in|on)\b|password|protected|members only|restricted", re.IGNORECASE
)
# A quick test for pages on which `only_offers_login` is worth running.
LOGIN_LINK = """a:is([href*=login i], [href*=log-in i], [href*=logon i], [href*=signin i],
[href*=sign-in i], [href*=sign_in i], [href*=auth i], [href*=sso i], [href*="next=" i])"""
_RETURNS = ("login", "return", "redirect", "next=")
_INVITATION = re.compile(r"\bto (?:\w+ ){0,2}(?:comment|reply|review|rate|vote)", re.IGNORECASE)
# A page with more links after its heading is more than a login prompt.
_MAX_LINKS = 3


def is_login_url(location: str) -> bool:
    address, _, query = location.partition("?")
    is_gate = _reason_for(address) in (Reason.LOGIN, Reason.ACCOUNT, Reason.ADMIN)
    return is_gate or any(word in query.lower() for word in _RETURNS)


def only_offers_login(article: LexborNode) -> bool:
    """Whether a short page has a link to log in and come back, and little else to click or see."""
    nodes = article.css("h1, a[href], img, video, iframe")
    # What stands before the heading is a menu, which may offer a login on every page.
    start = next((n + 1 for n, node in enumerate(nodes) if node.tag == "h1"), 0)
    nodes = nodes[start:]
    if len(nodes) > _MAX_LINKS or any(node.tag != "a" for node in nodes):
        return False
    return any(map(_asks_to_log_in, nodes))


def _asks_to_log_in(link: LexborNode) -> bool:
    address, _, query = (link.attributes["href"] or "").partition("?")
    sentence = link.parent.text(separator=" ") if link.parent else ""
    name = address.rstrip("/").rpartition("/")[2]  # /account/sign-in is a login too.
    if Reason.LOGIN not in map(_reason_for, (address, name)) and "login" not in query.lower():
        return False
    is_in_sentence = LOGIN_WORDS.search(sentence) and sentence.strip() != link.text().strip()
    comes_back = any(word in query.lower() for word in _RETURNS)
    is_below = link.parent is not None and link.parent.tag != "body"
    return bool(comes_back or (is_in_sentence and is_below)) and not _INVITATION.search(sentence)


def _reason_for(address: str) -> Reason | None:
    found = excluded_by_path("/" + address.replace("://", "/").replace(".", "/").lstrip("/"))
    return found[0] if found else None
