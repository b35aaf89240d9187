"""The commands on a node and on the merger, and the stored formats."""

import json
import os
import shutil
import time
from dataclasses import replace

import pytest

from logpipe.errors import UsageError
from tests.support import in_process
from tests.support.farm import Machine, served
from tests.support.logs import DAY, NOON, SITE
from tests.support.needs import CHECKOUT
from tests.support.sitemaps import INDEX

SITEMAP_LINE = f"Sitemap: {SITE}/{INDEX}\n"


def emit(*machines):
    for machine in machines:
        done = machine.command("emit")
        assert (done.exit_code, done.stderr) == (0, ""), done.output
    return done.stdout


def status(machine):
    return json.loads(machine.command("status", "--json").stdout)


@pytest.fixture
def published(node, merger):
    node.visit("/a", "/b")
    merger.visit("/c")
    emit(node, merger, node)


def test_emit_on_each_machine_gives_all_of_them_the_same_files(node, merger):
    node.visit("/a", "/b")
    merger.visit("/c")
    merger.configure(MaxUrlsPerSitemap=1)
    assert "Shipped 1 segment" in emit(node)
    assert not served(node)
    emit(merger)
    assert "files copied from the store" in emit(node)
    assert node.paths() == ["/a", "/b", "/c"]
    assert served(node) == served(merger)
    assert not (node.data / "catalog").exists()

    node.visit("/a", status=410)
    merger.now = node.now
    emit(node, merger, node)
    assert node.paths() == ["/b", "/c"]
    assert served(node) == served(merger)


def test_with_the_store_down_emit_still_publishes_and_exits_1(store, node, merger):
    merger.visit("/a")
    store.rmdir()
    for machine in (node, merger):
        done = machine.command("emit")
        assert (done.exit_code, done.stderr.count(str(store))) == (1, 1), done.output
        assert any(str(store) in problem for problem in status(machine)["problems"])
    assert merger.paths() == ["/a"]


def test_unpublished_sitemaps_stay_out_of_the_store(store, merger):
    merger.configure(PublishSitemap=0)
    merger.visit("/a")
    emit(merger)
    assert not (store / "sitemaps").exists()


def test_a_node_keeps_the_robots_line_unless_a_program_may_make_the_file(
    tmp_path, store, node, merger
):
    scripted = Machine(tmp_path / "scripted", store)
    (scripted.www / "index.php").touch()
    merger.visit("/a")
    for machine in (merger, node, scripted):
        machine.configure(WriteToRobots=1)
    emit(merger, node)
    assert (node.www / "robots.txt").read_text() == SITEMAP_LINE
    assert "Add this line" in scripted.command("emit").stderr
    assert not (scripted.www / "robots.txt").exists()


def test_a_node_takes_over_merging_with_all_the_traffic(published, store, node, merger):
    merger.visit("/d")
    emit(merger)
    newest = {path: path.read_bytes() for path in store.glob("sitemaps/*/*")}
    node.configure(Merger=1)
    node.round()
    assert node.visits() == merger.visits() == {"/a": 1, "/b": 1, "/c": 1, "/d": 1}
    assert {path: path.read_bytes() for path in newest} == newest  # Its own copy is older.
    node.visit("/e")
    emit(node)  # The old merger is dead, so there is nothing to warn of.

    merger.round()
    node.round()
    assert f"Node {merger.node} merges too" in node.heard.warnings[0]
    merger.configure(Merger=0)
    emit(merger, node, merger)
    assert status(node)["problems"] == []
    assert merger.paths() == ["/a", "/b", "/c", "/d", "/e"]
    assert node.visits().total() == 5


def test_status_on_the_merger_shows_each_nodes_lag(published, tmp_path, store, node, merger):
    merger.round()
    merger.round(after=600)
    assert status(merger)["ok"]
    merger.round(after=600)
    store.rename(store.with_name("away"))  # It needs no store.
    shown = merger.command("status", "--prometheus", tmp_path / "farm.prom")
    assert shown.exit_code == 1
    assert f"Node {node.node}: lag 20 minutes" in shown.stdout
    assert f"Problem: Node {node.node} lags by more than 15 minutes" in shown.stdout
    lags = {one["name"]: one["lag_sec"] for one in status(merger)["farm"]["nodes"]}
    assert lags == {node.node: 1200, merger.node: 0}
    gauge = f'traffic_sitemap_farm_node_lag_seconds{{node="{node.node}"}} 1200.0\n'
    assert gauge in (tmp_path / "farm.prom").read_text()


def test_a_node_notices_that_the_merger_has_stopped_and_that_it_is_back(published, node, merger):
    node.round()
    node.round(after=16 * 60)
    assert status(node)["ok"]  # So far the merger has run from cron.
    merger.farm.round(replace(merger.context(), is_service=True))
    node.round()
    node.round(after=16 * 60)
    assert f"The merger {merger.node} has been silent" in node.command("status").stdout
    assert f"The merger {merger.node} has been silent" in node.command("doctor").stdout
    merger.round(after=16 * 60)
    node.round()
    assert status(node)["ok"]


def test_status_on_a_node_asks_for_no_generation(published, node):
    shown = node.command("status")
    assert shown.exit_code == 0, shown.stdout
    assert "3 URLs listed" in shown.stdout
    assert "generation" not in shown.stdout
    node.now += 3600
    assert "late in sending its visits" in node.command("status").stdout


def test_a_nodes_lag_outlasts_compaction(published, store, node):
    store.rename(store.with_name("away"))
    for _ in range(4):
        node.visit("/a")
    for segment in node.segments():
        os.utime(segment, (time.time() - DAY,) * 2)
    node.compact()
    node.round(fails=True)
    assert len(node.segments()) == 2
    assert "Own lag: 24 hours" in node.command("status").stdout


def test_doctor_checks_the_store(published, store, node):
    shown = node.command("doctor").stdout
    assert "machines that use it: 2" in shown
    assert "generation" not in shown
    store.rename(store.with_name("away"))
    node.round(fails=True)
    done = node.command("doctor")
    assert done.exit_code == 1
    assert f"{store}: no such folder" in done.stdout


@pytest.mark.parametrize("words", ["explain /a", "emit --dry-run", "report", "suggest"])
def test_a_node_sends_questions_to_the_merger(node, words):
    with pytest.raises(UsageError, match="on the machine with Merger=1"):
        in_process.run(node.config, *words.split())


@pytest.mark.parametrize("keeps_ring", [False, True])
def test_a_merger_that_is_reset_gets_all_back_and_forgets_its_old_name(
    published, merger, keeps_ring
):
    merger.round()
    old_name = merger.node
    (merger.data / "farm.sqlite").unlink()
    if keeps_ring:
        merger.round()
        assert "farm.sqlite: missing. It is rebuilt" in merger.heard.warnings[0]
    else:
        shutil.rmtree(merger.data / "ring")
    emit(merger)
    assert merger.visits() == {"/a": 1, "/b": 1, "/c": 1}
    assert old_name not in [one["name"] for one in status(merger)["farm"]["nodes"]]


@pytest.mark.parametrize("url", ["sftp://me:hunter2@127.0.0.1/x", "s3://bucket/x?key=hunter2"])
def test_a_password_in_the_store_setting_is_refused_and_not_repeated(node, url):
    node.configure(Store=url)
    with pytest.raises(UsageError, match=r"config.ini:\d+: Store holds a password") as refused:
        node.context()
    assert "hunter2" not in str(refused.value)


def test_a_version_1_store_and_ledger_open_whole(tmp_path):
    sample = CHECKOUT / "tests" / "samples" / "farm-v1"
    store = shutil.copytree(sample / "store", tmp_path / "store")
    node = Machine(tmp_path / "node", store, now=NOON + 60)
    shutil.copytree(sample / "node", node.data)
    # Of its segments, one was compacted from shipped ones, one was being shipped, one is new.
    assert node.round().shipped == 2
    assert node.paths() == ["/first", "/second"]
    merger = Machine(tmp_path / "merger", store, now=NOON + 60, Merger=1)
    merger.round()
    assert merger.visits() == {"/first": 4, "/second": 1, "/offered": 1, "/new": 1}
    assert merger.heard.warnings == []
    assert len(status(merger)["farm"]["nodes"]) == 4
