"""A refresh decides as a generation would, on seeded random days of a small site."""

import os
import random

import pytest

from emit.core.workspace import side_workspace
from tests.support import sitemaps
from tests.support.clocked import ClockedSite
from tests.support.events import W3C_HEADER, w3c
from tests.support.tables import by_url

FILES = ["/index.html", *(f"/{name}.html" for name in "abcde")]
URLS = [*FILES, "/", "/?utm_source=x", "/a.html?sort=1", "/shop", "/shop?id=1", "/shop?id=2&x=1"]
URLS += ["/news/", "/news/index.php", "/news/?x=1", "/about", "/private/plan", "/get?file=1"]
URLS += ["/old.php", "/old.asp"]
ODDITIES = [{"robots": "noindex"}, *({"content_type": f"application/{t}"} for t in ("json", "pdf"))]


def happen(site, seed):
    """A few random visits and edits. Returns the edited URLs."""
    rng = random.Random(seed)
    site.visit(*rng.choices(URLS[:-2], k=5))
    site.visit(*rng.sample(URLS, 3), status=rng.choice([404, 404, 410, 301, 403, 500]))
    site.visit(rng.choice(URLS[:-2]), **rng.choice(ODDITIES))
    edited = rng.sample(FILES, 2)
    for url in edited:
        canonical = f'<link rel="canonical" href="{rng.choice([*FILES, "/about", "/unvisited"])}">'
        head = rng.choice(["", canonical, canonical, '<meta name="robots" content="noindex">'])
        write(site, url, rng.choice(["One text", "Another text"]), head)
    return [*edited, "/"]


def write(site, url, text, head=""):
    site.write(url, f"{text} of {url[1:]}", head)
    os.utime(site.www / url[1:], (site.now, site.now))


def decided(site):
    """What is published, and why the URLs with visits of their own are left out."""
    lastmods = {loc: entry["lastmod"] for loc, entry in sitemaps.entries(site.www).items()}
    with side_workspace(site.context().settings) as work:
        rows = work.view("rows", f"FROM {site.catalog().current_rows(work)} WHERE ok_at > 0")
        return lastmods, site.paths("delta"), site.paths("404"), by_url(work, rows, "reason, page")


def twins(tmp_path, **settings):
    for name in ("refreshed", "generated"):
        (tmp_path / name).mkdir()
        yield ClockedSite(tmp_path / name, **settings)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TESTS_SEEDS", "3"))))
def test_refreshes_decide_as_generations_would(tmp_path, seed):
    refreshed, generated = sites = list(
        twins(tmp_path, MaxUrlsPerSitemap=3, MinVisits=1 + seed % 2)
    )
    for site in sites:
        (site.folder / "normalization.txt").write_text("id\n")
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
        for url in FILES:
            write(site, url, "The first text")
        site.visit(*FILES, *FILES, "/anchor.php", "/anchor.php")
        site.generate()
    for turn in range(4):
        touched = happen(refreshed, seed=f"{seed} {turn}")
        happen(generated, seed=f"{seed} {turn}")
        assert not refreshed.refresh(*touched).needs_generation
        generated.generate()
        assert decided(refreshed) == decided(generated), f"turn {turn}"


def test_a_404_for_a_script_of_the_sites_kind_stays_in_the_404_sitemap(site):
    site.visit("/shop.php")
    site.visit("/old.php", status=404)
    site.generate()
    site.visit("/old.php", status=404)
    site.refresh()
    assert site.paths("404") == ["/old.php"]


def test_on_iis_a_spelling_that_takes_over_replaces_the_other(tmp_path):
    site = ClockedSite(tmp_path)

    def visit(*paths):
        site.ingest([W3C_HEADER + w3c(*paths)])

    visit("/About", "/other")
    site.generate()
    visit("/about", "/about")
    site.refresh()
    assert site.paths() == ["/about", "/other"]


@pytest.mark.parametrize("step", ["refresh", "generate"])
def test_a_loop_of_canonicals_that_is_broken_makes_the_other_page_a_duplicate(tmp_path, step):
    site, naming = ClockedSite(tmp_path), '<link rel="canonical" href="{}">'.format
    write(site, "/a.html", "Text", naming("/b.html"))
    write(site, "/b.html", "Text", naming("/a.html"))
    site.visit("/a.html", "/b.html")
    site.generate()
    write(site, "/b.html", "Text")
    site.refresh("/b.html") if step == "refresh" else site.generate()
    assert site.paths() == ["/b.html"]
