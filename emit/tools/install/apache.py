"""Runs `install apache`. After a failure, every change is undone."""

import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from emit.publish.site import sitemap_folder
from emit.tools.doctor.end_to_end import LogRoute, check_end_to_end
from emit.tools.install import access, selinux, texts
from emit.tools.install.changes import MachineChanges, call
from emit.tools.install.hosts import Host, hosts_of, read_hosts
from emit.tools.install.plan import Plan, Request, make_plan
from emit.tools.install.receipt import (
    CRON_FILE,
    SERVICE,
    UNIT_FILE,
    Receipt,
    read_receipt,
    receipt_file,
)
from emit.tools.install.removal import remove_published
from emit.tools.install.server import Server, find_apachectl, has_systemd
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.settings.schema import Site
from logpipe.sources.follow import with_rotated

# Limits the first inspection. The service inspects the remaining pages later.
_FIRST_INSPECTION_SEC = 30
_PIPE = re.compile(r"\|.*sitemap-logpipe")

_CHECK_WAIT_SEC = 20
_CHECK_REMEDY = (
    "Check that Origin in config.ini is this Apache, that BufferedLogs is off, "
    "and that DataDir's disk has room."
)


def install(request: Request, changes: MachineChanges) -> None:
    before = read_receipt(request.config)
    apachectl = request.apachectl or (before.apachectl if before else find_apachectl())
    server = Server(apachectl)
    config = server.config()
    piped = [w for d in config.descendants() for w in d.words[:1] if _PIPE.match(w)]
    if piped and not server.conf_files()[-1].exists():
        raise Failure("Apache already pipes to sitemap-logpipe. Remove that directive first.")
    if piped and not all(str(request.config) in command for command in piped):
        raise Failure(f"Apache already runs `{piped[0][1:]}`. Pass the same --config.")
    if before and before.prefix and not request.prefix and Path(before.prefix, "bin").exists():
        request = replace(request, prefix=Path(before.prefix))
    hosts = read_hosts(config)
    plan = make_plan(request, hosts)
    before = before or Receipt(apachectl)
    # Import logs only before the pipe has run, or their visits would count twice.
    is_first = before.owes_first_sitemaps or not (piped or any(DataDir(plan.data).ring.glob("*")))
    is_upgrade = request.programs.resolve() != request.own_programs.resolve()
    must_restart = before.owes_restart or is_upgrade or not piped
    must_label = selinux.lacks_rule(plan.data)
    receipt = replace(
        before,
        apachectl=apachectl,
        program=str(request.programs / "sitemap-logpipe"),
        prefix=str(request.prefix) if request.prefix else None,
        user=plan.user,
        created_user=(before.created_user and before.user == plan.user)
        or access.user_id(plan.user) is None,
        granted=sorted({*before.granted, *map(str, plan.grants)}),
        labelled=sorted({*before.labelled, *[str(plan.data)] * must_label}),
        owes_first_sitemaps=is_first,
        owes_restart=must_restart,
    )
    with changes.all_or_nothing():
        changes.folder(request.config.parent)
        changes.write(receipt_file(request.config), receipt.text())
        for path, text in plan.files.items():  # Early, since --purge finds the data by them.
            changes.write(path, text)
        _prepare_account(plan, changes)
        if must_label:
            selinux.label(plan.data, changes)
        if not changes.dry_run:
            # configtest passes with a broken program, and any later reload then stops Apache.
            call(request.own_programs / "sitemap-logpipe", "--config", request.config, bare=True)
        if is_first and not piped:
            _import_logs(request, plan, hosts, changes)
        if is_upgrade and has_systemd() and UNIT_FILE.exists():  # To run the old release again.
            changes.on_failure(partial(call, "systemctl", "restart", SERVICE))
        _add_pipe(request, plan, hosts, server, changes, must_restart=must_restart)
        if is_first and server.was_running:
            _first_sitemaps(request, plan, changes)
        _add_service(request, plan, changes, must_restart=must_restart)
        if request.check and server.was_running:
            _check_installation(plan, hosts, server.error_log, changes)
        if not changes.dry_run:
            finished = replace(receipt, owes_first_sitemaps=False, owes_restart=False)
            changes.write(receipt_file(request.config), finished.text())
    for note in plan.notes:
        changes.say(f"Note: {note}")
    if not server.was_running:
        changes.say(
            "Note: Apache is not running, and was not started. To check the installation, "
            "start it and run this again."
        )
    if not changes.count:
        changes.say("Already installed. Nothing to change.")
    for site in plan.settings.sites:
        changes.say(f"Sitemap of {site.base_url}: {site.base_url}/{site.sitemap_name}.xml")


def _prepare_account(plan: Plan, changes: MachineChanges) -> None:
    user, data = plan.user, plan.data
    if access.user_id(user) is None:
        create, delete = partial(access.create_user, user, data), partial(access.delete_user, user)
        changes.do(f"create the system user {user}", create, delete)
    if not data.exists():

        def create_data() -> None:
            data.mkdir(mode=0o700)
            shutil.chown(data, user)

        changes.folder(data.parent)
        delete_data = partial(shutil.rmtree, data, ignore_errors=True)
        changes.do(f"create {data}, for {user} alone", create_data, delete_data)
    elif data.stat().st_uid != access.user_id(user):
        raise Failure(f"{data} belongs to another user. Choose a new folder, or give it to {user}.")
    for path, rights in plan.grants.items():
        letters = "".join(
            letter for letter, bit in zip("rwx", (4, 2, 1), strict=True) if rights & bit
        )
        grant = partial(access.grant, path, user, rights)
        changes.do(f"give {user} the rights {letters} to {path}", grant, access.restorer(path))


def _run(request: Request, plan: Plan, *words: object) -> None:
    """Run a subcommand and ignore its exit code: an empty or odd log must not undo the install."""
    program = request.own_programs / "traffic-sitemap"
    subprocess.call(
        [program, *map(str, words), "--config", request.config],
        stdin=subprocess.DEVNULL,
        env=os.environ | {"HOME": str(plan.home)},
    )


def _import_logs(
    request: Request, plan: Plan, hosts: Sequence[Host], changes: MachineChanges
) -> None:
    sites_by_log: dict[tuple[Path, str], set[str]] = defaultdict(set)
    for site in plan.settings.sites:
        for host in hosts_of(site, hosts):
            if host.log:
                sites_by_log[host.log].add(str(site.url))
    since = time.time() - plan.settings.longest_timeout_sec
    for (log, template), urls in sites_by_log.items():
        files = [f for f in with_rotated(log) if f.stat().st_mtime > since and f.stat().st_size]
        # A log that several sites share must name the host in each line.
        options = [f"--set=LogFormat={template}", *(f"--site={u}" for u in urls if len(urls) == 1)]
        if files:
            names = ", ".join(map(str, files))
            changes.do(f"import {names}", partial(_run, request, plan, "ingest", *files, *options))


def _add_pipe(
    request: Request,
    plan: Plan,
    hosts: Sequence[Host],
    server: Server,
    changes: MachineChanges,
    *,
    must_restart: bool,
) -> None:
    program, reloaded = request.programs / "sitemap-logpipe", False

    def reload() -> None:
        nonlocal reloaded
        reloaded = True
        server.reload_into(program, plan.user)

    def check() -> None:
        if not any(str(program) in d.words[0] for d in server.config().all("globallog")):
            raise Failure(f"Apache does not read {conf.parent}. Include it, or set up by hand.")

    # Undo steps run in reverse, so this reload comes after the files are restored.
    changes.on_failure(lambda: server.reload_without(program) if reloaded else None)
    if request.programs.resolve() != request.own_programs.resolve():
        changes.folder(request.programs.parent)
        changes.link(request.programs, request.own_programs)
    conf, *links = server.conf_files()
    published = (site for site in plan.settings.sites if site.publish)
    proxied = [site for site in published if any(h.is_proxied for h in hosts_of(site, hosts))]
    changed = [changes.write(conf, texts.apache_conf(program, request.config, proxied))]
    changed += [changes.link(link, Path("..", conf.parent.name, conf.name)) for link in links]
    if must_restart or any(changed) or (server.was_running and not server.consumers(program)):
        changes.do("check Apache's configuration", check)
        if server.was_running:
            changes.do("reload Apache gracefully", reload)


def _first_sitemaps(request: Request, plan: Plan, changes: MachineChanges) -> None:
    data = DataDir(plan.data)
    fresh = [site for site in plan.settings.sites if not sitemap_folder(data, site).has_index]
    changes.do(
        "write the first sitemaps",
        partial(_run, request, plan, "emit", f"--set=MaxInspectionSec={_FIRST_INSPECTION_SEC}"),
        partial(remove_published, data, fresh),
    )


def _add_service(
    request: Request, plan: Plan, changes: MachineChanges, *, must_restart: bool
) -> None:
    program = request.programs / "traffic-sitemap"
    if not has_systemd():
        changes.folder(CRON_FILE.parent)
        changes.write(CRON_FILE, texts.cron_table(program, request.config, plan.user, plan.home))
        if not any(shutil.which(name, path="/usr/sbin:/sbin") for name in ("cron", "crond")):
            plan.notes.append(f"There is neither systemd nor cron. Keep `{program} run` running.")
        return
    places = [place for site in plan.settings.sites for place in (site.wwwroot, site.upload_url)]
    folders = [p for p in (plan.data, *places, plan.settings.store) if isinstance(p, Path)]
    unit = texts.systemd_unit(program, request.config, plan.user, plan.home, folders)
    is_new = not UNIT_FILE.exists()

    def start() -> None:
        for words in (["daemon-reload"], ["enable", SERVICE], ["restart", SERVICE]):
            call("systemctl", *words)

    changes.on_failure(partial(call, "systemctl", "daemon-reload"))
    if changes.write(UNIT_FILE, unit) or must_restart:
        stop = partial(call, "systemctl", "disable", "--now", SERVICE) if is_new else None
        changes.do(f"enable and start the service {SERVICE}", start, stop)
    changes.remove([CRON_FILE])


def _check_installation(
    plan: Plan, hosts: Sequence[Host], error_log: Path | None, changes: MachineChanges
) -> None:
    what = "that a request reaches the ring, and that the index is served"
    changes.say(f"Would check {what}" if changes.dry_run else f"Check {what}")
    if changes.dry_run:
        return
    remedy = f"{_CHECK_REMEDY} {selinux.REMEDY}" if selinux.is_enabled() else _CHECK_REMEDY
    route = LogRoute(_CHECK_WAIT_SEC, remedy, error_log, "sitemap-logpipe")
    sites = [_as_checked(site, hosts, plan.user) for site in plan.settings.sites]
    try:
        check_end_to_end(sites, DataDir(plan.data), route, changes.say)
    except Failure as error:
        raise Failure(f"The check failed (--no-check skips it). {error}") from error


def _as_checked(site: Site, hosts: Sequence[Host], user: str) -> Site:
    """Return the site to check: with an Origin, and unpublished if wwwroot is read-only."""
    own = sorted(
        hosts_of(site, hosts), key=lambda h: (h.only_redirects, h.origin.scheme != site.url.scheme)
    )
    folder = site.wwwroot
    is_closed = folder and folder.is_dir() and not access.has_rights(folder, user, access.WRITE)
    return replace(
        site,
        origin=own[0].origin if own and not site.is_origin_given else site.origin,
        publish=site.publish and not is_closed,
    )
