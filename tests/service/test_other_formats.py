"""Text copies, the Atom feed and the stylesheet."""

import os
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import feedparser
import pytest

from emit.publish.bundle import published_files
from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.formats import atom, stylesheet, xml
from emit.publish.formats.sections import Sections
from emit.publish.publisher import publishing
from emit.publish.remote.folder import open_remote
from emit.publish.remote.mirror import pull, push
from emit.tools.install.removal import remove_published
from logpipe.errors import Failure
from logpipe.settings.schema import Site
from logpipe.settings.values import address
from tests.support import browser, sitemaps
from tests.support.clocked import ClockedSite
from tests.support.logs import SITE
from tests.support.project import snapshot
from tests.support.sitemaps import INDEX, NAME

ALL = {"TextSitemap": 1, "AtomFeed": 1, "Stylesheet": 1}
TEXT_COPY, FEED, CSS = f"{NAME}-pages-0001.txt", f"{NAME}-delta.atom", f"{NAME}.css"
EXTENDED = (
    "<url><loc>https://www.example.com/a</loc><lastmod>2025-03-10T12:00:00+00:00</lastmod>"
    "<priority>0.50</priority>"
    '<xhtml:link rel="alternate" hreflang="de" href="https://www.example.com/de/a"/>'
    "<image:image><image:loc>https://www.example.com/a.jpg</image:loc></image:image>"
    "<video:video><video:thumbnail_loc>https://www.example.com/t.jpg</video:thumbnail_loc>"
    "<video:title>A film</video:title></video:video>"
    "<news:news><news:publication><news:name>The Post</news:name></news:publication>"
    "<news:title>A story</news:title></news:news></url>\n"
)


def publish(folder, paths, **settings):
    folder.mkdir(exist_ok=True)
    site = Site(url=address(SITE), **({"text_sitemap": True, "max_urls": 2} | settings))
    entries = [(path, f"<url><loc>{SITE}{path}</loc></url>\n".encode()) for path in paths]
    sections = Sections(site, ignore_case=False)
    with publishing(site, sections, SitemapFolder(folder, NAME), lambda *_: None) as publisher:
        publisher.stage(PartKind.PAGES, entries)
        publisher.commit("")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


def feed_of(site):
    feed = feedparser.parse((site.www / FEED).read_bytes())
    assert (feed.bozo, feed.version) == (False, "atom10")
    assert {"id", "title", "updated", "author"} <= feed.feed.keys()
    return [(entry.link.removeprefix(SITE), entry.updated) for entry in feed.entries]


@pytest.mark.parametrize("compress", [0, 1])
def test_the_formats_are_published_left_untouched_and_switched_off(tmp_path, compress):
    site = ClockedSite(tmp_path, CompressSitemaps=compress, **ALL)
    site.visit("/a&b's", "/z")
    site.generate()
    assert (site.www / TEXT_COPY).read_text() == f"{SITE}/a&b's\n{SITE}/z\n"
    assert feed_of(site) == []
    (part,) = sitemaps.parts(site.www)
    assert sitemaps.index_locs(site.www) == [f"{SITE}/{part.name}"]
    for path in (part, site.www / INDEX):
        assert sitemaps.parse(path).getprevious().attrib == {"type": "text/css", "href": CSS}
    before = snapshot(site.www)
    site.generate(after=100)
    site.refresh()
    assert snapshot(site.www) == before
    sitemaps.assert_schema_valid(site.www)

    site.configure(**dict.fromkeys(ALL, 0))
    site.generate()
    assert contents(site.www).keys() == {INDEX, part.name}
    assert sitemaps.parse(part).getprevious().target == "generator"


def test_refreshes_keep_the_feed_and_the_text_copies_current(tmp_path, monkeypatch):
    monkeypatch.setattr(atom, "_MAX_ENTRIES", 2)
    site = ClockedSite(tmp_path, now=int(time.time()), **ALL)
    site.start("/a.html", "/b.html")
    site.edit("/a.html", after=600)
    edited = ("/a.html", sitemaps.entries(site.www)[f"{SITE}/a.html"]["lastmod"])
    assert feed_of(site) == [edited]
    site.visit("/c&d")
    site.refresh()
    assert feed_of(site) == [("/c&d", datetime.fromtimestamp(site.now, UTC).isoformat()), edited]
    site.visit("/e")
    site.refresh()
    assert [path for path, _ in feed_of(site)] == ["/e", "/c&d"]
    site.visit("/e", status=403)
    site.refresh()
    assert [path for path, _ in feed_of(site)] == ["/c&d", "/a.html"]
    assert (site.www / TEXT_COPY).read_text().split() == list(sitemaps.entries(site.www))
    site.refresh(after=2 * 86400)
    assert feed_of(site) == []


def test_files_of_others_outlast_publishing_and_purging_and_ours_do_not(tmp_path):
    site = ClockedSite(tmp_path, MaxUrlsPerSitemap=1, **ALL)
    theirs = dict.fromkeys((TEXT_COPY, FEED, CSS), b"https://www.example.com/theirs\n")
    for name, content in theirs.items():
        (site.www / name).write_bytes(content)
    site.visit("/a", "/b")
    assert {path.name for path in site.generate().published.left_alone} == theirs.keys()
    copied = {path.name for path in published_files(SitemapFolder(site.www, NAME))}
    assert copied == contents(site.www).keys() - theirs.keys()
    run = site.context()
    remove_published(run.data, run.settings.sites)
    assert contents(site.www) == theirs

    for name in theirs:
        (site.www / name).unlink()
    site.generate()
    assert theirs.keys() < contents(site.www).keys()
    remove_published(run.data, run.settings.sites)
    assert contents(site.www) == {}


@pytest.mark.parametrize("way", ["publish", "pull", "upload"])
@pytest.mark.parametrize("change", [{}, {"compress": True}, {"text_sitemap": False}], ids=str)
def test_no_crash_disowns_a_text_copy(tmp_path, monkeypatch, way, change):
    source, store, www = tmp_path / "source", tmp_path / "store", tmp_path / "www"
    left = [-1]

    def crashing(act):
        def attempt(path, *args, **kwargs):
            if path.parent == www:
                left[0] -= 1
                if left[0] == -1:
                    raise Failure("crash")
            return act(path, *args, **kwargs)

        return attempt

    def bring(paths, **settings):
        if way == "publish":
            return publish(www, paths, **settings)
        shutil.rmtree(source, ignore_errors=True)
        publish(source, paths, **settings)
        with open_remote(str(www if way == "upload" else store), public=way == "upload") as remote:
            push(published_files(SitemapFolder(source, NAME)), remote, "", "m.json")
            if way == "pull":
                pull(remote, "", "m.json", SitemapFolder(www, NAME), lambda *_: None)

    store.mkdir()
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(Path, "replace", crashing(Path.replace))
    monkeypatch.setattr(Path, "unlink", crashing(Path.unlink))
    for step in count():
        www.mkdir()
        bring(["/a", "/b", "/c"], stylesheet=True)
        left[0] = step
        with suppress(Failure):
            bring(["/a", "/aa"], **change)
        has_crashed, left[0] = left[0] < 0, -1
        bring(["/a"])
        assert contents(www).keys() == {INDEX, TEXT_COPY, f"{NAME}-pages-0001.xml"}
        assert (www / TEXT_COPY).read_text() == f"{SITE}/a\n"
        shutil.rmtree(www)
        if not has_crashed:
            break
    assert step > 5


def test_a_stylesheet_with_a_long_name_keeps_parts_within_their_limit(tmp_path):
    paths = [f"/{number}" for number in range(100)]
    settings = {"sitemap_name": "n" * 100, "max_sitemap_mb": 0.001, "max_urls": 100}
    publish(tmp_path, paths, stylesheet=True, help_ssp=True, **settings)
    assert 900 < max(path.stat().st_size for path in sitemaps.parts(tmp_path)) <= 1048


def test_a_browser_shows_every_element_in_light_and_dark(tmp_path):
    extensions = ("image", "video", "news", "hreflang")
    part = xml.part([EXTENDED.encode()], extensions, debug=False, compress=False, stylesheet=CSS)
    (tmp_path / "part.xml").write_bytes(part)
    (tmp_path / CSS).write_bytes(stylesheet.CSS)
    heights = "[...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().height)"
    papers = []
    with browser.chromium() as chromium:
        page = chromium.new_page()
        page.goto((tmp_path / "part.xml").as_uri())
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert min(page.evaluate(heights)) > 10
            papers.append(page.evaluate("getComputedStyle(document.documentElement).background"))
    assert [paper.partition(")")[0] for paper in papers] == ["rgb(255, 255, 255", "rgb(20, 24, 29"]
