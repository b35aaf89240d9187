"""Whatever a site is like, its report is written, adds up, and agrees with its files."""

import csv
import random
import re
from html.parser import HTMLParser
from urllib.parse import parse_qs, quote

import pytest

from emit.core.columns import URLS
from emit.core.workspace import side_workspace
from emit.report import export, query
from emit.store.catalog import Table
from logpipe.reasons import Reason
from tests.support.clocked import ClockedSite
from tests.support.in_process import run
from tests.support.logs import GOOGLEBOT, NOON, SITE, iso
from tests.support.report import Report

HOSTILE = ['</script><img src=x onerror="alert(1)">', "=1+1;=2,\"'", "{{7*7}}<!--", "</section>"]
WORDS = {
    "plain": ["blog", "shop", "a", "b"],
    "non-Latin": [quote(word) for word in ("文档", "статьи", "مقالات", "\u202e")] + ["%FF"],
    "hostile": HOSTILE,
    "long": ["x" * 600, "y" * 600],
}
SHAPES = [
    {"size": 0},
    {"size": 1},
    {"left_out": 1.0},
    {"visits": 10**13},
    {"words": "non-Latin"},
    {"words": "hostile"},
    {"base": "/project/"},
    *[{}] * 9,
]


def plant(site, rows):
    """Make these the catalog's rows, so that text also arrives as no request could bring it."""
    columns = "url VARCHAR, reason VARCHAR, page VARCHAR, page_visits BIGINT, ok_at BIGINT"
    lines = ("\t".join(str(value or "") for value in row) + "\n" for row in rows)
    with side_workspace(site.context().settings) as work:
        given = f"{URLS.read()} UNION ALL BY NAME FROM {work.load('given', columns, lines)}"
        site.catalog().file(Table.URLS).write_bytes(work.parquet(URLS.to_store(given)).read_bytes())


class Markup(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.lists = [], set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not any(name.startswith("on") for name, _ in attributes)
        if (href := dict(attributes).get("href", "")).startswith("#list"):
            self.lists.update(parse_qs(href[1:])["list"])


@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_any_site_gets_a_report_that_adds_up(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    shape = {
        "size": rng.choice([2, 30, 300]),
        "left_out": rng.choice([0, 0.3, 0.9]),
        "visits": rng.choice([1, 50]),
        "words": rng.choice(list(WORDS)),
        "base": rng.choice(["/", "/", "/project/"]),
    } | SHAPES[seed]
    base, words, rows = shape["base"], WORDS[shape["words"]], {}
    for n in range(shape["size"]):
        url = base + "/".join([*rng.choices(words, k=rng.randrange(4)), rng.choice(["", f"{n}"])])
        reason = rng.choice(list(Reason)) if rng.random() < shape["left_out"] else None
        page = rng.choice([*rows, url]) if reason and rng.random() < 0.5 else None
        reason = Reason.DUPLICATE if page else reason
        rows[url] = (url, reason, page, rng.randint(0, shape["visits"]), rng.choice([NOON, None]))
    site = ClockedSite(tmp_path, SiteUrl=SITE + base, LinkGraph=rng.randrange(2))
    site.visit(f"{base}page", *(url for url in rows if url.isalnum() or '"' not in url))
    site.visit(*[url for url in rows if '"' not in url][::3], agent=GOOGLEBOT)
    site.generate()
    assert not [warning for warning in site.heard.warnings if "report" in warning]
    plant(site, rows.values())

    def written(name):
        done = run(site.config, "report", "--out", tmp_path / name, "--now", iso(site.now))
        assert (done.exit_code, done.stderr) == (0, "")
        return Report(site, tmp_path / name)

    whole = written("whole")
    listed = sum(row[1] is None for row in rows.values())
    assert sorted(whole.urls("all")) == sorted(rows)
    assert sorted(row["url"] for row in whole.csv()) == sorted(SITE + url for url in rows)
    assert sum(whole.totals("section-").values()) + whole.lists["top"]["total"] == listed
    assert sum(whole.totals("reason-").values()) == len(rows) - listed
    crawled = (whole.lists[f"{name}-googlebot"]["total"] for name in ("crawled", "uncrawled"))
    assert sum(crawled) == listed
    markup = Markup(whole.text)
    assert markup.tags.count("script") == 2 and "img" not in markup.tags
    assert markup.lists <= whole.lists.keys() and "\u202e" not in whole.text
    assert not re.search(r'="-?(nan|inf)', whole.text)

    # The same site as if it were too large for the page.
    monkeypatch.setattr(query, "SHEET_ROWS", 20)
    monkeypatch.setattr(export, "ALL_ROWS", 0)
    monkeypatch.setattr(export, "MIN_OWN_ROWS", 60)
    part = written("part")
    assert part.totals("") == whole.totals("") and part.section("todo") == whole.section("todo")
    for name, one in part.lists.items():
        assert set(part.urls(name)) <= set(whole.urls(name))
        if one["total"] and not one["filter"]:
            assert len(part.csv(one["file"])) == one["total"]
        elif one["filter"] == f"lists has {name}":
            named = (name in row["lists"].split() for row in part.csv(one["file"]))
            assert sum(named) == one["total"]
    for file in part.folder.glob("*.csv"):
        for cells in csv.reader(file.read_text(encoding="utf-8").splitlines()):
            assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_long_urls_never_make_the_page_large_nor_crowd_out_a_short_list(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    rows = [(f"/{n % 40}/{'<' * 300}{n}", None, None, n + 5, NOON) for n in range(12_000)]
    plant(site, [*rows, ("/lost", Reason.GONE, None, 1, NOON)])
    run(site.config, "report", "--now", iso(site.now))
    report = Report(site)
    assert report.page.stat().st_size < 5_000_000
    assert report.urls("lost") == ["/lost"] and report.urls("all")[0] == rows[-1][0]
    assert len(report.csv()) == report.lists["all"]["total"] == 12_001
