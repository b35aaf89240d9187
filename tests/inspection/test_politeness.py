"""How the origin is asked, and what stands when it fails."""

import gzip
import ssl
import subprocess
import time
from contextlib import closing

import pytest

from emit.inspect.origin import Origin as Client
from emit.inspect.parse.page import MAX_PAGE_BYTES
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.inspected import Inspected
from tests.support.logs import DAY, HOST, NOON, SITE, tagged
from tests.support.needs import program
from tests.support.origin import Origin, html, page, redirect, reply
from tests.support.project import snapshot

MODIFIED = "Sat, 01 Mar 2025 10:00:00 GMT"
URLS = [f"/page-{number:02}" for number in range(20)]


def client(origin, *assignments):
    (site,) = load_settings(Options(site=SITE, origin=origin.url, assignments=assignments)).sites
    return closing(Client(site, site.origin))


@pytest.fixture
def origin():
    dates = (MODIFIED.replace("10:00", f"{hour:02}:00") for hour in range(len(URLS)))
    pages = (page(f"Text {number}", last_modified=date) for number, date in enumerate(dates))
    with Origin(zip(URLS, pages, strict=True)) as origin:
        yield origin


@pytest.fixture
def one_at_a_time(monkeypatch):
    """So that requests arrive in the order in which they were planned."""
    monkeypatch.setattr("emit.inspect.dispatch.CONCURRENCY", 1)


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr("emit.inspect.dispatch._FIRST_PAUSE_SEC", 0.01)


def test_tls_asks_for_the_sites_name(tmp_path):
    pem = tmp_path / "origin.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
    command = [program("openssl"), "req", "-x509", *key, "-subj", "/CN=cdn.example", "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    tls, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(pem)
    tls.sni_callback = lambda socket, name, context: names.append(name)
    with Origin({"/": page("Home")}, tls=tls) as origin, client(origin) as asking:
        assert asking.get("/").status == 200
    assert names == [HOST]


@pytest.mark.parametrize(
    ("setting", "accepted", "body"),
    [
        ("gzip=1", "gzip", b"Text"),
        ("gzip=0", "identity", b"Text"),
        ("Decompress=0", "identity", None),
    ],
)
def test_gzip_and_decompress_say_what_is_asked_for_and_what_is_read(
    origin, setting, accepted, body
):
    origin.fallback = reply(200, gzip.compress(b"Text"), content_encoding="gzip")
    with client(origin, setting) as asking:
        assert asking.get("/").body == body
    assert origin.requests[0].headers["Accept-Encoding"] == accepted


def test_a_body_is_cut_at_the_cap_as_sent_and_as_decompressed(origin):
    huge = b" " * (4 * MAX_PAGE_BYTES)
    origin.pages["/huge"] = reply(200, huge)
    origin.pages["/bomb"] = reply(200, gzip.compress(huge, 1), content_encoding="gzip")
    origin.pages["/corrupt"] = reply(200, b"Not gzip", content_encoding="gzip")
    with client(origin) as asking:
        assert [len(asking.get(url).body) for url in ("/huge", "/bomb")] == [MAX_PAGE_BYTES] * 2
        assert asking.get("/corrupt").body is None


def test_a_fetch_that_outlasts_its_time_is_no_answer(origin, monkeypatch):
    monkeypatch.setattr("emit.inspect.origin.FETCH_SEC", 0.01)
    origin.fallback = lambda request: time.sleep(0.05) or page("Late")
    with client(origin) as asking:
        assert asking.get("/").status == 0


def test_the_rate_limit_and_the_time_budget_hold_and_the_next_run_goes_on(tmp_path, origin):
    site = Inspected(tmp_path, origin)
    started = time.monotonic()
    first = site.generate(URLS, InspectionsPerSecond=8, MaxInspectionSec=1)
    # Lower bounds only, which a busy machine cannot break.
    assert all(request.at >= started + n / 8 for n, request in enumerate(origin.requests))
    assert first.listed < len(URLS) and site.paths() == sorted(origin.asked())
    assert "MaxInspectionSec=1 ran out" in site.warnings[0]
    site.generate()
    assert (site.paths(), site.paths("delta"), site.warnings) == (URLS, [], [])


def test_changed_pages_go_first_then_new_and_due_in_turn_and_all_conditionally(
    tmp_path, one_at_a_time
):
    known = {"/due": 1, "/due-popular": 5, "/retagged": 1, "/file.html": 2}
    new = {"/new": 1, "/new-popular": 9}
    answer = page("Text", etag='"1-gzip"', last_modified=MODIFIED)
    with Origin(dict.fromkeys(known | new, answer)) as origin:
        site = Inspected(tmp_path, origin)
        (site.www / "file.html").write_text(html("Old"))
        site.generate([tagged(url, etag="one") for url, n in known.items() for _ in range(n)])
        (site.www / "file.html").write_text(html("Newer"))
        now = NOON + 2 * DAY
        visits = [tagged(url, at=now) for url, n in new.items() for _ in range(n)]
        site.generate(
            [*visits, tagged("/retagged", at=now, etag="two"), tagged("/file.html", at=now)],
            now=now,
        )
        order = ["/file.html", "/retagged", "/new-popular", "/due-popular", "/new", "/due"]
        assert origin.asked() == order
        sent = {request.target: request.headers for request in origin.requests}
        assert sent["/due"]["If-None-Match"] == '"1-gzip", "1"'
        assert sent["/due"]["If-Modified-Since"] == MODIFIED
        # An edit within the second of Last-Modified would get a 304.
        assert "If-Modified-Since" not in sent["/file.html"]


def test_a_page_that_changes_is_rechecked_sooner_and_one_that_does_not_later(tmp_path, monkeypatch):
    monkeypatch.setattr("emit.run.all_urls._MIN_INSPECTIONS", 0)
    with Origin({"/news": page("Old"), "/terms": page("Terms")}) as origin:
        site = Inspected(tmp_path, origin)
        site.generate(["/news", "/terms"])
        origin.pages["/news"] = page("New")
        site.generate(now=NOON + DAY)
        site.generate(now=NOON + DAY + DAY // 4)
        assert origin.asked() == ["/news"]


def test_a_failing_origin_is_left_alone_and_what_was_known_stands(tmp_path, origin, short_pauses):
    site = Inspected(tmp_path, origin)
    site.generate(URLS)
    before = snapshot(site.www)
    assert site.paths() == URLS and None not in site.lastmods().values()

    origin.pages, origin.fallback = {}, reply(503, html("Back soon"))
    site.generate(now=NOON + DAY)
    assert len(origin.asked()) == 6 and "answers 503. Listed pages stay" in site.warnings[-1]
    assert origin.requests[-1].at - origin.requests[-2].at >= 0.16
    assert snapshot(site.www) == before

    origin.stop()
    site.generate(["/new"], now=NOON + 2 * DAY)
    assert "cannot be reached" in site.warnings[0]
    assert snapshot(site.www) == before


def test_retry_after_is_honoured_by_later_runs_too(tmp_path, origin):
    origin.pages = dict.fromkeys(URLS, reply(429, retry_after="600"))
    site = Inspected(tmp_path, origin)
    assert site.generate(URLS).listed == 0
    assert 1 <= len(origin.asked()) <= 4
    site.generate()
    assert origin.requests == [] and "asked to be left alone until" in site.warnings[0]


def test_broken_pages_do_not_keep_the_others_from_being_rechecked(
    tmp_path, origin, one_at_a_time, short_pauses
):
    site = Inspected(tmp_path, origin)
    site.generate(URLS)
    origin.pages |= dict.fromkeys(URLS[:6], reply(500)) | {URLS[-1]: reply(403)}
    site.generate(now=NOON + 2 * DAY)
    assert origin.asked() == URLS[:6]
    site.generate(now=NOON + 4 * DAY)
    assert site.paths() == URLS[:-1]


def test_an_http_port_that_redirects_to_https_is_explained(tmp_path, short_pauses):
    with Origin(fallback=lambda request: redirect(SITE + request.target)) as origin:
        site = Inspected(tmp_path, origin)
        assert site.generate(URLS).left_out == {"not yet confirmed by the origin": len(URLS)}
        assert "set Origin to its HTTPS port" in site.warnings[-1]


def test_findings_survive_a_run_that_dies_before_it_publishes(tmp_path, origin, monkeypatch):
    monkeypatch.setattr("emit.run.all_urls._MIN_INSPECTIONS", 0)
    monkeypatch.setattr("emit.inspect.rounds._ORIGIN_BATCH", 8)
    site = Inspected(tmp_path, origin)

    def die(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("emit.inspect.rounds.InspectionRound._count", die)
        site.generate(URLS)
    assert site.generate().inspected == len(URLS) - 8
    assert site.paths() == URLS
