"""An upgrade from release 7b603da, which had no site model, is no news to the engines.

The samples are that release's DataDirs, without the ledger. It saw `PAGES` at NOON, but for an
earlier text of /revised.html, and saw them again at `REVISED`.
"""

import itertools
import os
import shutil
from email.utils import formatdate

import duckdb
import pytest

from tests.support import sitemaps
from tests.support.logs import DAY, HOST, NOON, SITE, iso, line
from tests.support.needs import CHECKOUT
from tests.support.origin import Origin, reply
from tests.support.project import Project

SAMPLES = CHECKOUT / "tests" / "samples"
JANUARY, FEBRUARY = NOON - 60 * DAY, NOON - 30 * DAY
REVISED = NOON + 600
UPGRADED = NOON + 2 * 3600  # The revision has left the delta, and no page is due.
LATER = UPGRADED + 600


def article(title, text, head="") -> str:
    return f"""<!doctype html><html lang="en"><head><title>{title} | Bakery</title>{head}</head>
        <nav><a href="/">Home</a></nav><main><div class="notice">Open every day</div>
        <h1>{title}</h1><p>{text}</p></main><footer>The bakery</footer></html>"""


PAGES = {
    "/plain.html": article("Rye", "Rye keeps for a week."),
    "/validated.html": article("Spelt", "Spelt needs less water."),
    "/declared.html": article(
        "Oats", "Oats go on top.", f'<meta name="dcterms.modified" content="{iso(JANUARY)}">'
    ),
    # That release read no printed dates, and this one must not move a lastmod to one.
    "/printed.html": article("Salt", "Salt goes in last.</p><p>Last modified: 2 January 2025"),
    "/revised.html": article("Yeast", "Fresh yeast is quicker."),
    "/prices.pdf": "%PDF-1.4 Rye costs little.",
}
FROM_FILES = dict.fromkeys(PAGES, FEBRUARY) | {"/declared.html": JANUARY, "/revised.html": REVISED}
FROM_ORIGIN = FROM_FILES | dict.fromkeys(["/plain.html", "/printed.html", "/restless.html"])


class Site(Project):
    def __init__(self, folder, **settings):
        super().__init__(folder, DeltaWindowSec=3600, **settings)

    def generate(self, now, visits=(), **settings):
        """Return the lastmods and the delta."""
        if visits:
            self.ingest([line(url, at=now) for url in visits])
        assert self.emit(now=iso(now), **settings).stderr == ""
        entries = sitemaps.entries(self.www).items()
        return {loc.removeprefix(SITE): one["lastmod"] for loc, one in entries}, self.paths("delta")


class ServedSite(Site):
    sample, lastmods = "upgrade-origin", FROM_ORIGIN

    def __init__(self, folder, origin):
        super().__init__(folder, Origin=origin.url, InspectionsPerSecond=0)
        self.origin, numbers = origin, itertools.count()
        origin.pages["/restless.html"] = lambda _: reply(
            body=article("Luck", f"Try loaf {next(numbers)}."), content_type="text/html"
        )

    def put(self, url, text, at):
        headers = {"content_type": "application/pdf" if url.endswith(".pdf") else "text/html"}
        if url in ("/validated.html", "/prices.pdf"):
            headers |= {"etag": f'"{at}"', "last_modified": formatdate(at, usegmt=True)}
        self.origin.pages[url] = reply(body=text, **headers)


class StaticSite(Site):
    sample, lastmods = "upgrade-files", FROM_FILES

    def __init__(self, folder):
        super().__init__(folder, wwwhost="pages")
        self.pages = self.folder / "pages"
        self.pages.mkdir()

    def put(self, url, text, at):
        (self.pages / url[1:]).write_text(text)
        os.utime(self.pages / url[1:], (at, at))

    def match_stamps(self):
        """Make the files count as untouched. A stamp holds the ctime, which no copy can keep."""
        table = self.data / "catalog" / HOST / "inspections.parquet"
        with duckdb.connect() as db:
            db.execute(f"CREATE TABLE t AS FROM '{table}'")
            for file in self.pages.iterdir():
                status = file.stat()
                stamp = f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"
                db.execute("UPDATE t SET file_stamp = ? WHERE url = ?", [stamp, f"/{file.name}"])
            db.table("t").to_parquet(str(table))


@pytest.fixture(params=["origin", "untouched files", "copied files"])
def site(request, tmp_path):
    with Origin() as origin:
        site = ServedSite(tmp_path, origin) if request.param == "origin" else StaticSite(tmp_path)
        shutil.copytree(SAMPLES / site.sample, site.data)
        for url, text in PAGES.items():
            at = NOON + 3600 if request.param == "copied files" else FROM_FILES[url]
            site.put(url, text, at)
        if request.param == "untouched files":
            site.match_stamps()
        yield site


def written(lastmods):
    return {url: at and iso(at) for url, at in lastmods.items()}


def test_an_upgrade_moves_no_lastmod_and_puts_nothing_in_the_delta(site):
    # The last generation finds every page due.
    for now in (UPGRADED, LATER, NOON + 15 * DAY):
        assert site.generate(now, site.lastmods) == (written(site.lastmods), [])


def test_edits_after_the_first_generation_move_just_their_own_lastmods(site):
    site.generate(UPGRADED)
    edits = {"/plain.html": "week", "/validated.html": "water", "/prices.pdf": "little"}
    for url, word in edits.items():
        site.put(url, PAGES[url].replace(word, "time"), LATER)
    moved = written(site.lastmods | dict.fromkeys(edits, LATER))
    assert site.generate(LATER) == (moved, sorted(edits))
