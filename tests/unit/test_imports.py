"""logpipe runs beside the web server, so it stays light. emit loads httpx only to fetch."""

import subprocess
import sys

from tests.support.logs import SITE, line, write_log

IMPORT_ALL = """
import importlib, pkgutil, sys
before = set(sys.modules)
import logpipe
for module in pkgutil.walk_packages(logpipe.__path__, "logpipe."):
    importlib.import_module(module.name)
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_logpipe_imports_neither_emit_nor_anything_heavy():
    printed = subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True)
    imported = {name for name in printed.split() if not name.startswith("_")}
    assert imported - sys.stdlib_module_names <= {
        "defusedxml",
        "isal",
        "logpipe",
        "msgspec",
        "protego",
        "psutil",
        "re2",
        "sortedcontainers",
        "typing_extensions",
    }
    assert imported.isdisjoint({"ssl", "http", "asyncio"})


def test_a_build_that_fetches_nothing_imports_no_http_library(tmp_path):
    log = write_log(tmp_path / "access.log", [line("/")])
    words = ["build", log, "--site", SITE, "--wwwroot", tmp_path / "www", "--now", "latest"]
    command = [sys.executable, "-X", "importtime", "-c", "from emit.cli.app import main; main()"]
    done = subprocess.run([*command, *words], capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "duckdb" in imported
    assert imported.isdisjoint({"httpx", "httpcore"})
