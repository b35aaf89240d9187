"""logpipe runs beside the web server, so it stays light."""

import subprocess
import sys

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
        "protego",
        "psutil",
        "re2",
        "sortedcontainers",
    }
    assert imported.isdisjoint({"ssl", "http", "asyncio"})
