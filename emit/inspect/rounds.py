"""Runs one round of inspection: fetches the planned pages in batches, and saves their records."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, NamedTuple

from emit.inspect.control_pages import ControlPages
from emit.inspect.edit_check import EditChecker, FetchPages
from emit.inspect.fetch import HINTS, Fetch, PageRequest
from emit.inspect.judge import Judge, is_news
from emit.inspect.memory import batch_bytes, kept_bytes, most_workers, within
from emit.inspect.model.site import SiteModel
from emit.inspect.model.storage import save_model
from emit.inspect.outage_check import OutageCheck
from emit.inspect.static import StaticFiles, from_files
from emit.job import SiteRun
from emit.store.inspections import PageRecord, save_records
from logpipe.files import MIB
from logpipe.rules.content import Kind
from logpipe.settings.schema import Site
from logpipe.sources.parallel import worker_count

if TYPE_CHECKING:
    from emit.inspect.fetcher import PageFetcher
    from emit.inspect.origin import Origin

# The most pages that are checked and saved together.
_ORIGIN_BATCH = 64
_FILE_BATCH = 512
_DISK_CHECK_FETCHES = 1000


class FalseAlarm(NamedTuple):
    """A hint that led to a fetch which found no change."""

    url: str
    trigger: str
    logged_size: int


@dataclass(slots=True)
class InspectionStats:
    """The counts and results of all rounds of one inspection."""

    fetches: int = 0
    answers: int = 0
    pages: int = 0
    edits: int = 0
    undated: int = 0  # pages that await their first date
    missing_selector: int = 0
    all_ignored: int = 0
    partial: int = 0
    partial_example: str = ""
    false_alarms: list[FalseAlarm] = field(default_factory=list)
    # Pages that have news without having been planned: control pages and retracted edits.
    others_with_news: set[str] = field(default_factory=set)
    # In the last round: the pages that were well and have failed, those that have come
    # back, and those that were found edited without a hint.
    failed: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)

    def warnings(self, site: Site) -> Iterator[str]:
        """Yield the reasons why edits are probably missed."""
        read = f"of the {self.pages:,} pages of {site.url} that were read"
        if 2 * self.missing_selector > self.pages:
            yield (
                f"ContentSelector matches nothing on {self.missing_selector:,} {read}, "
                "so it did not apply to them. Check it."
            )
        if 2 * self.all_ignored > self.pages:
            yield (
                f"IgnoreSelectors leaves nothing of {self.all_ignored:,} {read}, so their edits "
                "are missed. Change it to match less of each page."
            )
        if self.partial:
            yield (
                f"{self.partial:,} of the pages that were read, such as "
                f"{site.url}{self.partial_example}, are too large or too complex to be read to "
                "the end, so an edit or a noindex near their end is missed. If that matters, "
                "split them into smaller pages. `traffic-sitemap explain URL` says whether a "
                "page is affected."
            )


class InspectionRound:
    """Fetches, checks and saves the pages of one plan."""

    def __init__(
        self,
        job: SiteRun,
        judge: Judge,
        model: SiteModel,
        controls: ControlPages,
        stats: InspectionStats,
        outage_check: Callable[[FetchPages], OutageCheck] | None,
    ) -> None:
        """`outage_check` is None for static files, which are never down."""
        self._job, self._judge, self._model = job, judge, model
        self._outage_check = outage_check
        self._controls, self._stats = controls, stats
        self._batch_bytes = batch_bytes(job.run.settings.merge_memory_mb)
        self.skipped: list[str] = []  # planned, but already fetched as control pages

    def on_origin(
        self,
        requests: Iterator[PageRequest],
        origin: "Origin",
        fetcher: "PageFetcher",
        deadline: float,
    ) -> None:
        """Fetch the pages from the origin until the deadline. May raise OriginStopped."""
        from emit.inspect.dispatch import from_origin  # httpx is slow to import.

        def fetch_pages(
            some: Iterable[PageRequest], until: float = float("inf")
        ) -> Iterator[Fetch]:
            return from_origin(iter(some), origin, fetcher, self._judge, until)

        def batch(some: Iterator[PageRequest]) -> Iterator[Fetch]:
            """Fetch until the pages fill the batch's memory. Running requests still complete."""
            bytes_left = self._batch_bytes

            def while_bytes_left() -> Iterator[PageRequest]:
                while bytes_left > 0 and (request := next(some, None)):
                    yield request

            for one in fetch_pages(while_bytes_left(), deadline):
                bytes_left -= kept_bytes(one.response.page)
                yield one

        if self._outage_check and (outage := self._job.catalog.origin.open_outage):
            self._outage_check(lambda some: self._counted(fetch_pages(some))).check_again(outage)
            return
        waiting: list[PageRequest] = []
        while time.monotonic() < deadline and not self._job.catalog.origin.open_outage:
            waiting = list(islice(filter(self._is_open, chain(waiting, requests)), _ORIGIN_BATCH))
            if not waiting:
                break
            # Pages that failed before may end the round, so the others are saved first.
            alike = list(next(groupby(waiting, lambda request: request.previous.has_failed))[1])
            self._process_batch(batch(planned := iter(alike)), fetch_pages)
            waiting = [*planned, *waiting[len(alike) :]]

    def on_files(
        self, requests: Iterator[PageRequest], count: int, files: StaticFiles, until: float
    ) -> None:
        def fetch_pages(some: Sequence[PageRequest]) -> list[Fetch]:
            return [Fetch(request, files.read(request.previous.url)) for request in some]

        settings = self._job.run.settings
        workers = min(worker_count(settings), most_workers(settings.merge_memory_mb))
        fetches = from_files(requests, count, files, workers, until)
        weighed = (
            (one, kept_bytes(one.response.page)) for one in fetches if self._is_open(one.request)
        )
        while batch := list(within(self._batch_bytes, islice(weighed, _FILE_BATCH))):
            self._process_batch(batch, fetch_pages)
            del batch  # Before the next is read.

    def _is_open(self, request: PageRequest) -> bool:
        """Whether the request should still be made. If not, note it as skipped.

        Once a page was fetched as a control page, its request holds an outdated record. The next
        round plans it again, if need be.
        """
        url = request.previous.url
        if url in self._controls.chosen_urls:
            self.skipped.append(url)
            return False
        return True

    def _process_batch(self, batch: Iterable[Fetch], fetch_pages: FetchPages) -> None:
        """Check a batch for outages and site-wide changes, and save its records.

        If the origin stops answering, all is saved but the edits that were not checked.
        """
        job, judge = self._job, self._judge

        def fetch_more(requests: Sequence[PageRequest]) -> Iterable[Fetch]:
            return self._counted(fetch_pages(requests))

        check = self._outage_check and self._outage_check(fetch_more)

        def screen(fetches: list[Fetch], *, may_fetch: bool = True) -> None:
            judge.flag_error_pages(fetches)
            if check:
                check.screen(fetches, may_fetch=may_fetch)

        edit_checker = EditChecker(judge, self._model, self._controls, fetch_more, job.now)
        fetches: list[Fetch] = []
        try:
            for one in self._counted(batch):
                fetches.append(one)
                job.run.progress.advance()
            screen(fetches)
            edit_checker.check(fetches)
            screen(fetches)  # The site may have gone down meanwhile.
        except BaseException:
            screen(fetches, may_fetch=False)
            fetches = [one for one in fetches if not edit_checker.seems_edited(one)]
            raise
        finally:
            records = [judge.record(*one) for one in fetches]
            # Together, since the records leave out the model's template features.
            with job.catalog.transaction():
                save_model(job.catalog, self._model)
                save_records(job.catalog, records)
            for one, record in zip(fetches, records, strict=True):
                self._count(one, record, is_control=record.url in self._controls.chosen_urls)

    def _counted(self, fetches: Iterable[Fetch]) -> Iterator[Fetch]:
        for fetch in fetches:
            self._stats.answers += self._judge.is_answer(fetch.url, fetch.response)
            yield fetch

    def _count(self, fetch: Fetch, record: PageRecord, *, is_control: bool) -> None:
        stats, (request, response) = self._stats, fetch
        if stats.fetches % _DISK_CHECK_FETCHES == 0:
            self._job.work.require_room(MIB)
        stats.fetches += 1
        stats.undated += bool(record.awaits_date)
        stats.pages += response.page is not None and response.kind is Kind.PAGE
        stats.missing_selector += response.page is not None and response.page.misses_selector
        stats.all_ignored += response.page is not None and response.page.is_all_ignored
        if response.page and response.page.is_partial:
            stats.partial, stats.partial_example = stats.partial + 1, record.url
        stats.edits += record.signature != request.previous.signature and bool(
            request.previous.fingerprint
        )
        if record.bad_since and not request.previous.bad_since:
            stats.failed += [record.url] * (request.previous.is_public or bool(request.is_listed))
        elif request.previous.bad_since and request.previous.signature and not record.bad_since:
            stats.returned.append(record.url)
        if (record.edits or 0) > (request.previous.edits or 0) and not request.trigger:
            stats.edited.append(record.url)
        if is_news(request.previous, record):
            stats.others_with_news.update([record.url] * is_control)
        elif request.trigger and request.trigger in HINTS:
            stats.false_alarms.append(
                FalseAlarm(record.url, request.trigger, request.logged_size or 0)
            )
        self._controls.note(request.previous, record)
