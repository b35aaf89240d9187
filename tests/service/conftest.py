import pytest

from tests.support.clocked import ClockedSite
from tests.support.engines import Engines


@pytest.fixture
def engines(tmp_path):
    with Engines(tmp_path / "www") as server:
        yield server
    assert not server.broken_rules


@pytest.fixture
def site(tmp_path, engines):
    return ClockedSite(tmp_path, PingSearchEngines=1, IndexNowEndpoint=f"{engines.url}/indexnow")
