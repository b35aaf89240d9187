"""`explain` warns of changed settings only if they could change a decision."""

import pytest

from tests.support.logs import line
from tests.support.project import Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("site"), Aliases="a.example, b.example")
    (project.folder / "priority.txt").write_text("/a 0.5\n")
    (project.folder / "copy.txt").write_text("# A comment\n/a 0.5\n")
    (project.folder / "other.txt").write_text("/a 0.6\n")
    (project.folder / "link").symlink_to("www")
    project.build([line("/a")], MaxInspectionSec=5, WriteToRobots=1)  # as the installer runs it
    return project


@pytest.mark.parametrize(
    ("settings", "warns"),
    [
        ({}, False),
        ({"InspectionsPerSecond": 1, "CompressSitemaps": 1, "PingSearchEngines": 1}, False),
        ({"wwwroot": "www/../link", "Aliases": "b.example, a.example"}, False),
        ({"PriorityFile": "copy.txt"}, False),
        ({"PriorityFile": "other.txt"}, True),
        ({"MinVisits": 2}, True),
    ],
)
def test_only_what_decides_counts(project, monkeypatch, settings, warns):
    monkeypatch.chdir(project.folder)
    assert ("rules differ" in project.run("explain", "/a", **settings).stdout) is warns
