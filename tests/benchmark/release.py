"""An earlier commit of traffic-sitemap, as a yardstick. It runs on today's libraries."""

import compileall
import subprocess
import sys
from dataclasses import replace

from tests.benchmark.measure import BenchmarkError, Case
from tests.support.needs import CHECKOUT


def release_command(logs) -> list:
    """What stands for `traffic-sitemap`. The code is unpacked beside the logs."""
    folder = logs.folder / f"release-{logs.release}"
    if not (folder / "emit").is_dir():
        command = ["git", "-C", CHECKOUT, "archive", logs.release, "logpipe", "emit"]
        archive = subprocess.run(command, capture_output=True)
        if archive.returncode:
            raise BenchmarkError(f"git has no commit {logs.release}. Name one with --release.")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        compileall.compile_dir(folder, quiet=1)
    start = "from emit.cli.app import main; main()"
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-c", start]


def by_release(logs, case) -> Case:
    """The same work, done by that commit."""
    command = [*release_command(logs), *case.command[1:]]
    return replace(case, name=f"release {logs.release}", command=command, targets=())
