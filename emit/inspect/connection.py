"""Opens the connection to a site's origin, unless it is down or has asked for a pause."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from emit.inspect.robots import copy_robots_file, fetch_robots
from emit.job import SiteRun
from emit.store.state import RobotsCopies

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

_ROBOTS_MAX_AGE_SEC = 600
_ORIGIN_CHECK_SEC, _ORIGIN_CHECK_SEC_PER_SITE = 30, 3
MAX_PAUSE_SEC = 3600
_UNREACHABLE = "cannot be reached"
_VANISHED = (
    "The robots.txt of {} has vanished. Its last rules still apply for now, in case that was an "
    "accident. To drop them at once, serve an empty robots.txt."
)
ORIGIN_REMEDY = (
    "Check that the server is up. If this machine reaches it at another address, set Origin to "
    "that, as in --origin http://127.0.0.1. To list pages from the log without checking them, "
    "use --origin none (Origin=none)."
)


def robots_age_limit(job: SiteRun) -> int:
    """Return how old our copy of robots.txt may be, in seconds.

    The service asks often, since that is also how it learns that the origin is down.
    """
    if not (job.run.is_service and job.site.origin):
        return _ROBOTS_MAX_AGE_SEC
    spread_sec = _ORIGIN_CHECK_SEC_PER_SITE * len(job.run.settings.sites)
    return min(_ROBOTS_MAX_AGE_SEC, max(_ORIGIN_CHECK_SEC, spread_sec))


@contextmanager
def connected(job: SiteRun, *, robots_max_age_sec: int) -> Iterator["Origin | None"]:
    """Yield the origin if it may be asked, having brought our copies of robots.txt up to date."""
    site, catalog, warn = job.site, job.catalog, job.run.progress.warn
    file_lost_at, lost_at = (
        min(job.now, at or job.now)
        for at in (catalog.robots.robots_file_lost_at, catalog.robots.robots_lost_at)
    )

    def may_hold(since: int) -> bool:
        return job.now - since < site.incident_hold_sec and not job.run.force

    last_copy = catalog.robots.file
    copy, is_file_held = copy_robots_file(site, last_copy, may_hold=may_hold(file_lost_at))
    file_lost = file_lost_at if is_file_held else None
    catalog.change(RobotsCopies, file=copy, robots_file_lost_at=file_lost)
    if copy != last_copy:
        robots_max_age_sec = 0  # The origin's last answer was probably the old file.
    if is_file_held:
        warn(_VANISHED.format(site.url))
    if site.origin is None:
        yield None
        return
    if 0 < catalog.origin.origin_paused_until - time.time() <= MAX_PAUSE_SEC:
        until = time.strftime("%H:%M:%S UTC", time.gmtime(catalog.origin.origin_paused_until))
        warn(
            f"{site.origin} asked to be left alone until {until}, so no page is fetched before "
            "then. Listed pages stay in the sitemap."
        )
        yield None
        return
    from emit.inspect.origin import Origin, Unreachable  # httpx is slow to import.

    with closing(Origin(site, site.origin)) as origin:
        problem, served = None, catalog.robots.served
        is_due = served is None or abs(time.time() - catalog.robots.asked_at) >= robots_max_age_sec
        try:
            if is_due:
                holds = may_hold(lost_at)
                served, is_held, failure = fetch_robots(
                    site, origin, served, job.run.progress, may_hold=holds
                )
                lost, asked_at = lost_at if is_held else None, int(time.time())
                catalog.change(
                    RobotsCopies,
                    served=served,
                    asked_at=asked_at,
                    robots_lost_at=lost,
                    failure=failure,
                )
                if is_held and not is_file_held:
                    warn(_VANISHED.format(site.url))
        except Unreachable as error:
            problem = f"{_UNREACHABLE} ({error})"
            warn(
                f"{origin.address} {problem}. Listed pages stay in the sitemap, but no new page "
                f"is added. {ORIGIN_REMEDY}"
            )
        # Any other problem stands until a page has been answered.
        is_over = is_due and _UNREACHABLE in str(catalog.troubles.origin_problem)
        if problem or is_over:
            catalog.note(job.now, origin_problem=problem)
        yield None if problem else origin
