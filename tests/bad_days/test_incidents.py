"""A site's outage changes nothing that is published, and one page's own trouble still counts."""

import json
from dataclasses import replace

import pytest

from emit.jobs.generation import generate
from tests.support.logs import DAY, GOOGLEBOT, iso
from tests.support.origin import reply
from tests.support.troubled_site import BARE, HTML, OUTAGES


@pytest.mark.parametrize("how", OUTAGES)
def test_an_outage_of_ten_pages_is_held_and_leaves_nothing_behind(make_site, how):
    site = make_site(10).open()
    site.fail(how)
    assert site.generate().holds
    assert site.is_untouched()
    assert "turned bad together" in site.alerts()[0]
    site.heal()
    site.step(after=DAY)
    assert site.alerts() == []
    assert not site.generate().holds
    assert site.is_untouched()


def test_an_outage_of_a_large_site_costs_it_a_few_requests_an_hour(make_site):
    site = make_site(1500).open()
    site.fail("403")
    site.generate()
    assert len(site.origin.asked()) <= 100
    site.origin.requests.clear()
    for _ in range(6):
        site.visit(*site.urls[:300], status=403)
        site.step(after=600)
    assert len(site.origin.asked()) <= 6 * 3
    assert site.is_untouched()


def test_a_maintenance_page_keeps_the_pages_and_the_rules_and_every_view_alerts(make_site):
    site = make_site(99)
    site.origin.pages["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /staff\n")
    site.origin.pages["/staff"] = site.answer(site.urls[0])
    site.visit("/staff")
    pages, site.origin.pages = site.open().origin.pages, {}
    site.origin.fallback = reply(200, BARE.format("Back soon"), content_type=HTML)
    assert "turned bad together" in site.emit(now=iso(site.now + 9), exit_code=1).stderr
    status = json.loads(site.run("status", "--json", "--now", iso(site.now), exit_code=1).stdout)
    (alert,) = status["alerts"]
    assert (alert["since"], "emit --force" in alert["remedy"]) == (site.now + 9, True)
    assert "turned bad together" in next(site.data.rglob("report.html")).read_text()
    assert "/staff" in site.catalog().robots.read_text()
    site.origin.pages, site.origin.fallback = pages, reply(404)
    site.generate(after=60)
    assert site.is_untouched()


def test_one_folders_outage_holds_only_that_folder(make_site):
    site = make_site(12)
    shop = [site.add(f"/shop/{n}") for n in range(8)]
    site.urls += shop
    site.open().fail("404", *shop)
    site.generate()
    site.fail("403", site.urls[0])
    site.rewrite(site.urls[1])
    site.generate()
    assert (site.paths(), site.moved()) == (sorted(site.urls[1:]), [site.urls[1]])
    assert "under /shop/" in site.alerts()[0]


@pytest.mark.parametrize("how", ["404", "noindex", "bare error"])
def test_a_lasting_change_is_believed_after_three_days(make_site, how):
    site = make_site().open()
    site.fail(how, *site.urls[:8])
    site.generate()
    site.step(after=3 * DAY - 60)
    assert site.is_untouched()
    site.step(after=120)
    assert (site.paths(), site.moved()) == (sorted(site.urls[8:]), [])
    assert not site.generate().holds


def test_the_owner_can_say_so_and_a_site_that_has_closed_loses_its_sitemap(make_site):
    site = make_site().open()
    site.fail("403")
    site.generate()
    generate(replace(site.context(), force=True))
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


def test_one_page_that_turns_private_goes_at_once_and_comes_back_as_it_was(make_site):
    site = make_site(10).open()
    site.fail("403", url := site.urls[3])
    site.visit(url, status=403)
    site.step()
    assert url not in site.paths()
    assert (site.announced(), site.alerts()) == ([url], [])
    site.engines.requests.clear()
    site.heal()
    site.step(after=700)
    assert site.is_untouched()


def test_a_page_that_comes_back_edited_is_news(make_site):
    site = make_site().open()
    site.fail("404", url := site.urls[0])
    site.generate()
    site.heal()
    site.rewrite(url)
    site.step(after=400)
    assert site.paths("delta") == [url]


@pytest.mark.parametrize("how", ["bare error", "error in the frame"])
def test_one_pages_error_message_is_no_edit(make_site, how):
    site = make_site().open()
    site.fail(how, *site.urls[: 1 if how == "bare error" else 2])
    site.generate()
    assert site.is_untouched()
    site.heal()
    site.step(after=400)
    assert site.is_untouched()


def test_a_bad_verdict_is_rechecked_soon_and_then_less_often(make_site):
    site = make_site().open()
    site.fail("404", url := site.urls[0])
    site.generate()
    looks = []
    for minute in range(5, 55, 5):
        site.origin.requests.clear()
        site.step(after=300)
        looks += [minute] * site.origin.asked().count(url)
    assert looks == [5, 15, 45]


@pytest.mark.parametrize(("status", "agent"), [(403, "Mozilla/5.0"), (403, GOOGLEBOT), (404, "x")])
def test_a_logged_error_brings_one_look_and_no_withdrawal(make_site, status, agent):
    site = make_site().open()
    site.visit(*site.urls, status=status, agent=agent)
    site.step()
    site.step()
    assert sorted(site.origin.asked()) == sorted(site.urls)
    site.generate()
    assert site.is_untouched()


def test_a_url_that_was_refused_and_never_published_is_not_fetched(make_site):
    site = make_site().open()
    url = site.add("/intranet")
    site.visit(url)
    site.visit(url, status=403)
    site.generate()
    assert url not in site.paths() + site.origin.asked()


def test_a_third_of_a_site_that_fails_here_and_there_is_an_incident(make_site):
    site = make_site(300).open()
    site.fail("404", *site.urls[::3])
    site.visit(*site.urls[::3], status=404)
    assert site.generate().holds
    assert site.is_untouched()


def test_a_rollback_does_not_bring_back_the_sitemap_of_a_closed_site(make_site):
    site = make_site().open()
    old = {path: path.read_bytes() for path in site.www.glob("*.xml")}
    site.fail("403")
    generate(replace(site.context(), force=True))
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
