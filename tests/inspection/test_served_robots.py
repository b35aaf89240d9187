"""The robots.txt that the origin serves, which no file in wwwroot may show."""

from contextlib import closing

import pytest

from emit.core.progress import Progress
from emit.inspect.origin import Origin as Client
from emit.inspect.robots import fetch_robots, read_robots
from logpipe.rules.site import load_rules
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.inspected import Inspected
from tests.support.logs import DAY, NOON, SITE, line
from tests.support.origin import Origin, page, redirect, reply
from tests.support.sitemaps import INDEX

RULES = "User-agent: *\nDisallow: /inner/\n"
SITEMAP_LINE = f"Sitemap: {SITE}/{INDEX}"


def robots_after(folder, *answers):
    """Whether /inner/ is blocked, and what is known, after the origin has given these answers."""
    served = None
    with Origin() as origin:
        (site,) = load_settings(Options(site=SITE, origin=origin.url, wwwroot=folder)).sites
        for answer in answers:
            origin.fallback = answer
            with closing(Client(site, site.origin)) as client:
                served = fetch_robots(site, client, served, Progress()).text
    robots = read_robots(site, served)
    return load_rules(site, robots.texts).exclusion("/inner/") is not None, robots


@pytest.mark.parametrize(
    "answer", [reply(0), reply(403), reply(408), reply(429), reply(500), redirect("/elsewhere")]
)
def test_known_rules_stand_while_they_cannot_be_read(tmp_path, answer):
    assert robots_after(tmp_path, reply(200, RULES), answer)[0]


@pytest.mark.parametrize("answer", [reply(404), page("A catch-all page")])
def test_a_site_can_have_no_robots_txt(tmp_path, answer):
    blocked, robots = robots_after(tmp_path, reply(200, RULES), answer)
    assert (blocked, robots.is_known, robots.may_be_generated) == (False, True, False)


@pytest.mark.parametrize("lead", ["\ufeff", "<br />\n<b>Warning</b>: in plugin.php<br />\n"])
def test_rules_count_whatever_a_script_prints_before_them(tmp_path, lead):
    assert robots_after(tmp_path, reply(200, lead + RULES))[0]


@pytest.mark.parametrize("answer", [reply(200), reply(403), reply(500), redirect("/elsewhere")])
def test_a_robots_txt_that_is_empty_or_out_of_sight_may_still_be_generated(tmp_path, answer):
    assert robots_after(tmp_path, answer)[1].may_be_generated


def test_a_generated_robots_txt_counts_and_is_never_hidden_by_a_file(tmp_path):
    pages = {"/": page("Home"), "/inner/a": page("Inner"), "/robots.txt": reply(503)}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, WriteToRobots=1)
        assert site.generate(["/", "/inner/a", line("/inner/gone", 404)]).published is None
        assert origin.asked() == [] and "no page is fetched" in site.warnings[0]

        origin.pages["/robots.txt"] = reply(200, RULES)
        site.generate()
        assert (origin.asked(), site.paths(), site.paths("404")) == (["/"], ["/"], [])
        assert SITEMAP_LINE in site.warnings[0]

        origin.pages["/robots.txt"] = reply(200, f"{RULES}{SITEMAP_LINE}\n")
        site.generate(now=NOON + 60)
        assert site.warnings == [] and not (site.www / "robots.txt").exists()

        origin.pages["/robots.txt"] = reply(404)
        site.generate(now=NOON + 120)
        assert site.paths() == ["/"] and "has vanished" in site.warnings[0]
        site.generate(now=NOON + 120 + 3 * DAY)
        assert site.paths() == ["/", "/inner/a"]
        assert (site.www / "robots.txt").read_text() == f"{SITEMAP_LINE}\n"
