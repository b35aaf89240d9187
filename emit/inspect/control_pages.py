"""Chooses the control pages that show whether a change is site-wide.

A control page is one that nothing suggests has been edited. So what has changed on it has probably
changed on every page.
"""

from collections import deque
from collections.abc import Collection
from functools import cached_property
from itertools import islice

from emit.core.sql import literal
from emit.core.workspace import Relation
from emit.job import SiteRun
from emit.store.inspections import PageRecord, find_records

# How many of the round's newest records are kept as candidates.
_KEPT_RECORDS = 64
# How many fetched URLs are buffered before they are written to a table.
_KEPT_URLS = 10_000


class ControlPages:
    """Chooses control pages during one round, and tracks the records that the round outdates."""

    def __init__(
        self,
        job: SiteRun,
        inspected: Relation,
        fetchable: Relation,
        triggered: Relation,
        *,
        stamp: str,
    ) -> None:
        """Choose among the `fetchable` pages whose signature begins with `stamp`.

        The URLs in `triggered` may have been edited, so they are chosen last.
        """
        self._work, self._inspected, self._triggered = job.work, inspected, triggered
        self._fetchable, self._stamp, self._now = fetchable, stamp, job.now
        self.chosen_urls: set[str] = set()
        self._stale = job.work.load("stale", "url VARCHAR")
        self._newly_stale: list[str] = []
        self._fresh: deque[PageRecord] = deque(maxlen=_KEPT_RECORDS)

    def note(self, before: PageRecord, after: PageRecord) -> None:
        """Record that a page was fetched in this round, which outdates its row in `inspected`."""
        if before.fingerprint:
            self._newly_stale.append(after.url)
            self._fresh.append(after)
        if len(self._newly_stale) >= _KEPT_URLS:
            self._store_stale()

    def choose(self, layout: int | None, count: int, besides: Collection[str]) -> list[PageRecord]:
        """Return up to `count` pages with this layout, or with any."""
        where = f"starts_with(signature, {literal(self._stamp)})"
        where += "" if layout is None else f" AND layout = {layout}"
        # Prefer pages that have missed no earlier site-wide change, and are nearly due anyway.
        order = f"""url IN (SELECT url FROM {self._triggered}), epoch DESC,
            abs(due_at - {self._now}), url"""
        latest = {record.url: record for record in self._fresh}.values()
        fresh = [one for one in latest if not one.bad_since and layout in (None, one.layout)]
        stored = self._stored(f"{where} AND bad_since IS NULL", order, count + len(besides))
        return self._take([*stored, *fresh], count, besides)

    @cached_property
    def _allowed(self) -> Relation:
        """The fetchable URLs, copied to disk.

        `fetchable` is a view. Its joins and those of `_stored` don't fit in memory together.
        """
        return self._work.on_disk("allowed", [f"SELECT url FROM {self._fetchable}"])

    def _stored(self, where: str, order: str, count: int) -> list[PageRecord]:
        self._store_stale()
        best = self._work.rows(f"""SELECT url
            FROM {self._inspected} ANTI JOIN {self._stale} USING (url)
            WHERE {where} AND finding IS NULL AND coalesce(canonical, url) = url
                AND url IN (FROM {self._allowed})
            ORDER BY status NOT IN (200, 304), {order} LIMIT {count}""")
        urls = [url for (url,) in best]
        records = find_records(self._work, self._inspected, urls)
        return [records[url] for url in urls]

    def _take(
        self, records: list[PageRecord], count: int, besides: Collection[str]
    ) -> list[PageRecord]:
        usable = (r for r in records if r.url not in besides)
        chosen = list(islice(usable, count))
        self.chosen_urls.update(record.url for record in chosen)
        return chosen

    def _store_stale(self) -> None:
        if self._newly_stale:
            more = self._work.load("more", "url VARCHAR", (f"{u}\n" for u in self._newly_stale))
            self._work.run(f"INSERT INTO {self._stale} FROM {more}")
            self._work.drop(more)
            self._newly_stale.clear()
