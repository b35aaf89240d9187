"""A generation that decides only on what has changed gives what a full one does."""

import os
import random

import pytest

from emit.core.workspace import side_workspace
from emit.decide import incremental
from emit.job import locked_workspace
from emit.run import deciding
from emit.traffic.tidy import tidy_ring
from tests.support import sitemaps
from tests.support.articles import article, links
from tests.support.clocked import ClockedSite
from tests.support.events import W3C_HEADER, w3c
from tests.support.logs import DAY, GOOGLEBOT, SITE, iso
from tests.support.origin import Origin, reply
from tests.support.project import snapshot
from tests.support.tokens import UUID

FILES = ["/index.html", *(f"/{name}.html" for name in "abcde")]
STEADY = [f"/notes/r&d-{n}" for n in range(30)]
ODD = ["/", "/?utm_source=x", "/a.html?sort=1", "/shop", "/shop?id=1", "/shop?id=2&x=1", "/news/"]
ODD += ["/news/index.php", "/private/plan", "/old.php", "/old.asp", "/login", "/zz", "/notes/"]
URLS = [*FILES, *ODD, *STEADY[:6]]
SEEDS = range(int(os.environ.get("TESTS_SEEDS", "4")))


@pytest.fixture
def attempts(monkeypatch):
    """Let a tiny site be incremental, and note of each attempt whether it was enough."""
    results = []

    def noting(*arguments, **named):
        results.append(incremental.decide_changes(*arguments, **named))
        return results[-1]

    monkeypatch.setattr(incremental, "MIN_URLS", 0)
    monkeypatch.setattr(incremental, "MAX_CHANGED_SHARE", 2)
    monkeypatch.setattr(deciding, "decide_changes", noting)
    return results


def twins(tmp_path, **settings):
    for name in ("partial", "full"):
        (tmp_path / name).mkdir()
        yield ClockedSite(tmp_path / name, **settings)


def generate_fully(site, **after):
    site.catalog().checksums.unlink(missing_ok=True)
    return site.generate(**after)


def outcome(site):
    """Every published byte, every row of the catalog, and the history."""
    catalog = site.catalog()
    with side_workspace(site.context().settings) as work:
        rows = work.records(f"FROM {catalog.generated_rows(work)} ORDER BY url")
    files = {path.name: path.read_bytes() for path in site.www.glob("trafficbased*")}
    return rows, files, catalog.history.read_text(), catalog.read_facts()


def write(site, url, text, head=""):
    site.write(url, f"{text} of {url[1:]}", head)
    os.utime(site.www / url[1:], (site.now, site.now))


def happen(site, seed):
    rng = random.Random(seed)
    site.now += rng.choice([60, DAY, DAY, 2 * DAY - 60])
    if rng.random() < 0.6:
        site.visit(*STEADY)
    site.visit(*rng.choices(URLS, k=4), *[rng.choice(URLS)] * rng.choice([1, 30]))
    site.visit(rng.choice(URLS), status=rng.choice([404, 410, 301, 403]), agent=GOOGLEBOT)
    site.visit(rng.choice(URLS), robots=rng.choice(["noindex", "-"]))
    canonical = f'<link rel="canonical" href="{rng.choice([*FILES, "/zz", "/unvisited"])}">'
    edited = rng.choice(FILES)
    write(site, edited, rng.choice(["One text", "Another"]), rng.choice(["", canonical]))
    named = (
        f"{SITE}/named-{n} {iso(site.now + n * DAY // 2)}\n" for n in range(3) if rng.random() < 0.5
    )
    if rng.random() < 0.5:
        (site.folder / "list.txt").write_text("".join(["/named\n", *named]))
    if rng.random() < 0.4:
        site.refresh(edited)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_random_days_it_equals_a_full_generation(tmp_path, attempts, monkeypatch, seed):
    monkeypatch.setattr(incremental, "MAX_AMENDED_ROWS", 1000 if seed % 4 else 25)
    settings = {"MaxUrlsPerSitemap": 7, "VisitTimeoutSec": 4 * DAY, "MinVisits": 1 + seed % 3 // 2}
    settings |= {"UrlList": "list.txt", "MaxLossPercent": 100, "wwwhost": "www"}
    settings |= {"Sections": "/notes/", "CompressSitemaps": 1} if seed % 2 else {}
    partial, full = sites = list(twins(tmp_path, **settings))
    for site in sites:
        (site.folder / "normalization.txt").write_text("id\n")
        (site.folder / "list.txt").write_text("/named\n")
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
        for url in FILES:
            write(site, url, "The first text")
        site.visit(*FILES, *FILES, *STEADY, *STEADY)
        site.generate()
    for turn in range(5):
        for site in sites:
            happen(site, f"{seed} {turn}")
        partial.generate()
        generate_fully(full)
        assert outcome(partial) == outcome(full), f"turn {turn}"
    assert sum(map(bool, attempts)) >= 2


def test_with_an_origin_it_equals_a_full_generation(tmp_path, attempts):
    shared = f"/d/{UUID}"
    with Origin(pages={url: article(url) for url in STEADY}) as origin:
        partial, full = sites = list(twins(tmp_path, Origin=origin.url, InspectionsPerSecond=0))
        changes = [
            {},
            {STEADY[1]: article("new"), STEADY[2]: reply(404), STEADY[3]: article(STEADY[4])},
            {STEADY[5]: article("more", links(shared)), shared: article("a document")},
        ]
        for site in sites:
            site.visit(*STEADY, shared)
        for pages in changes:
            origin.pages |= pages
            partial.generate(after=3600)
            generate_fully(full, after=3600)
            assert outcome(partial) == outcome(full)
    assert shared in partial.paths()
    assert list(map(bool, attempts)) == [True, True]


@pytest.mark.parametrize("step", ["refresh", "generate"])
def test_a_loop_of_canonicals_that_is_broken_makes_the_other_page_a_copy(tmp_path, attempts, step):
    site, naming = ClockedSite(tmp_path), '<link rel="canonical" href="{}">'.format
    write(site, "/a.html", "Text", naming("/b.html"))
    write(site, "/b.html", "Text", naming("/a.html"))
    site.visit("/a.html", "/b.html")
    site.generate()
    write(site, "/b.html", "Text")
    site.refresh("/b.html") if step == "refresh" else site.generate()
    assert site.paths() == ["/b.html"]


def test_on_iis_a_spelling_that_takes_over_replaces_the_other(tmp_path, attempts):
    site = ClockedSite(tmp_path)
    for paths in (["/About", "/other"], ["/about", "/about"]):
        site.ingest([W3C_HEADER + w3c(*paths)])
        site.generate()
    assert site.paths() == ["/about", "/other"]
    assert all(attempts)


@pytest.fixture
def site(tmp_path, attempts):
    site = ClockedSite(tmp_path, MaxUrlsPerSitemap=10)
    site.visit(*STEADY[:25])
    site.generate()
    return site


def test_only_the_part_and_the_rows_that_change_are_written(site):
    before, catalog = snapshot(site.www), site.catalog()
    table = catalog.urls.stat().st_ino
    site.visit(STEADY[9], status=404)
    site.generate()
    changed = [name for name, file in snapshot(site.www).items() if before.get(name, file) != file]
    assert [name for name in changed if "pages" in name] == [sitemaps.parts(site.www)[-1].name]
    assert catalog.urls.stat().st_ino == table


def test_a_few_more_visits_do_not_have_a_large_segment_rewritten(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit(*(f"/{n * 0x9E3779B1 % 2**32}" for n in range(30_000)))
    (large,) = (site.data / "ring").glob("*.seg")
    for url in STEADY[:4]:
        site.visit(url)
    with locked_workspace(run := site.context()) as work:
        tidy_ring(run, work, site.now + DAY)
    assert large.exists()
    assert len(list(large.parent.glob("*.seg"))) == 2


@pytest.mark.parametrize("name", ["checksums.parquet", "amended.parquet", "a part", "a rule"])
def test_what_it_builds_on_may_be_damaged_or_changed(site, name):
    site.visit("/new")
    site.generate()
    if name == "a rule":
        (site.folder / "disallow.txt").write_text(f"Disallow: {STEADY[0]}$")
    else:
        part = sitemaps.parts(site.www)[1]
        path = part if name == "a part" else site.catalog().folder / name
        path.write_bytes(path.read_bytes()[:300])
    site.generate()
    assert site.paths() == sorted(["/new", *STEADY[name == "a rule" : 25]])


def test_a_withdrawn_page_stays_out_when_the_amendments_are_deleted(site):
    site.configure(Extensions="image")  # All parts are then made from the catalog.
    site.generate()
    site.visit("/new")
    site.visit(STEADY[0], robots="noindex")
    site.generate()
    site.catalog().amended.unlink()
    site.generate()
    assert site.paths() == sorted(["/new", *STEADY[1:25]])
