"""Losses on the word of a log or a rule are held for a while, and junk holds up nothing."""

from dataclasses import replace

import pytest

from emit.jobs.generation import generate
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


def test_without_an_origin_many_logged_errors_are_held_and_one_is_not(tmp_path):
    site = opened(tmp_path, pages := PAGES[:10])
    site.visit(*pages[:8], status=403)
    site.visit(pages[9], status=404)
    site.refresh()
    assert site.paths() == pages[:9]
    assert "'401 or 403' stay" in site.heard.warnings[0]
    site.visit(*pages[:6])
    assert site.generate().holds
    assert (site.paths(), site.paths("delta")) == (pages[:9], [])
    assert site.refresh(after=3 * DAY).needs_generation
    assert not site.generate().holds
    assert site.paths() == [*pages[:6], pages[8]]


def test_junk_that_came_once_expires(tmp_path):
    site = opened(tmp_path)
    site.visit(*(f"/junk-{n}" for n in range(200)))
    site.generate()
    site.now += 31 * DAY
    site.visit(*PAGES, "/new")
    assert not site.generate().holds
    assert site.paths() == ["/new", *PAGES]


def test_a_rule_that_hides_most_pages_is_held_while_all_else_goes_on(tmp_path):
    site = opened(tmp_path)
    (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /page-\n")
    site.visit("/new")
    site.visit("/other")
    assert "from 152 URLs to 2" in site.generate().holds[0].cause
    site.visit("/other", status=403)
    site.refresh()
    assert site.paths() == ["/new", *PAGES]
    site.visit("/new")
    assert not site.generate(after=3 * DAY).holds
    assert site.paths() == ["/new"]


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
    site.open().visit(*[f"/junk-{n}" for n in range(20_000)] * 2)
    site.generate(after=DAY)
    assert set(site.urls) <= set(site.origin.asked()[:50])


def test_a_generation_that_keeps_being_refused_fetches_only_what_is_due(make_site):
    site = make_site().open()
    (site.www / "trafficbasedsspsitemap.xml").write_text("someone else's")
    assert site.generate().problem
    site.origin.requests.clear()
    generate(replace(site.context(), is_service=True))
    assert site.origin.asked() == []


def test_a_page_that_turns_private_goes_while_a_rule_is_held(make_site):
    site = make_site(120).open()
    (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    site.generate()
    site.visit(site.urls[0], status=403)
    site.step()
    assert site.paths() == sorted(site.urls[1:])


def test_a_refresh_expires_nothing_while_the_consumer_is_dead(make_site):
    site = make_site().open()
    site.refresh(after=31 * DAY)
    assert site.paths() == sorted(site.urls)
