"""Three real Apache nodes, each with its consumer and `run`, against one machine fed it all."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from emit.publish.remote.folder import open_remote
from tests.support import in_process, sitemaps
from tests.support.apache import Apache
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.farm import served
from tests.support.project import InstalledProject
from tests.support.s3 import KEY_ID, SECRET, S3Server
from tests.support.waiting import wait_for

HOST = "localhost"
PAGES = [f"/page-{number}.html" for number in range(12)]
# In place of luck with timing: the real command, which kills itself inside its first upload.
# A folder is left with a draft; S3 gets the whole file, of which the node never hears.
KILLED_MID_UPLOAD = """
import os, signal
from emit.cli.app import main
from emit.publish.remote.folder import Remote

write = Remote.write

def die(*_args):
    os.kill(os.getpid(), signal.SIGKILL)

def write_and_die(remote, name, data):
    if name.endswith(".seg"):
        os.fsync = die
    write(remote, name, data)
    if name.endswith(".seg"):
        die()

Remote.write = write_and_die
main()
"""


class SharedFolder:
    def __init__(self, folder):
        self.folder, self.away = folder, folder.with_name("unmounted")
        folder.mkdir()

    def url(self, _prefix):
        return str(self.folder)

    def stop(self):
        self.folder.rename(self.away)

    def start(self):
        self.away.rename(self.folder)


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield SharedFolder(tmp_path / "store")
        return
    with S3Server(tmp_path / "s3") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def project(folder, www=None, **settings) -> InstalledProject:
    folder.mkdir()
    shared = {"SiteUrl": f"http://{HOST}", "MaxUrlsPerSitemap": 5, "IndexNowEndpoint": "none"}
    shared |= {"Origin": "none", "MergeCacheMemoryMB": 256}
    made = InstalledProject(folder, wwwroot=www or "www", **shared, **settings)
    made.www = www or made.www
    for page in PAGES:
        (path := made.www / page[1:]).write_text(f"<html><body><p>This is {page}</p></body></html>")
        os.utime(path, (1_700_000_000, 1_700_000_000))
    return made


class Node:
    def __init__(self, stack, folder, url, **settings):
        self.stack, self.apache = stack, stack.enter_context(Apache())
        www = self.apache.add_host(HOST)
        self.site = project(folder, www, Store=url, ShipEverySec=2, Aliases=HOST, **settings)
        self.apache.pipe_logs(self.site.config)
        self.log = folder / "access.log"  # The same lines, for the machine that is fed them all.
        self.apache.directives.append(f'GlobalLog "{self.log}" sitemap')
        self.output = folder / "service.log"
        self.apache.start()

    def run(self, *program):
        command = [*(program or [TRAFFIC_SITEMAP]), "run", "--config", self.site.config]
        with self.output.open("a") as out:
            self.service = subprocess.Popen(command, stdout=out, stderr=out)
        self.stack.callback(self.service.wait)
        self.stack.callback(self.service.kill)

    def visit(self, *pages):
        for page in pages:
            self.apache.request(page, host=HOST)

    def recorded_failures(self) -> bool:
        return bool(json.loads((self.site.data / "farm.json").read_text())["failures"])


def unless_torn(read):
    """For reading while files are removed or replaced: a page that moves is seen in two parts."""

    def attempt():
        with suppress(FileNotFoundError, AssertionError):
            return read()

    return attempt


def test_a_farm_equals_one_machine_despite_a_killed_node_and_a_store_outage(tmp_path, store):
    url = store.url("farm")
    with ExitStack() as stack:
        merger = Node(stack, tmp_path / "a", url, Merger=1, SitemapGenerationPeriodHours=0.001)
        steady, killed = Node(stack, tmp_path / "b", url), Node(stack, tmp_path / "c", url)
        nodes = (merger, steady, killed)
        for number, node in enumerate(nodes):
            node.visit(*PAGES[: 3 * number + 3], "/missing.html")
        merger.run()
        steady.run()
        killed.run(sys.executable, "-c", KILLED_MID_UPLOAD)
        assert killed.service.wait(60) == -9, killed.output.read_text()
        if isinstance(store, SharedFolder):
            assert any(store.folder.glob("segments/*/*/.*draft"))
        killed.visit(PAGES[0], PAGES[9])
        killed.run()
        wait_for(unless_torn(killed.site.paths), sorted(PAGES[:10]))

        store.stop()
        steady.visit(*PAGES[9:], PAGES[0])
        killed.visit(PAGES[11], PAGES[11])
        merger.visit(PAGES[0])
        wait_for(lambda: all(node.recorded_failures() for node in nodes))
        assert steady.site.paths()[:2] == PAGES[:2]
        store.start()

        single = project(tmp_path / "single", Aliases=HOST)
        built = in_process.run(single.config, "build", *(node.log for node in nodes))
        assert built.exit_code == 0, built.output
        assert single.paths() == sorted(PAGES)
        wait_for(unless_torn(merger.site.visits), single.visits())
        assert merger.site.discarded() == single.discarded()
        # Where the parts divide depends on the order in which the pages arrived.
        wait_for(
            unless_torn(lambda: sitemaps.entries(merger.site.www)), sitemaps.entries(single.www)
        )
        wait_for(unless_torn(lambda: all(served(n.site) == served(merger.site) for n in nodes)))
        index = (merger.site.www / sitemaps.INDEX).read_bytes()
        assert killed.apache.request(f"/{sitemaps.INDEX}", host=HOST).body == index
        assert sitemaps.paths(killed.site.www, "404") == single.paths("404")

        status = json.loads(in_process.run(merger.site.config, "status", "--json").stdout)
        assert len(status["farm"]["nodes"]) == 3
        with open_remote(url) as remote:
            assert len(remote.names("nodes")) == 3
        for node in nodes:
            assert node.service.poll() is None
            said = node.output.read_text()
            assert url in said
            assert not any(word in said for word in ("Traceback", KEY_ID, SECRET))

    # With no history to tell them apart, a new merger writes the single machine's very bytes.
    heir = project(tmp_path / "heir", Store=url, Merger=1)
    in_process.emit(heir.config)
    assert served(heir) == served(single)
