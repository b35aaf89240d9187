"""Checks that the configured user may write to DataDir and to each wwwroot."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from emit.run.health.machine import nearest_visible
from emit.tools.doctor.check import Check, failure, ok, warning
from logpipe.datadir import DataDir
from logpipe.errors import UsageError
from logpipe.settings.schema import Site

_TO_WRITE = os.R_OK | os.W_OK | os.X_OK


class Account(NamedTuple):
    name: str
    was_root: bool = False  # root creates DataDir before it switches to User
    stands_in_for: str | None = None  # the User setting, if we cannot switch to that account


@contextmanager
def acting_as(user: str | None) -> Iterator[Account]:
    """Switch to `user` for the block. Unlike `become`, create nothing, and switch back."""
    if sys.platform != "linux":
        yield Account("this account", stands_in_for=user)
        return
    import pwd

    try:
        wanted = pwd.getpwnam(user) if user else None
    except KeyError:
        raise UsageError(f"User is {user!r}, but no such account exists. Create it.") from None
    if wanted is None or os.getuid() != 0:
        names = (entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == os.getuid())
        is_other = wanted is not None and wanted.pw_uid != os.getuid()
        yield Account(next(names, str(os.getuid())), stands_in_for=user if is_other else None)
        return
    uids, gids, groups = os.getresuid(), os.getresgid(), os.getgroups()
    try:
        os.initgroups(wanted.pw_name, wanted.pw_gid)
        # The real ids too, since access() goes by them.
        os.setresgid(wanted.pw_gid, wanted.pw_gid, -1)
        os.setresuid(wanted.pw_uid, wanted.pw_uid, 0)
        yield Account(wanted.pw_name, was_root=True)
    finally:
        os.setresuid(*uids)
        os.setresgid(*gids)
        os.setgroups(groups)


def check_data_dir(data: DataDir, account: Account) -> Iterator[Check]:
    if account.stands_in_for:
        yield warning(
            "permissions",
            f"checked as {account.name}, not as User={account.stands_in_for}. "
            "Run doctor as that user, or as root.",
        )
    nearest = nearest_visible(data.root)
    if not os.access(nearest, os.X_OK) and nearest != data.root:
        yield failure("DataDir", f"{account.name} may not enter {nearest}. Open it to that user.")
    elif nearest != data.root:
        if account.was_root or os.access(nearest, _TO_WRITE):
            yield warning("DataDir", f"{data.root} does not exist yet. The first visit makes it.")
        else:
            text = f"{account.name} cannot create {data.root}. Create it, owned by that user."
            yield failure("DataDir", text)
    elif not data.root.is_dir():
        yield failure("DataDir", f"{data.root} is not a folder. Correct DataDir.")
    elif closed := next(_unwritable_paths(data), None):
        command = shlex.join(["chown", "-R", account.name, str(data.root)])
        yield failure("DataDir", f"{account.name} may not write to {closed}. Run: {command}")
    else:
        yield ok("DataDir", f"{account.name} may write to {data.root}")


def _unwritable_paths(data: DataDir) -> Iterator[Path]:
    """Yield our paths that this user cannot write. Running as root without User causes that."""
    if not os.access(data.root, _TO_WRITE):
        yield data.root
    ours = (data.ring.name, data.scratch.name, "catalog", "catalog/*", "*.lock", data.ledger.name)
    for pattern in ours:
        for path in data.root.glob(pattern):
            if not os.access(path, _TO_WRITE if path.is_dir() else os.R_OK | os.W_OK):
                yield path


def served_folder(site: Site) -> str:
    """Describe the folder that wwwroot must be, for use in a remedy."""
    if site.base_path == "/":
        return "the site's document root"
    return f"the folder that is served at {site.base_path}"


def check_wwwroot(site: Site, account: Account) -> Iterator[Check]:
    subject, folder = f"{site.key} wwwroot", site.wwwroot
    if not site.publish:
        yield ok(subject, "not written to, with PublishSitemap=0")
    elif folder is None or not folder.is_dir():
        yield failure(subject, f"not a folder. Set wwwroot to {served_folder(site)}.")
    elif os.access(folder, _TO_WRITE):
        yield ok(subject, f"{account.name} may write to {folder}")
    else:
        command = shlex.join(["setfacl", "-m", f"u:{account.name}:rwx", str(folder)])
        yield failure(
            subject,
            f"{account.name} may not write to {folder}. Unless it is mounted read-only, "
            f"run: {command}",
        )
