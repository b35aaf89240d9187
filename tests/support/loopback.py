"""A pytest plugin that fails a test if any of its Python processes aims beyond loopback."""

import os
import runpy
import shutil
import tempfile
from pathlib import Path

import pytest

GUARD = Path(__file__).with_name("guard") / "sitecustomize.py"
_UNREAD = pytest.StashKey()


def pytest_sessionstart(session):
    config = session.config
    if config.pluginmanager.has_plugin("dsession"):
        return  # xdist's controller runs no test, and each worker needs a record of its own.
    # A copy, because some commands run as a user to whom the checkout may be closed.
    folder = Path(tempfile.mkdtemp(prefix="loopback-"))
    config.add_cleanup(lambda: shutil.rmtree(folder))
    guard, refusals = Path(shutil.copy(GUARD, folder)), folder / "refusals"
    refusals.touch()
    for path, mode in ((folder, 0o755), (guard, 0o644), (refusals, 0o622)):
        path.chmod(mode)
    config.stash[_UNREAD] = refusals.open("rb", buffering=0)
    config.add_cleanup(config.stash[_UNREAD].close)
    runpy.run_path(str(guard))
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    # A proxy on loopback would carry a request past the guard.
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


def guard_folder() -> str:
    """The PYTHONPATH for a process that must have the guard and nothing else on it."""
    return os.environ["PYTHONPATH"].split(os.pathsep)[0]


def _fail_if_refused(report, config):
    if refusals := config.stash[_UNREAD].read().decode().splitlines():
        lines = ["Tests may reach only loopback. Refused:", *dict.fromkeys(refusals)]
        report.longrepr = "\n".join([*lines, report.longreprtext])
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)  # An expected failure is no excuse.
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_refused((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _fail_if_refused((yield), collector.config)
