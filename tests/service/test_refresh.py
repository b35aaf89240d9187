"""Between generations."""

from emit.job import locked_workspace
from emit.traffic.maintenance import maintain_ring
from tests.support import sitemaps
from tests.support.logs import DAY
from tests.support.project import snapshot

FILES = ["/index.html", *(f"/{name}.html" for name in "abcde")]


def published(site):
    return {kind: site.paths(kind) for kind in ("pages", "delta", "404")}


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
        maintain_ring(run, work, site.now)
    needs_generation = site.refresh().needs_generation
    assert site.paths() == ["/popular"]
    assert needs_generation


def test_on_a_large_site_only_the_part_of_a_withdrawn_page_is_rewritten(site, monkeypatch):
    monkeypatch.setattr("emit.run.news._SMALL_SITE_URLS", 3)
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


def test_a_collapse_is_held_with_its_reason_and_no_engine_hears_of_it(site, engines):
    urls = [f"/page/{number}" for number in range(100)]
    site.visit(*urls)
    site.generate()
    before = snapshot(site.www)
    for lost in (60, 100):
        site.visit(*urls[:lost], status=404)
        site.refresh()
    assert "main pages all fail" in site.heard.warnings[0]
    site.deliver()
    assert snapshot(site.www) == before
    assert not engines.requests
