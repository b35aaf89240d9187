"""Bad news takes effect at once, for any number of pages, and a page that returns is no news."""

import shutil

import pytest

from tests.support.clocked import ClockedSite
from tests.support.logs import DAY, GOOGLEBOT
from tests.support.origin import page, reply

HOUR = 3600


def with_folder(site, folder, count) -> list[str]:
    urls = [site.add(f"{folder}topic-{n}") for n in range(count)]
    site.urls += urls
    return urls


@pytest.mark.parametrize("how", ["403", "404", "redirect", "noindex"])
def test_a_closed_folder_goes_on_one_sign_and_returns_unannounced(make_site, how):
    site = make_site(26)
    board = with_folder(site, "/board/", 22)
    site.open().fail(how, *board)
    site.visit(board[0], status=403)
    site.step()
    assert site.paths() == sorted(site.urls[:26])
    assert (site.announced(), site.paths("404"), site.alerts()) == ([], [], [])
    site.step(after=1500)
    site.heal()
    site.step(after=320)
    assert site.is_untouched()


def test_an_error_message_in_one_pages_frame_withdraws_it_and_is_no_edit(make_site):
    site = make_site().open()
    usual = site.pages[url := site.urls[0]]
    site.pages[url] = usual | {"title": "Server error", "body": "<p>Please try again later.</p>"}
    site.recheck(url)
    assert (site.paths(), site.moved()) == (sorted(site.urls[1:]), [])
    site.pages[url] = usual
    site.step(after=320)
    assert (site.paths(), site.moved()) == (sorted(site.urls), [])


def test_the_size_of_a_page_with_noindex_is_a_hint_the_second_time_too(make_site):
    site = make_site().open()
    for _ in range(2):
        site.pages[site.urls[0]]["head"] = '<meta name="robots" content="noindex">'
        site.read(site.urls[0])
        site.step()
        assert site.paths() == sorted(site.urls[1:])
        site.pages[site.urls[0]]["head"] = ""
        site.step(after=320)
        assert site.paths() == sorted(site.urls)


def test_a_large_loss_is_announced_once_after_a_second_fetch_an_hour_later(make_site):
    site = make_site()
    gone = with_folder(site, "/old/", 8)
    site.open().fail("404", *gone)
    site.generate()
    site.step(after=HOUR - 60)
    assert (site.announced(), site.paths("404")) == ([], [])
    site.origin.requests.clear()
    site.step(after=60)
    assert set(gone) <= set(site.origin.asked())
    assert site.announced() == site.paths("404") == gone
    site.engines.requests.clear()
    site.generate(after=DAY)
    assert site.announced() == []


def test_a_few_deleted_pages_of_many_go_and_all_else_goes_on(make_site):
    site = make_site(400).open()
    site.fail("404", *site.urls[-12:])
    site.visit(*site.urls[-12:], status=404)
    site.step()
    assert site.paths("404") == site.announced() == sorted(site.urls[-12:])
    site.fail("403", site.urls[0])
    site.visit(site.urls[0], status=403)
    site.step()
    assert (site.paths(), site.alerts()) == (sorted(site.urls[1:-12]), [])


def test_a_board_on_which_a_third_of_the_ads_end_each_day_is_always_current(make_site):
    site = make_site(1)
    ads = with_folder(site, "/jobs/day-0-", 30)
    site.open()
    for day in (1, 2, 3):
        site.fail("404", *ads[:10])
        ads = ads[10:] + with_folder(site, f"/jobs/day-{day}-", 10)
        site.read(*ads)
        result = site.generate(after=DAY)
        assert (site.paths(), result.holds) == (sorted([site.urls[0], *ads]), [])


def test_a_rule_hides_any_number_of_pages_at_once_down_to_none(make_site):
    site = make_site(3)
    with_folder(site, "/archive/", 20)
    site.open()
    for rule, left in (("/archive/", site.urls[:3]), ("/", [])):
        (site.www / "robots.txt").write_text(f"User-agent: *\nDisallow: {rule}\n")
        site.step()
        assert site.paths() == sorted(left) if left else not list(site.www.glob("*.xml"))
    assert site.announced() == []


def test_a_rule_that_is_lifted_in_the_file_is_not_kept_by_the_origins_last_answer(make_site):
    site = make_site(3).open()
    robots = site.www / "robots.txt"
    site.origin.pages["/robots.txt"] = lambda _: reply(200, robots.read_text())
    for rule, left in ((site.urls[0], site.urls[1:]), ("", site.urls)):
        robots.write_text(f"User-agent: *\nDisallow: {rule}\n")
        site.step()
        assert site.paths() == sorted(left)


@pytest.mark.parametrize("has_origin", [True, False])
def test_the_last_rules_stand_while_a_deploy_has_emptied_wwwroot(make_site, has_origin):
    site = make_site(3, WriteToRobots=1, **{} if has_origin else {"Origin": "none"})
    robots = site.www / "robots.txt"
    site.origin.pages["/robots.txt"] = lambda _: (
        reply(200, robots.read_text()) if robots.exists() else reply(404)
    )
    site.origin.pages["/drafts/a"] = page("A draft")
    robots.write_text("User-agent: *\nDisallow: /drafts/\n")
    site.visit("/drafts/a")
    site.open()
    for path in site.www.iterdir():
        path.unlink()
    site.visit("/drafts/a")
    for step in (site.step, site.generate, site.generate):
        step()
        assert (site.paths(), site.announced()) == (sorted(site.urls), [])
    robots.write_text("")
    site.generate()
    assert "/drafts/a" in site.paths()


def test_the_files_rules_get_their_own_hold_after_the_origin_has_long_stopped_serving_it(make_site):
    site, rules = make_site(3), "User-agent: *\nDisallow: /drafts/\n"
    site.origin.pages |= {"/robots.txt": reply(200, rules), "/drafts/a": page("A draft")}
    (site.www / "robots.txt").write_text(rules)
    site.visit("/drafts/a")
    del site.open().origin.pages["/robots.txt"]
    site.generate()
    (site.www / "robots.txt").unlink()
    site.generate(after=3 * DAY)
    assert site.paths() == sorted(site.urls)


def test_a_restored_backup_brings_back_no_private_page_and_moves_no_lastmod(make_site):
    site = make_site().open()
    shutil.copytree(site.data, backup := site.folder / "backup")
    site.fail("403", *site.urls[:6])
    site.rewrite(site.urls[6])
    site.generate(after=HOUR)
    published = site.lastmods()
    assert (len(published), site.moved()) == (6, [site.urls[6]])
    shutil.rmtree(site.data)
    shutil.copytree(backup, site.data)
    site.origin.fallback, pages, site.origin.pages = reply(503), site.origin.pages, {}
    for step in (site.refresh, site.generate):
        step()
        assert site.lastmods() == published
    site.origin.pages, site.origin.fallback = pages, reply(404)
    site.generate(after=HOUR)
    assert site.lastmods() == published


def test_without_an_origin_a_folders_logged_errors_count_at_once(tmp_path):
    site, gone = ClockedSite(tmp_path), [f"/board/topic-{n}" for n in range(20)]
    site.visit("/", "/about", *gone)
    site.generate()
    site.visit(*gone, status=404)
    site.refresh()
    assert (site.paths(), site.paths("404")) == (["/", "/about"], [])
    site.refresh(after=HOUR)
    assert site.paths("404") == sorted(gone)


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
    assert (site.paths(), site.moved()) == (sorted(site.pages.keys() - site.down.keys()), [])
    site.heal()
    site.step(after=400)
    assert site.is_untouched()


def test_deleted_pages_cost_their_folder_about_a_fetch_in_five_minutes(make_site):
    site = make_site(40).open()
    site.fail("404", *site.urls[:10])
    site.generate()
    site.generate(after=2 * HOUR)
    site.origin.requests.clear()
    for _ in range(4):
        site.step(after=300)
    assert len(site.origin.asked()) == 4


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
