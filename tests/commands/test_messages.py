"""A wrong setting or a missing file gets one message, and no traceback."""

import pytest

from tests.support.commands import traffic_sitemap
from tests.support.logs import line
from tests.support.project import Project

MISTAKES = {
    "config.ini": (
        "SiteUrl=https://www.example.com\n\nVisitTimeoutSec=30d\n",
        "config.ini:3: VisitTimeoutSec is '30d'",
    ),
    "normalization.txt": ("id\n?page=2\n", "normalization.txt:2: '?page=2'"),
    "disallow.txt": ("# private\n/drafts/\n", "disallow.txt:2: '/drafts/'"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_in_a_file_is_named_with_its_line(tmp_path, name):
    project = Project(tmp_path)
    text, expected = MISTAKES[name]
    (tmp_path / name).write_text(text)
    done = project.build([line("/")], exit_code=2)
    (message,) = done.stderr.splitlines()
    assert expected in message
    assert not project.data.exists()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["ingest", "missing.log"], "missing.log"),
        (["emit", "--config", "missing.ini"], "missing.ini"),
        (["emit", "--now", "yesterday"], "--now is 'yesterday'"),
        (["validate", "missing.xml"], "missing.xml"),
    ],
)
def test_a_mistake_on_the_command_line_gets_one_message(tmp_path, words, expected):
    done = traffic_sitemap(*words, cwd=Project(tmp_path).folder)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert expected in message


def test_an_unknown_name_gets_a_warning_with_the_nearest(tmp_path):
    (warning,) = Project(tmp_path, VisitTimeout=5).ingest([line("/")]).stderr.splitlines()
    assert "config.ini:5: VisitTimeout " in warning
    assert "VisitTimeoutSec" in warning


def test_validate_fails_on_a_bad_file(tmp_path):
    (tmp_path / "sitemap.xml").write_text("<html/>")
    done = traffic_sitemap("validate", tmp_path / "sitemap.xml")
    assert done.returncode == 1
    assert "not a sitemap" in done.stderr
