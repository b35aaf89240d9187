"""What is sent to IndexNow, and when."""

import json

import pytest

from emit.store.outbox import Outbox, Target, backed_off
from tests.support.engines import indexnow_status
from tests.support.logs import DAY, HOST, SITE

HOUR = 3600


def queue(site, urls):
    with site.open_catalog() as catalog:
        Outbox(catalog).queue(urls, site.now)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, 200),
        ({"urlList": []}, 400),
        ({"urlList": [f"{SITE}/a b"]}, 400),
        ({"urlList": ["https://shop.example.com/"]}, 422),
        ({"urlList": [f"{SITE}/"] * 10_001}, 422),
        ({"keyLocation": f"{SITE}/keys/0123abcd.txt"}, 422),
        ({"key": "short"}, 422),
        ({"key": "0123abcde"}, 403),
        ({"key": "0123abcde", "keyLocation": f"{SITE}/0123abcd.txt"}, 403),
    ],
)
def test_the_mock_enforces_the_documented_rules(tmp_path, change, status):
    (tmp_path / "0123abcd.txt").write_text("0123abcd")
    (tmp_path / "0123abcd.txt").chmod(0o644)
    body = json.dumps({"host": HOST, "key": "0123abcd", "urlList": [f"{SITE}/"], **change})
    headers = {"content-type": "application/json; charset=utf-8"}
    assert indexnow_status(headers, body, tmp_path) == status


@pytest.mark.parametrize("step", ["refresh", "generate"])
def test_only_new_changed_and_removed_urls_are_sent_and_only_once(site, engines, step):
    pages = ["/same.html", "/touched.html", "/edited.html", "/gone.html", "/noindex.html"]
    site.start(*pages)
    assert not engines.requests  # The backlog.

    (site.www / "touched.html").touch()
    site.write("/edited.html", "Another text")
    site.write("/noindex.html", "Withdrawn", '<meta name="robots" content="noindex">')
    site.visit("/same.html", "/caf\\xc3\\xa9", "/wp-admin/")
    site.visit("/gone.html", "/never-was", status=404)
    result = site.refresh(*pages) if step == "refresh" else site.generate()

    assert result.notified == 4
    assert site.paths("delta") == ["/caf%C3%A9", "/edited.html"]
    site.generate(after=HOUR)
    assert engines.batches() == [["/caf%C3%A9", "/edited.html", "/gone.html", "/noindex.html"]]
    assert not site.heard.warnings


def test_each_refusal_is_explained_and_waited_out_until_the_url_is_taken(site, engines):
    site.start("/a.html", "/b.html")
    engines.answers.extend([202, 403, 422, (429, {"Retry-After": "7200"}), 500, 202])
    assert site.edit("/a.html").notified == 1
    assert site.edit("/b.html").notified == 0
    assert site.paths("delta") == ["/a.html", "/b.html"]

    for pause_sec in (30, 60, 2 * HOUR, 240):
        before = len(engines.requests)
        site.deliver(after=pause_sec - 1)
        assert len(engines.requests) == before
        site.deliver(after=1)
        assert len(engines.requests) == before + 1
    site.deliver(after=DAY)

    assert [request.status for request in engines.requests] == [202, 403, 422, 429, 500, 202]
    assert engines.batches() == [["/a.html"], ["/b.html"]]
    clues = ["403. It could not read the key file", "422. It refused the URLs", "429", "500"]
    for clue, warning in zip(clues, site.heard.warnings, strict=True):
        assert clue in warning


@pytest.mark.parametrize(
    ("failures", "retry_after_sec", "pause_sec"),
    [(0, 0, 30), (3, 0, 240), (99, 0, 6 * HOUR), (99, 1, 6 * HOUR), (0, 10**9, DAY)],
)
def test_the_pause_doubles_to_six_hours_and_retry_after_stretches_it_to_a_day(
    failures, retry_after_sec, pause_sec
):
    target = backed_off(Target("x", failures=failures), "", now=0, retry_after_sec=retry_after_sec)
    assert target.retry_at == pause_sec


def test_batches_hold_ten_thousand_urls_and_halve_after_a_failure(site, engines):
    site.start("/a.html")
    urls = [f"/page/{number}" for number in range(16_000)]
    queue(site, urls)
    engines.answers.append(422)
    assert site.deliver(after=1) == 0
    assert site.deliver(after=30) == len(urls)
    assert [len(batch) for batch in engines.batches()] == [5000, 10_000, 1000]
    assert sorted(url for batch in engines.batches() for url in batch) == sorted(urls)


def test_a_second_edit_waits_ten_minutes_and_a_url_is_given_up_after_two_weeks(site, engines):
    site.start("/a.html")
    assert site.edit("/a.html").notified == 1
    assert site.edit("/a.html", after=599).notified == 0
    assert site.deliver(after=1) == 1
    queue(site, ["/stale"])
    assert site.deliver(after=14 * DAY + 1) == 0


def test_the_queue_and_the_key_survive_a_restart_and_a_deploy(site, engines):
    site.start("/a.html")
    engines.answers.append(500)
    site.edit("/a.html")
    (key_file,) = site.www.glob("*.txt")
    key_file.unlink()

    done = site.run("emit", "--now", "2025-03-10T13:00:00Z")
    assert "URLs sent to IndexNow: 1" in done.stdout
    assert engines.batches() == [["/a.html"]]
    assert list(site.www.glob("*.txt")) == [key_file]


def test_a_change_is_still_sent_when_its_refresh_died_after_publishing(site, engines, monkeypatch):
    def die(*_args, **_kwargs):
        raise SystemExit

    site.start("/a.html")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("emit.run.news.announce", die)
        site.edit("/a.html")
    assert site.paths("delta") == ["/a.html"]
    assert site.refresh("/a.html").needs_generation  # wwwroot is ahead of the catalog.
    site.generate()
    assert engines.batches() == [["/a.html"]]


def test_a_queued_url_that_a_rule_then_hides_is_never_sent(site, engines):
    site.start("/a.html")
    engines.answers.append(500)
    site.visit("/secret", "/public")
    site.refresh()
    (site.folder / "disallow.txt").write_text("Disallow: /secret\n")
    assert site.refresh(after=HOUR).needs_generation
    site.generate()
    assert engines.batches() == [["/public"]]


def test_a_new_page_that_a_rule_hides_for_a_while_is_sent_only_once(site, engines):
    site.start("/a.html")
    site.visit("/new")
    site.refresh()
    for rule in ("Disallow: /new\n", ""):
        (site.folder / "disallow.txt").write_text(rule)
        site.generate(after=HOUR)
    assert (site.paths("delta"), engines.batches()) == (["/new"], [["/new"]])


@pytest.mark.parametrize("switch", ["PingSearchEngines", "PublishSitemap"])
def test_nothing_is_sent_or_keyed_when_switched_off(site, engines, switch):
    site.configure(**{switch: 0}, PingUrls=f"{engines.url}/ping")
    site.start("/a.html")
    assert not engines.requests
    assert not list(site.www.glob("*.txt"))


def test_an_unreachable_engine_never_blocks_publishing(site, engines):
    site.start("/a.html", "/b.html")
    engines.shutdown()
    engines.server_close()
    site.edit("/a.html")
    assert "IndexNow cannot be reached" in site.heard.warnings[-1]

    site.write("/b.html", "Another text")
    assert site.generate().published
    assert site.paths("delta") == ["/a.html", "/b.html"]
