"""`status`, and the command line's manners."""

import contextlib
import json
import os
import pty
import re
import subprocess
import time
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from emit.cli.app import app
from logpipe.files import locked
from logpipe.presence import Presence
from tests.commands.test_pipe import consumer, send
from tests.support.apache import free_port
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.in_process import run
from tests.support.logs import DAY, SITE, iso, line
from tests.support.project import Project
from tests.support.waiting import wait_for


def status(project, *options):
    done = run(project.config, "status", "--json", *options)
    found = json.loads(done.stdout)
    assert done.exit_code == (0 if found["ok"] else 1)
    return found


def test_status_follows_the_processes_and_the_ring_while_the_emitter_is_busy(tmp_path):
    project, now = Project(tmp_path), int(time.time())
    with consumer(project) as process:
        send(process, line("/a", at=now), line("/a.css", at=now))
        wait_for(project.visits, {"/a": 1})
        assert "no generation" in status(project)["sites"][0]["problems"][0]
        run(project.config, "emit")
        send(process, line("/b", at=now), line("/b.css", at=now))
        wait_for(lambda: project.visits().total(), 2)
        with (
            closing(Presence()) as service,
            locked(project.data / "emitter.lock", wait_sec=0, busy=""),
        ):
            service.take(project.data / "service.lock")
            found = status(project, "--prometheus", tmp_path / "sitemap.prom")
            assert "All is well." in run(project.config, "status").stdout
            assert run(project.config, "status", "--quiet").output == ""
            overdue = status(project, "--now", iso(now + 3 * DAY))
    assert (found["ok"], found["consumers"], found["service_running"]) == (True, 1, True)
    assert (found["lines"], found["discarded"], found["last_line_at"]) == (4, {"asset": 2}, now)
    (site,) = found["sites"]
    assert (site["listed"], site["next_generation_at"] - site["generated_at"]) == (1, DAY)
    assert "No log line has arrived" in overdue["problems"][0]
    assert "overdue" in overdue["sites"][0]["problems"][0]

    families = text_string_to_metric_families((tmp_path / "sitemap.prom").read_text())
    samples = [sample[:3] for family in families for sample in family.samples]
    assert ("traffic_sitemap_listed_urls", {"site": SITE}, 1) in samples
    assert ("traffic_sitemap_discarded_lines", {"reason": "asset"}, 2) in samples

    stopped = " ".join(status(project)["problems"])
    assert "No consumer is running" in stopped
    assert "The service has stopped" in stopped
    (project.www / "trafficbasedsspsitemap.xml").unlink()
    assert "is missing" in status(project)["sites"][0]["problems"][0]


def test_an_origin_that_is_down_shows_with_its_backlog(tmp_path):
    project = Project(tmp_path, Origin=f"http://127.0.0.1:{free_port()}")
    run(project.config, "build", project.log([line("/a"), line("/b")]), "--now=latest")
    (site,) = status(project, "--now=latest")["sites"]
    assert (site["listed"], site["inspection_backlog"]) == (0, 2)
    assert "cannot be reached" in site["problems"][1]


def test_every_command_has_an_example_in_its_help():
    for command in app.registered_commands:
        assert f"traffic-sitemap {command.name or command.callback.__name__}" in command.epilog


def test_the_shell_is_offered_the_commands():
    asking = {"_TRAFFIC_SITEMAP_COMPLETE": "complete_bash", "COMP_CWORD": "1"}
    environment = os.environ | asking | {"COMP_WORDS": "traffic-sitemap exp"}
    assert subprocess.check_output([TRAFFIC_SITEMAP], env=environment).split() == [b"explain"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_is_honoured_on_a_terminal(no_color):
    screen, terminal = pty.openpty()
    environment = (
        {"TERM": "xterm-256color", "NO_COLOR": no_color} if no_color else {"TERM": "xterm"}
    )
    with subprocess.Popen([TRAFFIC_SITEMAP, "--help"], stdout=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while data := os.read(screen, 65536):
                shown += data
    os.close(screen)
    assert b"explain" in shown
    assert bool(re.search(rb"\x1b\[(\d;)?3\d", shown)) == (not no_color)
