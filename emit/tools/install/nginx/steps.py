"""Connects nginx: a log of our own for the service to follow, and locations for the sitemaps."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from emit.tools.doctor.end_to_end import LogRoute
from emit.tools.install import access
from emit.tools.install.adapter import CHECK_WAIT_SEC, Adapter, Job
from emit.tools.install.changes import MachineChanges, find_program
from emit.tools.install.earlier import require_stopped, was_read
from emit.tools.install.hosts import Host
from emit.tools.install.nginx import marks, rotation, sites
from emit.tools.install.nginx.control import FIRST_FILE, LAST_FILE, Control, read_exactly
from emit.tools.install.nginx.edits import plan_edits
from emit.tools.install.nginx.old_logs import choose_imports, import_logs
from emit.tools.install.nginx.servers import read_servers
from emit.tools.install.plan import Plan, first_user, require_plain
from emit.tools.install.receipt import Receipt
from emit.tools.install.request import Request
from logpipe.datadir import DataDir
from logpipe.errors import Failure, UsageError
from logpipe.settings.schema import Site

_CHECK_REMEDY = (
    "Check that Origin in config.ini is this nginx, that the request is in {log}, and that "
    "DataDir's disk has room. The service's messages: journalctl -u traffic-sitemap"
)
_SERVING_ADVICE = (
    "An index is not served. A `rewrite` or `return` directly in a server block runs before any "
    'location. Put this before it:\n\n    if ($uri ~ "/trafficbasedsspsitemap") { break; }'
)


class Nginx(Adapter):
    name, title = "nginx", "nginx"

    def __init__(self, request: Request, before: Receipt | None) -> None:
        self._request, self._before, self.notes = request, before, []
        command = request.command or (before and before.command) or find_program("nginx")
        if not command:
            raise UsageError("nginx was not found. Pass --nginx with its path.")
        self._command, self._control = command, Control(command)
        if not request.root:  # It opens the logs and the pid file, which takes root.
            self._control.test()
        self._blocks = read_servers(self._control.http)
        self.hosts = [host for block in self._blocks if (host := sites.as_host(block))]
        self.is_running = self._control.is_running

    def choose_sites(self) -> list[Host]:
        chosen, notes = sites.choose_sites(self._blocks, self._request.sites)
        self.notes += notes
        # PHP usually runs as nginx's user, who must not gain the right to change a site's code.
        if (user := first_user(self._request)) != self._control.config.value("user"):
            return chosen
        return [
            site if _may_write(site.wwwroot, user) else sites.with_own_folder(site)
            for site in chosen
        ]

    def hosts_of(self, site: Site) -> list[Host]:
        blocks = sites.blocks_for(site.url, self._blocks)
        return [host for block in blocks if (host := sites.as_host(block))]

    def may_create(self, folder: Path) -> bool:
        return folder.parent == sites.OWN_FOLDERS

    def prepare(self, plan: Plan, receipt: Receipt) -> Receipt:
        control, conf_d = self._control, self._control.main.with_name("conf.d")
        has_ours = control.own_folder.exists() or (conf_d / FIRST_FILE).exists()
        if has_ours and not self._before:
            raise Failure(
                f"nginx has files of an earlier installation in {conf_d} or {control.own_folder}. "
                "Pass the same --config. If that is gone, delete them and the lines that include "
                "them."
            )
        is_first = self._before is None
        if is_first and not self._request.root:
            require_stopped(plan)
        blocks = {site: sites.blocks_for(site.url, self._blocks) for site in plan.settings.sites}
        self._log = rotation.own_log(self._log_folder(receipt), self._command)
        wwwroots = (site.wwwroot for site in plan.settings.sites if site.wwwroot)
        require_plain(self._log.path, control.own_folder, *wwwroots)
        self.logs, self.groups = [self._log.path], [self._log.group] if self._log.group else []
        self._edits = plan_edits(
            control.http,
            blocks,
            own_folder=control.own_folder,
            log=self._log.path,
            default_log=control.default_log,
        )
        # If a service has read our log, the old logs would repeat its visits.
        is_read = has_ours and was_read(self._log.path, DataDir(plan.data))
        owes_import = (is_first or receipt.owes_import) and not is_read
        self._imports, notes = (
            choose_imports(control, blocks, DataDir(plan.data)) if owes_import else ({}, [])
        )
        self.notes += notes + [
            f"In {site.key}, {place} allows or denies visitors by their IP address. If this "
            "machine may see pages there that the public may not, add their paths to "
            "disallow.txt."
            for site, own in blocks.items()
            for block in own
            for place in block.restricted()[1]
        ]
        folder, rights = self._log.path.parent, access.READ | access.ENTER
        self._must_grant = not access.has_rights(folder, plan.user, rights)
        edited = (str(file.resolve()) for file in self._edits.includes)
        return replace(
            receipt,
            command=self._command,
            log=str(self._log.path),
            granted=sorted({*receipt.granted, *([str(folder)] if self._must_grant else [])}),
            edited=sorted({*receipt.edited, *edited}),
            written=sorted({*receipt.written, *map(str, self._edits.files)}),
            owes_import=owes_import,
            owes_first_sitemaps=is_first or receipt.owes_first_sitemaps,
            owes_restart=receipt.owes_restart or not has_ours,
        )

    def _log_folder(self, receipt: Receipt) -> Path:
        control = self._control
        logs = [control.prefix / line.words[0] for line in control.http.all("access_log")]
        logs = [log for log in logs if log.is_file() and not log.is_relative_to("/dev")]
        earlier = [Path(receipt.log)] if receipt.log else []
        for log in (*earlier, *logs, control.default_log):
            if log.parent.is_dir() and not log.is_relative_to("/dev"):
                return log.parent
        raise Failure(f"nginx has no log folder. Create {control.default_log.parent}.")

    def connect(self, job: Job) -> None:
        changes, control, edits, reloaded = job.changes, self._control, self._edits, False

        def reload() -> None:
            nonlocal reloaded
            reloaded = True
            control.reload()

        self._add_log(job)
        # Undo steps run in reverse, so this reload comes after the files are restored.
        changes.on_failure(lambda: control.reload() if reloaded else None)
        changed = []
        # In this order nginx could be restarted at any moment: nothing is used before it exists.
        for path in sorted(edits.files, key=lambda path: path.name != LAST_FILE):
            changes.folder(path.parent)
            changed.append(changes.write(path, edits.files[path]))
        includes = {file.resolve(): places for file, places in edits.includes.items()}
        changed.append(_set_includes(control, job.receipt.edited, includes, changes))
        stale = [Path(path) for path in job.receipt.written if Path(path) not in edits.files]
        changed.append(changes.remove(stale))
        if any(changed) or job.receipt.owes_restart:
            changes.do("check nginx's configuration", control.test)
            if self.is_running:
                changes.do("reload nginx", reload)
        if job.receipt.owes_import:
            import_logs(job, self._imports, self._log.path)
            job.imported()

    def _add_log(self, job: Job) -> None:
        log, user, changes = self._log, job.plan.user, job.changes

        def create() -> None:
            # nginx would make it readable to all, and it has the visitors' addresses.
            os.close(os.open(log.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
            shutil.chown(log.path, group=log.group or access.group_of(user))

        if self._must_grant:
            access.give(log.path.parent, user, access.READ | access.ENTER, changes)
        if not log.path.exists():
            changes.do(f"create {log.path}", create, partial(log.path.unlink, missing_ok=True))
        if log.rule is None:
            changes.remove([rotation.RULE_FILE])
        else:
            changes.folder(rotation.RULE_FILE.parent)
            changes.write(rotation.RULE_FILE, log.rule)
        if not find_program("logrotate"):
            self.notes.append(f"logrotate is not installed, so {log.path} only grows. Install it.")

    def route(self) -> LogRoute:
        return LogRoute(CHECK_WAIT_SEC, _CHECK_REMEDY.format(log=self._log.path), None)

    def serving_advice(self, plan: Plan) -> str:
        return _SERVING_ADVICE

    @staticmethod
    def disconnect(receipt: Receipt, changes: MachineChanges) -> None:
        written = sorted(map(Path, receipt.written), key=lambda path: path.name == LAST_FILE)
        try:
            control = Control(receipt.command)
        except (Failure, OSError):
            # While a file of the user's includes ours, nginx must not be left without them.
            if any(Path(path).exists() for path in receipt.edited):
                raise
            changes.remove([*written, rotation.RULE_FILE])
            return
        try:
            control.test()
            was_valid = True
        except Failure:
            was_valid = False
            changes.say("Note: `nginx -t` fails already. Correct that, and then reload nginx.")
        # A site that is switched off for now may have a copy of our line.
        spare = control.main.with_name("sites-available").glob("*")
        with changes.all_or_nothing():
            changed = _set_includes(control, [*receipt.edited, *map(str, spare)], {}, changes)
            if (changes.remove(written) or changed) and was_valid:
                changes.do("check nginx's configuration", control.test)
        if changes.is_real:
            with suppress(OSError):
                control.own_folder.rmdir()
        # Also after a run that was killed between its edits and its reload.
        if was_valid and control.is_running and not receipt.is_removed:
            changes.do("reload nginx", control.reload)
        changes.remove([rotation.RULE_FILE])


def _may_write(folder: Path | None, user: str) -> bool:
    return bool(folder and folder.is_dir() and access.has_rights(folder, user, access.WRITE))


def _set_includes(
    control: Control,
    edited: Iterable[str],
    includes: Mapping[Path, Mapping[int, Path]],
    changes: MachineChanges,
) -> bool:
    """Leave exactly these lines of ours in the user's files. Return whether any changed."""
    changed = False
    for file in dict.fromkeys((*control.texts, *(Path(path).resolve() for path in edited))):
        if not file.is_file():
            continue
        now = read_exactly(file)
        text = marks.without_includes(now, control.own_folder)
        if file in includes and text != control.texts[file]:
            raise Failure(f"{file} was edited just now. Run this again.")
        if (text := marks.with_includes(text, includes.get(file, {}))) != now:
            changed |= changes.write(file, text)
    return changed
