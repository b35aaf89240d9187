"""priority = visits / (2 * the mean visits of listed URLs), from 0.01 to 1.00."""

from tests.support.logs import DAY, GOOGLEBOT, NOON, line
from tests.support.project import Project


def test_crawlers_add_popularity_only_when_told_to(tmp_path):
    project = Project(tmp_path)
    people = [line("/a")] * 3 + [line("/a?x=1"), line("/b"), line("/b", 304)]
    uncounted = [line("/cart/")] * 9 + [line("/b", 500), line("/b", at=NOON - 31 * DAY)]
    project.build(people + uncounted + [line("/c", agent=GOOGLEBOT)] * 6)
    assert project.priorities() == {"/a": "1.00", "/b": "0.50", "/c": "0.01"}
    project.emit(CountCrawlers=1)
    assert project.priorities() == {"/a": "0.50", "/b": "0.25", "/c": "0.75"}


def test_crawlers_count_on_a_site_with_no_other_visitors(tmp_path):
    project = Project(tmp_path)
    project.build(line(url, agent=GOOGLEBOT) for url in ["/a", "/a", "/a", "/b"])
    assert project.priorities() == {"/a": "0.75", "/b": "0.25"}


def test_a_skewed_site_has_no_priority_above_one_and_none_of_zero(tmp_path):
    project = Project(tmp_path)
    rare = [f"/page-{n}" for n in range(60)]
    project.build([line("/")] * 10_000 + [line("/known")] * 10 + list(map(line, rare)))
    assert project.priorities() == {"/": "1.00", "/known": "0.03"} | dict.fromkeys(rare, "0.01")
