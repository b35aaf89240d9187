"""Runs `uninstall apache`. The directive goes first: Apache stops if its piped program is gone."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from emit.publish.bundle import own_extras
from emit.publish.robots_line import remove_sitemap_line
from emit.publish.site import sitemap_folder
from emit.report.write import report_folder
from emit.run.farm.record import record_path
from emit.store.opening import read_catalog
from emit.tools.install import access, selinux
from emit.tools.install.changes import MachineChanges, call
from emit.tools.install.receipt import (
    CRON_FILE,
    SERVICE,
    UNIT_FILE,
    Receipt,
    read_receipt,
    receipt_file,
)
from emit.tools.install.server import Server, has_systemd
from emit.traffic.farm_ledger import ledger_path
from logpipe.datadir import DataDir
from logpipe.errors import Failure, UsageError
from logpipe.presence import consumer_locks
from logpipe.settings.load import RULE_FILES, Options, load_settings, require_data_dir
from logpipe.settings.schema import Site


def uninstall(config: Path, changes: MachineChanges, *, purge: bool) -> None:
    receipt = read_receipt(config)
    if receipt is None:
        raise UsageError(f"{receipt_file(config)} is missing. Pass the --config it was given.")
    settings = load_settings(Options(config)) if purge and config.exists() else None
    server = Server(receipt.apachectl)
    with changes.all_or_nothing():
        if was_enabled := changes.remove(server.conf_files()[::-1]):
            changes.do(
                "check Apache's configuration", partial(_require_no_directive, server, receipt)
            )
    # Reload even if no consumer is running: Apache may be restarting one that keeps failing.
    if (was_enabled and server.was_running) or server.consumers(Path(receipt.program)):
        changes.do(
            "reload Apache gracefully", partial(server.reload_without, Path(receipt.program))
        )
    if UNIT_FILE.exists() and has_systemd():
        changes.do("stop the service", partial(call, "systemctl", "disable", "--now", SERVICE))
    if changes.remove([UNIT_FILE]) and has_systemd():
        changes.do("reload systemd", partial(call, "systemctl", "daemon-reload"))
    changes.remove([CRON_FILE])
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
        if receipt.created_user:
            changes.do(f"remove the user {receipt.user}", partial(access.delete_user, receipt.user))
        changes.remove([*map(config.with_name, RULE_FILES.values()), config, receipt_file(config)])
        _remove_if_empty(config.parent, changes)
    else:
        changes.say("The settings, the data, its user and the sitemaps are kept.")
    if receipt.prefix:
        _remove_programs(Path(receipt.prefix), changes)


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
    for path in (*folders, *reports, *locks, data.overview, data.cache, *ledger, *farm):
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


def _require_no_directive(server: Server, receipt: Receipt) -> None:
    if any(receipt.program in " ".join(d.words) for d in server.config().descendants()):
        raise Failure(f"Another directive of Apache's names {receipt.program}. Remove it first.")


def _remove_if_empty(folder: Path, changes: MachineChanges) -> None:
    if not changes.dry_run:
        with suppress(OSError):
            folder.rmdir()
