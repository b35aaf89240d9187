"""Sections give folders their own pages parts."""

import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.publish.bundle import is_published_name, published_files
from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.formats.sections import Sections
from emit.publish.publisher import publishing
from emit.publish.remote.folder import open_remote
from emit.publish.remote.mirror import pull, push
from emit.tools.install.removal import remove_published
from logpipe.errors import Failure
from logpipe.settings.schema import Site
from logpipe.settings.sections import section_paths
from logpipe.settings.values import site_address
from tests.support import sitemaps
from tests.support.clocked import ClockedSite
from tests.support.logs import SITE, line
from tests.support.project import Project, snapshot
from tests.support.sitemaps import INDEX, NAME, NAMESPACE
from tests.unit.test_formats import IIS, iis

PAGES = ["/a", "/blog/a", "/blog/b", "/blog/c", "/m", "/shop/a", "/shop/b", "/z"]
DATABASE = duckdb.connect(config={"threads": 1})


def listed(www) -> dict[str, list[str]]:
    """What a crawler finds through the index: each pages part's paths, by its short name."""
    names = (loc.rpartition("/")[2] for loc in sitemaps.index_locs(www) if "-pages-" in loc)
    return {
        name.removeprefix(f"{NAME}-pages-").partition(".")[0]: [
            loc.text.removeprefix(SITE)
            for loc in sitemaps.parse(www / name).iter(f"{NAMESPACE}loc")
        ]
        for name in names
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


def publish(folder, typed, **settings):
    folder.mkdir(exist_ok=True)
    given = {"text_sitemap": True, "max_urls": 3, "sections": tuple(typed.split())} | settings
    site = Site(url=site_address(SITE), **given)
    sections, files = Sections(site, ignore_case=False), SitemapFolder(folder, site.sitemap_name)
    with publishing(site, sections, files, lambda *_: None) as publisher:
        for name in sections.names:
            own = (url for url in PAGES if sections.name_for(url) == name)
            entries = ((url, f"<url><loc>{SITE}{url}</loc></url>\n".encode()) for url in own)
            publisher.stage(PartKind.PAGES, entries, name)
        publisher.commit("")


@pytest.mark.parametrize("more", [{}, {"CompressSitemaps": 1, "Extensions": "image"}], ids=str)
def test_each_page_is_in_the_part_of_its_longest_section(tmp_path, more):
    typed = f"blog, /docs/* {SITE}/docs/api /docs-api/ /café/ /блог/ /empty/"
    project = Project(tmp_path, Sections=typed, TextSitemap=1, **more)
    expected = {
        "0001": ["/", "/Blog/x", "/blogroll"],
        "blog-0001": ["/blog", "/blog/a"],
        "docs-0001": ["/docs/a", "/docs/z"],
        "docs--api-0001": ["/docs/api/a"],
        "docs-api-0001": ["/docs-api/a"],
        "cafe-558de321-0001": ["/caf%C3%A9/a"],
        "44a019ac-0001": ["/%D0%B1%D0%BB%D0%BE%D0%B3/a"],
    }
    done = project.build(line(url) for urls in expected.values() for url in urls)
    assert listed(project.www) == expected
    assert re.findall(r"The section (\S+) has no listed page", done.stdout) == ["/empty/"]
    assert b"empty" not in (project.www / INDEX).read_bytes()
    sitemaps.assert_schema_valid(project.www)
    assert (project.www / f"{NAME}-pages-docs--api-0001.txt").read_text() == f"{SITE}/docs/api/a\n"
    for url, part in (("/docs/z", "docs-0001"), ("/blogroll", "0001")):
        assert f"{NAME}-pages-{part}.xml" in project.run("explain", url).stdout
    before = snapshot(project.www)
    project.emit()
    assert snapshot(project.www) == before


def test_case_does_not_matter_on_iis(tmp_path):
    project = Project(tmp_path, Sections="/Blog/ /BLOG/")
    project.build([IIS, iis("/blog/a"), iis("/BLOG/b"), iis("/c")])
    assert listed(project.www) == {"0001": ["/c"], "blog-0001": ["/BLOG/b", "/blog/a"]}


@pytest.mark.parametrize(
    "typed", ["blog", "/project/blog", f"{SITE}/project/blog/", "www.example.com/project/blog"]
)
def test_below_a_path_a_section_may_be_written_with_it_or_without(typed):
    site = Site(url=site_address(f"{SITE}/project/"))
    paths = section_paths([typed], site)
    sections = Sections(Site(url=site.url, sections=paths), ignore_case=False)
    assert sections.paths == {"blog": "/project/blog/"}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("/", "the whole site"),
        ("https://other.example/blog/", "outside"),
        ("/blog/;/shop/", "not a folder"),
        ("/*/blog/", "not a folder"),
        ("/blog/index.html", "a page"),
    ],
)
def test_what_is_no_folder_of_the_site_is_refused_with_its_line(tmp_path, typed, cause):
    done = Project(tmp_path, Sections=f"/shop/ {typed}").run("emit", exit_code=2)
    assert f"config.ini:5: Sections has '{typed}'" in done.stderr
    assert cause in done.stderr


FOLDERS = st.lists(
    st.sampled_from(["a", "A", "b", "a-b", "a--b", "a_b", "a.b", "%C3%A9", "'", "2024", "x" * 70]),
    min_size=1,
    max_size=2,
).map(lambda names: f"/{'/'.join(names)}/")


@given(st.sets(FOLDERS, max_size=5), st.lists(FOLDERS, max_size=3), st.booleans())
def test_names_are_distinct_and_sql_agrees_with_python(paths, others, ignore_case):
    sections = Sections(Site(url=site_address(SITE), sections=(*paths,)), ignore_case=ignore_case)
    assert len(sections.paths) == len({path.lower() if ignore_case else path for path in paths})
    assert all(is_published_name(f"s-pages-{name}-0001.txt", "s") for name in sections.paths)
    urls = [p[:-1] + end for p in (*paths, *others, "/c/") for end in ("", "/", "/x", "?q=/", "x")]
    for name in sections.names:
        query = f"SELECT url FROM unnest(?) AS urls(url) WHERE {sections.where(name)}"
        found = {url for (url,) in DATABASE.execute(query, [urls]).fetchall()}
        assert found == {url for url in urls if sections.name_for(url) == name}


def test_the_service_follows_the_setting_and_leaves_no_trace_of_it(tmp_path):
    site = ClockedSite(tmp_path, TextSitemap=1)
    site.visit(*PAGES)
    site.generate()
    before = contents(site.www)
    site.configure(Sections="/blog/")
    assert site.refresh().needs_generation
    site.generate()
    assert listed(site.www).keys() == {"0001", "blog-0001"}
    site.configure(Sections="")
    assert site.refresh().needs_generation
    site.generate()
    assert contents(site.www) == before


def test_a_refresh_rewrites_only_the_owner_and_puts_back_what_a_deploy_removed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("emit.run.news._SMALL_SITE_URLS", 3)
    site = ClockedSite(tmp_path, Sections="/blog/ /shop/", MaxUrlsPerSitemap=2, TextSitemap=1)
    site.visit(*PAGES)
    site.generate()
    before = snapshot(site.www)
    site.visit("/blog/b", status=403)
    site.refresh()
    after = snapshot(site.www)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed == {f"{NAME}-pages-blog-0001.{end}" for end in ("xml", "txt")}
    assert listed(site.www)["blog-0001"] == ["/blog/a"]

    (site.www / f"{NAME}-pages-shop-0001.xml").unlink()
    site.refresh()
    assert listed(site.www)["shop-0001"] == ["/shop/a", "/shop/b"]
    run = site.context()
    remove_published(run.data, run.settings.sites)
    assert contents(site.www) == {}


@pytest.mark.parametrize(
    ("old", "new"), [("", "/blog/"), ("/blog/ /shop/", ""), ("/blog/", "/shop/")]
)
def test_no_crash_while_sections_change_loses_or_repeats_a_page(tmp_path, monkeypatch, old, new):
    www, left = tmp_path / "www", [-1]

    def crashing(act):
        def attempt(path, *args, **kwargs):
            left[0] -= 1
            if left[0] == -1:
                raise Failure("crash")
            return act(path, *args, **kwargs)

        return attempt

    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(Path, "replace", crashing(Path.replace))
    monkeypatch.setattr(Path, "unlink", crashing(Path.unlink))
    for step in count():
        publish(www, old)
        left[0] = step
        with suppress(Failure):
            publish(www, new)
        has_crashed, left[0] = left[0] < 0, -1
        assert sorted(url for urls in listed(www).values() for url in urls) == PAGES
        publish(www, new)
        parts = {f"{NAME}-pages-{part}.{end}" for part in listed(www) for end in ("xml", "txt")}
        assert contents(www).keys() == {INDEX, *parts}
        shutil.rmtree(www)
        if not has_crashed:
            break
    assert step > 10


@pytest.mark.parametrize("way", ["pull", "upload"])
def test_copies_follow_the_sections(tmp_path, way):
    source, store, www = tmp_path / "source", tmp_path / "store", tmp_path / "www"
    target = www if way == "upload" else store
    target.mkdir()
    for typed in ("", "/blog/ /shop/", "/shop/", ""):
        publish(source, typed)
        with open_remote(str(target), public=way == "upload") as remote:
            push(published_files(SitemapFolder(source, NAME)), remote, "", "m.json")
            if way == "pull":
                pull(remote, "", "m.json", SitemapFolder(www, NAME), lambda *_: None)
        assert contents(www) == contents(source)


def test_the_parts_of_a_site_with_a_similar_name_are_not_taken_for_sections(tmp_path):
    source, www = tmp_path / "source", tmp_path / "www"
    www.mkdir()
    for name in (f"{NAME}-pages", NAME):
        publish(source, "", sitemap_name=name)
        with open_remote(str(www), public=True) as remote:
            push(published_files(SitemapFolder(source, name)), remote, "", f"{name}-manifest.json")
    assert f"{NAME}-pages-pages-0001.xml" in contents(www)
    assert contents(www) == contents(source)
