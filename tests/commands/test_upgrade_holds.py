"""Data that release 2f5f046 left in the middle of a hold opens whole, and follows today's rules.

Each sample is that release's DataDir, without the ledger and the reports, and its wwwroot. It
published the pages at NOON, and the trouble began later:

- hold-folder: with Origin, /docs/ answers 403 from `BEGAN`.
- hold-site: with Origin, every URL answers 403 from `BEGAN`.
- hold-rule: without Origin, disallow.txt excludes /archive/ from `BEGAN`.
- hold-expiry: without Origin, no visit comes until `RESUMED`, and then only `POPULAR` is visited.
"""

import random
import re
import shutil
from email.utils import formatdate

import pytest

from tests.support import sitemaps
from tests.support.logs import DAY, NOON, SITE, iso, line
from tests.support.needs import CHECKOUT
from tests.support.origin import Origin, page, reply
from tests.support.project import Project
from tests.truth import texts

SAMPLES = CHECKOUT / "tests" / "samples"
HOUR = 3600
HOLD_SEC = 3 * DAY  # The default of IncidentHoldSec.
BEGAN = NOON + HOUR
UPGRADED = BEGAN + DAY
VISIT_TIMEOUT_SEC = 5 * DAY
RESUMED = NOON + VISIT_TIMEOUT_SEC + DAY

DOCS = [f"/docs/{noun}" for noun in texts.WORDS["noun"][:10]]
OTHERS = ["/", *(f"/{top}/{one}" for top in ("blog", "shop") for one in texts.WORDS["place"])]
POPULAR = OTHERS[:3]
# That release held a rule's loss only on a site of 100 pages or more.
ARCHIVE = [
    f"/archive/{a}-{b}" for a in texts.WORDS["adjective"][:9] for b in texts.WORDS["noun"][:10]
]
SETTINGS = {
    "hold-folder": {},
    "hold-site": {},
    "hold-rule": {},
    "hold-expiry": {"VisitTimeoutSec": VISIT_TIMEOUT_SEC},
}
WITH_ORIGIN = ("hold-folder", "hold-site")


def healthy_pages() -> dict:
    """Each has a lastmod of its own."""
    pages = {}
    for number, target in enumerate([*OTHERS, *DOCS]):
        rng = random.Random(target)
        text = f"<h1>{texts.sentence(rng)}</h1><p>{texts.paragraph(rng)}<p>{texts.paragraph(rng)}"
        pages[target] = page(text, last_modified=formatdate(NOON - (number + 1) * DAY, usegmt=True))
    return pages


def refuse_docs(origin) -> None:
    origin.pages |= dict.fromkeys(DOCS, reply(403))


def refuse_everything(origin) -> None:
    origin.pages, origin.fallback = {}, reply(403)


class Upgraded(Project):
    def __init__(self, folder, sample, origin):
        fetching = (
            {"Origin": origin.url, "InspectionsPerSecond": 0} if sample in WITH_ORIGIN else {}
        )
        super().__init__(folder, **SETTINGS[sample], **fetching)
        shutil.copytree(SAMPLES / sample, folder, dirs_exist_ok=True)
        self.before = self.lastmods()

    def lastmods(self) -> dict[str, str | None]:
        entries = sitemaps.entries(self.www).items()
        return {loc.removeprefix(SITE): entry["lastmod"] for loc, entry in entries}

    def as_before(self, targets) -> dict[str, str | None]:
        return {target: self.before[target] for target in targets}

    def ask(self, command, *arguments, now) -> str:
        """What a command says, which may be that something is wrong with the site."""
        done = self.launch(command, *arguments, "--config", self.config, "--now", iso(now))
        said = done.stdout + done.stderr
        assert done.returncode in (0, 1), said
        assert not re.search(r"(?i)traceback|damaged", said.replace(str(self.folder), "")), said
        assert not list(self.data.rglob("*.damaged-*"))
        return said


@pytest.fixture
def origin():
    with Origin(healthy_pages()) as origin:
        yield origin


@pytest.mark.parametrize("sample", SETTINGS)
def test_status_and_explain_open_the_data(tmp_path, origin, sample):
    site = Upgraded(tmp_path, sample, origin)
    now = RESUMED + HOUR if sample == "hold-expiry" else UPGRADED
    held = ARCHIVE[0] if sample == "hold-rule" else DOCS[0]
    assert f"{len(site.before)} URLs" in site.ask("status", now=now)
    for target in ("/", held):
        assert SITE + target in site.ask("explain", target, now=now)
    assert site.lastmods() == site.before


def test_pages_that_were_held_against_a_rule_go_at_once(tmp_path, origin):
    site = Upgraded(tmp_path, "hold-rule", origin)
    assert site.before.keys() == {*OTHERS, *ARCHIVE}
    site.emit(now=iso(UPGRADED))
    assert site.lastmods() == site.as_before(OTHERS)
    assert site.paths("delta") == site.paths("404") == []


def test_a_folder_that_still_fails_goes_and_the_rest_keeps_its_lastmods(tmp_path, origin):
    site = Upgraded(tmp_path, "hold-folder", origin)
    assert site.before.keys() == {*OTHERS, *DOCS} and all(site.before.values())
    refuse_docs(origin)
    site.emit(now=iso(UPGRADED))
    assert site.lastmods() == site.as_before(OTHERS)
    assert site.paths("delta") == []


@pytest.mark.parametrize("sample", WITH_ORIGIN)
def test_pages_that_are_well_again_stay_with_their_lastmods(tmp_path, origin, sample):
    site = Upgraded(tmp_path, sample, origin)
    assert site.before.keys() == {*OTHERS, *DOCS} and all(site.before.values())
    for now in (UPGRADED, BEGAN + HOLD_SEC + HOUR):
        site.emit(now=iso(now))
        assert site.lastmods() == site.before
        assert site.paths("delta") == []


def test_an_outage_that_goes_on_is_held_from_its_original_start(tmp_path, origin):
    site = Upgraded(tmp_path, "hold-site", origin)
    refuse_everything(origin)
    for now in (UPGRADED, BEGAN + HOLD_SEC - HOUR):
        site.emit(now=iso(now), exit_code=1)
        assert site.lastmods() == site.before != {}
        assert site.paths("delta") == site.paths("404") == []
    site.ask("emit", now=BEGAN + HOLD_SEC + HOUR)
    assert site.lastmods() == {}


def test_a_hold_on_expiry_goes_on_from_its_original_start(tmp_path, origin):
    site = Upgraded(tmp_path, "hold-expiry", origin)
    assert site.before.keys() == {*OTHERS, *DOCS}
    for now in (RESUMED + DAY, RESUMED + HOLD_SEC - HOUR):
        site.build([line(target, at=now) for target in POPULAR], now=iso(now), exit_code=1)
        assert site.lastmods() == site.before
    site.emit(now=iso(RESUMED + HOLD_SEC + HOUR))
    assert site.lastmods() == site.as_before(POPULAR)
