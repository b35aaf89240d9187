import pytest

from tests.support.inspected import Inspected
from tests.support.origin import Origin


@pytest.fixture
def serve(tmp_path):
    """Make a site from its pages, and a function that answers all other requests."""
    with Origin() as origin:

        def make(pages=(), fallback=None, **settings):
            origin.pages |= dict(pages)
            origin.fallback = fallback or origin.fallback
            return Inspected(tmp_path, origin, **settings)

        yield make
