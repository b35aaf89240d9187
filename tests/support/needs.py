"""Things from outside the checkout. A test that lacks one is skipped, with the reason."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import wheels

CHECKOUT = Path(__file__).resolve().parents[2]


def shared(relative) -> Path:
    """A file or folder of outside test data, which is kept beside the checkout."""
    path = CHECKOUT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs the outside test data ../shared/{relative}")
    return path


def root(why) -> None:
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        pytest.skip(f"needs root, to {why}")


def find_program(name) -> str | None:
    # Debian leaves /usr/sbin off an ordinary user's PATH.
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


def program(name) -> str:
    found = find_program(name)
    if found is None:
        pytest.skip(f"needs the program {name}, which is neither on PATH nor in /usr/sbin")
    return found


def offline_pip(python) -> dict[str, str]:
    """The variables with which that interpreter's pip installs the product without its index."""
    if not wheels.receipt(python).exists():
        pytest.skip(f"needs wheels for {python}: run python3 -m tests.support.wheels")
    return wheels.PIP_ENVIRONMENT


def installed(path, package) -> Path:
    """A file or folder of a Debian package."""
    if not Path(path).exists():
        pytest.skip(f"needs {path}, from Debian's package {package}")
    return Path(path)
