"""The real `traffic-sitemap run`."""

import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.report import Report

PATIENCE_SEC = 60


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def output(self):
        return self.log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SEC
        while True:
            with suppress(FileNotFoundError):  # A stale part went while it was being read.
                if condition():
                    return
            if self.process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"Gave up waiting. The service said:\n{self.output()}")
            time.sleep(0.05)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output())

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        assert self.process.wait(PATIENCE_SEC) == 0, self.output()
        assert "Traceback" not in self.output()


@contextmanager
def running(site):
    log = site.folder / "service.log"
    command = [TRAFFIC_SITEMAP, "run", "--config", site.config]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            yield Running(process, log)
        finally:
            process.kill()


@pytest.fixture
def site(site):
    site.now = int(time.time()) - 60
    return site


def test_an_edited_page_reaches_the_delta_and_indexnow_once_even_across_a_restart(site, engines):
    for url in ("/a.html", "/b.html", "/c.html"):
        site.write(url, f"The first text of {url}")
        site.visit(url)
    engines.answers.extend([202, 202, 403])
    with running(site) as service:
        service.wait_for("3 URLs listed")
        site.write("/a.html", "Another text")
        service.wait_for("1 new or changed, 0 removed, 1 sent to IndexNow")
        assert site.paths("delta") == ["/a.html"]
        assert "already running" in site.run("run", exit_code=1).stderr
        service.stop()

    site.write("/b.html", "Edited while the service was down")
    with running(site) as service:
        service.wait_for("1 sent to IndexNow")
        site.write("/c.html", "A third text")
        service.wait_for("IndexNow answered 403")
        assert site.paths("delta") == ["/a.html", "/b.html", "/c.html"]
        service.stop(signal.SIGINT)
        assert "URLs listed" not in service.output()  # A restart is no reason for a generation.
    assert engines.batches() == [["/a.html"], ["/b.html"]]


def test_edits_to_rules_and_settings_apply_and_broken_settings_do_not(site):
    def is_edit_published():
        # No folder is watched during a reload, and the next scan may be 40 seconds away.
        (site.www / "b.html").open("a").close()
        return site.paths("delta") == ["/b.html"]

    site.start("/a.html", "/b.html", "/c.html")
    with running(site) as service:
        service.wait_for("running")
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /a\n")
        service.wait_until(lambda: site.paths() == ["/b.html", "/c.html"])

        site.configure(MinVisits="many")
        service.wait_for("Keeping the last good settings")
        assert "MinVisits" in service.output()
        site.write("/b.html", "Another text")
        service.wait_until(is_edit_published)

        site.configure(MinVisits=1, CompressSitemaps=1)
        (site.folder / "disallow.txt").write_text("Disallow: /c\n")
        service.wait_until(lambda: any(site.www.glob("*-pages-*.gz")))
        service.wait_for("1 URL listed")
        service.stop()
    assert site.paths() == ["/b.html"]


@pytest.mark.with_report
def test_the_reports_verdict_follows_the_alerts_between_generations(site):
    site.context().data.create()
    site.context().data.lock("service").touch()
    site.start("/a.html")
    assert "The service has stopped." in Report(site).section("verdict")
    with running(site) as service:
        service.wait_until(lambda: "is published" in Report(site).section("verdict"))
        service.stop()
        assert "URL listed" not in service.output()


def test_an_empty_ring_is_reported_once_and_the_first_visits_are_published(site):
    site.configure(SitemapGenerationPeriodHours=0.0001)
    with running(site) as service:
        service.wait_for("Nothing published")
        time.sleep(2)  # Time for more attempts, which must be silent.
        site.visit("/a")
        service.wait_until(lambda: service.output().count("1 URL listed") >= 2)
        service.stop()
        assert service.output().count("Nothing published") == 1
