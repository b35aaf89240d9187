"""Solr facets as a source, against a mock that answers in Solr's documented shapes."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from emit.sources.solr import facet_values
from tests.support.origin import Origin, reply
from tests.support.project import Project, snapshot

COUNTS = [("a", 2), ("name", 1), ("unused", 0), (None, 3)]
SHAPES = {
    "flat": [item for pair in COUNTS for item in pair],
    "map": {name or "": count for name, count in COUNTS},
    "arrarr": [list(pair) for pair in COUNTS],
    "arrmap": [{name: count} if name else count for name, count in COUNTS],
    "arrntv": [{"name": name, "type": "int", "value": count} for name, count in COUNTS],
}


def fields(**facets):
    return {"responseHeader": {"status": 0}, "facet_counts": {"facet_fields": facets}}


def buckets(*values):
    return {"facets": {"count": 9, "x": {"buckets": [{"val": v, "count": 1} for v in values]}}}


@pytest.mark.parametrize("style", SHAPES)
def test_every_style_of_list_gives_the_values_in_use(style):
    assert facet_values(fields(brand=SHAPES[style]), "", has_limit=False) == ["a", "name"]


def test_buckets_may_hold_numbers_and_truth_values():
    assert facet_values(buckets("a", 0, True, ".."), "", has_limit=False) == ["a", "0", "true"]


def test_each_value_is_a_page_that_outlives_a_failure_and_the_password_is_kept_nowhere(tmp_path):
    good = fields(brand=["AT&T", 3, "a/b é?#", 1])
    failures = [
        (400, {"error": {"msg": "undefined field\x1b"}}, r"Solr says 'undefined field\x1b'"),
        (200, good | {"responseHeader": {"partialResults": True}}, "results are partial"),
        (200, fields(), "has no facet"),
        (200, fields(a=[], b=[]), "several facets (a, b)"),
        (200, buckets(*range(10)), "Add limit:-1"),
        (200, "<html>", "not Solr's JSON"),
        (401, "", "answers 401"),
    ]
    with Origin(fallback=reply(200, json.dumps(good))) as solr:
        address = solr.url.replace("//", "//me:hunter2@")
        query = f"{address}/select?q=a:[1 TO 2]&fl=a,b&facet.field=brand&facet.mincount=2&wt=xml"
        project = Project(tmp_path, SolrQuery=query, SolrTemplate="/brand?is={value}")
        project.emit(now="2025-03-10")
        assert project.paths() == ["/brand?is=AT%26T", "/brand?is=a%2Fb%20%C3%A9%3F%23"]
        before = snapshot(project.www)
        for status, body, message in failures:
            solr.fallback = reply(status, json.dumps(body))
            done = project.emit(now="2025-03-10", exit_code=1)
            assert message in done.stderr
            assert "hunter2" not in done.stdout + done.stderr
        assert snapshot(project.www) == before
    asked = solr.requests[0]
    assert asked.headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert parse_qs(urlsplit(asked.target).query) == {
        **{"q": ["a:[1 TO 2]"], "fl": ["a,b"], "wt": ["json"], "rows": ["0"]},
        **{"facet": ["true"], "facet.field": ["brand"], "omitHeader": ["false"]},
        **{"facet.limit": ["-1"], "facet.mincount": ["2"]},
    }
    for mistyped, code in ((query.replace("http", "htp"), 2), (query.replace("r2", "r2/"), 1)):
        assert "hunter2" not in project.emit(SolrQuery=mistyped, exit_code=code).stderr
    assert not any(b"hunter2" in f.read_bytes() for f in project.data.rglob("*") if f.is_file())
