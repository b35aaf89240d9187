"""A sealed segment is parsed once, and its cached rows never outlive or contradict it."""

import pytest

from emit.job import locked_workspace
from emit.traffic import cache as ring_cache
from emit.traffic.maintenance import maintain_ring
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY

OLD, NEW = ["/a", "/b"], ["/c"]


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(ring_cache, "MIN_CACHED_BYTES", 0)
    site = ClockedSite(tmp_path, MaxLossPercent=100)
    site.visit(*OLD)
    site.generate()
    return site


def cached(site):
    return {path: path.stat().st_mtime_ns for path in (site.data / "ring-cache").iterdir()}


def test_only_a_new_segment_is_parsed(site):
    before = cached(site)
    site.visit(*NEW)
    site.generate()
    assert site.paths() == OLD + NEW
    assert before.items() < cached(site).items()


def test_a_cached_file_with_one_wrong_letter_is_made_again(site):
    (file,) = cached(site)
    assert b"/b" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"/b", b"/x"))
    site.generate()
    assert (site.paths(), site.heard.warnings) == (OLD, [])


@pytest.mark.parametrize("is_damaged", [False, True])
def test_what_the_ring_loses_leaves_the_cache_too(site, is_damaged):
    (segment,), (file,) = (site.data / "ring").glob("*.seg"), cached(site)
    if is_damaged:
        segment.write_bytes(segment.read_bytes()[:40])
    else:
        segment.unlink()
    site.visit(*NEW)
    site.generate()
    assert site.paths() == NEW
    assert file not in cached(site)
    assert any("damaged" in warning for warning in site.heard.warnings) == is_damaged


def test_no_cache_is_kept_on_a_disk_that_is_nearly_full(site, monkeypatch):
    monkeypatch.setattr(ring_cache, "spare_bytes", lambda *_: 100)
    site.generate()
    assert site.paths() == OLD
    assert not cached(site)


def test_a_cache_that_is_a_link_costs_its_target_no_file(site):
    elsewhere = (site.data / "ring-cache").rename(site.folder / "elsewhere")
    (site.data / "ring-cache").symlink_to(elsewhere)
    (elsewhere / "notes.parquet").write_text("someone else's")
    site.generate()
    assert site.paths() == OLD
    assert (elsewhere / "notes.parquet").exists()


def test_a_few_more_visits_do_not_have_a_large_segment_rewritten(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit(*(f"/{n * 0x9E3779B1 % 2**32}" for n in range(30_000)))
    (large,) = (site.data / "ring").glob("*.seg")
    for letter in "abcd":
        site.visit(f"/{letter}")
    with locked_workspace(run := site.context()) as work:
        maintain_ring(run, work, site.now + DAY)
    assert large.exists()
    assert len(list(large.parent.glob("*.seg"))) == 2
