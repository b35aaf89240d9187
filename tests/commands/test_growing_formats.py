"""What a later release adds to a format is ignored, and what an earlier one lacks is null."""

import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest

from emit.core.columns import URLS
from emit.store.catalog import DATABASE, Catalog, Table
from emit.store.inspections import INSPECTIONS
from emit.store.opening import read_catalog
from logpipe.ring import frames
from logpipe.ring.rows import DAY_SEC, Lane, Row
from logpipe.ring.segments import State, new_path
from tests.support.logs import HOST, NOON, line, tagged
from tests.support.needs import CHECKOUT
from tests.support.project import Project

SAMPLES = CHECKOUT / "tests" / "samples"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def add_segment(project, **row):
    text = "\t".join(map(str, row.values())) + "\n"
    rows = frames.frame(frames.ROWS, frames.compress(text, list(row)))
    path = new_path(project.data / "ring", NOON // DAY_SEC, Lane.MAIN, State.SEALED)
    path.write_bytes(frames.segment_header() + rows + frames.END_FRAME)
    return path


def versions(project):
    return {frames.header_version(path.read_bytes()) for path in project.data.glob("ring/*")}


def test_a_ring_that_mixes_versions_counts_every_visit_before_and_after_compaction(project):
    shutil.copytree(SAMPLES / "ring-v1", project.data)
    old = project.visits()
    shutil.copytree(SAMPLES / "ring-v2", project.data, dirs_exist_ok=True)
    assert (versions(project), project.visits()) == ({1, 2}, old + old)
    project.run("emit", "--now=2025-03-12T00:00:00Z")
    assert (len(list(project.data.glob("ring/*"))), project.visits()) == (2, old + old)
    assert "/about/" in project.paths()


def test_segments_of_version_1_are_compacted_into_the_current_version(project):
    shutil.copytree(SAMPLES / "ring-v1", project.data)
    for number, path in enumerate(list(project.data.glob("ring/*"))):
        shutil.copy(path, path.with_name(f"{path.name[:14]}{number:024}.seg"))
    before = project.visits()
    project.run("emit", "--now=2025-03-12T00:00:00Z")
    assert (len(list(project.data.glob("ring/*"))), versions(project)) == (2, {frames.VERSION})
    assert project.visits() == before
    published = project.paths()
    project.run("emit", "--now=2025-03-12T00:00:00Z")
    assert "/about/" in published
    assert project.paths() == published


def test_a_later_releases_columns_are_ignored_and_never_compacted_away(project):
    project.ingest([line("/now")])
    known = {"hits": 3, "url": "/later", "last_seen": NOON, "site": HOST, "status": 200}
    later = add_segment(project, **{"x'); --": "a b"}, **known, kind="", agent="person")
    assert project.run("emit", "--now=2025-03-12T00:00:00Z").stderr == ""
    assert project.paths() == ["/later", "/now"]
    assert project.visits()["/later"] == 3
    assert later.exists()


@pytest.mark.parametrize("more", ["", "\t512", "\tnew\t-\t"])
def test_a_tagged_line_of_a_later_version_is_read_for_its_known_fields(project, more):
    def later(target, **fields):
        return "v17" + tagged(target, **fields).removeprefix("v1") + "\t-\t-" + more

    mixed = later("/cut")[:-1] + later("/mixed")
    project.ingest([tagged("/old"), later("/new"), later("/private", user="ann"), mixed])
    assert project.visits() == {"/old": 1, "/new": 1}


def test_unknown_keys_and_columns_in_the_catalog_are_ignored(project):
    project.build([line("/a")])
    folder = project.data / "catalog" / HOST
    with closing(sqlite3.connect(folder / DATABASE)) as db:
        db.executescript("ALTER TABLE outbox ADD later; ALTER TABLE documents ADD later")
        db.executescript("ALTER TABLE engines ADD later")
        later = "SELECT key, json_set(json, '$.later', 1, '$.indexnow_key', 'kept') FROM documents"
        Catalog(folder, db).put_rows("documents", db.execute(later).fetchall())
    rewrite(read_catalog(folder).file(Table.URLS), "*, 1 AS rule")
    assert project.emit().stderr == ""
    assert read_catalog(folder).manifest.indexnow_key == "kept"


def rewrite(file, columns):
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE t AS SELECT {columns} FROM '{file}'")
        db.table("t").to_parquet(str(file))


def test_explain_and_the_report_take_any_missing_column_as_null(project):
    project.build([line("/a")])
    rewrite(read_catalog(project.data / "catalog" / HOST).file(Table.URLS), "url")
    assert "/a: listed" in project.run("explain", "/a").stdout
    project.run("report")


def test_the_docs_explain_every_stored_column():
    catalog, ring = (
        (CHECKOUT / f"docs/internals/{name}-format.md").read_text() for name in ("catalog", "ring")
    )
    stored = [one.stored_as or one.name for one in (*URLS.columns, *INSPECTIONS.columns)]
    assert [name for name in stored if f"`{name}`" not in catalog] == []
    assert [name for name in Row._fields if f"| {name} |" not in ring] == []
