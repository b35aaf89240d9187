"""The wheels that pip installs from in tests, which may not reach its index.

`python3 -m tests.support.wheels` fetches them. Standard library only: CI runs that while the
checkout's environment is still being made.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

from tests.support.pythons import find_python

_PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
REQUIREMENTS = [*_PYPROJECT["build-system"]["requires"], *_PYPROJECT["project"]["dependencies"]]
REQUIREMENTS.append("pip")  # pipx upgrades its own.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "traffic-sitemap-ci"
FOLDER = _CACHE / f"wheels-{hashlib.sha256(repr(REQUIREMENTS).encode()).hexdigest()[:16]}"
# Without its own settings, which may name other places to look.
PIP_ENVIRONMENT = {
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": FOLDER.as_uri(),
}
UV_ENVIRONMENT = {"UV_NO_CONFIG": "1", "UV_OFFLINE": "1", "UV_FIND_LINKS": str(FOLDER)}


def receipt(python) -> Path:
    """The file that exists once the folder holds all that this interpreter needs."""
    probe = [python, "-c", "import sys; print(sys.implementation.cache_tag)"]
    return FOLDER / f"{subprocess.check_output(probe, text=True).strip()}.done"


def fetch() -> None:
    # Those of the package tests, and those that the Apache installer may choose.
    pythons = [sys.executable, *map(find_python, ("3.11", "3.13"))]
    pythons += Path("/usr/bin").glob("python3.1[1-9]")
    lacking = {done: one for one in pythons if one and not (done := receipt(one)).exists()}
    if not lacking:
        return
    with tempfile.TemporaryDirectory() as tools:
        # An old pip does not run under a newer Python.
        venv.create(tools, with_pip=True, symlinks=True, upgrade_deps=True)
        for done, python in lacking.items():
            pip = [Path(tools, "bin", "python"), "-m", "pip", "--python", python]
            # `wheel`, not `download`: pyinotify comes only as source, and needs tools to build.
            subprocess.check_call([*pip, "wheel", "--quiet", "--wheel-dir", FOLDER, *REQUIREMENTS])
            done.touch()


if __name__ == "__main__":
    fetch()
