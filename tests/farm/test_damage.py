"""A clone, or a damaged file in the store or on a machine, costs no more than its own share."""

import shutil
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from emit.publish.remote.folder import Remote
from emit.run.farm import recovery
from emit.run.farm.record import farm_problems, read_record
from emit.traffic.farm_ledger import FarmLedger
from logpipe.ring import frames
from tests.support.farm import Machine, crashing, served
from tests.support.logs import DAY, NOON

HOUR = 3600


def problems(machine) -> str:
    run = machine.context()
    return "\n".join(farm_problems(run.settings, read_record(run.data), machine.now))


def rounds(*machines):
    for machine in machines:
        machine.round()


def clone_of(machine, store):
    clone = Machine(machine.data.parent.with_name("clone"), store, now=machine.now)
    shutil.copytree(machine.data, clone.data)
    return clone


def heirs_visits(tmp_path, store, now=NOON):
    heir = Machine(tmp_path / "heir", store, now=now, Merger=1)
    heir.round()
    return heir.visits()


def join_last_two(machine):
    """Move the newest segment's frames to the end of the one before, as a consumer writes them."""
    *_, first, second = sorted(machine.segments(), key=lambda path: path.stat().st_mtime_ns)
    head = first.read_bytes().removesuffix(frames.END_FRAME)
    first.write_bytes(head + second.read_bytes()[frames.HEADER_BYTES :])
    second.unlink()


def test_a_clone_takes_another_name_and_each_visit_counts_once(tmp_path, store, node, merger):
    node.visit("/shipped")
    node.round()
    node.visit("/unshipped")
    clone, name = clone_of(node, store), node.node
    for _ in range(3):
        node.visit("/node")
        clone.visit("/clone")
        rounds(node, clone, merger)
    assert node.node == name != clone.node
    assert len(clone.heard.warnings) == 1
    assert merger.visits() == {"/shipped": 1, "/unshipped": 1, "/node": 3, "/clone": 3}
    assert heirs_visits(tmp_path, store) == merger.visits()
    assert problems(merger) == ""
    node.round(after=HOUR)
    merger.round(after=HOUR)
    assert f"Node {clone.node} lags" in problems(merger)


def test_clones_that_write_in_the_same_moment_are_told_apart(store, node, merger):
    node.round()
    clone, beat = clone_of(node, store), store / "nodes" / f"{node.node}.json"
    before = beat.read_bytes()
    node.visit("/node")
    clone.visit("/clone")
    rounds(node, merger)
    beat.write_bytes(before)  # The clone has read it just before the node wrote.
    rounds(clone, merger, node, merger)
    assert node.node != clone.node
    assert merger.visits() == {"/node": 1, "/clone": 1}


@pytest.mark.parametrize("merges_between", [False, True])
def test_a_segment_that_both_clones_continue_gives_the_visits_of_both(
    tmp_path, store, node, merger, merges_between
):
    node.round()
    node.visit("/before")
    clone = clone_of(node, store)
    for machine, url in ((node, "/node"), (clone, "/clone")):
        machine.visit(url)
        join_last_two(machine)
        rounds(machine, *[merger] * merges_between)
    for _ in range(2):
        merger.round(thorough=True)
        assert merger.visits() == {"/before": 1, "/node": 1, "/clone": 1}
    assert heirs_visits(tmp_path, store) == merger.visits()


def test_a_clones_segment_that_cannot_be_compared_is_reported(store, node, merger):
    node.round()
    node.visit("/before")
    clone = clone_of(node, store)
    rounds(node, merger)
    next(store.glob("segments/*/*/*.seg")).unlink()
    clone.visit("/clone")
    join_last_two(clone)
    rounds(clone, merger)
    assert merger.visits() == {"/before": 1}
    assert "not merged, as it may repeat visits" in problems(merger)


def test_a_cloned_merger_is_reported(store, merger):
    merger.round()
    clone = clone_of(merger, store)
    clone.configure(Merger=1)
    rounds(merger, clone, merger, clone, merger)
    assert f"Node {clone.node} merges too" in problems(merger)


def test_a_failed_heartbeat_or_an_earlier_releases_is_no_clone(store, node):
    node.round()
    name, beat = node.node, store / "nodes" / f"{node.node}.json"
    with crashing(1, (Remote, "write")):
        node.round()
    node.round()
    with closing(sqlite3.connect(node.data / "farm.sqlite")) as db:
        db.executescript("UPDATE node SET serial = 9")
    beat.write_text('{"version": 1, "serial": 9}')
    node.round()
    assert (node.node, node.heard.warnings) == (name, [])


@pytest.mark.parametrize("finder", ["node", "merger"])
def test_a_damaged_heartbeat_is_set_aside_and_reported_for_a_day(store, node, merger, finder):
    node.visit("/a")
    node.round()
    (store / "nodes" / f"{node.node}.json").write_text('{"version": 1, "ser')
    machine = {"node": node, "merger": merger}[finder]
    rounds(machine, node, merger)
    assert merger.visits() == {"/a": 1}
    assert [path.read_text() for path in store.glob("damaged/*")] == ['{"version": 1, "ser']
    assert f"{node.node}.json: damaged, and set aside" in problems(machine)
    machine.round(after=DAY)
    assert "damaged" not in problems(machine)


def test_a_damaged_manifest_is_set_aside_and_the_nodes_serve_on(store, node, merger):
    merger.visit("/a")
    merger.generate()
    rounds(merger, node)
    before = served(node)
    next(store.glob("sitemaps/*/manifest.json")).write_text("{")
    node.visit("/b")
    assert node.round(fails=True).shipped == 1
    assert served(node) == before
    rounds(merger, node)
    assert [path.read_text() for path in store.glob("damaged/*")] == ["{"]
    assert "manifest.json: damaged, and set aside" in problems(merger)
    assert problems(node) == ""


def test_a_segment_that_stays_damaged_loses_only_its_bad_frames(tmp_path, store, node, merger):
    node.visit("/intact")
    node.visit("/lost")
    join_last_two(node)
    node.round()
    (segment,) = store.glob("segments/*/*/*.seg")
    whole = segment.read_bytes()
    segment.write_bytes(whole[:-20])
    node.visit("/other")
    rounds(node, merger)
    assert merger.visits() == {"/other": 1}
    merger.restart()
    merger.round(after=HOUR)
    assert merger.visits() == {"/other": 1, "/intact": 1} == heirs_visits(tmp_path, store)
    assert [path.read_bytes() for path in store.glob("damaged/*")] == [whole[:-20]]
    assert f"{segment}: damaged, and set aside" in problems(merger)
    segment.write_bytes(whole)  # From a backup.
    merger.round(thorough=True)
    assert merger.visits() == {"/other": 1, "/intact": 1, "/lost": 1}


def test_an_unreadable_segment_holds_up_no_other_in_its_folder(store, node, merger):
    node.visit("/a")
    node.round()
    (folder,) = store.glob("segments/*/*")
    (folder / f"main-{'0' * 24}-{'0' * 16}.seg").mkdir()
    merger.round()
    assert merger.visits() == {"/a": 1}
    assert "0" * 24 in problems(merger)


@pytest.mark.parametrize(
    "content", ["", "[]", '{"version": 1, "failures": 3}', '{"version": 1, "round_at": "x"}']
)
def test_a_damaged_record_is_set_aside(node, merger, content):
    node.visit("/a")
    rounds(node, merger)
    (merger.data / "farm.json").write_text(content)
    assert "farm.json: damaged. Start the service" in merger.command("status").stdout
    merger.round()
    assert merger.visits() == {"/a": 1}
    assert [path.read_text() for path in merger.data.glob("farm.json.damaged-*")] == [content]
    assert "farm.json: damaged, and set aside" in problems(merger)


def fill_with_every_kind_of_segment(node, merger):
    """On both, of yesterday: compacted twice after shipping, compacted before it, and neither."""
    for machine in (node, merger):
        machine.now = NOON - DAY + 60 * (machine is merger)
        for _ in range(2):
            for _ in range(4):
                machine.visit("/shipped")
            machine.round()
            machine.compact()
        today, machine.now = machine.now, NOON
        machine.compact()
        machine.now = today
        for _ in range(4):
            machine.visit("/compacted")
        machine.compact()
        machine.visit("/new")
        machine.now = NOON
    return {"/shipped": 16, "/compacted": 8, "/new": 2}


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda _: b"junk" * 999, lambda b: b[:4096], lambda b: b[:4096].ljust(len(b))],
    ids=["empty", "junk", "cut", "overwritten"],
)
def test_a_damaged_ledger_is_rebuilt_and_each_visit_counts_once(
    tmp_path, store, node, merger, damage
):
    expected = fill_with_every_kind_of_segment(node, merger)
    for machine in (node, merger):
        ledger = machine.data / "farm.sqlite"
        ledger.write_bytes(content := damage(ledger.read_bytes()))
        machine.round()
        assert [p.read_bytes() for p in machine.data.glob("farm.sqlite.damaged-*")] == [content]
        assert "farm.sqlite: damaged, and set aside" in problems(machine)
    assert merger.visits() == expected
    assert {path.stem for path in store.glob("nodes/*")} == {node.node, merger.node}
    assert heirs_visits(tmp_path, store) == expected
    node.configure(Merger=1)
    node.round()
    assert node.visits() == expected


def test_a_segment_compacted_only_from_compacted_ones_is_not_shipped_again(node, merger):
    node.round()
    for _ in range(4):
        node.visit("/a")
    node.round()
    node.compact()
    (segment,) = node.segments()
    # As after a second compaction, the ids that it names are unknown to the store.
    content = segment.read_bytes()
    rest = content[frames.frame_at(content, frames.HEADER_BYTES).end :]
    segment.write_bytes(frames.segment_header() + frames.frame(frames.REPLACES, b"0" * 24) + rest)
    node.round()
    (node.data / "farm.sqlite").write_text("junk" * 999)
    assert node.round().shipped == 0
    merger.round()
    assert merger.visits() == {"/a": 4}


def test_with_the_store_down_a_damaged_ledger_stops_no_generation(store, node, merger):
    expected = fill_with_every_kind_of_segment(node, merger)
    away = store.rename(store.with_name("away"))
    store.mkdir()  # A bare mount point.
    (merger.data / "farm.sqlite").write_text("junk" * 999)
    assert merger.command("emit").exit_code == 1
    assert merger.paths() == sorted(expected)
    store.rmdir()
    away.rename(store)
    rounds(node, merger)
    assert merger.visits() == expected


def test_a_crash_while_the_ledger_is_rebuilt_counts_nothing_twice(tmp_path):
    (start := tmp_path / "start").mkdir()
    (start / "store").mkdir()
    node, merger = Machine(start / "n", "../store"), Machine(start / "m", "../store", Merger=1)
    expected = fill_with_every_kind_of_segment(node, merger)
    node.round()
    (merger.data / "farm.sqlite").write_text("junk" * 999)
    shutil.copytree(start, tmp_path / "saved")
    places = (recovery, "move_into_place"), (recovery, "sync_folder"), (FarmLedger, "mark")
    for moment in count(1):
        with crashing(moment, *places) as crashes:
            merger.round()
        merger.restart()
        merger.round()
        assert merger.visits() == expected, moment
        if crashes.passed < moment:
            break
        shutil.rmtree(start)
        shutil.copytree(tmp_path / "saved", start)
