"""Logs and typed files as editors, shells and Windows save them."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from logpipe.datadir import DataDir
from logpipe.errors import UsageError
from logpipe.files import read_typed_file
from logpipe.ring.room import Room
from logpipe.rules.query import parse_normalization
from logpipe.rules.robots import RobotsRules, parse_disallow
from logpipe.settings.ini import read_sections
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from logpipe.sources.ingest import Ingest
from tests.support.logs import HOST, NOON, SITE, line, ring_rows, tagged
from tests.unit.test_formats import IIS, counts

TEMPLATE = "$msec|$request_method $request_uri|$status|$http_user_agent|$remote_user"
CLOUDFRONT = "#Fields: date time x-edge-location cs-uri-stem sc-status x-host-header"
# What stands above the requests, and one request with {} for its path.
LOGS = {
    "tagged": ([], tagged("{}")),
    "combined": ([], line("{}")),
    "vhost_combined": ([], f"{HOST}:443 {line('{}')}"),
    "custom": ([], f"{NOON}.5|GET {{}}|200|Mozilla/5.0|-"),
    "IIS": ([IIS], "2025-03-10 12:00:00 GET {} - - 200 0"),
    "CloudFront": (["#Version: 1.0", CLOUDFRONT], f"2025-03-10\t12:00:00\tLHR3\t{{}}\t200\t{HOST}"),
    "nginx JSON": ([], json.dumps({"msec": NOON, "request": "GET {} HTTP/1.1", "status": 200})),
    "Caddy": (
        [],
        json.dumps({"ts": NOON, "request": {"method": "GET", "uri": "{}"}, "status": 200}),
    ),
}
SAVED = {
    "BOM": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1),
    "no last newline": lambda text: text.removesuffix("\n"),
    "blank lines": lambda text: text.replace("\n", "\n  \n\n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}
TEXT = f"{line('/a')}\n{line('/b')}\n"


def ingested(folder, content):
    (folder / "access.log").write_bytes(content)
    options = Options(site=SITE, assignments=["DiskMinFreeMB=0", f"LogFormat={TEMPLATE}"])
    ingest = Ingest(Room(DataDir(folder / "data"), load_settings(options)), tally_bytes=10**6)
    ingest.read([folder / "access.log"])
    ingest.close()
    return sorted((row.url, row.hits) for row in ring_rows(folder / "data")), ingest.problems


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("access.log", text)
    return content.getvalue()


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_the_same_visits_however_it_was_saved(tmp_path, name, saved):
    header, request = LOGS[name]
    lines = [*header, *(request.replace("{}", path) for path in ("/a", "/é"))]
    text = SAVED[saved]("\n".join(lines) + "\n")
    assert ingested(tmp_path, text.encode()) == ([("/%C3%A9", 1), ("/a", 1)], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((TEXT.encode(codec), "UTF-16") for codec in ("utf-16", "utf-16-le", "utf-16-be")),
        (gzip.compress(TEXT.encode("utf-16")), "UTF-16"),
        (TEXT.replace("\n", "\r").encode(), "CR alone"),
        (zipped(TEXT), "zip"),
        (b"\x28\xb5\x2f\xfd\x24\x00\x01\x00\x00\x99\xe9\xd8\x51", "zstd"),
    ],
    ids=["BOM", "LE", "BE", "gzipped", "CR", "zip", "zstd"],
)
def test_a_log_that_cannot_be_read_is_told_why_and_counts_once_mended(tmp_path, content, cause):
    found, (problem,) = ingested(tmp_path, content)
    assert found == []
    assert cause in problem.partition("access.log: ")[2]
    assert ingested(tmp_path, TEXT.encode()) == ([("/a", 1), ("/b", 1)], [])


@pytest.mark.parametrize("key", ["remote_user", "remoteUser", "Remote-User", "auth_user"])
def test_a_user_is_seen_however_the_json_key_is_spelled(key):
    entry = {"ts": NOON, "request": "GET /a HTTP/1.1", "status": 200, key: "someone"}
    assert counts([json.dumps(entry)]) == {"authenticated": 1}


def test_bars_in_a_request_cannot_forge_the_fields_after_it():
    forged = f"{NOON}.5|GET /a|200|Mozilla/5.0|-|404|curl|-"
    assert counts([forged], TEMPLATE) == {"not a log line": 1}


@pytest.mark.parametrize("saved", SAVED)
def test_typed_files_mean_the_same_however_they_were_saved(tmp_path, saved):
    def write(text):
        (tmp_path / "typed").write_bytes(SAVED[saved](text).encode())
        return tmp_path / "typed"

    defaults, sites = read_sections(write("DataDir=data\n[shop]\nMinVisits=2\n"))
    assert (defaults["datadir"].text, sites["shop"]["minvisits"].text) == ("data", "2")
    rules = parse_normalization(read_typed_file(write("id\n/shop/ page\n")), tmp_path)
    assert [(rule.prefix, rule.names) for rule in rules] == [("/", {"id"}), ("/shop/", {"page"})]
    text = read_typed_file(write("User-agent: *\nDisallow: /a\nDisallow: /é\n"))
    for robots in (text, parse_disallow(text, tmp_path).text):
        assert list(map(RobotsRules(robots).blocks, ["/a", "/%C3%A9", "/b"])) == [True, True, False]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("a # note", "a"), ('"a" ; note', "a"), ('"a #1 ; b"', "a #1 ; b"), ('"a #1" # note', "a #1")],
)
def test_a_comment_may_follow_a_value_but_not_begin_within_quotes(tmp_path, written, meant):
    (tmp_path / "config.ini").write_text(f"wwwroot = {written}\n")
    assert read_sections(tmp_path / "config.ini")[0]["wwwroot"].text == meant


@pytest.mark.parametrize("rule", ["shop/ id", f"{SITE}/shop/ id", "/shop/ id /blog/ page"])
def test_a_misplaced_prefix_is_not_taken_for_a_parameter(rule):
    with pytest.raises(UsageError, match=r"normalization\.txt:1: .* is not a rule"):
        parse_normalization(rule, Path("normalization.txt"))


@pytest.mark.parametrize(
    "pasted",
    [
        r'LogFormat "%{sec}t \"%r\" %>s" mine',
        r'"%{sec}t \"%r\" %>s" mine',
        """log_format mine escape=default '$msec "$request" ' '$status';""",
    ],
)
def test_a_servers_whole_directive_may_be_pasted_as_the_format(pasted):
    assert counts([f'{NOON} "GET /a HTTP/1.1" 200'], pasted) == {"/a": 1}
