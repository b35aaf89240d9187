"""Whenever a kill or a reader comes, the catalog holds the old state or the new one, whole."""

import json
import os
import shutil
import time
from contextlib import contextmanager

import pytest

from emit.core.workspace import side_workspace
from emit.store.catalog import Catalog, Table
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from emit.store.state import History
from tests.support.clocked import ClockedSite
from tests.support.in_process import traffic_sitemap
from tests.support.logs import DAY, HOST, NOON, SITE, iso
from tests.support.needs import CHECKOUT
from tests.support.origin import page, reply

SAMPLES = CHECKOUT / "tests" / "samples"


@contextmanager
def at_every_write(monkeypatch, check):
    """Call `check` before each rename, removal and statement that writes, and at the end."""
    busy = []

    def checked(write):
        def wrapper(*arguments, **options):
            if not busy:
                busy.append(True)
                check()
                busy.clear()
            return write(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for owner, name in ((os, "replace"), (os, "rename"), (os, "unlink"), (Catalog, "write")):
            patch.setattr(owner, name, checked(getattr(owner, name)))
        yield
    check()


def committed(folder) -> tuple:
    """All that an update commits. Reading a table's bytes shows that its file is there."""
    catalog = read_catalog(folder)
    assert catalog.damage == []
    tables = (catalog.file(table) for table in (Table.URLS, Table.RECENT, Table.CHANGES))
    rows = [file and file.read_bytes() for file in tables]
    told = Outbox(catalog).queued()
    return rows, told, catalog.last, catalog.manifest.files, catalog.get(History)


@pytest.mark.parametrize("step", ["generate", "refresh"])
def test_an_update_is_committed_at_one_moment(make_site, monkeypatch, step):
    site = make_site().open()
    site.engines.shutdown()  # So that the queue stays.
    site.engines.server_close()
    site.rewrite(site.urls[0])
    site.read(site.urls[0], site.add("/new"))
    folder, states = site.catalog().folder, []

    def check():
        if (state := committed(folder)) not in states:
            states.append(state)

    with at_every_write(monkeypatch, check):
        getattr(site, step)()
    old, new = states
    assert (old[1], sorted(new[1])) == ([], sorted([site.urls[0], "/new"]))


def content(site) -> tuple:
    catalog = site.catalog()
    with side_workspace(site.context().settings) as work:
        rows = (catalog.current_rows(work), read_inspections(work, catalog))
        tables = [work.rows(f"FROM {one} ORDER BY url") for one in rows]
    outbox, documents = Outbox(catalog), catalog.sql("SELECT * FROM documents ORDER BY key")
    return tables, outbox.queued(), outbox.targets(), documents.fetchall(), catalog.damage


@pytest.mark.parametrize("sample", ["catalog-v1", "catalog-v1-amended", "hold-site/data"])
def test_a_kill_during_the_migration_loses_nothing(tmp_path, monkeypatch, sample):
    site = ClockedSite(tmp_path)
    shutil.copytree(SAMPLES / sample, site.data)
    folder, expected, kills = site.data / "catalog" / HOST, content(site), []
    old_files = {file.name: file.read_bytes() for file in folder.iterdir()}

    def kill():
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if files not in kills:
            kills.append(files)

    with at_every_write(monkeypatch, kill), site.open_catalog():
        pass
    assert len(kills) > 3
    for files in kills:
        # The release that wrote it can go on, or else it sees a later version and changes nothing.
        assert files.items() >= old_files.items() or json.loads(files["state.json"])["version"] == 2
        shutil.rmtree(folder)
        folder.mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        with site.open_catalog():
            assert content(site) == expected
    assert {file.suffix for file in folder.iterdir() if file.name != "state.json"} == {
        ".parquet",
        ".sqlite",
    }


def test_the_rows_of_incremental_generations_are_migrated(tmp_path):
    site = ClockedSite(tmp_path, now=NOON + 60)
    shutil.copytree(SAMPLES / "catalog-v1-amended", site.data)
    assert "left out: 404 or 410" in site.run("explain", "/page-a").stdout
    with site.open_catalog() as catalog, side_workspace(site.context().settings) as work:
        generated, current = (
            {url for (url,) in work.rows(f"SELECT url FROM {rows} WHERE reason IS NULL")}
            for rows in (catalog.generated_rows(work), catalog.current_rows(work))
        )
    assert generated == {"/amended", *(f"/page-{letter}" for letter in "bcdefgh")}
    assert current == {*generated, "/recent"}


def test_a_version_2_catalog_opens_whole(make_site):
    site = make_site(4)
    shutil.copytree(SAMPLES / "catalog-v2", site.data)
    site.origin.pages, site.origin.fallback = {}, reply(503, retry_after="60")
    site.visit(*site.urls, "/new")
    site.generate(after=3600)
    assert site.paths() == sorted([*site.urls, "/new"])
    assert site.moved() == sorted([site.urls[0], "/new"])
    assert site.announced() == site.moved()
    assert len(site.catalog().get(History).generations) == 3


def test_a_reader_keeps_what_it_first_saw_and_replaced_files_go_later(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    reader = site.catalog()
    site.start("/b.html")
    with side_workspace(site.context().settings) as work:
        assert work.rows(f"SELECT url FROM {reader.current_rows(work)}") == [("/a.html",)]
    for file in reader.folder.iterdir():
        os.utime(file, (time.time() - 600,) * 2)
    site.refresh()
    assert set(reader.folder.glob("*.parquet")) == set(site.catalog().files().values())


def test_the_records_of_a_crawler_trap_go_with_their_urls(make_site):
    site = make_site().open()
    edited, *others = site.urls
    site.rewrite(edited)
    trap = [f"/calendar/{letter}" for letter in "abcdefgh"]
    site.origin.pages |= {url: page(f"<h1>Events</h1><p>None on day {url}</p>") for url in trap}
    site.visit(*trap)
    site.generate()
    lastmod = site.lastmods()[edited]
    for _ in range(2):
        site.now += 20 * DAY
        site.read(*others)
        site.generate()
    with side_workspace(site.context().settings) as work:
        kept = work.rows(f"SELECT url FROM {read_inspections(work, site.catalog())}")
    assert sorted(url for (url,) in kept) == sorted(site.urls)
    site.read(edited)
    site.generate()
    assert site.lastmods()[edited] == lastmod is not None


@pytest.mark.parametrize(("jump_days", "is_corrected"), [(365, False), (40, True)])
def test_after_a_clock_jump_a_dry_run_predicts_what_emit_does(make_site, jump_days, is_corrected):
    site = make_site().open()
    site.rewrite(site.urls[0])
    site.now += jump_days * DAY
    site.read(*site.urls[:3])
    if is_corrected:
        site.generate()
        site.now -= jump_days * DAY - 3600
    before, words = site.lastmods(), ("emit", "--config", site.config, "--now", iso(site.now))
    predicted = traffic_sitemap(*words, "--dry-run")
    done = traffic_sitemap(*words)
    after = site.lastmods()
    lines = [line.split()[:2] for line in predicted.stdout.splitlines() if line[0] in "+-~"]
    changed = {url for url in before | after if before.get(url, 0) != after.get(url, 0)}
    assert {loc.removeprefix(SITE) for _, loc in lines} == changed >= {site.urls[0]}
    assert predicted.returncode == done.returncode
