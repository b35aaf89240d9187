"""Pages that keep much in memory are judged in smaller batches, and none is skipped."""

import pytest

from emit.inspect.edit_check import EditChecker
from emit.inspect.origin import CONCURRENCY
from tests.support.inspected import Inspected
from tests.support.origin import Origin, html, page

NAMES = [letter * 3 for letter in "abcdefghijklmnop"]


@pytest.mark.parametrize("is_served", [True, False])
def test_a_batch_ends_when_its_pages_fill_the_room(tmp_path, monkeypatch, is_served):
    batches, check = [], EditChecker.check

    def noting(self, fetches):
        batches.append([fetch.url for fetch in fetches])
        check(self, fetches)

    monkeypatch.setattr(EditChecker, "check", noting)
    monkeypatch.setattr("emit.inspect.rounds.batch_bytes", lambda _cap_mb: 1)
    texts = {f"/{name}.html": f"All about {name}" for name in NAMES}
    (static := tmp_path / "static").mkdir()
    for url, text in texts.items():
        (static / url[1:]).write_text(html(text))
    with Origin({url: page(text) for url, text in texts.items()}) as origin:
        settings = {} if is_served else {"Origin": "", "wwwhost": static}
        Inspected(tmp_path, origin, **settings).generate(texts)
    assert max(map(len, batches)) <= (CONCURRENCY if is_served else 1)
    assert sorted(url for batch in batches for url in batch if url != "/") == [*texts]
