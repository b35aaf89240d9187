import pytest

from tests.support.engines import Engines
from tests.support.origin import Origin
from tests.support.troubled_site import TroubledSite


@pytest.fixture
def make_site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("emit.inspect.dispatch._FIRST_PAUSE_SEC", 0.001)
    with Origin() as origin, Engines(tmp_path / "www") as engines:
        yield lambda *args, **settings: TroubledSite(tmp_path, origin, engines, *args, **settings)
