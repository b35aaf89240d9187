"""A run with nothing to publish names the cause and the remedy, and changes nothing."""

import pytest

from tests.support import sitemaps
from tests.support.logs import DAY, NOON, iso, line, tagged
from tests.support.project import Project, snapshot

CAUSES = {
    "wrong host": ([tagged("/", host="other.example")], ["other.example", "SiteUrl", "Aliases"]),
    "unknown format": (["first odd line", "second"], ["LogFormat", "first odd line"]),
    "old visits": ([line("/", at=NOON - 90 * DAY)], ["too old", "--now latest"]),
    "only assets": ([line("/style.css")], ["asset"]),
    "only redirects": ([line("/", 301)], ["redirect"]),
    "empty log": ([], ["empty"]),
}


@pytest.mark.parametrize(("lines", "words"), CAUSES.values(), ids=CAUSES)
def test_an_empty_result_says_why_and_writes_no_file(tmp_path, lines, words):
    project = Project(tmp_path)
    done = project.build(lines, now=iso(NOON), exit_code=1)
    assert [word for word in words if word not in done.stderr] == []
    assert snapshot(project.www) == {}


def test_the_old_sitemap_outlasts_a_quiet_day_and_a_log_of_assets(tmp_path):
    project = Project(tmp_path)
    project.build([line("/a")])
    project.emit(now=iso(NOON + 2 * DAY))
    (part,) = sitemaps.parts(project.www)
    published = snapshot(project.www)
    assert set(published) == {sitemaps.INDEX, part.name}
    assert [loc.rpartition("/")[2] for loc in sitemaps.index_locs(project.www)] == [part.name]
    project.build([line("/style.css")], DataDir=tmp_path / "another", exit_code=1)
    assert snapshot(project.www) == published
    assert project.paths() == ["/a"]
