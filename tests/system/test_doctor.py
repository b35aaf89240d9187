"""Each fault is set up for real, beside Apache, and `doctor` must name it and its remedy."""

import os
import shutil

import pytest

from logpipe.datadir import DataDir
from logpipe.files import locked
from logpipe.presence import consumer_locks
from tests.support import needs
from tests.support.apache import SERVER_USER, Apache
from tests.support.commands import traffic_sitemap
from tests.support.in_process import emit, run
from tests.support.origin import Origin, html, reply

INDEX = "trafficbasedsspsitemap.xml"


class Installed:
    """Every address in its settings is on loopback."""

    def __init__(self, apache):
        self.apache = apache
        self.www = apache.add_host("127.0.0.1")
        self.data = apache.root / "data"
        self.config = apache.root / "config.ini"
        (self.www / "index.html").write_text(html("Home"))
        self.config.write_text(
            f"SiteUrl={apache.url()}\nwwwroot={self.www}\nDataDir={self.data}\nDiskMinFreeMB=0\n"
            f"Origin={apache.url()}\n"
            "WriteToRobots=1\nInspectionsPerSecond=0\nIndexNowEndpoint=none\n"
        )

    def visit(self, host="127.0.0.1"):
        """Stopping Apache makes the consumer write what it holds."""
        self.apache.pipe_logs(self.config)
        self.apache.start()
        self.apache.request("/", host=host)
        self.apache.stop()
        self.apache.directives.pop()
        self.apache.is_piped = False
        for lock in consumer_locks(DataDir(self.data)):  # The consumer is meant to stay stopped.
            lock.unlink()
        self.apache.start()

    def doctor(self, **settings) -> list[str]:
        options = [f"--set={name}={value}" for name, value in settings.items()]
        done = run(self.config, "doctor", *options)
        lines = done.stdout.splitlines()
        assert done.exit_code == any(line.startswith("FAIL") for line in lines), done.output
        return lines

    def failures(self, **settings) -> list[str]:
        return [line for line in self.doctor(**settings) if line.startswith("FAIL")]

    def files(self):
        paths = [*self.www.rglob("*"), *self.data.rglob("*")]
        return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture
def new():
    with Apache(modules=["rewrite"]) as apache:
        yield Installed(apache)


@pytest.fixture(scope="module")
def published_once():
    with Apache(modules=["rewrite"]) as apache:
        site = Installed(apache)
        site.visit()
        emit(site.config)
        yield site


@pytest.fixture
def site(published_once):
    robots = published_once.www / "robots.txt"
    before = robots.read_bytes()
    yield published_once
    robots.write_bytes(before)
    (published_once.www / ".htaccess").unlink(missing_ok=True)


def test_a_sound_installation_passes_every_check_and_is_left_untouched(site):
    before = site.files()
    *checks, total = site.doctor()
    assert [line for line in checks if not line.startswith("ok ")] == []
    assert total == "0 failures, 0 warnings"
    assert site.files() == before


def test_no_traffic_is_named_and_no_data_dir_is_made(new):
    new.apache.start()
    new.apache.request("/")
    traffic, generation = new.failures()
    assert "traffic: No log line has arrived yet" in traffic
    assert "GlobalLog" in traffic
    assert "There has been no generation" in generation
    assert not new.data.exists()


def test_a_wrong_host_is_named(new):
    new.visit(host="www.example.org")
    _generation, traffic = new.failures()
    assert "Correct SiteUrl" in traffic
    assert "hosts that are not configured: www.example.org" in "\n".join(new.doctor())


def test_permissions_are_those_of_the_configured_user(new):
    needs.root("act as another user")
    new.apache.start()
    done = traffic_sitemap("doctor", "--config", new.config, f"--set=User={SERVER_USER}")
    assert done.returncode == 1
    assert f"wwwroot: {SERVER_USER} may not write to {new.www}" in done.stdout
    assert f"setfacl -m u:{SERVER_USER}:rwx" in done.stdout
    assert not new.data.exists()

    shutil.chown(new.www, SERVER_USER)
    new.data.mkdir(mode=0o700)
    lines = "\n".join(new.doctor(User=SERVER_USER))
    assert f"wwwroot: {SERVER_USER} may write" in lines
    assert f"chown -R {SERVER_USER} {new.data}" in lines
    assert os.getresuid() == (0, 0, 0)


def test_an_origin_that_is_down_is_named(site):
    site.apache.stop()
    try:
        (fault,) = site.failures()
    finally:
        site.apache.start()
    assert "cannot be reached" in fault
    assert "Check that the server is up" in fault


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("Disallow: /", "blocks everything"), ("Disallow: /*.xml$", "blocks the index")],
)
def test_a_robots_txt_that_blocks_is_named(site, rule, expected):
    with (site.www / "robots.txt").open("a") as robots:
        robots.write(f"User-agent: *\n{rule}\n")
    (fault,) = site.failures()
    assert expected in fault


def test_the_robots_txt_that_is_served_must_name_the_index(site):
    (site.www / ".htaccess").write_text("RewriteEngine On\nRewriteRule ^robots - [R=404]\n")
    (fault,) = site.failures()
    assert fault.endswith(f"Sitemap: {site.apache.url()}/{INDEX}")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (r"\.xml$ index.html [L]", f"other bytes than the file's for /{INDEX}"),
        (r"\.xml$ / [R=301]", "redirects to"),
        (r"-pages- - [R=404]", "answers 404 for /trafficbasedsspsitemap-pages-0001.xml"),
    ],
)
def test_a_sitemap_hidden_by_a_rewrite_rule_is_named_and_the_remedy_works(site, rule, expected):
    htaccess = site.www / ".htaccess"
    htaccess.write_text(f"RewriteEngine On\nRewriteRule {rule}\n")
    (fault,) = site.failures()
    assert expected in fault
    remedy = fault[fault.index("RewriteRule") :]
    htaccess.write_text(f"RewriteEngine On\n{remedy}\nRewriteRule {rule}\n")
    assert site.failures() == []


def test_the_indexnow_key_must_be_served(site):
    with Origin(fallback=reply(200)) as engine:
        notifying = {"PingSearchEngines": 1, "IndexNowEndpoint": engine.url}
        emit(site.config, *(f"--set={name}={value}" for name, value in notifying.items()))
        assert any(line.endswith("key: served as written") for line in site.doctor(**notifying))
        (site.www / ".htaccess").write_text("RewriteEngine On\nRewriteRule ^[0-9a-f]{32} - [F]\n")
        (fault,) = site.failures(**notifying)
    assert "IndexNow key" in fault
    assert "answers 403" in fault


def test_only_the_origin_is_asked(site):
    with Origin(fallback=reply(200)) as public:
        lines = site.doctor(SiteUrl=public.url, Origin="none")
        assert any("origin: none is used" in line for line in lines)
        site.doctor(SiteUrl=public.url)
        assert not public.requests


def test_it_answers_while_the_emitter_holds_its_lock(site):
    with locked(DataDir(site.data).lock("emitter"), wait_sec=0, busy="Busy."):
        assert site.failures() == []


def test_broken_settings_and_a_full_disk_are_failed_checks(site):
    (fault,) = site.failures(VisitTimeoutSec="30d")
    assert "settings: --set: VisitTimeoutSec is '30d'" in fault
    (fault,) = site.failures(DiskMinFreeMB=10**9)
    assert "Free some space" in fault
