"""A dynamic site without validators, whose frame and articles a test can change."""

import random

from tests.support.clocked import ClockedSite
from tests.support.logs import SITE
from tests.support.origin import reply
from tests.support.sitemaps import entries

WORDS = """amber brook cedar dune ember fern grove heath inlet juniper knoll larch moss north
orchard pine quarry ridge spruce thorn upland vale willow yarrow""".split()  # noqa: SIM905
FRAME = """<!doctype html><html lang="{lang}"><head><title>{title} - {name}</title>{head}</head>
<body><div class="top"><a href="/">{name}</a></div>{notice}
<div class="{skin}"><h1>{title}</h1><div class="text">{body}</div>{extra}</div>
<div class="side"><p>{sidebar}</p></div></body></html>{padding}"""
USUAL = {
    "lang": "en",
    "name": "Field Notes",
    "head": "",
    "notice": "",
    "skin": "content",
    "extra": "",
    "sidebar": "We write about walks.",
    "padding": "",
}


def prose(seed, words=40) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words)).capitalize() + "."


class ModelSite(ClockedSite):
    """`frame` and each of `pages` fill FRAME. A value may be a function of the page's number."""

    def __init__(self, folder, origin, count=12, **settings):
        super().__init__(folder, **{"Origin": origin.url, "InspectionsPerSecond": 0, **settings})
        self.origin, self.frame, self.pages = origin, dict(USUAL), {}
        self.urls = [
            self.add(f"/notes/{prose(n, 2)[:-1].replace(' ', '-')}-{n}") for n in range(count)
        ]

    def add(self, url) -> str:
        number = len(self.pages)
        body = "".join(f"<p>{prose(f'{url} {n}')}</p>" for n in range(2))
        self.pages[url] = {"number": number, "title": prose(url, 3), "body": body}
        self.origin.pages[url] = lambda request: self.answer(url)
        return url

    def answer(self, url):
        return reply(200, self.html(url), content_type="text/html; charset=utf-8")

    def html(self, url) -> str:
        parts = self.frame | self.pages[url]
        number = parts["number"]
        return FRAME.format(**{k: v(number) if callable(v) else v for k, v in parts.items()})

    def rewrite(self, *urls):
        for url in urls:
            self._edits += 1
            self.pages[url]["body"] += f"<p>{prose(f'edit {self._edits}', 12)}</p>"

    def read(self, *urls):
        """Visit the pages, each logged with its true size."""
        self.log_in(self.line(url, size=len(self.html(url).encode())) for url in urls)

    def open(self):
        self.read(*self.urls)
        assert self.generate().published
        assert self.paths() == sorted(self.urls)
        self.origin.requests.clear()
        return self

    def lastmods(self) -> dict[str, str | None]:
        return {loc.removeprefix(SITE): e["lastmod"] for loc, e in entries(self.www).items()}

    def moved(self) -> list[str]:
        """The pages that have a lastmod or are in the delta. At first none has."""
        return sorted({url for url, at in self.lastmods().items() if at} | {*self.paths("delta")})
