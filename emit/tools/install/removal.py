"""Runs `uninstall`. The server's part goes first: Apache stops if its piped program is gone."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from emit.publish.bundle import own_extras
from emit.publish.robots_line import remove_sitemap_line
from emit.publish.site import sitemap_folder
from emit.report.write import report_folder
from emit.run.farm.record import record_path
from emit.store.opening import read_catalog
from emit.tools.install import access, selinux
from emit.tools.install.adapter import Adapter
from emit.tools.install.changes import MachineChanges
from emit.tools.install.receipt import read_receipt, receipt_file, require_server
from emit.tools.install.service import remove_service
from emit.traffic.farm_ledger import ledger_path
from logpipe.datadir import DataDir
from logpipe.errors import UsageError
from logpipe.presence import consumer_locks
from logpipe.settings.load import RULE_FILES, load_settings, require_data_dir
from logpipe.settings.schema import Site
from logpipe.settings.sources import Options
from logpipe.sources.follow import with_rotated


def uninstall(kind: type[Adapter], config: Path, changes: MachineChanges, *, purge: bool) -> None:
    receipt = read_receipt(config)
    if receipt is None:
        raise UsageError(f"{receipt_file(config)} is missing. Pass the --config it was given.")
    require_server(receipt, kind.name)
    settings = load_settings(Options(config)) if purge and config.exists() else None
    kind.disconnect(receipt, changes)
    remove_service(changes)
    if receipt.log:
        # Until the import, its visits are also in the old logs, which a new install reads.
        _remove_log(Path(receipt.log), config, changes, read=not (purge or receipt.owes_import))
    for path in receipt.granted:
        revoke = partial(access.revoke, Path(path), receipt.user)
        changes.do(f"take back {receipt.user}'s rights to {path}", revoke)
    for path in receipt.labelled:
        changes.do(f"remove the SELinux rule for {path}", partial(selinux.unlabel, Path(path)))
    if settings:
        data = require_data_dir(settings)
        changes.do("remove the sitemaps", partial(remove_published, data, settings.sites))
        _remove_data(data, settings.sites, changes)
    if purge:
        for folder in map(Path, receipt.folders):
            _remove_own_wwwroot(folder, changes)
        if receipt.created_user:
            changes.do(f"remove the user {receipt.user}", partial(access.delete_user, receipt.user))
        changes.remove([*map(config.with_name, RULE_FILES.values()), config, receipt_file(config)])
        _remove_if_empty(config.parent, changes)
    else:
        if changes.is_real:
            changes.write(receipt_file(config), replace(receipt, is_removed=True).text())
        changes.say("The settings, the data, the sitemaps and the user account are kept.")
    if receipt.prefix:
        _remove_programs(Path(receipt.prefix), changes)


def _remove_log(log: Path, config: Path, changes: MachineChanges, *, read: bool) -> None:
    """Remove the log that the server wrote for us, once its last visits are in the ring."""
    files = with_rotated(log)
    if files and read:
        program = Path(sys.executable).with_name("traffic-sitemap")
        command = [program, "ingest", *files, "--config", config]
        # It exits with 1 if the last lines hold no visit, which is no reason to stop.
        action = partial(subprocess.run, list(map(str, command)), input=b"", capture_output=True)
        changes.do(f"read the rest of {log}", action)
    for file in files:
        changes.do(f"remove {file}", file.unlink)


def _remove_own_wwwroot(folder: Path, changes: MachineChanges) -> None:
    _remove_if_empty(folder, changes)
    if folder.parent.name == "traffic-sitemap":
        _remove_if_empty(folder.parent, changes)


def _remove_data(data: DataDir, sites: Sequence[Site], changes: MachineChanges) -> None:
    """Remove our files from DataDir by name, since it may hold other files too."""
    folders = (data.ring, data.scratch, data.catalog("x").parent, data.unpublished("x").parent)
    reports = {report_folder(data, site).parent for site in sites}
    locks = (*map(data.lock, ("ring", "ledger", "emitter", "service")), *consumer_locks(data))
    ledger = data.root.glob(f"{data.ledger.name}*")
    farm = (
        *data.root.glob(f"{ledger_path(data).name}*"),
        *data.root.glob(f"{record_path(data).name}*"),
    )
    for path in (
        *folders,
        *reports,
        *locks,
        data.settings,
        data.overview,
        data.cache,
        *ledger,
        *farm,
    ):
        if path.is_dir() and not path.is_symlink():
            changes.do(f"remove {path}", partial(shutil.rmtree, path))
        elif os.path.lexists(path):
            changes.do(f"remove {path}", path.unlink)
    _remove_if_empty(data.root, changes)
    if data.root.exists() and not changes.dry_run:
        changes.say(f"Note: {data.root} stays, since it holds other files.")


def _remove_programs(prefix: Path, changes: MachineChanges) -> None:
    if (prefix / "bin").is_symlink():
        changes.remove([prefix / "bin"])
    for program in prefix.glob("releases/*/bin/sitemap-logpipe"):
        changes.do(f"remove {program.parents[1]}", partial(shutil.rmtree, program.parents[1]))
    _remove_if_empty(prefix / "releases", changes)
    _remove_if_empty(prefix, changes)


def remove_published(data: DataDir, sites: Sequence[Site]) -> None:
    for site in sites:
        folder = sitemap_folder(data, site)
        if site.write_to_robots and site.owns_robots:
            remove_sitemap_line(
                folder.folder / "robots.txt", f"{site.base_url}/{folder.index.name}"
            )
        files = [folder.index] if folder.has_index else []
        files += [*own_extras(folder), *(part.path for part in folder.ours)]
        if (key := read_catalog(data.catalog(site.key)).manifest.indexnow_key) and key.isalnum():
            files.append(folder.folder / f"{key}.txt")
        for file in files:
            file.unlink(missing_ok=True)


def _remove_if_empty(folder: Path, changes: MachineChanges) -> None:
    if not changes.dry_run:
        with suppress(OSError):
            folder.rmdir()
