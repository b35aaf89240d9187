"""From IIS's events and files to the sitemap. The trace is a stand-in: see also tests/windows."""

import gzip
import struct
import subprocess
from collections import Counter

import pytest

from logpipe.errors import Failure
from logpipe.files import Busy
from logpipe.reasons import Reason
from logpipe.settings.sources import Options
from logpipe.sources.etw import Bridge
from tests.support import in_process, needs
from tests.support.commands import LOGPIPE
from tests.support.events import W3C_HEADER, event, payload, w3c, xml
from tests.support.logs import ring_rows
from tests.support.project import Project

CAPTURE_OFFSETS = (8264, 8616, 8944, 9272, 16456, 24648, 24976, 25304, 32840)


class Traces:
    """Plays one life for each start: an error, or the steps of a trace that then dies.

    A step is an event, a new total of dropped events, or something to call.
    """

    def __init__(self, *lives):
        self.lives, self.stops, self.pauses = list(lives), 0, []

    def serve(self, project):
        options = Options(project.config, [], None, None, None, None)
        with pytest.raises(KeyboardInterrupt):
            Bridge(options, self.start, self.pauses.append).serve()

    def start(self, name, on_event):
        if not self.lives:
            raise KeyboardInterrupt
        if isinstance(life := self.lives.pop(0), Exception):
            raise life
        self.steps, self.on_event, self.lost = list(life), on_event, 0
        return self

    def poll(self):
        if not self.steps:
            return None
        match step := self.steps.pop(0):
            case int():
                self.lost = step
            case dict():
                self.on_event(6200, 0, payload(step))
            case tuple():
                self.on_event(*step)
            case _:
                step()
        return self.lost

    def stop(self):
        self.stops += 1


def published(project):
    in_process.emit(project.config, "--now", "latest")
    return sorted(project.paths())


def test_the_nine_captured_events_reach_the_sitemap(tmp_path):
    capture = needs.shared("data/iis/capture.etl").read_bytes()
    captured = []
    for at in CAPTURE_OFFSETS:
        size, event_id, version = struct.unpack_from("<H38xHB", capture, at)
        captured.append((event_id, version, capture[at + 80 : at + size]))
    project = Project(tmp_path)
    Traces(captured).serve(project)
    assert {(row.url or row.kind, row.status, row.hits) for row in ring_rows(project.data)} == {
        ("/", 200, 1),
        ("/MiApp", 301, 1),
        ("/MiApp/", 403, 1),
        ("/NsTest", 301, 1),
        ("/NsTest/", 403, 1),
        ("/NsTest/Handler1.ashx", 200, 1),
        ("/favicon.ico", 404, 2),
        (Reason.ASSET, 0, 1),
    }
    assert published(project) == ["/", "/NsTest/Handler1.ashx"]


@pytest.mark.parametrize(
    ("name", "stored", "discarded", "listed"),
    [
        ("event-6200.xml", {}, {Reason.ASSET: 1}, []),
        ("iis80.log", {200: 1, 404: 1}, {Reason.ASSET: 4, Reason.OTHER_HOST: 11}, ["/"]),
        ("iis85.log", {200: 7, 404: 202}, {Reason.TOKEN: 1}, ["/"]),
        ("iis10-custom-field.log", {404: 5}, {Reason.NOT_GET: 6}, []),
    ],
)
def test_real_exports_and_logs_reach_the_sitemap(tmp_path, name, stored, discarded, listed):
    project, log = Project(tmp_path), needs.shared(f"data/iis/{name}")
    project.run("build", log, "--now", "latest", exit_code=0 if listed else 1)
    statuses = Counter()
    for row in ring_rows(project.data):
        statuses[row.status] += row.hits
    del statuses[0]
    assert (statuses, project.discarded(), project.paths()) == (stored, discarded, listed)


def test_bad_and_dropped_events_are_counted_and_a_dead_trace_is_restarted(tmp_path, capsys):
    project, whole = Project(tmp_path), payload(event("/skipped"))
    refusal = Failure("no more traces.")
    traces = Traces(
        [event("/first"), 3, (6200, 0, whole[:-9]), 5, (6201, 0, whole)],
        *[refusal] * 6,
        [2, *[event("/second")] * 1000],
    )
    traces.serve(project)
    assert project.visits() == {"/first": 1, "/second": 1000}
    assert project.discarded() == {Reason.LOST: 7, Reason.UNREADABLE: 2}
    assert [pause for pause in traces.pauses if pause >= 1] == [1, 2, 4, 8, 16, 32, 60, 1]
    assert traces.stops == 2
    said = capsys.readouterr().err
    assert all(words in said for words in ("has ended", "no more traces", "Windows dropped"))


def test_a_second_bridge_leaves_the_trace_of_the_first_alone(tmp_path):
    project, second = Project(tmp_path), Traces([event("/twice")])

    def start_second():
        with pytest.raises(Busy, match="one is enough"):
            second.serve(project)

    Traces([start_second, event("/once")]).serve(project)
    assert (len(second.lives), project.visits()) == (1, {"/once": 1})


def test_events_find_their_site_by_host_or_else_by_its_iis_name(tmp_path):
    project = Project(tmp_path)
    project.config.write_text(
        "DataDir=data\nDiskMinFreeMB=0\n"
        "[a]\nSiteUrl=https://a.example\nwwwroot=www\nAliases=W3SVC1\n"
        "[b]\nSiteUrl=https://b.example\nwwwroot=www-b\nAliases=W3SVC2\n"
    )
    (tmp_path / "www-b").mkdir()
    by_name = [event(f"/{number}", s_sitename=f"W3SVC{number}") for number in (1, 2, 3)]
    Traces([*by_name, event("/host", cs_host="B.example:443")]).serve(project)
    stored = {(row.site, row.url) for row in ring_rows(project.data) if row.status}
    assert stored == {("a.example", "/1"), ("b.example", "/2"), ("b.example", "/host")}
    assert project.discarded() == {Reason.NO_HOST: 1}


def test_the_bridge_says_that_it_needs_windows():
    done = subprocess.run([LOGPIPE, "etw"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "only on Windows" in done.stderr


def test_the_ways_of_iis_give_one_right_url_a_page(tmp_path):
    project = Project(tmp_path)
    (project.www / "robots.txt").write_text("User-agent: *\nDisallow: /Staff/\nDisallow: /Été\n")
    (tmp_path / "disallow.txt").write_text("Disallow: /drafts/\n")
    stems = [
        *("/About.aspx", "/About.aspx", "/about.aspx", "/ABOUT.ASPX"),
        *("/Docs/", "/Docs/", "/docs/Default.aspx", "/only/default.htm"),
        *("/café+menu", "/café+menu", "/CAFÉ+MENU", "/100%", "/line\nbreak"),
        *("/sTAFF/pay", "/DRAFTS/one", "/été", "/ÉTÉ", "/Account/LOGIN.aspx", "/LOGO.PNG", "/Old"),
    ]
    others = [
        event("/OLD", 404, time="12:00:01"),
        event("/\N{KELVIN SIGN}it", 404, time="12:00:01"),
        event("/kit"),
        event("/mine", cs_username=r"CORP\someone"),
        event("/bearer", CustomFields="Authorization Bearer+abc"),
        event("/hidden", CustomFields="X-Robots-Tag nofollow,+noindex"),
        event("/data", CustomFields="Content-Type application/json;+charset=utf-8"),
        event("/typed", CustomFields="Content-Type text/html;+charset=utf-8"),
    ]
    Traces([*map(event, stems), *others]).serve(project)
    assert published(project) == [
        *("/100%25", "/About.aspx", "/Docs/", "/caf%C3%A9%20menu", "/kit", "/only/default.htm"),
        "/typed",
    ]


def test_an_exported_event_counts_once_however_the_export_is_saved_or_grows(tmp_path):
    project = Project(tmp_path)
    rows = [xml(event(f"/é{number}")) for number in range(3)]
    odd = [xml(event("/no"), event_id=1), xml(event("/no"), provider="Other"), xml({"date": "-"})]
    cut, whole, packed = (tmp_path / name for name in ("cut.xml", "whole.xml", "whole.xml.gz"))
    cut.write_text(f"{rows[0]}\n{rows[1]}\n{rows[2][:300]}", "utf-16")
    whole.write_text(f"<Events>{''.join(rows + odd)}</Events>", "utf-8-sig")
    packed.write_bytes(gzip.compress("\r\n".join(rows + odd).encode()))
    assert "cut.xml: line 3" in project.run("ingest", cut, exit_code=1).stderr
    assert project.visits().total() == 2
    (tmp_path / "u_ex.log").write_text(W3C_HEADER + w3c("/é0"))
    project.run("ingest", whole, packed, tmp_path / "u_ex.log")
    assert project.visits() == {"/%C3%A90": 2, "/%C3%A91": 1, "/%C3%A92": 1}
    assert project.discarded() == {Reason.UNREADABLE: 3}
    assert not any((project.data / "scratch").glob("*/input"))


def test_events_in_a_binary_file_are_refused_with_the_way_to_export_them(tmp_path):
    project, evtx = Project(tmp_path), tmp_path / "saved.evtx"
    evtx.write_bytes(b"ElfFile".ljust(4096, b"\0"))
    done = project.run("ingest", evtx, needs.shared("data/iis/capture.etl"), exit_code=1)
    assert done.stderr.count("must be exported as XML first") == 2


def test_explain_finds_a_page_under_any_spelling_that_the_merge_counts(tmp_path):
    project = Project(tmp_path)
    project.build([W3C_HEADER + w3c("/café", "/café", "/CAFÉ")])
    answer = project.run("explain", "/CAFÉ").stdout
    assert "/caf%C3%A9: listed" in answer
    assert "3 by people" in answer
