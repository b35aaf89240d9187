"""Hints from the log bring a look at once, prove nothing, and get a bounded share of fetches."""

import random

import pytest

from tests.support.logs import DAY, SITE
from tests.support.model_site import ModelSite
from tests.support.origin import Origin, redirect

NOINDEX = '<meta name="robots" content="noindex">'


@pytest.fixture
def site(tmp_path):
    with Origin() as origin:
        yield ModelSite(tmp_path, origin).open()


def test_a_new_size_brings_a_look_and_the_usual_size_none(site):
    site.read(*site.urls)
    site.refresh()
    assert site.origin.asked() == []
    site.rewrite(site.urls[0])
    site.read(*site.urls)
    site.refresh()
    assert site.moved() == [site.urls[0]]


def test_a_new_size_is_no_evidence(site):
    site.visit(site.urls[0], size=99_999)
    site.refresh()
    assert (site.origin.asked(), site.moved()) == ([site.urls[0]], [])


@pytest.mark.parametrize("form", ["/edit.php", None])
def test_a_write_and_then_a_read_bring_a_look(site, form):
    url = site.urls[0]
    site.pages[url]["title"] = site.pages[url]["title"][::-1]  # The size stays.
    site.visit(form or url, status=302, method="POST")
    site.read(url)
    site.refresh()
    assert site.moved() == [url]


def test_false_validators_do_not_hide_a_later_edit(site):
    url = site.urls[0]
    for number in range(12):
        site.visit(url, etag=f'"reader-{number}"')
        site.refresh()
    assert len(site.origin.asked()) == 8
    site.rewrite(url)
    site.now += 3600
    site.visit(url, etag='"edited"')
    site.refresh()
    assert site.moved() == [url]


@pytest.mark.parametrize("by", ["redirect", "canonical"])
def test_a_renamed_page_is_listed_under_its_new_url_only_and_that_is_news(site, by):
    old, new = site.urls[0], site.add("/notes/renamed")
    site.pages[new] = site.pages[old]
    if by == "redirect":
        site.origin.pages[old] = redirect(new)
        site.visit(*[old] * 9, status=301)
        site.read(new)
    else:
        site.pages[old]["head"] = f'<link rel="canonical" href="{new}">'
        site.read(old)
    site.refresh()
    assert site.paths() == sorted([new, *site.urls[1:]])
    assert site.paths("delta") == [new]


def test_a_noindex_that_began_with_an_edit_is_explained_and_the_page_comes_back(site):
    url = site.urls[0]
    site.rewrite(url)
    site.pages[url]["head"] = NOINDEX
    site.read(url)
    site.refresh()
    assert url not in site.paths()
    assert "began with an edit" in site.run("explain", url).stdout
    site.refresh(after=5 * DAY)
    del site.pages[url]["head"]
    site.refresh(after=DAY // 4)
    assert site.moved() == [url]


def test_a_flood_of_false_hints_gets_a_bounded_share(tmp_path):
    with Origin() as origin:
        site = ModelSite(tmp_path, origin, 300).open()
        for size in (50_000, 60_000, 70_000):
            site.visit(*site.urls, size=size)
            site.refresh(after=20)
        assert 100 < len(origin.asked()) < 150


def test_edits_are_found_among_jittering_sizes_with_few_requests(tmp_path):
    # Each page has its own sequence of sizes, so the order of the server's threads can't matter.
    jitter = [random.Random(number) for number in range(1500)]
    with Origin() as origin:
        site = ModelSite(tmp_path, origin, len(jitter))
        site.frame["padding"] = lambda n: f"<!-- {'x' * jitter[n].randrange(30)} -->"
        site.open()
        edited = random.Random(1).sample(site.urls, 40)
        for start in range(0, 40, 10):
            site.rewrite(*edited[start : start + 10])
            site.read(*site.urls)
            assert not site.refresh(after=20).needs_generation
        assert site.moved() == sorted(edited)
        assert len(origin.requests) <= 400


def test_recheck_looks_now_and_explain_says_why_and_when_next(site):
    url = site.urls[0]
    assert "the page gave no credible date at the first fetch" in site.run("explain", url).stdout
    site.rewrite(url)
    said = site.run("recheck", SITE + url, "--now", "2025-03-10T13:00:00Z").stdout
    assert site.moved() == [url]
    assert "2025-03-10 13:00:00 UTC (change observed)" in said
    assert "its own content was found changed" in said
    assert "Next look:" in said


def test_recheck_fetches_no_url_that_is_unknown_or_excluded(site):
    done = site.run("recheck", "/never-seen", "/wp-admin/", "--now", "latest", exit_code=1)
    assert done.stderr.count("was not read now") == 2
    assert not {"/never-seen", "/wp-admin/"} & {*site.origin.asked()}
    assert "on no site" in site.run("recheck", "https://other.example/", exit_code=2).stderr


@pytest.mark.parametrize("selector", ["div >", "p[", "a:nope(", "#a,,#b"])
def test_a_bad_selector_is_a_settings_error(site, selector):
    site.configure(IgnoreSelectors=selector)
    said = site.run("emit", exit_code=2).stderr
    assert "config.ini:" in said
    assert "IgnoreSelectors" in said
