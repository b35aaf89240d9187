"""Opens the connection to a site's origin, unless it is down or has asked for a pause."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from emit.inspect.robots import copy_robots_file, fetch_robots
from emit.job import SiteRun

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

ROBOTS_MAX_AGE_SEC = 600
MAX_PAUSE_SEC = 3600
_UNREACHABLE = "cannot be reached"
_VANISHED = (
    "The robots.txt of {} has vanished. Its last rules stand for now. "
    "To drop them at once, serve an empty robots.txt."
)
ORIGIN_REMEDY = (
    "Check that the server is up. If this machine reaches it at another address, name that, as in "
    "--origin http://127.0.0.1, or trust the log alone with --origin none (Origin=none)."
)


@contextmanager
def connected(job: SiteRun, *, robots_max_age_sec: int) -> Iterator["Origin | None"]:
    """Yield the origin if it may be asked, having brought our copies of robots.txt up to date."""
    site, catalog, warn = job.site, job.catalog, job.run.progress.warn
    file_lost_at, lost_at = (
        min(job.now, at or job.now)
        for at in (catalog.state.robots_file_lost_at, catalog.state.robots_lost_at)
    )

    def may_hold(since: int) -> bool:
        return job.now - since < site.incident_hold_sec and not job.run.force

    copy = catalog.robots_file
    last_rules = copy.exists() and copy.read_bytes()
    is_file_held = copy_robots_file(site, copy, may_hold=may_hold(file_lost_at))
    catalog.update(robots_file_lost_at=file_lost_at if is_file_held else None)
    if last_rules != (copy.exists() and copy.read_bytes()):
        robots_max_age_sec = 0  # The origin's last answer was probably the old file.
    if is_file_held:
        warn(_VANISHED.format(site.url))
    if site.origin is None:
        yield None
        return
    if 0 < catalog.state.origin_paused_until - time.time() <= MAX_PAUSE_SEC:
        until = time.strftime("%H:%M:%S UTC", time.gmtime(catalog.state.origin_paused_until))
        warn(f"{site.origin} asked to be left alone until {until}. What was known stands.")
        yield None
        return
    from emit.inspect.origin import Origin, Unreachable  # httpx is slow to import.

    with closing(Origin(site, site.origin)) as origin:
        problem, cache = None, catalog.robots
        try:
            age_sec = abs(time.time() - cache.stat().st_mtime) if cache.exists() else math.inf
            if age_sec >= robots_max_age_sec:
                holds = may_hold(lost_at)
                is_held = fetch_robots(site, origin, cache, job.run.progress, may_hold=holds)
                catalog.update(robots_lost_at=lost_at if is_held else None)
                if is_held and not is_file_held:
                    warn(_VANISHED.format(site.url))
        except Unreachable as error:
            problem = f"{_UNREACHABLE} ({error})"
            warn(
                f"{origin.address} {problem}. What was known stands, and nothing new is listed. "
                + ORIGIN_REMEDY
            )
        # Any other problem stands until a page has been answered.
        is_over = age_sec >= robots_max_age_sec and _UNREACHABLE in str(
            catalog.state.origin_problem
        )
        if problem or is_over:
            catalog.note(job.now, origin_problem=problem)
        yield None if problem else origin
