"""The installer's rights and its rollback, without Apache."""

import os
import runpy
import shutil
import signal

import pytest

from emit.tools.install.changes import Changes
from tests.support import needs


def test_a_grant_takes_no_right_away_that_a_group_gave(tmp_path):
    needs.root("give a folder to another group")
    from emit.tools.install import access

    shutil.chown(tmp_path, group="daemon")
    tmp_path.chmod(0o750)
    assert access.has_rights(tmp_path, "daemon", access.READ | access.ENTER)
    assert not access.has_rights(tmp_path, "nobody", access.ENTER)
    access.grant(tmp_path, "daemon", access.WRITE)
    assert access.has_rights(tmp_path, "daemon", access.READ | access.WRITE | access.ENTER)
    access.revoke(tmp_path, "daemon")
    assert tmp_path.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(("current", "kept"), [("new", "new old"), ("old", "old older")])
def test_an_upgrade_keeps_the_release_before_and_a_failed_one_goes(tmp_path, current, kept):
    releases = tmp_path / "releases"
    for name in ("older", "old", "new"):
        (releases / name / "bin").mkdir(parents=True)
        (releases / name / "bin/sitemap-logpipe").touch()
    (tmp_path / "bin").symlink_to(releases / current / "bin")
    script = runpy.run_path(needs.CHECKOUT / "install/install-apache.py")
    script["tidy"](releases / "new", releases / "old")
    assert sorted(path.name for path in releases.iterdir()) == kept.split()


def test_a_rollback_outlasts_a_lost_terminal_and_a_second_interrupt(tmp_path):
    def say(_):
        if (tmp_path / "made").exists():
            raise BrokenPipeError

    changes = Changes(say, dry_run=False)

    def install():
        with changes.all_or_nothing():
            changes.folder(tmp_path / "made")
            changes.on_failure(lambda: os.kill(os.getpid(), signal.SIGINT))
            changes.folder(tmp_path / "next")

    with pytest.raises(BrokenPipeError):
        install()
    assert not any(tmp_path.iterdir())
