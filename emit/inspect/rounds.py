"""One round of inspection: looks at the planned pages batch by batch, and saves what is found."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, NamedTuple

from emit.inspect.control_pages import Witnesses
from emit.inspect.examiner import Examiner, Looker
from emit.inspect.file_workers import from_files
from emit.inspect.judge import Judge, is_news
from emit.inspect.memory import batch_bytes, kept_bytes, most_workers, within
from emit.inspect.model.site import SiteModel
from emit.inspect.model.storage import save_model
from emit.inspect.outage_check import OutageCheck
from emit.inspect.record import HINTS, Look, Task
from emit.inspect.static import StaticFiles
from emit.job import SiteRun
from emit.store.inspections import PageRecord, save_records
from logpipe.files import MIB
from logpipe.rules.content import Kind
from logpipe.settings.schema import Site
from logpipe.sources.parallel import worker_count

if TYPE_CHECKING:
    from emit.inspect.fetcher import PageFetcher
    from emit.inspect.origin import Origin

_ORIGIN_BATCH = 64
_FILE_BATCH = 512
_ROOM_CHECK_LOOKS = 1000


class FalseAlarm(NamedTuple):
    url: str
    sign: str
    logged_size: int


@dataclass(slots=True)
class Tally:
    """What the rounds of one inspection have come to."""

    looks: int = 0
    answers: int = 0
    pages: int = 0
    edits: int = 0
    missing_selector: int = 0
    all_ignored: int = 0
    partial: int = 0
    partial_example: str = ""
    false_alarms: list[FalseAlarm] = field(default_factory=list)
    # Pages that were not planned, and yet have news: witnesses, and edits that were taken back.
    others_with_news: set[str] = field(default_factory=set)
    # In the last round: the pages that were well and have failed, and the other way round.
    failed: list[str] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)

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
                f"IgnoreSelectors leaves nothing of {self.all_ignored:,} {read}, "
                "so their edits are missed. Name smaller parts."
            )
        if self.partial:
            yield (
                f"{self.partial:,} of the pages that were read, such as {site.url}"
                f"{self.partial_example}, are too large or too intricate to be measured whole, so "
                "an edit or a noindex near their end is missed. Split them; explain tells which "
                "they are."
            )


class Round:
    def __init__(
        self,
        job: SiteRun,
        judge: Judge,
        model: SiteModel,
        witnesses: Witnesses,
        tally: Tally,
        outage_check: Callable[[Looker], OutageCheck] | None,
    ) -> None:
        """`outage_check` is None for static files, which are never down."""
        self._job, self._judge, self._model = job, judge, model
        self._outage_check = outage_check
        self._witnesses, self._tally = witnesses, tally
        self._batch_bytes = batch_bytes(job.run.settings.merge_memory_mb)
        self.skipped: list[str] = []  # planned, but by then looked at as witnesses

    def on_origin(
        self, tasks: Iterator[Task], origin: "Origin", fetcher: "PageFetcher", deadline: float
    ) -> None:
        """Raises OriginStopped."""
        from emit.inspect.dispatch import from_origin  # httpx is slow to import.

        def look(some: Iterable[Task], until: float = float("inf")) -> Iterator[Look]:
            return from_origin(iter(some), origin, fetcher, self._judge, until)

        def batch(some: Iterator[Task]) -> Iterator[Look]:
            """Take no more tasks once the pages fill the room. Those under way still count."""
            room = self._batch_bytes

            def while_room() -> Iterator[Task]:
                while room > 0 and (task := next(some, None)):
                    yield task

            for one in look(while_room(), deadline):
                room -= kept_bytes(one.seen.page)
                yield one

        if self._outage_check and (outage := self._job.catalog.origin.open_outage):
            self._outage_check(lambda some: self._counted(look(some))).check_again(outage)
            return
        waiting: list[Task] = []
        while time.monotonic() < deadline and not self._job.catalog.origin.open_outage:
            waiting = list(islice(filter(self._is_open, chain(waiting, tasks)), _ORIGIN_BATCH))
            if not waiting:
                break
            # Pages that failed before may end the round, so the others are settled first.
            alike = list(next(groupby(waiting, lambda task: task.previous.has_failed))[1])
            self._settle(batch(planned := iter(alike)), look)
            waiting = [*planned, *waiting[len(alike) :]]

    def on_files(self, tasks: Iterator[Task], count: int, files: StaticFiles, until: float) -> None:
        def look(some: Sequence[Task]) -> list[Look]:
            return [Look(task, files.look(task.previous.url)) for task in some]

        settings = self._job.run.settings
        workers = min(worker_count(settings), most_workers(settings.merge_memory_mb))
        looks = from_files(tasks, count, files, workers, until)
        weighed = ((one, kept_bytes(one.seen.page)) for one in looks if self._is_open(one.task))
        while batch := list(within(self._batch_bytes, islice(weighed, _FILE_BATCH))):
            self._settle(batch, look)
            del batch  # Before the next is read.

    def _is_open(self, task: Task) -> bool:
        """A witness's task holds an outdated record. The next round plans it again, if need be."""
        url = task.previous.url
        if url in self._witnesses.heard:
            self.skipped.append(url)
            return False
        return True

    def _settle(self, batch: Iterable[Look], look: Looker) -> None:
        """If the origin stops answering, all is saved but the edits that were not examined."""
        job, judge = self._job, self._judge

        def look_more(tasks: Sequence[Task]) -> Iterable[Look]:
            return self._counted(look(tasks))

        check = self._outage_check and self._outage_check(look_more)

        def screen(looks: list[Look], *, may_look: bool = True) -> None:
            judge.mark_stand_ins(looks)
            if check:
                check.screen(looks, may_look=may_look)

        examiner = Examiner(judge, self._model, self._witnesses, look_more, job.now)
        looks: list[Look] = []
        try:
            for one in self._counted(batch):
                looks.append(one)
                job.run.progress.advance()
            screen(looks)
            examiner.examine(looks)
            screen(looks)  # The site may have gone down meanwhile.
        except BaseException:
            screen(looks, may_look=False)
            looks = [one for one in looks if not examiner.seems_edited(one)]
            raise
        finally:
            records = [judge.record(*one) for one in looks]
            # Together, since the records leave out what the model holds for template.
            with job.catalog.transaction():
                save_model(job.catalog, self._model)
                save_records(job.catalog, records)
            for one, record in zip(looks, records, strict=True):
                self._count(one, record, is_witness=record.url in self._witnesses.heard)

    def _counted(self, looks: Iterable[Look]) -> Iterator[Look]:
        for look in looks:
            self._tally.answers += self._judge.is_answer(look.url, look.seen)
            yield look

    def _count(self, look: Look, record: PageRecord, *, is_witness: bool) -> None:
        tally, (task, seen) = self._tally, look
        if tally.looks % _ROOM_CHECK_LOOKS == 0:
            self._job.work.require_room(MIB)
        tally.looks += 1
        tally.pages += seen.page is not None and seen.kind is Kind.PAGE
        tally.missing_selector += seen.page is not None and seen.page.misses_selector
        tally.all_ignored += seen.page is not None and seen.page.is_all_ignored
        if seen.page and seen.page.is_partial:
            tally.partial, tally.partial_example = tally.partial + 1, record.url
        tally.edits += record.signature != task.previous.signature and bool(task.previous.outline)
        if record.bad_since and not task.previous.bad_since:
            tally.failed += [record.url] * (task.previous.is_public or bool(task.is_listed))
        elif task.previous.bad_since and task.previous.signature and not record.bad_since:
            tally.returned.append(record.url)
        if is_news(task.previous, record):
            tally.others_with_news.update([record.url] * is_witness)
        elif task.sign and task.sign in HINTS:
            tally.false_alarms.append(FalseAlarm(record.url, task.sign, task.logged_size or 0))
        self._witnesses.note(task.previous, record)
