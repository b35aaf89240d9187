"""Chooses witnesses: pages with no sign of a change, which show what has changed site-wide."""

from collections import deque
from collections.abc import Collection
from itertools import islice

from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.pages.record import PageRecord
from emit.pages.store import INSPECTIONS
from logpipe.rules.site import SiteRules

_KEPT_RECORDS = 64
_KEPT_URLS = 10_000
# The rules may have come to exclude a page since it was inspected.
_SPARE_CANDIDATES = 20


class Witnesses:
    """For one round, in which `inspected` falls behind as pages are looked at."""

    def __init__(
        self,
        work: Workspace,
        rules: SiteRules,
        inspected: Relation,
        signed: Relation,
        *,
        stamp: str,
        now: int,
    ) -> None:
        """`signed` has the URLs with a sign of change. `stamp` begins comparable signatures."""
        self._work, self._rules, self._inspected, self._signed = work, rules, inspected, signed
        self._stamp, self._now = stamp, now
        self._stale = work.load("stale", "url VARCHAR")
        self._newly_stale: list[str] = []
        self._fresh: deque[PageRecord] = deque(maxlen=_KEPT_RECORDS)

    def note(self, before: PageRecord, after: PageRecord) -> None:
        """Take note of a look in this round."""
        if before.outline:
            self._newly_stale.append(after.url)
            self._fresh.append(after)
        if len(self._newly_stale) >= _KEPT_URLS:
            self._store_stale()

    def choose(self, layout: int | None, count: int, besides: Collection[str]) -> list[PageRecord]:
        """Return up to `count` pages with this layout, or with any."""
        self._store_stale()
        # The best has missed no site-wide change but the one in question, and is nearly due.
        order = f"""ORDER BY url IN (SELECT url FROM {self._signed}), epoch DESC,
            abs(due_at - {self._now}), url"""
        rows = self._work.rows(f"""SELECT {INSPECTIONS.names}
            FROM {self._inspected} SEMI JOIN (
                SELECT url FROM {self._inspected} ANTI JOIN {self._stale} USING (url)
                WHERE starts_with(signature, {literal(self._stamp)}) AND finding IS NULL
                    AND status IN (200, 304) AND coalesce(canonical, url) = url
                    AND {"true" if layout is None else f"layout = {layout}"}
                {order} LIMIT {count + len(besides) + _SPARE_CANDIDATES}
            ) USING (url) {order}""")
        stored = map(PageRecord._make, rows)
        latest = {record.url: record for record in self._fresh}.values()
        fresh = [one for one in latest if not one.finding and layout in (None, one.layout)]
        usable = (
            one
            for one in (*stored, *fresh)
            if one.url not in besides and not self._rules.exclusion(one.url)
        )
        return list(islice(usable, count))

    def _store_stale(self) -> None:
        if self._newly_stale:
            more = self._work.load("more", "url VARCHAR", (f"{u}\n" for u in self._newly_stale))
            self._work.run(f"INSERT INTO {self._stale} FROM {more}")
            self._work.drop(more)
            self._newly_stale.clear()
