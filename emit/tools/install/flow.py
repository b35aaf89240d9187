"""Runs `install` for any server. After a failure, every change is undone."""

import hashlib
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from emit.publish.site import sitemap_folder
from emit.run.farm.roles import in_farm
from emit.tools.install import access
from emit.tools.install.adapter import Adapter, Job
from emit.tools.install.changes import MachineChanges
from emit.tools.install.check import check_installation
from emit.tools.install.plan import Plan, make_plan
from emit.tools.install.receipt import Receipt, read_receipt, require_server
from emit.tools.install.removal import remove_published
from emit.tools.install.request import Request
from emit.tools.install.service import add_service
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.ring.segments import list_segments

# Limits the first inspection. The service inspects the remaining pages later.
_FIRST_INSPECTION_SEC = 30


def install(kind: type[Adapter], request: Request, changes: MachineChanges) -> None:
    before = read_receipt(request.config)
    if before and before.server != kind.name and before.is_removed:
        before = replace(before, server=kind.name, command="")
    if before:
        require_server(before, kind.name)
    if before and before.prefix and not request.prefix and Path(before.prefix, "bin").exists():
        request = replace(request, prefix=Path(before.prefix))
    server = kind(request, before)
    plan = make_plan(request, server)
    receipt = server.prepare(plan, _receipt(request, plan, before or Receipt("", kind.name)))
    job = Job(request, plan, receipt, changes)
    with changes.all_or_nothing():
        changes.folder(request.config.parent)
        job.record(receipt)
        for path, text in plan.files.items():  # Early, since --purge finds the data by them.
            changes.write(path, text)
        _prepare_account(plan, changes)
        server.connect(job)
        if receipt.owes_first_sitemaps and server.is_running:
            _first_sitemaps(job)
        is_followed = add_service(job, server)
        if request.check and server.is_running and not request.root:
            check_installation(job, server, is_followed=is_followed)
        if changes.is_real:
            job.record(replace(job.receipt, owes_first_sitemaps=False, owes_restart=False))
    _conclude(job, server)


def _receipt(request: Request, plan: Plan, before: Receipt) -> Receipt:
    release = _release()
    return replace(
        before,
        program=str(request.programs / "sitemap-logpipe"),
        release=release,
        prefix=str(request.prefix) if request.prefix else None,
        user=plan.user,
        created_user=(before.created_user and before.user == plan.user)
        or access.user_id(plan.user) is None,
        granted=sorted({*before.granted, *map(str, plan.grants)}),
        folders=sorted({*before.folders, *map(str, plan.folders)}),
        is_removed=False,
        owes_restart=before.owes_restart or request.moves_link or release != before.release,
    )


def _release() -> str:
    """Return a fingerprint of the code, since pipx and uv upgrade it in the same place."""
    digest, packages = hashlib.sha256(), Path(__file__).parents[3]
    for name in ("emit", "logpipe"):
        for path in sorted((packages / name).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _prepare_account(plan: Plan, changes: MachineChanges) -> None:
    user, data = plan.user, plan.data

    def own_folder(path: Path, mode: int, description: str) -> None:
        def create() -> None:
            path.mkdir(mode=mode)
            shutil.chown(path, user)

        changes.folder(path.parent)
        changes.do(description, create, partial(shutil.rmtree, path, ignore_errors=True))

    if access.user_id(user) is None:
        create, delete = partial(access.create_user, user, data), partial(access.delete_user, user)
        changes.do(f"create the system user {user}", create, delete)
    if not data.exists():
        own_folder(data, 0o700, f"create {data}, for {user} alone")
    elif data.stat().st_uid != access.user_id(user):
        raise Failure(f"{data} belongs to another user. Choose a new folder, or give it to {user}.")
    for folder in plan.folders:
        own_folder(folder, 0o755, f"create {folder} for the sitemaps, owned by {user}")
    for path, rights in plan.grants.items():
        access.give(path, user, rights, changes)


def _first_sitemaps(job: Job) -> None:
    data, sites = DataDir(job.plan.data), job.plan.settings.sites
    has_other_urls = in_farm(job.plan.settings) or any(site.has_sources for site in sites)
    if job.changes.is_real and not has_other_urls and not list_segments(data.ring):
        # `emit` would report an error, though nothing is wrong.
        job.changes.say("No old visits were imported. The first sitemap follows the first visits.")
        return
    fresh = [s for s in sites if job.changes.is_real and not sitemap_folder(data, s).has_index]
    job.changes.do(
        "write the first sitemaps",
        partial(job.run, "emit", f"--set=MaxInspectionSec={_FIRST_INSPECTION_SEC}"),
        partial(remove_published, data, fresh),
    )


def _conclude(job: Job, server: Adapter) -> None:
    say = job.changes.say
    for note in dict.fromkeys((*job.plan.notes, *server.notes)):
        say(f"Note: {note}")
    if job.request.root:
        say("Note: once these files are in place, the same command without --root does the rest.")
    elif not server.is_running:
        say(
            f"Note: {server.title} is not running, and was not started. To check the "
            "installation, start it and run this again."
        )
    if not job.changes.count:
        say("Already installed. Nothing to change.")
    for site in job.plan.settings.sites:
        say(f"Sitemap of {site.base_url}: {site.base_url}/{site.sitemap_name}.xml")
