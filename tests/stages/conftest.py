import pytest

from emit.core.workspace import side_workspace
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import SITE


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "config.ini").write_text(f"SiteUrl={SITE}\n")
    return load_settings(Options(config=tmp_path / "config.ini"))


@pytest.fixture
def site(settings):
    return settings.sites[0]


@pytest.fixture
def work(settings):
    with side_workspace(settings) as work:
        yield work
