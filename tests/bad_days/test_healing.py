"""Deploys, damaged files and a wrong clock leave nothing behind."""

import random
import shutil

import pytest

from emit.store.catalog import CHECKSUMMED, DATABASE, Table
from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from tests.support import sitemaps
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY, SITE, iso


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def empty(www, _older=None):
    for path in www.iterdir():
        path.unlink()


DEPLOYS = {
    "a part is deleted": lambda www, older: sitemaps.parts(www)[0].unlink(),
    "rolled back": lambda www, older: shutil.copytree(older, www, dirs_exist_ok=True),
    "robots.txt is overwritten": lambda www, older: (www / "robots.txt").write_text(""),
    "emptied": empty,
}


@pytest.mark.parametrize("is_down", [False, True])
def test_the_next_refresh_undoes_each_deploy(make_site, is_down):
    site = make_site(WriteToRobots=1).open()
    older = shutil.copytree(site.www, site.folder / "older")
    site.read(site.add("/new"))
    site.step()
    if is_down:
        site.fail("403")
        site.generate()
    published = contents(site.www)
    for name, deploy in DEPLOYS.items():
        deploy(site.www, older)
        assert any(str(site.www) in alert for alert in site.alerts()), name
        site.refresh()
        assert contents(site.www) == published, name
        assert len(site.alerts()) == is_down, name


def test_a_wwwroot_that_is_missing_is_not_made(make_site):
    site = make_site().open()
    shutil.rmtree(site.www)
    assert str(site.www) in site.generate().problem
    assert not site.www.exists()


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "overwritten inside": lambda data: data[:4] + b"\xff" * 200 + data[204:],
}


def file_of(site, name):
    return site.catalog().file(name) or site.catalog().folder / name


def test_a_damaged_file_is_set_aside_and_nothing_published_changes(make_site):
    site = make_site().open()
    site.rewrite(site.urls[0])
    site.generate()
    site.recheck(site.urls[1], after=2 * DAY)
    site.engines.requests.clear()
    published, sound = contents(site.www), shutil.copytree(site.data, site.folder / "sound")
    cases = [(name, how) for name in (Table.URLS, DATABASE) for how in DAMAGE]
    cases += [(Table.INSPECTIONS, "cut"), (Table.INSPECTIONS, "overwritten inside")]
    for name, how in [*cases, (Table.RECENT, "cut")]:
        shutil.rmtree(site.data)
        shutil.copytree(sound, site.data)
        file = file_of(site, name)
        file.write_bytes(damaged := DAMAGE[how](file.read_bytes()))
        assert site.generate().published, (name, how)
        assert (contents(site.www), site.announced()) == (published, []), (name, how)
        aside = file.parent.glob(f"{file.name}.damaged-*")
        assert [path.read_bytes() for path in aside] == [damaged], (name, how)
        assert any("was damaged" in alert for alert in site.alerts()), (name, how)


def test_a_bad_byte_anywhere_in_the_database_changes_nothing_that_is_read(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    site.edit("/a.html")
    file, rng, found = file_of(site, DATABASE), random.Random(1), 0

    def read():
        catalog = read_catalog(file.parent)
        tables = [catalog.sql(f"SELECT * FROM {name}").fetchall() for name in CHECKSUMMED]
        return (tables, catalog.last, catalog.files(), Outbox(catalog).queued()), catalog.damage

    sound, (expected, _) = file.read_bytes(), read()
    assert all(expected[0])
    for at in rng.sample([at for at, byte in enumerate(sound) if byte], 500):
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << rng.randrange(8)]) + sound[at + 1 :])
        content, damage = read()
        assert content == expected, at
        found += bool(damage)
    assert found > 250


def test_a_wrong_name_in_the_database_costs_no_table(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    site.edit("/a.html")
    published, file = contents(site.www), file_of(site, DATABASE)
    file.write_bytes(file.read_bytes().replace(b".parquet", b".parqueu"))
    status = site.run("status", "--now", iso(site.now + 600), exit_code=1).stdout
    assert f"{file} is damaged" in status
    assert "Last generation: 10 minutes ago" in status
    assert site.generate().published
    assert contents(site.www) == published
    assert [warning.split()[0] for warning in site.heard.warnings] == [str(file)]


def test_a_dry_run_names_the_damaged_file_and_leaves_it_alone(tmp_path):
    site = ClockedSite(tmp_path)
    site.start("/a.html")
    (file := file_of(site, Table.URLS)).write_bytes(b"")
    before = contents(file.parent)
    result = site.run("emit", "--dry-run", "--now", iso(site.now))
    assert f"{file} is damaged." in result.stderr
    assert contents(file.parent) == before


@pytest.mark.parametrize("is_deleted", [False, True])
def test_without_the_database_and_its_backup_the_sitemaps_stay(make_site, is_deleted):
    site = make_site().open()
    site.rewrite(site.urls[0])
    site.generate()
    site.engines.requests.clear()
    published, keys = site.lastmods(), list(site.www.glob("*.txt"))
    for file in site.catalog().folder.glob("*.sqlite"):
        file.unlink() if is_deleted else file.write_bytes(b"rubbish")
    said = site.run("explain", site.urls[0], exit_code=1).stderr
    assert f"{DATABASE} is {'missing' if is_deleted else 'damaged'}. Run emit" in said
    assert site.generate().published
    assert any(DATABASE in alert for alert in site.alerts())
    assert list(site.catalog().folder.glob("inspections.*.damaged-*"))
    assert (site.lastmods(), site.announced()) == (published, [])
    assert list(site.www.glob("*.txt")) == keys


@pytest.mark.parametrize("name", [Table.URLS, DATABASE])
def test_one_sites_damage_is_an_alert_and_the_others_go_on(tmp_path, name):
    site = ClockedSite(tmp_path)
    (other := tmp_path / "other").mkdir()
    with site.config.open("a") as config:
        config.write("[www]\n[shop]\nSiteUrl=https://shop.example.com\nwwwroot=other\n")
    site.visit("/a")
    site.visit("/b", host="shop.example.com")
    site.emit(now=iso(site.now))
    file_of(site, name).write_bytes(b"")
    assert "is damaged" in site.run("status", "--now", iso(site.now), exit_code=1).stdout
    if name != DATABASE:  # That has a backup to answer from.
        assert "is damaged. Run emit" in site.run("explain", f"{SITE}/a", exit_code=1).stderr
    assert site.refresh().needs_generation
    site.visit("/c", host="shop.example.com")
    site.emit()
    assert (site.paths(), sitemaps.paths(other)) == (["/a"], ["/b", "/c"])


@pytest.mark.parametrize("step", ["generate", "refresh"])
def test_pages_that_a_short_jump_expires_come_back_with_the_clock(make_site, step):
    site = make_site().open()
    true_time = site.now
    site.now += 40 * DAY
    site.read(*site.urls[:3])
    getattr(site, step)()
    site.now = true_time + 3600
    site.step()
    site.generate(after=4 * DAY)
    assert (site.paths(), site.moved()) == (sorted(site.urls), [])


def test_pages_that_a_refresh_expires_in_a_jump_outlast_the_next_generation(make_site):
    site = make_site(MaxLossPercent=100).open()
    true_time = site.now
    site.now += 40 * DAY
    site.read(*site.urls[:3])
    site.step()
    assert site.paths() == sorted(site.urls[:3])
    site.generate()
    site.now = true_time + 3600
    site.step()
    assert (site.paths(), site.moved()) == (sorted(site.urls), [])


def test_a_clock_that_is_a_year_ahead_for_one_generation_leaves_nothing_behind(make_site):
    site = make_site(60).open()
    true_time, edited = site.now, site.urls[0]
    site.now += 365 * DAY
    site.rewrite(edited)
    site.read(*site.urls[:10])
    site.generate()
    assert site.paths() == sorted(site.urls)
    site.now = true_time + 3600
    site.step()
    assert (site.paths(), site.moved()) == (sorted(site.urls), [edited])
    assert iso(true_time) < site.lastmods()[edited] <= iso(site.now)
    site.rewrite(site.urls[1])
    site.step(after=DAY + 60)
    assert site.paths("delta") == [site.urls[1]]
    assert site.alerts() == []
