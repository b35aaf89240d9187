"""On traffic with known crawls and impostors, every figure of `crawls` is the truth."""

import random
import statistics
import subprocess
from typing import NamedTuple

import pytest

from emit.job import locked_workspace
from emit.traffic.maintenance import maintain_ring
from tests.support import in_process
from tests.support.clocked import ClockedSite
from tests.support.commands import LOGPIPE
from tests.support.crawlers import ADDRESSES, AGENTS, IMPOSTOR, PROXY, figures
from tests.support.farm import Machine
from tests.support.logs import DAY, GOOGLEBOT, NOON, SITE, iso, line, log_bytes, ring_rows, tagged

PAGES = [f"/page-{n}" for n in range(30)]
# Dated by the owner's list. The first is from before the log began.
EDITS = {page: NOON + 3000 * n for n, page in enumerate(PAGES[:12])} | {PAGES[0]: NOON - 2 * DAY}
SITEMAP = "/trafficbasedsspsitemap.xml"
OTHERS = {
    ("/gone", 404): "errors",
    (PAGES[1], 503): "errors",
    ("/old", 301): "redirects",
    ("/old?utm_source=a", 301): "redirects",
    ("/cart", 200): "unlisted",
    ("/page-2?action=edit", 200): "unlisted",
    ("/style.css", 200): None,
    ("/robots.txt", 404): None,
    (SITEMAP, 200): None,
}
END = NOON + DAY


class Request(NamedTuple):
    at: int
    crawler: str
    proof: str
    address: str
    target: str
    status: int


def traffic(seed) -> list[Request]:
    rng, requests = random.Random(seed), []
    for _ in range(400):
        name, proof = (
            rng.choice(list(AGENTS)),
            rng.choice(["verified"] * 3 + ["impostors", "unchecked"]),
        )
        own = rng.choice(ADDRESSES.get(name, [IMPOSTOR]))
        address = {"verified": own, "impostors": IMPOSTOR, "unchecked": PROXY}[proof]
        asked = rng.choice([*OTHERS, *((page, rng.choice([200, 304])) for page in PAGES[:26])])
        proof = proof if name in ADDRESSES else "unchecked"
        requests.append(Request(rng.randrange(NOON, END), name, proof, address, *asked))
    return sorted(requests)


def truth(requests, name) -> dict:
    its = [one for one in requests if one.crawler == name]
    counted = [one for one in its if OTHERS.get(one[-2:], "page")]
    real = [one for one in counted if one.proof != "impostors"]
    fetches = [one for one in real if one[-2:] not in OTHERS]
    edits = {page: at for page, at in EDITS.items() if at >= NOON}
    later = (
        [f.at - at for f in fetches if f.target == page and f.at >= at]
        for page, at in edits.items()
    )
    delays, pages = [min(found) for found in later if found], {one.target for one in fetches}
    proofs, kinds = [one.proof for one in counted], [OTHERS.get(one[-2:]) for one in real]
    return {
        "crawls": len(real),
        **{proof: proofs.count(proof) for proof in ("verified", "unchecked", "impostors")},
        "last_crawl_at": real[-1].at,
        "sitemap_fetched_at": max(
            (one.at for one in its if one.target == SITEMAP and one.proof != "impostors"),
            default=None,
        ),
        "crawled_pages": len(pages),
        "uncrawled_pages": len(PAGES) - len(pages),
        "coverage": len(pages) / len(PAGES),
        "edits": {
            "crawled": len(delays),
            "median_sec": pytest.approx(statistics.median(delays), abs=0.5),
            "slowest_sec": max(delays),
            "waiting": len(edits) - len(delays),
        },
        "wasted": {kind: kinds.count(kind) for kind in ("errors", "redirects", "unlisted")},
    }


def as_tagged(one) -> str:
    typed = {"css": "text/css", "xml": "application/xml"}.get(one.target[-3:], "text/html")
    fields = {"agent": AGENTS[one.crawler], "client": one.address, "content_type": typed}
    return tagged(one.target, one.status, at=one.at, size=900, **fields)


def as_combined(one) -> str:
    text = line(one.target, one.status, at=one.at, agent=AGENTS[one.crawler])
    return f"{one.address} {text.partition(' ')[2]}"


def from_files(folder, requests, **settings):
    site = ClockedSite(folder, now=END, **settings)
    for start in range(5):  # Enough segments to be compacted.
        site.log_in(map(as_combined, requests[start::5]))
    return site


def from_the_pipe(folder, requests, **settings):
    site = ClockedSite(folder, now=END, **settings)
    lines = log_bytes(map(as_tagged, requests))
    subprocess.run([LOGPIPE, "--config", site.config], input=lines, check=True)
    return site


def from_a_farm(folder, requests, **settings):
    (store := folder / "store").mkdir()
    merger = Machine(folder / "merger", store, now=END, Merger=1, **settings)
    for number in range(2):
        node = Machine(folder / f"node-{number}", store, now=END, **settings)
        node.log_in(map(as_tagged, requests[number::2]))
        node.round()
    merger.round(after=10)
    return merger


@pytest.mark.parametrize(("seed", "feed"), [(0, from_files), (1, from_the_pipe), (2, from_a_farm)])
def test_every_figure_equals_the_truth(tmp_path, ranges, seed, feed):
    dated = (f"{SITE}{page} {iso(EDITS[page]) if page in EDITS else ''}\n" for page in PAGES)
    (tmp_path / "pages.txt").write_text("".join(dated))
    requests = traffic(seed)
    site = feed(tmp_path, requests, CrawlerRanges=ranges, UrlList=tmp_path / "pages.txt")
    assert site.generate().listed == len(PAGES)

    found = figures(site, site.now)["crawlers"]
    for name in AGENTS:
        expected = truth(requests, name)
        assert {key: found[name][key] for key in expected} == expected
    done = in_process.run(site.config, "crawls", "--uncrawled", "Googlebot", "--now", iso(site.now))
    seen = {
        r.target
        for r in requests
        if r.crawler == "googlebot" and r.proof != "impostors" and r.status < 400
    }
    assert sorted(done.stdout.split()) == sorted(SITE + page for page in PAGES if page not in seen)
    assert "Add gptbot.json" in done.stderr
    stored = repr(ring_rows(site.data))
    assert not any(one.address in stored for one in requests)


def test_a_new_page_waits_until_it_is_crawled(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    site.now += 100
    site.visit("/b", "/c")
    site.generate()
    site.now += 59
    site.visit("/b", agent=GOOGLEBOT)
    new = figures(site, site.now)["crawlers"]["googlebot"]["new_pages"]
    assert new == {"crawled": 1, "median_sec": 60, "slowest_sec": 60, "waiting": 1}
    said = in_process.run(site.config, "crawls", "--now", iso(site.now))
    assert "1 crawled (median 60 seconds, slowest 60 seconds), 1 waiting" in said.stdout
    assert "bingbot: 0 crawls" in said.stdout
    assert "VerifyCrawlers" in said.stderr


def test_one_page_of_many_is_not_shown_as_none(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit(*(f"/page-{n}" for n in range(101)))
    site.visit("/page-0", agent=GOOGLEBOT)
    site.generate()
    said = in_process.run(site.config, "crawls", "--now", iso(site.now)).stdout
    assert "1 of 101 listed pages (<1%)" in said


def test_one_of_several_sites_that_has_had_no_generation_is_named(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    (shop := tmp_path / "shop").mkdir()
    with site.config.open("a") as config:
        config.write(f"\n[www]\nSiteUrl={SITE}\n")
        config.write(f"[shop]\nSiteUrl=https://shop.example.com\nwwwroot={shop}\n")
    done = in_process.run(site.config, "crawls", "--uncrawled", "googlebot", "--now", iso(site.now))
    assert done.stdout == f"{SITE}/a.html\n"
    assert "https://shop.example.com has had no generation" in done.stderr


def test_an_impostor_counts_for_nothing_in_the_catalog(tmp_path, ranges):
    site = ClockedSite(tmp_path, CrawlerRanges=ranges, MinVisits=2)
    for url, client in (("/real", ADDRESSES["googlebot"][0]), ("/fake", IMPOSTOR)):
        site.visit(url, url, agent=GOOGLEBOT, size=5, client=client)
    site.generate()
    assert site.paths() == ["/real"]
    said = in_process.run(site.config, "explain", "/real").stdout
    assert "googlebot 2, last 200 at 2025-03-10 12:00:01" in said


def test_crawls_of_another_spelling_count_for_the_page_on_iis(tmp_path):
    site = ClockedSite(tmp_path)
    head = "#Software: Microsoft IIS\n#Fields: date time cs-uri-stem sc-status cs(User-Agent)"
    visits = [("/About", "Mozilla/5.0")] * 2 + [("/ABOUT", "Googlebot/2.1")]
    site.log_in([head, *(f"2025-03-10 12:00:00 {url} 200 {agent}" for url, agent in visits)])
    site.generate()
    assert figures(site, site.now)["crawlers"]["googlebot"]["coverage"] == 1


def test_a_flood_of_one_url_is_compacted_into_few_rows(tmp_path):
    site = ClockedSite(tmp_path)
    for start in range(4):
        site.log_in(line("/", at=NOON - n, agent=GOOGLEBOT) for n in range(start, 4000, 4))
    with locked_workspace(run := site.context()) as work:
        maintain_ring(run, work, site.now)
    rows = ring_rows(site.data)
    assert sum(row.hits for row in rows) == 4000
    assert len(rows) <= 4
