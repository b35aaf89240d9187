"""A model site that can go down in several ways, and that notifies a mock of IndexNow."""

from emit.tools.status.read import read_status
from tests.support.model_site import FRAME, ModelSite
from tests.support.origin import reply

HTML = "text/html; charset=utf-8"
BARE = "<html><head><title>{0}</title></head><body><h1>{0}</h1><p>Please come back.</p></body>"
# What a page answers during each kind of outage.
OUTAGES = {
    "403": lambda site, url: reply(403),
    "404": lambda site, url: reply(404),
    "redirect": lambda site, url: reply(302, location="/closed"),
    "permanent redirect": lambda site, url: reply(301, location="https://parked.example.net/"),
    "login": lambda site, url: reply(302, location="/login?next=1"),
    "noindex": lambda site, url: reply(200, site.html(url), content_type=HTML, x_robots_tag="none"),
    "blank": lambda site, url: reply(200, "", content_type=HTML),
    "bare error": lambda site, url: reply(200, BARE.format("Database error"), content_type=HTML),
    "error in the frame": lambda site, url: reply(
        200,
        FRAME.format(**site.frame | site.pages[url] | {"body": "<p>Database error</p>"}),
        content_type=HTML,
    ),
}


class TroubledSite(ModelSite):
    def __init__(self, folder, origin, engines, count=12, **settings):
        notifying = {"PingSearchEngines": 1, "IndexNowEndpoint": f"{engines.url}/indexnow"}
        super().__init__(folder, origin, count, **notifying | settings)
        self.engines, self.down = engines, {}

    def answer(self, url):
        return OUTAGES[self.down[url]](self, url) if url in self.down else super().answer(url)

    def fail(self, how, *urls):
        self.down |= dict.fromkeys(urls or self.pages, how)

    def heal(self):
        self.down.clear()

    def announced(self) -> list[str]:
        return sorted({url for batch in self.engines.batches() for url in batch})

    def is_untouched(self) -> bool:
        return (self.paths(), self.moved(), self.announced()) == (sorted(self.pages), [], [])

    def step(self, *, after=20):
        """One turn of the service."""
        if self.refresh(after=after).needs_generation:
            self.generate()

    def alerts(self) -> list[str]:
        run = self.context()
        return [alert.text for alert in read_status(run.settings, run.data, self.now).alerts]
