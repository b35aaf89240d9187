"""An outage in the log and a large expiry are held for a while, and junk holds up nothing."""

from dataclasses import replace

import pytest

from emit.run.generation import generate
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY

PAGES = sorted(f"/page-{n}" for n in range(150))


def opened(folder, pages=PAGES, **settings):
    site = ClockedSite(folder, **settings)
    site.visit(*pages, *pages)
    site.generate()
    return site


@pytest.mark.parametrize("spelling", ["#comments", "?", "?#top"])
def test_a_404_for_another_spelling_withdraws_nothing(tmp_path, spelling):
    site = opened(tmp_path, ["/page", "/other"])
    site.visit(f"/page{spelling}", status=404)
    site.generate()
    assert (site.paths(), site.paths("404")) == (["/other", "/page"], [])


def test_without_an_origin_errors_are_held_while_the_main_pages_fail_too(tmp_path):
    site = opened(tmp_path, pages := ["/", *PAGES[:9]])
    site.visit(*pages, status=403)
    site.refresh()
    assert site.paths() == pages
    assert "main pages all fail" in site.heard.warnings[0]
    site.visit("/")
    assert not site.generate().holds
    assert (site.paths(), site.paths("delta")) == (pages, [])
    site.visit(pages[9], status=404)
    site.refresh()
    assert site.paths() == pages[:9]
    site.visit(*pages, status=401)
    assert site.generate().holds
    assert site.refresh(after=3 * DAY).needs_generation
    assert site.generate().is_unpublished


def test_junk_that_came_once_expires(tmp_path):
    site = opened(tmp_path)
    site.visit(*(f"/junk-{n}" for n in range(200)))
    site.generate()
    site.now += 31 * DAY
    site.visit(*PAGES, "/new")
    assert not site.generate().holds
    assert site.paths() == ["/new", *PAGES]


def test_a_dead_consumer_is_not_believed_until_traffic_has_returned(tmp_path):
    site = opened(tmp_path)
    for days in (31, 5, 5):
        assert site.generate(after=days * DAY).holds
    for _ in range(2):
        assert site.paths() == PAGES
        site.visit(*PAGES[:20])
        site.generate()
        site.now += 4 * DAY
    assert site.paths() == PAGES[:20]


def test_junk_takes_turns_with_the_pages_that_are_due(make_site):
    site = make_site(20, MaxInspectionSec=3, InspectionsPerSecond=40)
    site.open().visit(*[f"/junk-{n}-x" for n in range(20_000)] * 2)
    site.generate(after=DAY)
    assert set(site.urls) <= set(site.origin.asked()[:50])


def test_a_generation_that_keeps_being_refused_fetches_only_what_is_due(make_site):
    site = make_site().open()
    (site.www / "trafficbasedsspsitemap.xml").write_text("someone else's")
    assert site.generate().problem
    site.origin.requests.clear()
    generate(replace(site.context(), is_service=True))
    assert site.origin.asked() == []


def test_a_refresh_expires_nothing_while_the_consumer_is_dead(make_site):
    site = make_site().open()
    site.refresh(after=31 * DAY)
    assert site.paths() == sorted(site.urls)
