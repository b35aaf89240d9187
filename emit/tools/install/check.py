"""Ends an installation by proving that a request is stored and the index is served."""

import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from emit.tools.doctor.end_to_end import check_end_to_end
from emit.tools.install import access
from emit.tools.install.adapter import Adapter, Job
from emit.tools.install.hosts import Host
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.settings.schema import Site

# The check's remedies for an index that is not served assume Apache.
_FOR_APACHE = re.compile(r" In Apache, .*?(?: - \[END\]|'Deny from all'\.)")


def check_installation(job: Job, server: Adapter, *, is_followed: bool) -> None:
    """Unless `is_followed`, no service reads the server's log yet, so the check reads it."""
    plan, changes = job.plan, job.changes
    what = "that visits are counted, and that the sitemap index is served"
    changes.say(f"Would check {what}" if changes.dry_run else f"Check {what}")
    if changes.dry_run:
        return
    sites = [_as_checked(site, server.hosts_of(site), plan.user) for site in plan.settings.sites]
    try:
        with _reading(job, server.logs) if server.logs and not is_followed else nullcontext():
            check_end_to_end(sites, DataDir(plan.data), server.route(), changes.say)
    except Failure as error:
        text = str(error)
        if (advice := server.serving_advice(plan)) and _FOR_APACHE.search(text):
            changes.say("")
            for line in (*advice.splitlines(), ""):
                changes.say(line)
            text = f"{_FOR_APACHE.sub('', text)} See the lines above."
        raise Failure(f"The check failed (--no-check skips it). {text}") from error


@contextmanager
def _reading(job: Job, logs: Sequence[Path]) -> Iterator[None]:
    """Read the logs until the block ends. A consumer would leave a lock that `status` misses."""
    is_done = threading.Event()

    def read() -> None:
        while not is_done.wait(0.5):
            command = job.command("ingest", *logs)
            subprocess.run(command, input=b"", capture_output=True, env=job.environment)

    (reader := threading.Thread(target=read)).start()
    try:
        yield
    finally:
        is_done.set()
        reader.join()


def _as_checked(site: Site, hosts: Sequence[Host], user: str) -> Site:
    """Return the site to check: with an Origin, and unpublished if wwwroot is read-only."""
    own = sorted(hosts, key=lambda h: (h.only_redirects, h.origin.scheme != site.url.scheme))
    folder = site.wwwroot
    is_closed = folder and folder.is_dir() and not access.has_rights(folder, user, access.WRITE)
    return replace(
        site,
        origin=own[0].origin if own and not site.is_origin_given else site.origin,
        publish=site.publish and not is_closed,
    )
