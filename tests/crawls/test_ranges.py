"""Telling a crawler from an impostor, and keeping the files for it."""

import subprocess
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.run.crawler_ranges import update_ranges
from logpipe.rules.agents import CRAWLERS, Proof
from logpipe.rules.ranges import CrawlerRanges
from logpipe.settings.schema import Settings
from tests.support.clocked import ClockedSite
from tests.support.commands import LOGPIPE
from tests.support.crawlers import IMPOSTOR, figures, ranges_text
from tests.support.logs import DAY, GOOGLEBOT, NOON, line, log_bytes, ring_rows
from tests.support.origin import Origin, reply
from tests.support.project import Project


def load(folder) -> CrawlerRanges:
    return CrawlerRanges(Settings(sites=(), crawler_ranges=folder))


PROOFS = {
    Proof.VERIFIED: """192.0.2.65 | 192.0.2.65:4711 | ::ffff:192.0.2.65 | [2001:db8:1::7]:80
        | 2001:DB8:1::7:51234 | 203.0.113.1, 192.0.2.65, 10.0.0.1 | 203.0.113.1,+192.0.2.65""",
    Proof.IMPOSTOR: "192.0.2.63 | 2001:db8:2::1 | 192.0.2.65, 203.0.113.1 | 198.51.100.9",
    Proof.UNCHECKED: "127.0.0.1 | ::1 | 172.20.0.2 | 162.158.0.1 | - | | crawl.example.com | 1:2:3",
}


@pytest.mark.parametrize("proof", PROOFS)
def test_an_address_is_judged_as_servers_log_it(ranges, proof):
    logged = [text.strip() for text in PROOFS[proof].split("|")]
    assert {text: load(ranges).proof("googlebot", text) for text in logged} == dict.fromkeys(
        logged, proof
    )


@given(
    st.lists(st.tuples(st.integers(0, 255), st.integers(24, 32)), min_size=1), st.integers(0, 255)
)
def test_overlapping_prefixes_hold_just_their_addresses(tmp_path_factory, prefixes, last):
    networks = [ip_network(f"192.0.2.{start}/{bits}", strict=False) for start, bits in prefixes]
    entries = ", ".join(f'{{"ipv4Prefix": "{network}"}}' for network in networks)
    folder, address = tmp_path_factory.mktemp("ranges"), f"192.0.2.{last}"
    (folder / "googlebot.json").write_text(f'{{"prefixes": [{entries}]}}')
    is_inside = any(ip_address(address) in network for network in networks)
    assert (load(folder).proof("googlebot", address) is Proof.VERIFIED) == is_inside


def test_a_file_works_as_windows_saves_it(tmp_path):
    text = ranges_text("googlebot").replace(", ", ",\r\n")
    (tmp_path / "Googlebot.JSON").write_bytes(text.encode("utf-8-sig"))
    assert load(tmp_path).proof("googlebot", "192.0.2.65") is Proof.VERIFIED


def test_a_public_proxy_gets_a_warning_and_then_a_file_of_its_own(tmp_path, ranges):
    site = ClockedSite(tmp_path, CrawlerRanges=ranges)
    site.visit(*["/"] * 20, agent=GOOGLEBOT, size=5, client=IMPOSTOR)
    site.generate()
    assert "proxy.json" in figures(site, site.now)["warnings"][0]
    (ranges / "proxy.json").write_text(f'{{"prefixes": [{{"ipv4Prefix": "{IMPOSTOR}"}}]}}')
    assert load(ranges).proof("googlebot", IMPOSTOR) is Proof.UNCHECKED


BAD = ["", "<html>", "[]", '{"prefixes": []}', '{"prefixes": [{"ipv4Prefix": "192.0.2/x"}]}']


@pytest.mark.parametrize("text", BAD)
def test_a_bad_file_stops_ingest_before_any_line_is_read(tmp_path, ranges, text):
    (ranges / "googlebot.json").write_text(text)
    project = Project(tmp_path, CrawlerRanges=ranges)
    assert "googlebot.json" in project.run("ingest", project.log([line("/")]), exit_code=2).stderr
    assert not project.data.exists() or not project.visits()


def test_a_file_that_is_not_json_is_called_so_with_its_line(tmp_path):
    (tmp_path / "googlebot.json").write_text('{"prefixes": [\n// Google\n]}')
    assert "googlebot.json: not JSON at line 2, column 1." in load(tmp_path).problems[0]


def test_the_piped_consumer_names_a_bad_file_and_stores_the_crawl_unchecked(tmp_path, ranges):
    (ranges / "googlebot.json").write_text("{")
    project, lines = Project(tmp_path, CrawlerRanges=ranges), [line("/", agent=GOOGLEBOT)]
    command = [LOGPIPE, "--config", project.config]
    done = subprocess.run(command, input=log_bytes(lines), capture_output=True, check=True)
    assert b"googlebot.json" in done.stderr
    assert [(row.crawler, row.proof) for row in ring_rows(project.data)] == [("googlebot", "")]


@pytest.fixture
def engines(monkeypatch):
    """Every crawler's published file, on loopback."""
    with Origin() as mock:
        for name, crawler in CRAWLERS.items():
            url = f"{mock.url}/{name}.json" if name in ("googlebot", "bingbot") else None
            monkeypatch.setitem(CRAWLERS, name, crawler._replace(ranges=url))
        mock.pages |= {f"/{n}.json": reply(200, ranges_text(n)) for n in ("googlebot", "bingbot")}
        yield mock


def test_nothing_is_fetched_unless_asked_and_then_before_the_log_is_read(tmp_path, engines):
    project = Project(tmp_path)
    project.build([line("/")])
    assert not engines.requests
    project.build([line("/a", agent=GOOGLEBOT)], VerifyCrawlers=1)
    assert len(engines.requests) == 2
    assert figures(project, NOON)["crawlers"]["googlebot"]["impostors"] == 1


def test_the_files_follow_the_engines_daily_and_outlast_a_bad_answer(tmp_path, engines):
    settings = Settings(sites=(), data_dir=tmp_path, verify_crawlers=True)
    file = tmp_path / "crawlers" / "googlebot.json"
    assert update_ranges(settings, NOON) == []
    engines.pages["/googlebot.json"] = reply(200, "<html>Sign in</html>")
    assert update_ranges(settings, NOON + DAY - 1) == []
    assert "googlebot.json could not be updated" in update_ranges(settings, NOON + DAY)[0]
    assert file.read_text() == ranges_text("googlebot")
    engines.pages["/googlebot.json"] = reply(200, ranges_text("bingbot"))
    assert update_ranges(settings, NOON + DAY + 3600) == []
    assert file.read_text() == ranges_text("bingbot")
