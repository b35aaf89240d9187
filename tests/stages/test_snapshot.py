"""Reading a catalog while the emitter replaces its files."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event
from types import SimpleNamespace

import pytest

from emit.core.workspace import side_workspace
from emit.inspect.record import PageRecord
from emit.run.health.site import damaged_files
from emit.store import snapshot
from emit.store.catalog import Catalog, catalog_to_read
from emit.store.damage import is_readable
from emit.store.pages import journaling, read_inspected

OLD, NEW = (3000, "/3000/0"), (5000, "/5000/0")


@pytest.fixture(params=["small", "linked", "held open", "copied"])
def live(request, tmp_path, monkeypatch):
    """The emitter's catalog, for each way in which a snapshot may keep its files."""

    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    if request.param != "small":
        monkeypatch.setattr(snapshot, "_MIN_SHARED_BYTES", 0)
    if request.param in ("held open", "copied"):
        monkeypatch.setattr(snapshot, "os", SimpleNamespace(link=refuse))
    if request.param == "copied":
        monkeypatch.setattr(snapshot, "sys", SimpleNamespace(platform="win32"))
    (tmp_path / "site").mkdir()
    return Catalog(tmp_path / "site")


@pytest.fixture
def save(work, live):
    files = {
        (size, first): work.parquet(f"SELECT '/{size}/' || range AS url FROM range({size})")
        for size, first in (OLD, NEW)
    }

    def save(version, table):
        live.save_table(shutil.copy(files[version], live.folder / ".draft"), table)

    save(OLD, live.urls)
    return save


def version_in(work, live):
    rows = catalog_to_read(work, live.folder).latest_rows(work)
    return work.rows(f"SELECT count(*), min(url) FROM {rows}")[0]


def test_a_reader_keeps_what_it_first_saw(work, live, save):
    save(OLD, live.recent)
    live.update(generated_at=1)
    with journaling(live) as append:
        append(PageRecord("/early"))
        catalog_to_read(work, live.folder)
        append(PageRecord("/late"))
    for file in (live.recent, live.journal):
        file.unlink()
    save(NEW, live.urls)
    save(NEW, live.refused)
    live.update(generated_at=2)
    seen = catalog_to_read(work, live.folder)
    assert (version_in(work, live), seen.state.generated_at) == (OLD, 1)
    assert work.rows(f"SELECT url FROM {read_inspected(work, seen)}") == [("/early",)]


def test_a_generation_during_a_snapshot_is_seen_whole(work, live, save, monkeypatch):
    share, pending = snapshot._share, [NEW]

    def generate_midway(file, *rest):
        if file == live.inspections and pending:
            save(pending.pop(), live.urls)
            live.update(generated_at=2)
        return share(file, *rest)

    monkeypatch.setattr(snapshot, "_share", generate_midway)
    assert version_in(work, live) == NEW
    assert catalog_to_read(work, live.folder).state.generated_at == 2


def test_no_query_fails_or_mixes_versions_under_a_busy_writer(work, live, save):
    done, seen = Event(), set()

    def write():
        for version in cycle([NEW, OLD]):
            if done.wait(0.001):
                return
            save(version, live.urls)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for _ in range(20):
                with side_workspace(work.settings) as reader:
                    seen.add(version_in(reader, live))
        finally:
            done.set()
        writer.result()
    assert seen <= {OLD, NEW}


def test_damage_is_reported_at_the_real_path(work, live):
    live.urls.write_bytes(b"torn")
    assert damaged_files(work, catalog_to_read(work, live.folder)) == [str(live.urls)]


def test_an_error_that_cannot_be_decoded_is_damage(work, monkeypatch):
    table = work.parquet("SELECT 1")
    monkeypatch.setattr(work, "value", lambda _: b"\xff".decode())
    assert not is_readable(work, table)
