"""The installer's rights and its rollback, without Apache."""

import os
import runpy
import shutil
import signal
from contextlib import suppress

import pytest

from emit.publish.remote.shared import SharedFolder
from emit.tools.install import selinux
from emit.tools.install.changes import MachineChanges
from emit.tools.install.hosts import parse_dump, read_hosts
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

    changes = MachineChanges(say, dry_run=False)

    def install():
        with changes.all_or_nothing():
            changes.folder(tmp_path / "made")
            changes.on_failure(lambda: os.kill(os.getpid(), signal.SIGINT))
            changes.folder(tmp_path / "next")

    with pytest.raises(BrokenPipeError):
        install()
    assert not any(tmp_path.iterdir())


def test_selinux_gets_a_rule_for_the_data_and_a_failure_takes_it_back(tmp_path, monkeypatch):
    rules, data = tmp_path / "rules", tmp_path / "my data.d"
    for name, body in {
        "selinuxenabled": "",
        "restorecon": f'echo "$2" >> {tmp_path}/restored',
        "semanage": f"""case $2 in -l) cat {rules};; -d) : > {rules};;
            -a) printf '%s all files %s\\n' "$5" "$4" > {rules};; esac""",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    rules.touch()
    data.mkdir()
    changes = MachineChanges(print, dry_run=False)
    assert selinux.lacks_rule(data)
    with suppress(InterruptedError), changes.all_or_nothing():
        selinux.label(data, changes)
        assert rules.read_text().endswith("/my\\sdata\\.d(/.*)? all files httpd_var_lib_t\n")
        assert not selinux.lacks_rule(data)
        raise InterruptedError
    assert selinux.lacks_rule(data)
    assert (tmp_path / "restored").read_text().splitlines() == [str(data)] * 2


def test_a_shared_store_stays_open_to_its_group_under_restrict_suid_sgid(tmp_path, monkeypatch):
    def chmod(path, mode):
        if mode & 0o6000:
            raise PermissionError
        os.chmod(path, mode)  # noqa: PTH101

    tmp_path.chmod(0o2770)
    monkeypatch.setattr(type(tmp_path), "chmod", chmod)
    store = SharedFolder(tmp_path, public=False)
    store.connect()
    store.store("nodes/one/file", b"")
    modes = [path.stat().st_mode & 0o7777 for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o2770, 0o2770, 0o660]


@pytest.mark.parametrize(
    ("rules", "is_restricted"),
    [
        ("order allow,deny\nAllow from localhost 127.0.0.1 ::1", True),
        ("Deny from all\nAllow from localhost", True),
        ("Order allow,deny\n<Limit GET POST>\nAllow from ::1\n</Limit>", True),
        ("<RequireAny>\nRequire local\n</RequireAny>", True),
        ("Order allow,deny\nAllow from all\nDeny from 192.0.2.1", False),
        ("Order deny,allow\nDeny from all\nAllow from all", False),
        ("<LimitExcept GET>\nDeny from all\n</LimitExcept>", False),
    ],
)
def test_paths_that_only_some_addresses_may_get_are_kept_out(rules, is_restricted):
    dump = f"Listen 80\nAlias /wiki /usr/share/wiki/\n<Directory /usr/share/wiki/>\n{rules}\n"
    (host,) = read_hosts(parse_dump(dump + "</Directory>"))
    assert set(host.restricted) == ({"/wiki"} if is_restricted else set())
