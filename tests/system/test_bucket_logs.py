"""Logs in a bucket, against a real S3 server."""

import gzip
import lzma

import pytest
from botocore.exceptions import EndpointConnectionError

from emit.publish.remote import s3 as backend
from tests.support.logs import line
from tests.support.project import Project
from tests.support.s3 import BUCKET, SECRET


@pytest.fixture
def put(s3, monkeypatch):
    monkeypatch.setattr(backend, "_PAGE_KEYS", 2)
    return lambda key, body, **more: s3.client.put_object(Bucket=BUCKET, Key=key, Body=body, **more)


@pytest.fixture
def downloads(monkeypatch):
    keys, chunks = [], backend.Bucket.chunks

    def counted(bucket, path):
        keys.append(path.partition("/")[2])
        return chunks(bucket, path)

    monkeypatch.setattr(backend.Bucket, "chunks", counted)
    return keys


def log(*paths) -> bytes:
    return "\n".join(map(line, paths)).encode()


def test_each_object_is_downloaded_once_and_each_line_counts_once(s3, put, downloads, tmp_path):
    project = Project(tmp_path)
    put("once/a.log", log("/a"))
    put("once/day=1/b [*].gz", gzip.compress(log("/b")), ContentEncoding="gzip")
    put("once/c.xz", lzma.compress(log("/c")))
    put("once-more/d.log", log("/d"))
    project.run("ingest", s3.url("once"))
    assert project.visits() == {"/a": 1, "/b": 1, "/c": 1}
    downloads.clear()
    assert "Nothing new in 3 files" in project.run("ingest", s3.url("once/")).stdout
    put("once/a.log", log("/a", "/grown"))
    put("once/copy.gz", gzip.compress(log("/c")))
    urls = s3.url("once/"), s3.url("once-more/d.log")
    project.run("build", *urls, project.log([line("/e")]), "--now=latest")
    assert downloads == ["once/a.log", "once/copy.gz", "once-more/d.log"]
    assert project.visits() == dict.fromkeys(["/a", "/b", "/c", "/d", "/e", "/grown"], 1)
    assert len(project.paths()) == 6


def test_a_failure_is_resumed(s3, put, downloads, tmp_path, monkeypatch):
    project, chunks = Project(tmp_path), backend.Bucket.chunks
    put("resumed/0", gzip.compress(log("/0"))[:20])
    for name in "abc":
        put(f"resumed/{name}", log(f"/{name}"))

    def cut_off(bucket, path):
        yield from chunks(bucket, path)
        if path.endswith("/b"):
            raise EndpointConnectionError(endpoint_url=SECRET)

    with monkeypatch.context() as patch:
        patch.setattr(backend.Bucket, "chunks", cut_off)
        said = project.run("ingest", s3.url("resumed/"), exit_code=1).stderr
    assert "resumed/0: the archive is cut" in said
    assert "resumed/b: the server does not answer" in said
    assert SECRET not in said
    assert project.visits() == {"/a": 1}
    put("resumed/0", gzip.compress(log("/0")))
    downloads.clear()
    project.run("ingest", s3.url("resumed/"))
    assert downloads == ["resumed/0", "resumed/b", "resumed/c"]
    assert project.visits() == dict.fromkeys(["/0", "/a", "/b", "/c"], 1)


def test_an_object_that_was_not_understood_is_read_under_new_settings(s3, put, tmp_path):
    project = Project(tmp_path)
    put("odd/a", b"200|1741608000|GET /a HTTP/1.1\n")
    project.run("ingest", s3.url("odd/"), exit_code=1)
    project.run("ingest", s3.url("odd/"), LogFormat="%>s|%{sec}t|%r")
    assert project.visits() == {"/a": 1}


def test_a_wrong_address_or_key_is_named(s3, put, tmp_path, monkeypatch):
    project = Project(tmp_path)
    assert "Check the prefix" in project.run("ingest", s3.url("none/"), exit_code=1).stderr
    assert "or bucket" in project.run("ingest", "s3://missing/", exit_code=1).stderr
    assert "s3://BUCKET" in project.run("ingest", "gs://store/", exit_code=2).stderr
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "access was refused" in project.run("ingest", s3.url("a/"), exit_code=1).stderr
