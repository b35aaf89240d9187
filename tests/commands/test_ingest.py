"""Log files into the ring: each line once, and a bad line costs only itself."""

import gzip

import pytest

from tests.support.logs import HOST, NOON, SITE, line, ring_rows, tagged
from tests.support.project import Project

COMMON = '192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "GET {} HTTP/1.1" 200 5000'
ODDITIES = {
    "/quoted-agent": line("/quoted-agent", agent=r"Mozilla/5.0 \"quoted\" \\"),
    "/empty-user": line("/empty-user", user='""'),
    "/ipv6": line("/ipv6").replace("192.0.2.1", "2001:db8::1"),
    "/no-size": line("/no-size").replace(" 5000 ", " - "),
    "/bad-referrer": line("/bad-referrer").encode().replace(b'"-"', b'"http://a.example/\xbf"'),
    "/crlf": line("/crlf") + "\r",
    "/common": COMMON.format("/common"),
    "/common-more": COMMON.format("/common-more") + " 1234",
    "/combined-more": line("/combined-more") + ' "198.51.100.7, 192.0.2.9" 0.012',
    "/vhost": f"{HOST} {line('/vhost')}",
    "/vhost-port": f"{HOST}:443 {line('/vhost-port')}",
    "/tagged": tagged("/tagged"),
    "/zone": line("/zone").replace("12:00:00 +0000", "15:30:00 +0330"),
}


def test_a_log_counts_once_however_it_is_renamed_or_compressed(tmp_path):
    project = Project(tmp_path)
    log = project.log([line("/a")])
    project.run("ingest", log)
    assert "Nothing new" in project.run("ingest", log).stdout
    rotated = tmp_path / "access.log.2.gz"
    rotated.write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    project.run("ingest", rotated, project.log([line("/b", at=NOON - 3600)]))
    assert project.visits() == {"/a": 1, "/b": 1}


def test_a_grown_log_adds_its_new_lines_and_the_one_that_was_unfinished(tmp_path):
    project = Project(tmp_path)
    log = project.log([line("/a"), line("/a"), line("/b"), line("/c")])
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.index(b"/b")])
    project.run("ingest", log)
    log.write_bytes(whole)
    project.run("ingest", log)
    assert project.visits() == {"/a": 2, "/b": 1, "/c": 1}
    assert not project.discarded()


def test_legal_oddities_and_every_recognised_format_parse(tmp_path):
    project = Project(tmp_path)
    timed_out = '192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "-" 408 - "-" "-"'
    project.ingest([*ODDITIES.values(), timed_out, "", "# a comment"])
    assert project.visits() == dict.fromkeys(ODDITIES, 1)
    assert project.discarded() == {"no request": 1}
    assert {row.last_seen for row in ring_rows(project.data) if row.status} == {NOON}


@pytest.mark.parametrize("make", [line, tagged])
def test_bad_lines_are_counted_and_their_neighbours_are_read(tmp_path, make):
    project = Project(tmp_path)
    whole = make("/bad")
    unreadable = [
        whole[:20],
        whole[: whole.index(" HTTP")],
        whole[:-5],
        whole[: whole.index(" HTTP")] + whole,
        whole + whole,
        b"\x16\x03\x01\xff\xfe junk",
        whole.replace("Mar", "Xyz").replace(str(NOON), "soon"),
    ]
    bad = [*unreadable, make("/" + "x" * 70_000), make("/" + "x" * 200_000)]
    lines = [make("/good")]
    for one in bad:
        lines += [one, make("/good")]
    done = project.ingest(lines)
    assert project.visits() == {"/good": len(bad) + 1}
    assert project.discarded() == {"not a log line": len(unreadable), "line over 64 KiB": 2}
    assert f"Lines read: {len(lines)}" in done.stdout


def test_the_ring_holds_no_visitor_and_no_secret(tmp_path):
    project = Project(tmp_path)
    project.ingest(
        [
            line("/a?PHPSESSID=hush&utm_source=hush", agent="Mozilla/5.0 hush"),
            line("/hush", user="hush"),
            line("/b?token=hush"),
            line("/list/hush@example.com"),
            line("/future", at=4_000_000_000),
            "hush",
        ]
    )
    stored = repr(ring_rows(project.data))
    assert project.visits() == {"/a": 1}
    assert project.discarded()["time in the future"] == 1
    assert "hush" not in stored
    assert "192.0.2.1" not in stored


def test_log_format_setting_reads_a_format_that_is_not_recognised(tmp_path):
    project = Project(tmp_path, LogFormat="%{sec}t|%>s|%m|%U%q", SiteUrl=SITE)
    project.ingest([f"{NOON}|200|GET|/a?id=1", f"{NOON}|200|POST|/b"])
    assert project.visits() == {"/a?id=1": 1}
