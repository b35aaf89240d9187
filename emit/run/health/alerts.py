"""Finds an installation's alerts. It is healthy if it has none.

An alert is a problem whose severity is FAILURE. Its text must not change while it lasts, since
the service rewrites the report whenever the text does.
"""

from emit.core.problem import Problem, Severity
from emit.core.workspace import Workspace
from emit.run.health.machine import machine_problems
from emit.run.health.site import site_problems
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir
from logpipe.settings.schema import Settings, Site


def find_alerts(
    work: Workspace, settings: Settings, data: DataDir, overview: Overview, now: int, *sites: Site
) -> list[Problem]:
    """Return the machine's alerts, then those of `sites`.

    `settings` are the real ones: those of a side workspace have DiskMinFreeMB=0.
    """
    urls = {None, *(site.base_url for site in sites or settings.sites)}
    problems = [one for one in machine_problems(settings, data, overview, now) if one.site in urls]
    for site in sites:
        problems += site_problems(work, data, overview, now, site)
    repeats = RepeatFilter()
    return [one for one in problems if one.severity is Severity.FAILURE and repeats.is_new(one)]


class RepeatFilter:
    """Lets each alert through once, since several checks may meet the same broken file."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str | None]] = set()

    def is_new(self, alert: Problem) -> bool:
        """A site's alert is also a repeat if the whole machine has one with the same text."""
        is_new = self._seen.isdisjoint({(alert.text, None), (alert.text, alert.site)})
        self._seen.add((alert.text, alert.site))
        return is_new
