"""While the control pages fail too, nothing that is published changes."""

import json

import pytest

from tests.support.logs import DAY, iso
from tests.support.model_site import FRAME
from tests.support.origin import reply
from tests.support.troubled_site import BARE, HTML, OUTAGES


def test_each_outage_of_ten_pages_is_held_and_leaves_nothing_behind(make_site):
    site = make_site(10).open()
    for how in OUTAGES:
        site.fail(how)
        assert site.generate().holds, how
        assert site.is_untouched(), how
        assert "main pages all fail" in site.alerts()[0], how
        site.heal()
        site.step(after=DAY)
        assert site.alerts() == [], how
        site.read(*site.urls)
        assert not site.generate().holds, how
        assert site.is_untouched(), how


def test_a_home_page_with_the_error_that_every_url_shows_is_no_control(make_site):
    site = make_site(10)
    site.urls.append(site.add("/"))
    pages, site.origin.pages = site.open().origin.pages, {"/robots.txt": reply(404)}
    error = {"title": "Database error", "body": "<p>Sorry. The database cannot be reached.</p>"}
    site.origin.fallback = reply(200, FRAME.format(**site.frame | error), content_type=HTML)
    for _ in range(2):
        assert site.generate(after=600).holds
        assert site.is_untouched()
    site.origin.pages, site.origin.fallback = pages, reply(404)
    assert not site.generate(after=600).holds
    assert site.is_untouched()


def test_a_page_first_seen_during_an_outage_does_not_end_it(make_site):
    site = make_site(10).open()
    pages, site.origin.pages = site.origin.pages, {"/robots.txt": reply(404)}
    site.origin.fallback = reply(500)
    for _ in range(3):  # Until every page has answered so.
        site.generate(after=600)
    site.origin.fallback = reply(200, BARE.format("Database error"), content_type=HTML)
    site.visit("/")
    for _ in range(3):
        site.generate(after=600)
        assert set(site.urls) <= set(site.paths())
    site.origin.pages, site.origin.fallback = pages, reply(404)
    assert not site.generate(after=600).holds
    assert site.moved() == []


def test_a_size_that_was_logged_during_an_outage_is_a_hint_again_later(make_site):
    site = make_site(10).open()
    url = site.urls[0]
    site.fail("noindex")
    site.visit(url, size=7777)
    assert site.generate().holds
    site.heal()
    site.generate(after=600)
    site.fail("noindex", url)
    site.visit(url, size=7777)
    site.step()
    assert site.paths() == sorted(site.urls[1:])


def test_an_outage_of_a_large_site_costs_it_a_few_requests_an_hour(make_site):
    site = make_site(1500).open()
    site.fail("403")
    site.generate()
    assert len(site.origin.asked()) <= 100
    site.origin.requests.clear()
    for _ in range(6):
        site.visit(*site.urls[:300], status=403)
        site.step(after=600)
    assert len(site.origin.asked()) <= 6 * 6
    assert site.is_untouched()


@pytest.mark.with_report
def test_a_maintenance_page_keeps_the_pages_and_the_rules_and_every_view_alerts(make_site):
    site = make_site(99)
    site.origin.pages["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /staff\n")
    site.origin.pages["/staff"] = site.answer(site.urls[0])
    site.visit("/staff")
    pages, site.origin.pages = site.open().origin.pages, {}
    site.origin.fallback = reply(200, BARE.format("Back soon"), content_type=HTML)
    assert "main pages all fail" in site.emit(now=iso(site.now + 9), exit_code=1).stderr
    status = json.loads(site.run("status", "--json", "--now", iso(site.now), exit_code=1).stdout)
    (alert,) = status["alerts"]
    assert (alert["since"], "emit --force" in alert["remedy"]) == (site.now + 9, True)
    assert "main pages all fail" in next(site.data.rglob("report.html")).read_text()
    assert "/staff" in site.catalog().robots.served
    site.origin.pages, site.origin.fallback = pages, reply(404)
    site.generate(after=60)
    assert site.is_untouched()


def test_a_rule_takes_effect_during_an_outage(make_site):
    site = make_site().open()
    site.fail("403")
    site.generate()
    (site.www / "robots.txt").write_text(f"User-agent: *\nDisallow: {site.urls[0]}$\n")
    site.step()
    assert (site.paths(), site.announced()) == (sorted(site.urls[1:]), [])


@pytest.mark.parametrize("how", ["404", "noindex", "bare error"])
def test_an_outage_that_lasts_three_days_empties_the_site(make_site, how):
    site = make_site().open()
    site.fail(how)
    site.generate()
    site.step(after=3 * DAY - 60)
    assert site.is_untouched()
    site.step(after=120)
    assert not list(site.www.glob("*.xml"))
    assert not site.generate().holds


def test_the_owner_can_say_so_and_a_site_that_has_closed_loses_its_sitemap(make_site):
    site = make_site().open()
    site.fail("403")
    site.generate()
    site.generate(after=0, force=True)
    assert not list(site.www.glob("*.xml"))
    site.heal()
    site.step(after=600)
    assert (site.paths(), site.moved()) == (sorted(site.urls), [])


def test_pages_that_were_first_seen_as_one_error_page_get_no_lastmod_from_its_end(make_site):
    site = make_site()
    site.fail("bare error")
    site.read(*site.urls)
    site.generate()
    site.heal()
    site.generate(after=600)
    assert (site.paths(), site.lastmods()) == (sorted(site.urls), dict.fromkeys(site.urls))


def test_a_rollback_does_not_bring_back_the_sitemap_of_a_closed_site(make_site):
    site = make_site().open()
    old = {path: path.read_bytes() for path in site.www.glob("*.xml")}
    site.fail("403")
    site.generate(after=0, force=True)
    for path, content in old.items():
        path.write_bytes(content)
    site.step()
    assert not list(site.www.glob("*.xml"))


def test_a_clock_that_is_behind_for_a_run_ends_no_hold_and_moves_no_lastmod(make_site):
    site = make_site().open()
    site.generate(after=2 * DAY)
    site.rewrite(site.urls[0])
    site.generate(after=2 * DAY)
    published = site.lastmods()
    site.fail("403")
    for step in (1, -3 * DAY, 3 * DAY + 600):
        assert site.generate(after=step).holds
    assert site.lastmods() == published
