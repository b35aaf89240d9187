"""The few GETs that `suggest` makes, to compare pages. Nothing that they find is stored."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from emit.core.catalog import State
from emit.core.progress import Progress
from emit.pages.content import reading_of
from emit.pages.fetcher import PageFetcher
from emit.pages.judge import Judge
from emit.pages.lastmod import Dater, method_stamp
from emit.pages.model.site import SiteModel
from emit.pages.origin import Origin, Unreachable
from emit.pages.record import PageRecord, Task
from emit.pages.robots import Robots
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts
from logpipe.settings.schema import Settings

_MAX_LOOKS = 100


class Looks:
    def __init__(
        self, origin: Origin | None, rules: SiteRules, hosts: Hosts, progress: Progress
    ) -> None:
        self._rules, self._progress = rules, progress
        now, self.stamp = int(time.time()), method_stamp(reading_of(rules.site), by_origin=True)
        dater = Dater(SiteModel(), self.stamp, now=now, observed_at=None)
        self._judge = Judge(rules, hosts, dater, now=now)
        self._origin = PageFetcher(origin, rules, None) if origin else None
        self._left = _MAX_LOOKS

    @property
    def can_look(self) -> bool:
        return self._origin is not None and self._left > 0

    def look(self, url: str) -> PageRecord | None:
        """None unless it is a public page."""
        if self._origin is None or not self._left or self._rules.exclusion(url):
            return None
        self._left -= 1
        try:
            seen = self._origin.look(PageRecord(url), conditional=False)
        except Unreachable as error:
            self._stop(f"cannot be reached ({error})")
            return None
        if not self._judge.is_answer(url, seen):
            self._stop(f"answers {seen.status}" if seen.status else "gives no readable answer")
        record = self._judge.record(Task(PageRecord(url)), seen)
        return record if record.signature and not record.finding else None

    def _stop(self, why: str) -> None:
        self._progress.warn(f"{self._rules.site.origin} {why}, so no more pages are compared.")
        self._origin = None


@contextmanager
def looking(
    settings: Settings, rules: SiteRules, state: State, robots: Robots, progress: Progress
) -> Iterator[Looks]:
    """The origin is asked only when the emitter would ask it."""
    site, hosts = rules.site, Hosts(settings)
    if site.origin is None or not robots.is_known or time.time() < state.origin_paused_until:
        yield Looks(None, rules, hosts, progress)
        return
    with closing(Origin(site, site.origin)) as origin:
        yield Looks(origin, rules, hosts, progress)
