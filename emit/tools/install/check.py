"""Ends an installation by trying it through Apache."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emit.tools.doctor.end_to_end import LogRoute, check_end_to_end
from emit.tools.install import access, selinux
from emit.tools.install.changes import Changes
from emit.tools.install.hosts import Host, hosts_of
from emit.tools.install.plan import Plan
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.settings.schema import Site

_WAIT_SEC = 20
_REMEDY = (
    "Check that Origin in config.ini is this Apache, that BufferedLogs is off, "
    "and that DataDir's disk has room."
)


def check_installation(
    plan: Plan, hosts: Sequence[Host], error_log: Path | None, changes: Changes
) -> None:
    what = "that a request reaches the ring, and that the index is served"
    changes.say(f"Would check {what}" if changes.dry_run else f"Check {what}")
    if changes.dry_run:
        return
    remedy = f"{_REMEDY} {selinux.REMEDY}" if selinux.is_enabled() else _REMEDY
    route = LogRoute(_WAIT_SEC, remedy, error_log, "sitemap-logpipe")
    sites = [_as_checked(site, hosts, plan.user) for site in plan.settings.sites]
    try:
        check_end_to_end(sites, DataDir(plan.data), route, changes.say)
    except Failure as error:
        raise Failure(f"The check failed (--no-check skips it). {error}") from error


def _as_checked(site: Site, hosts: Sequence[Host], user: str) -> Site:
    """Fill in a missing Origin. A wwwroot that the plan left closed has a note of its own."""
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
