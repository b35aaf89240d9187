"""The commands of the README and the tutorial run, and print what those pages show."""

import os
import re
import shlex
import subprocess

import pytest

from tests.support import in_process
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.needs import CHECKOUT, program

# It only finds the environment, which these tests already run in.
BOOTSTRAP = "python3 install/bootstrap.py "
END = "-- end of block --"


def steps(page) -> list[tuple[str, str]]:
    """Each block of commands, with the output that the page shows right after it."""
    text = (CHECKOUT / page).read_text("utf-8")
    return re.findall(r"(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", text)


@pytest.mark.parametrize("page", ["README.md", "docs/start/first-sitemap.md"])
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    (tmp_path / "tests").symlink_to(CHECKOUT / "tests")
    # The installers and the test command have tests of their own, and CI runs the latter.
    local = [step for step in steps(page) if not re.search("sudo |pytest", step[0])]
    # `audit` exits with 1 when it has findings.
    script = "".join(f"{commands.replace(BOOTSTRAP, '')}echo {END} $?\n" for commands, _ in local)
    path = f"{TRAFFIC_SITEMAP.parent}{os.pathsep}{os.environ['PATH']}"
    places = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "PATH": path}
    done = subprocess.run(
        [program("bash"), "-c", script], cwd=tmp_path, env=os.environ | places, capture_output=True
    )
    assert b"Warning" not in done.stderr and b"Error" not in done.stderr
    results = re.findall(rf"(?s)(.*?){END} (\d+)\n", done.stdout.decode())
    assert sum(bool(shown) for _, shown in local) >= 2
    for (commands, shown), (printed, code) in zip(local, results, strict=True):
        assert int(code) == (" audit " in commands), printed
        assert re.match("(?s)" + ".*".join(map(re.escape, re.split("…\n?", shown))), printed)


def test_the_readmes_server_install_is_a_command():
    (line,) = re.findall(r"sudo traffic-sitemap (.*)", (CHECKOUT / "README.md").read_text("utf-8"))
    assert in_process.traffic_sitemap(*shlex.split(line), "--help").returncode == 0
