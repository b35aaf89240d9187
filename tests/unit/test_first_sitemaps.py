"""The installer's step that writes the first sitemaps."""

import sys
from types import SimpleNamespace

import pytest

from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import line
from tests.support.project import Project


@pytest.mark.skipif(sys.platform != "linux", reason="the installer imports pwd")
@pytest.mark.parametrize("supply", ["nothing", "visits", "a source"])
def test_emit_runs_only_if_there_is_something_to_list(tmp_path, supply):
    from emit.tools.install.changes import MachineChanges
    from emit.tools.install.flow import _first_sitemaps

    project = Project(tmp_path, **({"UrlList": "urls.txt"} if supply == "a source" else {}))
    if supply == "visits":
        project.ingest([line("/a")])
    said, ran = [], []
    job = SimpleNamespace(
        plan=SimpleNamespace(data=project.data, settings=load_settings(Options(project.config))),
        changes=MachineChanges(said.append, dry_run=False),
        run=lambda *words: ran.append(words),
    )
    _first_sitemaps(job)
    assert bool(ran) == (supply != "nothing")
    assert ("The first sitemap follows the first visits" in said[0]) == (supply == "nothing")
