"""The scoring itself: a fault that it overlooked would pass for a good result."""

import pytest

from tests.truth import report, scores
from tests.truth.product import Feed
from tests.truth.scenario import Result

OLD, NEW = "2024-01-01T00:00:00+00:00", "2025-01-01T00:00:00+00:00"
NEW_SEC = 1_735_689_600


def listing(*listed):
    pages = ["/home", "/a", "/b", "/unvisited"]
    return scores.score_listing(
        listed, pages=pages, visited=pages[:3], private=["/staff"], aliases={"/": "/home"}
    )


def test_forms_and_private_urls_lower_precision_and_absent_pages_recall():
    score = listing("/home", "/a", "/form", "/staff")
    assert (score.wrong, score.missing, score.private) == ({"/form", "/staff"}, {"/b"}, {"/staff"})
    assert (score.precision, score.recall) == (2 / 4, 2 / 3)


def test_a_page_may_be_listed_under_its_other_url_but_not_under_both():
    assert (listing("/", "/a", "/b").wrong, listing("/", "/a", "/b").missing) == (set(), set())
    assert listing("/", "/home").wrong == {"/"}


def test_an_empty_sitemap_scores_nothing():
    assert (listing().precision, listing().recall) == (0, 0)


@pytest.mark.parametrize(
    ("before", "pages", "delta", "has_moved"),
    [
        ({"/a": OLD}, {"/a": OLD}, {}, False),
        ({"/a": OLD}, {"/a": NEW}, {}, True),
        ({"/a": None}, {"/a": NEW}, {}, True),
        ({"/a": OLD}, {"/a": None}, {}, True),
        ({"/a": OLD}, {"/a": OLD}, {"/a": OLD}, True),
        ({}, {"/a": NEW}, {"/a": NEW}, False),
    ],
)
def test_another_lastmod_or_entering_the_delta_is_a_move(before, pages, delta, has_moved):
    assert scores.moved(before, pages, delta, {}) == ({"/a"} if has_moved else set())


@pytest.mark.parametrize(
    ("lastmod", "before", "counts"),
    [
        (NEW, OLD, True),
        (NEW, None, True),
        (NEW, NEW, False),
        (None, OLD, False),
        (OLD, None, False),
        ("2026-01-01T00:00:00+00:00", OLD, False),
    ],
)
def test_only_a_new_lastmod_between_the_edit_and_now_dates_it(lastmod, before, counts):
    assert scores.dates_edit(lastmod, before=before, edited_at=NEW_SEC, now=NEW_SEC + 30) is counts


def test_the_report_counts_a_slow_edit_as_a_miss_and_explains_it():
    edited = {"/quick", "/slow", "/never"}
    step = scores.Step("edits", edited, edited, {"/quick": 20, "/slow": 61})
    step.explanations["/slow"] = "Inspected: yesterday"
    result = Result("wiki", Feed.PIPE, listing("/home", "/a", "/b"), [step])
    assert "| 1 of 3 " in report.summary([result])
    assert report.faults(result).splitlines() == [
        "edits: 2 not in the delta in 60 s",
        "  /never",
        "  /slow",
        "      Inspected: yesterday",
    ]
