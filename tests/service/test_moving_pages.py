"""While pages move between parts, the index leads to each of them once, whenever a kill comes."""

import os
import shutil
from pathlib import Path

import pytest

from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.formats.sections import Sections
from emit.publish.publisher import publishing
from logpipe.settings.schema import Site
from logpipe.settings.values import site_address
from tests.support import sitemaps
from tests.support.clocked import ClockedSite
from tests.support.logs import SITE
from tests.support.sitemaps import INDEX, NAME, NAMESPACE

FULL = [f"/{folder}/{number}" for folder in "abc" for number in (2, 4, 6, 8)]
MORE = sorted([*FULL, "/a/3", "/b/3", "/c/3"])
# The pages and settings before and after. A part holds four pages.
CHANGES = {
    "every part splits": (FULL, {}, MORE, {}),
    "one splits and one empties": (FULL, {}, ["/a/1", *FULL[:4], *FULL[8:]], {}),
    "the limit falls": (FULL, {}, FULL, {"max_urls": 1}),
    "ranges move": (FULL, {}, ["/0", *FULL[1:4], *FULL[5:], "/d"], {}),
    "compression begins": (FULL, {}, MORE, {"compress": True}),
    "sections merge": (FULL, {"sections": ("/a/", "/b/")}, MORE, {}),
    "a section begins": (FULL, {}, MORE, {"sections": ("/b/",)}),
}


def publish(www, pages, **settings):
    www.mkdir(exist_ok=True)
    site = Site(url=site_address(SITE), **{"text_sitemap": True, "max_urls": 4} | settings)
    sections = Sections(site, ignore_case=False)
    with publishing(site, sections, SitemapFolder(www, NAME), lambda *_: None) as publisher:
        for name in sections.names:
            own = (url for url in pages if sections.name_for(url) == name)
            entries = ((url, f"<url><loc>{SITE}{url}</loc></url>\n".encode()) for url in own)
            publisher.stage(PartKind.PAGES, entries, name)
        publisher.commit("")


def part_names(www):
    return [loc.rpartition("/")[2] for loc in sitemaps.index_locs(www) if "-pages-" in loc]


def reachable(www):
    parts = (sitemaps.parse(www / name) for name in part_names(www))
    locs = (loc.text for part in parts for loc in part.iter(f"{NAMESPACE}loc"))
    return sorted(loc.removeprefix(SITE) for loc in locs)


def states_left_by_kills(www, act):
    """Run `act`, and return a copy of the folder from before each rename and unlink in it."""
    states = []

    def copying(change):
        def copy_first(path, *args, **kwargs):
            if path.parent == www:
                states.append(shutil.copytree(www, www.with_name(f"killed-{len(states)}")))
            return change(path, *args, **kwargs)

        return copy_first

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "unlink", copying(Path.unlink))
        act()
    assert states
    return states


@pytest.fixture(autouse=True)
def without_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.mark.parametrize("change", CHANGES)
def test_no_kill_loses_or_repeats_a_page_and_the_next_run_cleans_up(tmp_path, change):
    before, old_settings, after, settings = CHANGES[change]
    www = tmp_path / "www"
    publish(www, before, **old_settings)
    for state in [*states_left_by_kills(www, lambda: publish(www, after, **settings)), www]:
        found = reachable(state)
        assert set(before) & set(after) <= set(found)
        assert len(set(found)) == len(found)
        publish(state, after, **settings)
        assert reachable(state) == after
        texts = (f"{name.partition('.')[0]}.txt" for name in part_names(state))
        assert {path.name for path in state.iterdir()} == {INDEX, *part_names(state), *texts}


def test_split_parts_keep_their_numbers_and_new_ones_take_the_next(tmp_path):
    publish(tmp_path, FULL)
    publish(tmp_path, MORE)
    firsts = {part.number: part.first_url for part in SitemapFolder(tmp_path, NAME).ours}
    assert firsts == {1: "/a/2", 2: "/b/2", 3: "/c/2", 4: "/a/6", 5: "/b/6", 6: "/c/6"}


def test_no_copy_is_made_while_every_page_stays_in_its_part(tmp_path):
    www = tmp_path / "www"
    publish(www, FULL)
    names = part_names(www)
    states = states_left_by_kills(www, lambda: publish(www, FULL[1::2]))
    assert all(part_names(state) == names for state in states)


def test_a_deleted_part_returns_under_the_index_that_still_names_it(tmp_path):
    publish(tmp_path, FULL[:6])
    names = part_names(tmp_path)
    (tmp_path / names[1]).unlink()
    publish(tmp_path, FULL[:6])
    assert (part_names(tmp_path), reachable(tmp_path)) == (names, FULL[:6])


@pytest.mark.parametrize("step", ["generate", "refresh"])
def test_a_site_whose_full_parts_split_keeps_all_its_pages(tmp_path, step):
    site = ClockedSite(tmp_path, MaxUrlsPerSitemap=4)
    site.visit(*FULL)
    site.generate()
    site.visit(*MORE)
    for state in states_left_by_kills(site.www, getattr(site, step)):
        assert reachable(state) in (FULL, MORE)
    assert reachable(site.www) == MORE
