"""The model site: what it answers, and the truth about each of its pages."""

import math
from dataclasses import dataclass, field
from email.utils import formatdate

from tests.simulation.clock import START
from tests.simulation.limits import DAY
from tests.support.logs import iso
from tests.support.model_site import FRAME, USUAL, prose
from tests.support.origin import Reply, redirect, reply

FOLDERS = ("/notes/", "/walks/", "/maps/")
BOARD = "/jobs/"
MIN_PAGES = 10
# On a site with no links to read, a counted id would need no proof.
_MENU = "<nav>" + "".join(f'<a href="{folder}">{folder[1:-1]}</a>' for folder in FOLDERS) + "</nav>"
NOINDEX = '<meta name="robots" content="noindex">'


def rule_file(rules) -> str:
    return "User-agent: *\n" + "".join(f"Disallow: {rule}\n" for rule in rules)


def token(random) -> str:
    return f"{random.getrandbits(96):024x}"


def html_reply(text, status=200) -> Reply:
    return reply(status, text, content_type="text/html; charset=utf-8")


def bare(title, text) -> Reply:
    head = f"<!doctype html><html><head><title>{title}</title></head>"
    return html_reply(f"{head}<body><h1>{title}</h1><p>{text}</p></body></html>")


def framed(title, body, head="") -> Reply:
    parts = {"title": title, "body": body, "head": head, "notice": _MENU}
    return html_reply(FRAME.format(**USUAL | parts))


def with_noindex(usual: Reply) -> Reply:
    return usual._replace(body=usual.body.replace(b"</head>", f"{NOINDEX}</head>".encode()))


_NO_DATABASE = "Sorry! This site is experiencing technical difficulties. Cannot reach the database."
MAINTENANCE = bare("Down for maintenance", "We are making some improvements. Please call again.")
NOT_FOUND = html_reply("<h1>Not Found</h1>", 404)
# From the usual answer to the faulty one.
FAULTS = {
    "403": lambda usual: html_reply("<h1>Forbidden</h1>", 403),
    "404": lambda usual: NOT_FOUND,
    "410": lambda usual: html_reply("<h1>Gone</h1>", 410),
    "500": lambda usual: html_reply("<h1>Internal Server Error</h1>", 500),
    "login": lambda usual: redirect("/login?next=here", 302),
    "redirect": lambda usual: redirect("/maintenance", 302),
    "noindex": with_noindex,
    "bare database error": lambda usual: bare("Database error", _NO_DATABASE),
    "framed database error": lambda usual: framed("Database error", f"<p>{_NO_DATABASE}</p>"),
    "maintenance page": lambda usual: MAINTENANCE,
}
ERROR_TEXTS = ("bare database error", "framed database error", "maintenance page")


@dataclass
class Page:
    url: str
    body: str
    modified_at: int
    # The times of real changes that the sitemap has not shown yet. Being created is one.
    unshown: list[int] = field(default_factory=list)
    refusal: str | None = None  # a key of FAULTS, while strangers can't read it
    failed_at: float = -math.inf  # when the emitter could first learn of that
    has_members: bool = False  # They read it with a cookie, so the log has a 200 for it.
    lets_emitter_in: bool = False  # as a rule that trusts the server's own address does
    is_secret: bool = False  # It answers 200 to whoever has the link, and no page has that.
    is_junk: bool = False
    # Since its last logged 200: the user agents that failed, and whether one was refused.
    failed_agents: set[str] = field(default_factory=set)
    was_refused: bool = False
    # From these times on it must be in the sitemap, or out of it.
    listed_by: float = math.inf
    unlisted_by: float = math.inf

    @property
    def seems_restricted(self) -> bool:
        """Whether its log passes for that of a page that is restricted by address."""
        return self.was_refused and len(self.failed_agents) > 1

    def note_logged(self, status, agent):
        if status == 200:
            self.failed_agents, self.was_refused = set(), False
        elif status >= 400:
            self.failed_agents.add(agent)
            self.was_refused |= status == 403


@dataclass(frozen=True)
class Outage:
    kind: str
    folder: str = "/"
    covers_robots: bool = False
    has_lasted: bool = False  # for IncidentHoldSec

    @property
    def says_nothing(self) -> bool:
        """Whether its answers are about the server, and not about the pages."""
        return self.kind == "500" or (self.folder == "/" and not self.has_lasted)


class Website:
    def __init__(self, clock, wwwroot, random):
        self.pages: dict[str, Page] = {}
        self.outage: Outage | None = None
        # The owner's Disallow rules, by file. Each is a prefix, or a whole URL with a $.
        self.rules = {"robots.txt": ["/drafts/"], "disallow.txt": []}
        self.prints_dates = random.random() < 0.3
        self.shares_clock = random.random() < 0.5  # with the emitter's machine
        self._clock, self._wwwroot = clock, wwwroot
        for _ in range(random.choice((MIN_PAGES, random.randint(MIN_PAGES, 60)))):
            self.add(random.choices(FOLDERS, (3, 2, 1))[0])
        if random.random() < 0.8:
            self.add_at("/")
        for page in self.pages.values():
            page.modified_at = START - random.randint(2 * DAY, 400 * DAY)
            page.unshown, page.listed_by = [], START
        for refusal, has_members in (("403", True), ("login", True), ("403", False)):
            page = self.add(random.choice(FOLDERS))
            page.refusal, page.unlisted_by = refusal, 0
            page.has_members, page.lets_emitter_in = has_members, not has_members
        self.add("/drafts/")
        order, shared = random.randint(10_000, 90_000), (token(random), token(random))
        for url in (f"/order/{order}", f"/order/{order + 1}", *(f"/notes/{t}" for t in shared)):
            self.add_at(url).is_secret = True

    @property
    def robots(self) -> str:
        return rule_file(self.rules["robots.txt"])

    @property
    def time(self) -> int:
        """By the web server's clock."""
        return self._clock.machine if self.shares_clock else self._clock.now

    def is_forbidden(self, page) -> bool:
        return any(f"{page.url}$".startswith(r) for rules in self.rules.values() for r in rules)

    def fault(self, page) -> str | None:
        """Return the answer for which the page does not belong in the sitemap now."""
        outage = self.outage
        if outage and page.url.startswith(outage.folder) and not outage.says_nothing:
            return page.refusal if outage.kind == "noindex" and page.refusal else outage.kind
        return None if page.refusal == "500" else page.refusal

    def public(self, folder="/") -> list[Page]:
        """The pages that belong in the sitemap, but for an outage."""
        pages = (page for page in self.pages.values() if page.url.startswith(folder))
        return [
            page
            for page in pages
            if not (page.refusal or page.is_junk or page.is_secret or self.is_forbidden(page))
        ]

    def leaves(self, folder="/") -> list[Page]:
        """The public pages but for the home page and the board's index, which others depend on."""
        return [page for page in self.public(folder) if not page.url.endswith("/")]

    def add(self, folder) -> Page:
        number = len(self.pages)
        return self.add_at(f"{folder}{prose(number, 2)[:-1].replace(' ', '-').lower()}-{number}")

    def add_at(self, url) -> Page:
        body, now = "".join(f"<p>{prose(f'{url} {n}')}</p>" for n in range(2)), self._clock.now
        self.pages[url] = Page(url, body, now, [now])
        return self.pages[url]

    def edit(self, page):
        page.modified_at = self._clock.now
        page.body += f"<p>{prose(f'{page.url} {page.modified_at}', 15)}</p>"
        page.unshown.append(page.modified_at)

    def answer(self, url, *, is_trusted=False) -> Reply:
        usual, outage = self._usual_answer(url, is_trusted), self.outage
        if not outage or not url.startswith(outage.folder):
            return usual
        if url == "/robots.txt" and not outage.covers_robots:
            return usual
        return MAINTENANCE if url == "/maintenance" else FAULTS[outage.kind](usual)

    def answer_emitter(self, request) -> Reply:
        page = self.pages.get(request.target)
        answer = self.answer(request.target, is_trusted=bool(page and page.lets_emitter_in))
        date = formatdate(self.time, usegmt=True)
        return answer._replace(headers=answer.headers | {"Date": date})

    def _usual_answer(self, url, is_trusted) -> Reply:
        if url == "/robots.txt" and (file := self._wwwroot / "robots.txt").exists():
            return reply(200, file.read_bytes(), content_type="text/plain")
        if (page := self.pages.get(url)) is None:
            return NOT_FOUND
        date = f'<meta property="article:modified_time" content="{iso(page.modified_at)}">'
        usual = framed(prose(url, 3), page.body, date if self.prints_dates else "")
        return FAULTS[page.refusal](usual) if page.refusal and not is_trusted else usual
