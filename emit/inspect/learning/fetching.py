"""The fetches for trying parameters. Nothing that they find is stored as an inspection."""

import time

from emit.inspect.fetcher import PageFetcher
from emit.inspect.judge import Judge
from emit.inspect.lastmod import Dater
from emit.inspect.learning.trial import Seen
from emit.inspect.memory import batch_bytes, kept_bytes
from emit.inspect.model.site import SiteModel
from emit.inspect.origin import Origin, Unreachable
from emit.job import SiteRun
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts

_MAX_FETCHES = 200  # in a generation
_MAX_CRASHES = 2
_MAX_KEPT_PAGES = 16


class OutOfFetches(Exception):
    """There have been enough, or the origin is not well. The next generation goes on."""


class TrialFetcher:
    def __init__(self, job: SiteRun, rules: SiteRules, origin: Origin, deadline: float) -> None:
        dater = Dater(SiteModel(), "", now=job.now, observed_at=None)
        self._judge = Judge(rules, Hosts(job.run.settings), dater, now=job.now)
        self._rules, self._fetcher = rules, PageFetcher(origin, rules, None)
        self._deadline, self._left, self._failures = deadline, _MAX_FETCHES, 0
        self._kept: dict[str, Seen | None] = {}
        self._room = batch_bytes(job.run.settings.merge_memory_mb)
        self._public: set[str] = set()

    def was_public(self, url: str) -> bool:
        return url in self._public

    def fetch(self, url: str, anew: bool) -> Seen | None:
        if anew or url not in self._kept:
            while len(self._kept) >= _MAX_KEPT_PAGES or self._kept_bytes() > self._room:
                del self._kept[next(iter(self._kept))]
            self._kept[url] = None if self._rules.exclusion(url) else self._look(url)
        return self._kept[url]

    def _kept_bytes(self) -> int:
        return sum(kept_bytes(seen.page) for seen in self._kept.values() if seen)

    def _look(self, url: str) -> Seen | None:
        if not self._left or time.monotonic() > self._deadline:
            raise OutOfFetches
        self._left -= 1
        try:
            seen = self._fetcher.whole(url)
        except Unreachable as error:
            raise OutOfFetches from error
        self._failures = 0 if self._judge.is_answer(url, seen) else self._failures + 1
        # Some sites crash on a missing or made-up value, but not time after time.
        if self._failures > (_MAX_CRASHES if seen.status in (0, 500) else 0):
            raise OutOfFetches
        if not (seen.page and self._judge.is_public(url, seen)):
            return None
        self._public.add(url)
        canonical = self._judge.declared_canonical(url, seen, seen.page)
        return Seen(seen.page, canonical)
