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
MIN_PAGES = 10
ROBOTS = "User-agent: *\nDisallow: /drafts/\n"
NOINDEX = '<meta name="robots" content="noindex">'


def html_reply(text, status=200) -> Reply:
    return reply(status, text, content_type="text/html; charset=utf-8")


def bare(title, text) -> Reply:
    head = f"<!doctype html><html><head><title>{title}</title></head>"
    return html_reply(f"{head}<body><h1>{title}</h1><p>{text}</p></body></html>")


def framed(title, body, head="") -> Reply:
    return html_reply(FRAME.format(**USUAL | {"title": title, "body": body, "head": head}))


def with_noindex(usual: Reply) -> Reply:
    return usual._replace(body=usual.body.replace(b"</head>", f"{NOINDEX}</head>".encode()))


_NO_DATABASE = "Sorry! This site is experiencing technical difficulties. Cannot reach the database."
MAINTENANCE = bare("Down for maintenance", "We are making some improvements. Please call again.")
REFUSALS = {
    "403": html_reply("<h1>Forbidden</h1>", 403),
    "404": html_reply("<h1>Not Found</h1>", 404),
    "410": html_reply("<h1>Gone</h1>", 410),
    "500": html_reply("<h1>Internal Server Error</h1>", 500),
    "login": redirect("/login?next=here", 302),
}
# From the usual answer to the one during the outage.
OUTAGES = {
    "403": lambda usual: REFUSALS["403"],
    "404": lambda usual: REFUSALS["404"],
    "500": lambda usual: REFUSALS["500"],
    "bare database error": lambda usual: bare("Database error", _NO_DATABASE),
    "framed database error": lambda usual: framed("Database error", f"<p>{_NO_DATABASE}</p>"),
    "maintenance page": lambda usual: MAINTENANCE,
    "redirect": lambda usual: redirect("/maintenance", 302),
    "noindex": with_noindex,
}


@dataclass
class Page:
    url: str
    body: str
    modified_at: int
    # The times of real changes that the sitemap has not shown yet. Being created is one.
    unshown: list[int] = field(default_factory=list)
    refusal: str | None = None  # a key of REFUSALS, while strangers can't read it
    lets_emitter_in: bool = False  # as a rule that trusts the server's own address does
    is_junk: bool = False
    # From these times on it must be in the sitemap, or out of it.
    listed_by: float = math.inf
    unlisted_by: float = math.inf


@dataclass(frozen=True)
class Outage:
    kind: str
    folder: str = "/"
    covers_robots: bool = False


class Website:
    def __init__(self, clock, wwwroot, random):
        self.pages: dict[str, Page] = {}
        self.outage: Outage | None = None
        self.prints_dates = random.random() < 0.3
        self.shares_clock = random.random() < 0.5  # with the emitter's machine
        self._clock, self._wwwroot = clock, wwwroot
        for _ in range(random.choice((MIN_PAGES, random.randint(MIN_PAGES, 60)))):
            page = self.add(random.choices(FOLDERS, (3, 2, 1))[0])
            page.modified_at = START - random.randint(2 * DAY, 400 * DAY)
            page.unshown, page.listed_by = [], START
        # Members read the first two with a cookie, so the log has a 200 for them.
        for refusal, lets_emitter_in in (("403", False), ("login", False), ("403", True)):
            page = self.add(random.choice(FOLDERS))
            page.refusal, page.lets_emitter_in, page.unlisted_by = refusal, lets_emitter_in, 0

    @property
    def time(self) -> int:
        """By the web server's clock."""
        return self._clock.machine if self.shares_clock else self._clock.now

    def public(self, folder="/") -> list[Page]:
        pages = (page for page in self.pages.values() if page.url.startswith(folder))
        return [page for page in pages if not (page.refusal or page.is_junk)]

    def add(self, folder) -> Page:
        number, now = len(self.pages), self._clock.now
        url = f"{folder}{prose(number, 2)[:-1].replace(' ', '-').lower()}-{number}"
        body = "".join(f"<p>{prose(f'{url} {n}')}</p>" for n in range(2))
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
        return MAINTENANCE if url == "/maintenance" else OUTAGES[outage.kind](usual)

    def answer_emitter(self, request) -> Reply:
        page = self.pages.get(request.target)
        answer = self.answer(request.target, is_trusted=bool(page and page.lets_emitter_in))
        date = formatdate(self.time, usegmt=True)
        return answer._replace(headers=answer.headers | {"Date": date})

    def _usual_answer(self, url, is_trusted) -> Reply:
        if url == "/robots.txt" and (file := self._wwwroot / "robots.txt").exists():
            return reply(200, file.read_bytes(), content_type="text/plain")
        if (page := self.pages.get(url)) is None:
            return REFUSALS["404"]
        if page.refusal and not is_trusted:
            return REFUSALS[page.refusal]
        date = f'<meta property="article:modified_time" content="{iso(page.modified_at)}">'
        return framed(prose(url, 3), page.body, date if self.prints_dates else "")
