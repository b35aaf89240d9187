"""Who made a request. Only a class and a crawler's name are stored, never the user agent."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from logpipe.rules import lists

OWN_NAME = "traffic-sitemap"
_PARTS = {name: tuple(text.split()) for name, text in lists.load("agents").items()}


class Agent(StrEnum):
    PERSON = "person"
    SEARCH = "search"
    BOT = "bot"
    OURS = "ours"


class Proof(StrEnum):
    """Whether a request came from the crawler that its user agent names."""

    UNCHECKED = ""
    VERIFIED = "verified"
    IMPOSTOR = "impostor"


class Crawler(NamedTuple):
    title: str
    kind: str  # "search" or "ai"
    agents: Sequence[str]
    ranges: str | None = None


CRAWLERS = {name: Crawler(**entry) for name, entry in lists.load("crawlers").items()}
_NAMES = {part: name for name, crawler in CRAWLERS.items() for part in crawler.agents}


def classify(user_agent: str | None) -> str:
    """Return a name in CRAWLERS, or else an Agent.

    None means that the log has no such field, so nothing speaks against a person.
    """
    if user_agent is None:
        return Agent.PERSON
    text = user_agent[:400].lower()
    if text.startswith(f"{OWN_NAME}/"):
        return Agent.OURS
    if part := next(filter(text.__contains__, _NAMES), None):
        return _NAMES[part]
    for name in _PARTS["not_bots"]:
        text = text.replace(name, "")
    if not text.startswith(_PARTS["browsers"]) or any(map(text.__contains__, _PARTS["bots"])):
        return Agent.BOT
    return Agent.PERSON


def with_proof(crawler: str, proof: Proof) -> str:
    return f"{crawler} {proof}"


def identify(who: str) -> tuple[str, str, str]:
    """Return the Agent, the crawler and the Proof in a result of `classify` or `with_proof`."""
    name, _, proof = who.partition(" ")
    if name not in CRAWLERS:
        return who, "", ""
    is_search = CRAWLERS[name].kind == Agent.SEARCH and proof != Proof.IMPOSTOR
    return Agent.SEARCH if is_search else Agent.BOT, name, proof
