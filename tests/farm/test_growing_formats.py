"""Files from an earlier or a later release, with fewer keys or with more, are still read."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from emit.publish.remote import mirror
from emit.publish.remote.folder import RemoteError, open_remote
from emit.run.farm.record import FarmRecord, read_record
from emit.run.farm.store import Heartbeat, Store
from logpipe.errors import Failure
from tests.support.farm import Machine
from tests.support.logs import NOON
from tests.support.needs import CHECKOUT
from tests.support.sitemaps import INDEX

SAMPLE = CHECKOUT / "tests" / "samples" / "farm-v1"
NODE = "web1-c45b7f"
SITEMAPS = "sitemaps/www.example.com"


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(SAMPLE / "store", tmp_path / "store")


@pytest.fixture
def merger(tmp_path, store):
    return Machine(tmp_path / "merger", store, now=NOON + 60, Merger=1)


def edit(path, *, without=(), **added):
    fields = json.loads(path.read_text()) | added
    path.write_text(json.dumps({key: fields[key] for key in fields if key not in without}))


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def heartbeat(store):
    with open_remote(str(store)) as remote:
        return Store(remote).heartbeat(NODE)


def test_unknown_keys_in_the_store_and_columns_in_the_ledger_are_ignored(tmp_path, store, merger):
    for path in store.rglob("*.json"):
        edit(path, later={"a": 1})
    node = Machine(tmp_path / "node", store, now=NOON + 60)
    shutil.copytree(SAMPLE / "node", node.data)
    for table in ("node", "segments", "shipped"):
        execute(node.data / "farm.sqlite", f"ALTER TABLE {table} ADD COLUMN later")
    assert node.round().shipped == 2
    assert node.paths() == ["/first", "/second"]
    merger.round()
    assert merger.visits() == {"/first": 4, "/second": 1, "/offered": 1, "/new": 1}
    assert merger.heard.warnings == []


def test_a_heartbeat_needs_only_its_serial(store, merger):
    path = store / "nodes" / f"{NODE}.json"
    edit(path, without=["clock", "unshipped_sec", "merges", "shipped"])
    assert heartbeat(store) == Heartbeat(1, None, 0, False, {})
    merger.round()
    edit(path, serial=2)  # A clock is compared with the previous reading from the second on.
    merger.round()
    assert merger.visits()["/first"] == 4
    assert merger.heard.warnings == []
    edit(path, without=["serial"])
    with pytest.raises(Failure, match="damaged"):
        heartbeat(store)


def test_a_manifest_needs_only_its_files(store, node):
    edit(store / SITEMAPS / "manifest.json", without=["notes"])
    node.round()
    assert node.paths() == ["/first", "/second"]
    edit(store / SITEMAPS / "manifest.json", without=["files"])
    assert "not a list of sitemaps" in node.round(fails=True).failures[0]


def test_an_unknown_note_does_not_make_an_upload_another_sites(store, tmp_path):
    (host := tmp_path / "host").mkdir()
    files = [store / SITEMAPS / INDEX]
    with open_remote(str(host), public=True) as remote:
        mirror.push(files, remote, "", "manifest.json", {"site": "a", "later": 1})
        with pytest.raises(RemoteError, match="another site's"):
            mirror.push(files, remote, "", "manifest.json", {"site": "b"})
        assert mirror.push(files, remote, "", "manifest.json", {"site": "a"}) == 0


def test_the_farm_record_survives_unknown_and_missing_keys(store, merger):
    merger.round()
    data, path = merger.context().data, merger.data / "farm.json"
    record, nodes = read_record(data), json.loads(path.read_text())["nodes"]
    edit(path, later=1, nodes={name: seen | {"later": 1} for name, seen in nodes.items()})
    assert read_record(data) == record
    edit(path, nodes={NODE: {"serial": 1}})
    merger.round()
    assert read_record(data).nodes[NODE].lag_sec(merger.now) == 0
    edit(path, without=["nodes", "round_at", "copied_at", "unshipped_since", "failures"])
    assert read_record(data) == FarmRecord(node=record.node)
