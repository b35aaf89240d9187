"""Each of the simulation's checks can fail. No emitter runs here."""

import random

import pytest

from tests.simulation.audit import Audit, Step
from tests.simulation.clock import START, Clock
from tests.simulation.limits import DAY
from tests.simulation.published import Published, Violation, read_published
from tests.simulation.website import ROBOTS, Website
from tests.support.logs import SITE
from tests.support.sitemaps import INDEX, NAMESPACE

EDITED_AT, NOW = START + DAY, START + 2 * DAY


class Case:
    """A site with one edited page, and a sitemap that is right until a test spoils it."""

    def __init__(self, folder):
        self.clock = Clock()
        self.site = Website(self.clock, folder, random.Random(1))
        self.audit = Audit(self.site, self.clock)
        self.edited, self.other = self.site.public()[:2]
        self.private = next(page for page in self.site.pages.values() if page.refusal)
        self.lastmods = {page.url: page.modified_at for page in self.site.public()}
        self.delta, self.announced, self.latest = set(), [], START
        self.check()
        self.clock.advance(DAY)
        self.site.edit(self.edited)
        self.clock.advance(DAY)
        self.lastmods[self.edited.url] = self.latest = NOW
        self.delta, self.announced = {self.edited.url}, [self.edited.url]

    def check(self):
        published = Published(dict(self.lastmods), set(self.delta), (self.latest, ""))
        self.audit.check(published, self.announced, Step.GENERATION)


def miss_the_edit(case):
    case.lastmods[case.edited.url] = case.audit.last.lastmods[case.edited.url]
    case.delta, case.announced = set(), []


def keep_the_delta(case):
    case.check()
    case.clock.advance(DAY + 1)
    case.announced = []


def lose_a_page_in_an_outage(case):
    case.audit.troubled_until = NOW + DAY
    del case.lastmods[case.other.url]


SPOILERS = [
    ("future date", lambda c: setattr(c, "latest", NOW + 1)),
    ("false lastmod", lambda c: c.lastmods.update({c.other.url: NOW})),
    ("false lastmod", lambda c: c.lastmods.update({c.edited.url: EDITED_AT - 1})),
    ("lastmod lost", lambda c: c.lastmods.update({c.other.url: None})),
    ("edit missed", miss_the_edit),
    ("private page", lambda c: c.lastmods.update({c.private.url: None})),
    ("private page", lambda c: vars(c.other).update(refusal="403", unlisted_by=NOW)),
    ("dead page", lambda c: vars(c.other).update(refusal="404", unlisted_by=NOW)),
    ("junk stays", lambda c: vars(c.other).update(is_junk=True, unlisted_by=NOW)),
    ("not a page", lambda c: c.lastmods.update({"/made-up": None})),
    ("page lost", lose_a_page_in_an_outage),
    ("page late", lambda c: setattr(c.site.add("/new/"), "listed_by", NOW)),
    ("false delta", lambda c: c.delta.add(c.other.url)),
    ("false delta", keep_the_delta),
    ("false announcement", lambda c: c.announced.append(c.other.url)),
    ("false announcement", lambda c: c.announced.append(c.edited.url)),
]


def test_a_true_sitemap_passes(tmp_path):
    Case(tmp_path).check()


@pytest.mark.parametrize(("promise", "spoil"), SPOILERS)
def test_a_broken_promise_is_noticed(tmp_path, promise, spoil):
    case = Case(tmp_path)
    spoil(case)
    with pytest.raises(Violation, match=f"^{promise}:"):
        case.check()


@pytest.mark.parametrize("name", ["robots.txt", INDEX, "a-pages-0.xml"])
def test_a_file_that_is_cut_or_missing_is_noticed(tmp_path, name):
    def write(file, root, entry, url):
        body = f"<{entry}><loc>{SITE}{url}</loc></{entry}>"
        (tmp_path / file).write_text(f'<{root} xmlns="{NAMESPACE[1:-1]}">{body}</{root}>')

    (tmp_path / "robots.txt").write_text(f"{ROBOTS}Sitemap: {SITE}/{INDEX}\n")
    write(INDEX, "sitemapindex", "sitemap", "/a-pages-0.xml")
    write("a-pages-0.xml", "urlset", "url", "/about")
    assert read_published(tmp_path).lastmods == {"/about": None}
    file = tmp_path / name
    for spoil in (lambda: file.write_text(file.read_text()[:-9]), file.unlink):
        spoil()
        with pytest.raises(Violation, match="broken files"):
            read_published(tmp_path)
