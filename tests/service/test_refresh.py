"""Between generations."""

import random

import pytest

from emit.core.run import locked_workspace
from emit.traffic.tidy import tidy_ring
from logpipe.errors import Failure
from tests.support import sitemaps
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY
from tests.support.project import snapshot

FILES = ["/index.html", *(f"/{name}.html" for name in "abcde")]
URLS = [*FILES, "/", "/?utm_source=x", "/a.html?sort=1", "/shop", "/shop?id=1", "/shop?id=2&x=1"]
URLS += ["/news/", "/news/index.php", "/news/?x=1", "/about", "/private/plan"]


def published(site):
    return {kind: site.paths(kind) for kind in ("pages", "delta", "404")}


def happen(site, seed):
    """A few random visits and edits. Returns the edited URLs."""
    rng = random.Random(seed)
    site.visit("/anchor", *rng.choices(URLS, k=5))
    site.visit(*rng.sample(URLS, 2), status=rng.choice([404, 404, 410, 301, 403, 500]))
    oddity = rng.choice([{"robots": "noindex"}, {"content_type": "application/json"}])
    site.visit(rng.choice(URLS), **oddity)
    edited = rng.sample(FILES, 2)
    for url in edited:
        canonical = f'<link rel="canonical" href="{rng.choice(FILES)}">'
        head = rng.choice(["", canonical, canonical, '<meta name="robots" content="noindex">'])
        site.write(url, rng.choice(["One text", "Another text"]), head)
    return [*edited, "/"]


def test_refreshes_list_the_same_urls_as_generations_would(tmp_path):
    sites = []
    for name in ("refreshed", "generated"):
        (tmp_path / name).mkdir()
        sites.append(site := ClockedSite(tmp_path / name, MaxUrlsPerSitemap=3))
        (site.folder / "normalization.txt").write_text("id\n")
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
        site.start(*FILES)
    refreshed, generated = sites
    for turn in range(4):
        touched = happen(refreshed, seed=turn)
        happen(generated, seed=turn)
        assert not refreshed.refresh(*touched).needs_generation
        generated.generate()
        assert published(refreshed) == published(generated), f"turn {turn}"


def test_a_refresh_without_news_touches_nothing_until_the_delta_window_closes(site):
    site.start("/a.html")
    site.edit("/a.html")
    before = snapshot(site.www)
    site.visit("/a.html")
    site.refresh("/unvisited.html")
    assert snapshot(site.www) == before
    site.refresh(after=DAY)
    assert site.paths("delta") == []
    assert len(sitemaps.index_locs(site.www)) == 1


def test_a_visit_between_generations_keeps_a_page_from_expiring(site):
    site.configure(VisitTimeoutSec=3600)
    site.start("/a.html", "/b.html")
    site.now += 3000
    site.visit("/a.html")
    site.refresh()
    site.edit("/a.html", after=1000)
    assert site.paths("delta") == ["/a.html"]


def test_compaction_for_another_site_does_not_make_a_visit_count_twice(site):
    site.configure(MinVisits=2)
    for url in ("/popular", "/popular", "/rare"):
        site.visit(url)
    site.generate()
    site.visit("/popular")
    with locked_workspace(run := site.context()) as work:
        tidy_ring(run, work, site.now)
    needs_generation = site.refresh().needs_generation
    assert site.paths() == ["/popular"]
    assert needs_generation


def test_on_a_large_site_only_the_part_of_a_withdrawn_page_is_rewritten(site, monkeypatch):
    monkeypatch.setattr("emit.jobs.refresh._SMALL_SITE_URLS", 3)
    site.configure(MaxUrlsPerSitemap=2)
    site.start(*FILES)
    before = {part: part.read_bytes() for part in sitemaps.parts(site.www)}
    site.visit("/new")
    site.visit("/a.html", status=404)
    site.refresh()
    assert published(site) == {
        "pages": sorted({*FILES} - {"/a.html"}),
        "delta": ["/new"],
        "404": ["/a.html"],
    }
    assert sum(not p.exists() or p.read_bytes() != old for p, old in before.items()) == 1


def test_a_collapse_is_refused_with_its_reason_and_no_engine_hears_of_it(site, engines):
    urls = [f"/page/{number}" for number in range(100)]
    site.visit(*urls)
    site.generate()
    before = snapshot(site.www)
    for lost, clue in ((60, "MaxLossPercent"), (100, "No URL")):
        site.visit(*urls[:lost], status=404)
        with pytest.raises(Failure, match=clue):
            site.refresh()
    site.deliver()
    assert snapshot(site.www) == before
    assert not engines.requests
