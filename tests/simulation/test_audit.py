"""Each of the simulation's checks can fail. No emitter runs here."""

import random

import pytest

from tests.simulation.audit import Audit, Step
from tests.simulation.clock import START, Clock
from tests.simulation.limits import DAY, HOUR
from tests.simulation.published import Published, Violation, read_published
from tests.simulation.website import Outage, Website
from tests.support.logs import SITE
from tests.support.sitemaps import INDEX, NAMESPACE

EDITED_AT, NOW = START + DAY, START + 2 * DAY
ROBOTS = "User-agent: *\nDisallow: /drafts/\n"


class Case:
    """A site with one edited page, and a sitemap that is right until a test spoils it."""

    def __init__(self, folder):
        self.clock = Clock()
        self.site = Website(self.clock, folder, random.Random(1))
        self.audit = Audit(self.site, self.clock)
        self.edited, self.other = self.site.public()[:2]
        self.private = next(page for page in self.site.pages.values() if page.refusal)
        self.secret = next(page for page in self.site.pages.values() if page.is_secret)
        self.gone, self.fetched = set(), []
        self.lastmods = {page.url: page.modified_at for page in self.site.public()}
        self.delta, self.announced, self.latest = set(), [], START
        self.check()
        self.clock.advance(DAY)
        self.site.edit(self.edited)
        self.clock.advance(DAY)
        self.lastmods[self.edited.url] = self.latest = NOW
        self.delta, self.announced = {self.edited.url}, [self.edited.url]

    def check(self):
        published = Published(
            dict(self.lastmods), set(self.delta), set(self.gone), (self.latest, "")
        )
        self.audit.check(published, self.announced, self.fetched, Step.GENERATION)


def miss_the_edit(case):
    case.lastmods[case.edited.url] = case.audit.last.lastmods[case.edited.url]
    case.delta, case.announced = set(), []


def keep_the_delta(case):
    case.check()
    case.clock.advance(DAY + 1)
    case.announced = []


def lose_a_page_in_an_outage(case):
    case.site.outage, case.audit.troubled_until = Outage("404"), NOW + DAY
    del case.lastmods[case.other.url]


def withdraw(case, count, after_sec=0):
    """Take pages out as is right, let time pass, and announce them."""
    pages = case.site.public()[1 : 1 + count]
    for page in pages:
        page.refusal = "404"
        del case.lastmods[page.url]
    case.check()
    case.clock.advance(after_sec)
    case.announced = [page.url for page in pages]
    return pages


def announce_twice(case):
    withdraw(case, 1)
    case.check()


def announce_in_an_outage(case):
    withdraw(case, 6, HOUR)
    case.site.outage = Outage("404")


def announce_a_return(case):
    (page,) = withdraw(case, 1)
    case.announced, page.refusal, case.lastmods[page.url] = [], None, page.modified_at
    case.check()
    case.announced = [page.url]


def fill_the_404_sitemap_early(case):
    withdraw(case, 6, HOUR - 1)
    case.gone, case.announced = set(case.announced), []


def announce_a_rule(case):
    case.site.rules["disallow.txt"].append(case.edited.url)
    del case.lastmods[case.edited.url]
    case.delta = set()


def keep_a_failed_folder(case):
    case.site.outage, case.other.unlisted_by = Outage("noindex", case.other.url), NOW


SPOILERS = [
    ("future date", lambda c: setattr(c, "latest", NOW + 1)),
    ("false lastmod", lambda c: c.lastmods.update({c.other.url: NOW})),
    ("false lastmod", lambda c: c.lastmods.update({c.edited.url: EDITED_AT - 1})),
    ("lastmod back", lambda c: c.lastmods.update({c.other.url: c.other.modified_at - 1})),
    ("private link", lambda c: c.lastmods.update({c.secret.url: None})),
    ("private link", lambda c: c.fetched.append(c.secret.url)),
    ("private link", lambda c: c.gone.add(c.secret.url)),
    ("rule ignored", lambda c: c.site.rules["robots.txt"].append(c.other.url)),
    ("rule ignored", announce_a_rule),
    ("dead page", keep_a_failed_folder),
    ("false 404", fill_the_404_sitemap_early),
    ("false announcement", lambda c: withdraw(c, 6, HOUR - 1)),
    ("false announcement", announce_twice),
    ("false announcement", announce_in_an_outage),
    ("false announcement", announce_a_return),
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


@pytest.mark.parametrize(("count", "after_sec"), [(2, 0), (6, HOUR)])
def test_a_loss_may_be_announced_in_its_time(tmp_path, count, after_sec):
    case = Case(tmp_path)
    withdraw(case, count, after_sec)
    case.gone = set(case.announced)
    case.check()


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
    assert read_published(tmp_path, ROBOTS).lastmods == {"/about": None}
    file = tmp_path / name
    for spoil in (lambda: file.write_text(file.read_text()[:-9]), file.unlink):
        spoil()
        with pytest.raises(Violation, match="broken files"):
            read_published(tmp_path, ROBOTS)
