"""Whatever happens between a node's ring and the merger's, each visit counts once."""

import shutil
from contextlib import nullcontext
from itertools import count

import pytest

from emit.core.workspace import open_workspace
from emit.publish.remote.folder import Remote
from emit.run.farm import fetching, merger, rounds
from emit.run.farm.store import digest_of
from emit.traffic import maintenance
from emit.traffic.farm_ledger import FarmLedger
from logpipe.ring import frames
from logpipe.settings.schema import Settings
from tests.support.farm import Machine, crashing
from tests.support.logs import DAY, NOON

MARKS = ((FarmLedger, "mark"),)
COMPACTION = (*MARKS, (maintenance, "move_into_place"), (maintenance, "_remove"))


@pytest.fixture(autouse=True)
def one_workspace(tmp_path, monkeypatch):
    """Opening a database for each round would take most of these tests' time."""
    (folder := tmp_path / "work").mkdir()
    with open_workspace(folder, Settings(sites=(), disk_min_free_mb=0)) as work:
        monkeypatch.setattr(
            rounds, "locked_workspace", lambda run: run.data.create() or nullcontext(work)
        )
        yield


def stored(store):
    return sorted(store.glob("segments/*/*/*.seg"))


def days(store):
    return sorted(path.name for path in store.glob("segments/*"))


def visit_apart(machine, url, times):
    """Each in a segment of its own."""
    for _ in range(times):
        machine.now += 1
        machine.visit(url)


def test_shipping_twice_counts_once(store, node, merger):
    node.visit("/a", "/a", "/b")
    merger.visit("/a")
    assert (node.round().shipped, node.round().shipped) == (1, 0)
    (segment,) = stored(store)
    assert segment.read_bytes() == node.segments()[0].read_bytes()
    shutil.copytree(segment.parent, segment.parent.with_name("renamed-host"))
    for _ in range(2):
        merger.round(thorough=True)
        assert merger.visits() == {"/a": 3, "/b": 1}


@pytest.mark.parametrize("step", ["shipping", "fetching", "node tidying", "merger tidying"])
def test_a_crash_at_any_moment_and_then_compaction_count_each_visit_once(tmp_path, step):
    (start := tmp_path / "start").mkdir()
    (start / "store").mkdir()
    node = Machine(start / "node", "../store", now=NOON - DAY)
    merger = Machine(start / "merger", "../store", now=NOON - DAY, Merger=1)
    # Yesterday's are compacted in pairs. Each side has some in the store, and some not yet.
    for machine in (node, merger):
        visit_apart(machine, "/shared", 2)
        machine.round()
        visit_apart(machine, "/late", 2)
        machine.now = NOON
    if step == "fetching":
        node.round()
    action, places = {
        "shipping": (node.round, (*MARKS, (Remote, "write"))),
        "fetching": (merger.round, (*MARKS, (fetching, "move_into_place"))),
        "node tidying": (node.compact, COMPACTION),
        "merger tidying": (merger.compact, COMPACTION),
    }[step]
    shutil.copytree(start, tmp_path / "saved")
    for moment in count(1):
        with crashing(moment, *places) as crashes:
            action()
        # Twice, since one compaction still names the ids that it replaces.
        crashed = action.__self__
        crashed.restart()
        crashed.compact()
        crashed.now = NOON - DAY
        crashed.visit("/after")
        crashed.now = NOON
        crashed.compact()
        node.round()
        merger.round()
        assert merger.visits() == {"/shared": 4, "/late": 4, "/after": 1}, moment
        # The store holds each visit once too.
        heir = Machine(start / "heir", "../store", Merger=1)
        heir.round()
        assert heir.visits() == merger.visits(), moment
        if crashes.passed < moment:
            break
        shutil.rmtree(start)
        shutil.copytree(tmp_path / "saved", start)
        merger.restart()
    assert moment > 6


def test_a_half_uploaded_file_is_reported_and_counts_only_when_whole(store, node, merger):
    node.visit("/a")
    with crashing(1, (FarmLedger, "mark_shipped")):
        node.round()
    (segment,) = stored(store)
    segment.write_bytes(segment.read_bytes()[:-20])
    merger.round()
    assert not merger.visits()
    assert f"{segment}: incomplete or damaged" in merger.command("status").stdout
    node.round()
    merger.round()
    assert merger.visits() == {"/a": 1}
    assert "damaged" not in merger.command("status").stdout


def test_an_unreadable_file_holds_up_no_other_day(store, node, merger, monkeypatch):
    node.visit(*(f"/page-{number**3}" for number in range(500)))
    node.now += DAY
    node.visit("/a")
    node.round()
    with monkeypatch.context() as patch:
        patch.setattr("emit.publish.remote.folder.MAX_FILE_BYTES", 1000)
        merger.round(after=DAY)
    assert merger.visits() == {"/a": 1}
    assert str(stored(store)[0]) in merger.heard.warnings[0]
    merger.round()
    assert merger.visits().total() == 501


def test_with_the_store_down_a_node_compacts_warns_once_and_catches_up(
    store, node, merger, monkeypatch
):
    monkeypatch.setattr(rounds, "_WORTH_COMPACTING_ON_NODE", 3)
    node.visit("/a")
    node.round()
    away = store.rename(store.with_name("away"))
    for _ in range(4):
        node.visit("/a")
        node.round(fails=True)
    assert not store.exists()
    assert len(node.segments()) == 2
    assert len(node.heard.warnings) == 1
    away.rename(store)
    node.round()
    merger.round()
    assert merger.visits() == {"/a": 5}


def test_a_bare_mount_point_is_not_taken_for_the_store(store, node, merger):
    node.round()
    merger.round()
    store.rename(store.with_name("away"))
    store.mkdir()
    node.visit("/a")
    for machine in (merger, node):
        assert "Check that it is mounted" in machine.round(fails=True).failures[0]
    assert not any(store.iterdir())
    (store / "store.json").write_text('{"version": 1}')  # It was meant to be new.
    node.round()
    merger.round()
    assert merger.visits() == {"/a": 1}


def test_a_crowded_merger_compacts_as_it_fetches(tmp_path, store, node, monkeypatch):
    monkeypatch.setattr(merger, "WORTH_COMPACTING", 3)
    visit_apart(node, "/a", 5)
    node.round()
    machine = Machine(tmp_path / "merger", store, Merger=1)
    for _ in range(2):
        machine.round(thorough=True)
        assert (len(machine.segments()), machine.visits()) == (1, {"/a": 5})


def test_a_late_node_adds_to_days_that_were_compacted(node, merger):
    node.visit("/late")
    visit_apart(merger, "/a", 2)
    merger.round()
    merger.generate(after=3 * DAY)
    assert len(merger.segments()) == 1
    node.round(after=3 * DAY)
    merger.round()
    merger.refresh()
    assert merger.visits() == {"/a": 2, "/late": 1}
    assert merger.generate().listed == 2


def test_between_generations_only_shelves_with_news_are_listed(node, merger, monkeypatch):
    node.visit("/old")
    node.round(after=DAY)
    merger.round(after=DAY)
    listed, names = [], Remote.names
    monkeypatch.setattr(Remote, "names", lambda r, name: listed.append(name) or names(r, name))
    merger.round()
    assert listed == ["nodes"]
    node.visit("/new")
    node.round()
    merger.round()
    assert [name for name in listed if "segments/" in name] == [f"segments/20250311/{node.node}"]
    assert merger.visits() == {"/old": 1, "/new": 1}


def test_a_clock_far_ahead_erases_nothing_and_is_named(store, node, merger):
    merger.visit("/a")
    merger.round()
    node.now += 100 * DAY
    node.visit("/future")
    node.round()
    merger.round(thorough=True)
    assert merger.visits() == {"/a": 1}
    assert len(stored(store)) == 2
    said = " ".join(merger.heard.warnings)
    assert f"Set the clock of {node.node}" in said
    assert f"node {node.node} is ahead" in said


def test_a_clock_some_hours_behind_still_counts_and_is_no_lag(node, merger):
    node.now -= 13 * 3600
    for _ in range(2):
        node.visit("/a")
        node.round()
        merger.round()
    assert merger.visits() == {"/a": 2}
    shown = merger.command("status").stdout
    assert f"Node {node.node}: lag 0 seconds" in shown
    assert f"node {node.node} is behind" in shown


def test_expired_days_and_silent_nodes_leave_the_store(tmp_path, store, node, merger):
    late = Machine(tmp_path / "late", store)
    late.visit("/too-late")
    node.visit("/old")
    node.round()
    merger.round()
    (store / "segments" / "README").write_text("Not ours.")
    merger.round(after=40 * DAY, thorough=True)
    assert days(store) == ["20250310", "README"]  # An idle farm erases nothing.
    assert [path.stem for path in store.glob("nodes/*")] == [merger.node]

    merger.visit("/new")
    merger.round()
    assert days(store) == ["20250419", "README"]
    late.round(after=40 * DAY)
    merger.round(thorough=True)
    assert days(store) == ["20250419", "README"]
    assert merger.visits() == {"/new": 1}
    assert b"20250310" not in (store / "nodes" / f"{merger.node}.json").read_bytes()


def test_newer_formats_are_refused_and_left_as_they_are(store, node, merger):
    node.visit("/a")
    node.round()
    (segment,) = stored(store)
    content = frames.segment_header(frames.VERSION + 1) + b"unknown"
    segment.with_name(f"main-{'0' * 24}-{digest_of(content)}.seg").write_bytes(content)
    (store / "nodes" / "newer.json").write_text('{"version": 2}')
    (store / "nodes" / "torn.json").write_text('{"version": 1, "ser')
    merger.round()
    assert merger.visits() == {"/a": 1}
    said = " ".join(merger.heard.warnings)
    for phrase in (f"version {frames.VERSION + 1}", "format version 2", "torn.json: damaged"):
        assert said.count(phrase) == 1

    (store / "store.json").write_text('{"version": 2}')
    before = {path: path.read_bytes() for path in store.rglob("*.*")}
    for machine in (node, merger):
        machine.visit("/b")
        assert "Upgrade traffic-sitemap" in machine.round(fails=True).failures[0]
    assert {path: path.read_bytes() for path in store.rglob("*.*")} == before


def test_a_segment_too_large_for_the_ring_does_not_empty_it(node, merger):
    merger.configure(MaxSnapshotFileMB=0.1)
    merger.visit("/kept")
    node.visit(*(f"/page-{number**5 % 999_983}/{number**3}" for number in range(9000)))
    node.round()
    merger.round()
    assert merger.visits() == {"/kept": 1}
    assert "Raise MaxSnapshotFileMB" in merger.heard.warnings[0]
