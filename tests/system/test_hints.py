"""Sizes and writes from a real Apache, in both versions of the tagged format."""

import pytest

from logpipe.formats.template import TAGGED, TAGGED_V1
from logpipe.ring.rows import WRITE
from tests.support.apache import ADDRESSES, Apache
from tests.support.logs import ring_rows

HOST = ADDRESSES[0]
DIRECTIVES = """
    Redirect seeother /save /page.html
    Redirect permanent /moved /page.html
"""


@pytest.mark.parametrize(("template", "size"), [(TAGGED, 1500), (TAGGED_V1, 0)], ids=["v2", "v1"])
def test_the_pipe_stores_the_latest_size_and_the_successful_writes(template, size):
    with Apache() as apache:
        www = apache.add_host(HOST, directives=DIRECTIVES)
        page, data, config = www / "page.html", apache.root / "data", apache.root / "config.ini"
        config.write_text(f"SiteUrl={apache.url()}\nwwwroot={www}\nDataDir={data}\n")
        apache.pipe_logs(config)
        apache.directives[-1] = apache.directives[-1].replace(TAGGED, template)
        apache.start()
        page.write_text("a" * 2000)
        assert apache.request("/page.html").status == 200
        page.write_text("b" * 1500)
        for method, target, headers, status in (
            ("GET", "/page.html", {}, 200),
            ("HEAD", "/page.html", {}, 200),
            ("GET", "/page.html", {"If-None-Match": "*"}, 304),
            ("POST", "/page.html?draft=1", {}, 200),
            ("POST", "/save", {}, 303),
            ("DELETE", "/save", {}, 303),
            ("POST", "/save", {"Authorization": "Bearer secret"}, 303),
            ("POST", "/moved", {}, 301),
            ("POST", "/missing", {}, 404),
            ("PUT", "/page.html", {}, 405),
        ):
            assert apache.request(target, method=method, headers=headers).status == status
        apache.stop()
        rows = ring_rows(data)

    # The consumer may have flushed between the two, and the order of rows is not promised.
    fetched = [row for row in rows if row.status == 200]
    assert {row.url for row in fetched} == {"/page.html"}
    assert {row.size for row in fetched if row.hits == 2 or row.size != 2000} == {size}
    assert not any(row.size for row in rows if row.status != 200)
    written = sorted(row.url for row in rows if row.kind == WRITE for _ in range(row.writes))
    assert written == ["", "/page.html", "/save", "/save"]
    assert sum(row.hits for row in rows) == 11
