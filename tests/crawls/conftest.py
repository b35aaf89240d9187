import pytest

from tests.support.crawlers import write_ranges


@pytest.fixture
def ranges(tmp_path):
    return write_ranges(tmp_path / "ranges")
