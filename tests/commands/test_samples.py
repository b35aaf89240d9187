"""The README's first command, and the stored formats of earlier releases."""

import shutil

from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from emit.store.state import History
from logpipe.reasons import Reason
from tests.support.inspected import Inspected
from tests.support.logs import NOON, SITE, iso, line
from tests.support.needs import CHECKOUT
from tests.support.origin import Origin, reply
from tests.support.project import Project

SAMPLES = CHECKOUT / "tests" / "samples"
PAGES = ["/", "/about/", "/blog/", "/blog/first-post/", "/caf%C3%A9/"]


def test_a_version_1_ring_opens_whole_and_emits_its_urls(tmp_path):
    project = Project(tmp_path)
    shutil.copytree(SAMPLES / "ring-v1", project.data)
    assert project.visits().total() + project.discarded().total() == 20
    assert project.emit().stderr == ""
    assert project.paths() == PAGES
    assert project.paths("404") == ["/old-offer/"]


def test_a_version_1_ledger_still_knows_its_log(tmp_path):
    project = Project(tmp_path)
    shutil.copytree(SAMPLES / "ring-v1", project.data)
    before = project.visits()
    assert "Nothing new" in project.run("ingest", SAMPLES / "access.log").stdout
    assert project.visits() == before


def test_a_version_1_catalog_opens_whole_and_keeps_its_lastmods(tmp_path):
    # The origin tells nothing, so all that is published comes from the sample.
    with Origin(fallback=reply(503, retry_after="60")) as origin:
        site = Inspected(tmp_path, origin)
        shutil.copytree(SAMPLES / "catalog-v1", site.data)
        visited = ["/", "/about/", "/blog/", "/?p=1", "/members/", "/inner/"]
        result = site.generate(list(map(line, visited)), now=NOON + 11 * 3600)
    assert site.lastmods() == {
        "/": "2025-03-01T10:00:00+00:00",
        "/about/": iso(NOON + 600),
        "/blog/": iso(NOON + 10 * 3600),  # Only the journal has this one.
        "/post/": None,
    }
    assert site.paths("delta") == ["/about/", "/blog/"]
    assert result.left_out == {Reason.NEEDS_FAMILY_LINK: 1, "noindex": 1, "robots.txt": 1}
    outbox = Outbox(read_catalog(site.catalog))
    assert sorted(outbox.queued()) == ["/about/", "/blog/"]
    assert outbox.target("IndexNow").failures == 2


def test_a_version_1_catalog_keeps_its_source_lists_links_extras_and_history(tmp_path):
    settings = {"ImportSitemaps": f"{SITE}/old.xml", "LinkDepth": 2, "Extensions": "image"}
    with Origin(fallback=reply(503, retry_after="60")) as origin:
        site = Inspected(tmp_path, origin, **settings)
        shutil.copytree(SAMPLES / "catalog-v1-sources", site.data)
        site.generate(["/"], now=NOON + 3600)
    assert site.lastmods() == {"/": None, "/bread": None, "/listed": "2025-03-01T00:00:00+00:00"}
    (part,) = site.www.glob("*-pages-*")
    assert f"<image:loc>{SITE}/loaf.jpg</image:loc>" in part.read_text()
    history = read_catalog(site.catalog).get(History)
    assert [row[:2] for row in history.generations] == [(NOON, 3), (NOON + 3600, 3)]
