"""Examines a batch of looks before any is believed.

The first page to show a new site notice can't know that it is template. So where a page seems
edited, witnesses are fetched, the model learns what they share, and a second fetch shows whether
what is left stands still.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from emit.inspect.control_pages import Witnesses
from emit.inspect.judge import Judge
from emit.inspect.model.compare import Comparison, find_edits
from emit.inspect.model.learn import (
    Voter,
    learn_changes,
    learn_recounts,
    learn_redesigned_pages,
    learn_template,
)
from emit.inspect.model.site import SiteModel
from emit.inspect.parse.fingerprint import DOCUMENT_SLOT, Measure, measure_of
from emit.inspect.record import Look, Task, with_unsteady
from emit.store.inspections import PageRecord

# A layout's witnesses suffice once this many show no change, or this many have been heard.
_UNCHANGED_WITNESSES = 3
_MAX_WITNESSES = 8
_MIN_SHARING = 3
_MAX_WITNESS_LOOKS = 32  # for a batch
Looker = Callable[[Sequence[Task]], Iterable[Look]]


class Examiner:
    def __init__(
        self, judge: Judge, model: SiteModel, witnesses: Witnesses, look: Looker, now: int
    ) -> None:
        """`look` looks at pages now, whatever the time budget: no edit can be judged without."""
        self._judge, self._model, self._witnesses = judge, model, witnesses
        self._look, self._now = look, now
        self._compared: dict[str, tuple[Look, Comparison | None]] = {}  # until the model learns

    def examine(self, looks: list[Look]) -> None:
        """Teach the model, add the witnesses' looks, and replace an edit's look with its second."""
        _drop_build_dates(looks)
        self._learn_template(looks)
        self._compared.clear()
        first = next((n for n, look in enumerate(looks) if self.seems_edited(look)), None)
        if first is not None:
            self._hear_witnesses(looks, first)
            _forget_shared_pasts(looks, self._judge.dater.stamp)
            learn_changes(self._model, list(self._voters(looks, first).values()), self._now)
            self._compared.clear()
        if self._model.redesign_epoch:
            learn_redesigned_pages(self._model, filter(None, map(self._comparison, looks)))
        if first is not None:
            self._confirm_edits(looks)

    def _confirm_edits(self, looks: list[Look]) -> None:
        edited = {one.task.previous.url: n for n, one in enumerate(looks) if self.seems_edited(one)}
        # A file can't differ from one reading to the next.
        served = [looks[n].task for n in edited.values() if not looks[n].seen.file_time]
        for task, again in self._look([task._replace(is_conditional=False) for task in served]):
            number = edited[task.previous.url]
            looks[number] = Look(task, with_unsteady(looks[number].seen, again))
        for url, number in edited.items():
            if page := self._comparison(looks[number]):
                learn_recounts(self._model, url, page, self._now)

    def seems_edited(self, look: Look) -> bool:
        page = self._comparison(look)
        return page is not None and self._judge.dater.is_edit(look.task.previous, look.seen, page)

    def _comparison(self, look: Look) -> Comparison | None:
        known = look.task.previous
        if (last := self._compared.get(known.url)) is None or last[0] is not look:
            last = self._compared[known.url] = look, self._judge.comparison(known, look.seen)
        return last[1]

    def _learn_template(self, looks: list[Look]) -> None:
        """Only from marks that have not just changed: those are for a vote to judge."""
        pages = {}
        for look in looks:
            if (page := look.seen.page) and not look.seen.is_catch_all:
                compared, values = self._comparison(look), page.outline.values
                changed = {one.key for one in compared.differences} if compared else ()
                pages[page.signature] = {k: v for k, v in values.items() if k not in changed}
        learn_template(self._model, pages.values())

    def _voters(self, looks: list[Look], first_edited: int) -> dict[int, Voter]:
        """By their place in `looks`. Two URLs that show one page have one vote."""
        voters, pasts = {}, set()
        for number, look in enumerate(looks):
            known, page = look.task.previous, self._comparison(look)
            if page and known.canonical in (None, known.url) and known.signature not in pasts:
                pasts.add(known.signature)
                # A page that was fetched earlier may have been fetched before the change.
                voters[number] = Voter(page, not look.task.sign and number >= first_edited)
        return voters

    def _hear_witnesses(self, looks: list[Look], first_edited: int) -> None:
        edited = [self._comparison(look) for look in looks if self.seems_edited(look)]
        layouts = dict.fromkeys(page.main_slot or 0 for page in edited if page)
        layouts.pop(DOCUMENT_SLOT, None)
        # A counter stands still on many pages, so a few unchanged witnesses say little of it.
        recounted = {page.main_slot or 0 for page in edited if page and self._is_recount(page)}
        limit = len(looks) + _MAX_WITNESS_LOOKS
        # Last, pages of any layout, in case those have few of their own.
        for layout in (*layouts, None) if layouts else ():
            enough = _MAX_WITNESSES if layout in recounted else _UNCHANGED_WITNESSES
            while wanted := self._lacking(looks, first_edited, layout, enough):
                wanted = min(wanted, limit - len(looks))
                if not (wanted and (chosen := self._choose(looks, layout, wanted))):
                    break
                looks.extend(self._look([Task(record, record.file_stamp) for record in chosen]))

    def _is_recount(self, page: Comparison) -> bool:
        edits = find_edits(page, self._model, self._now)
        return {measure_of(one.key) for one in edits} == {Measure.COUNT}

    def _choose(self, looks: list[Look], layout: int | None, count: int) -> list[PageRecord]:
        # A page that only answered "not modified" has shown nothing, and may be asked again.
        heard = {
            task.previous.url
            for task, seen in looks
            if seen.status != 304 or not task.is_conditional
        }
        return self._witnesses.choose(layout, count, heard)

    def _lacking(
        self, looks: list[Look], first_edited: int, layout: int | None, enough: int
    ) -> int:
        heard = [
            self.seems_edited(looks[number])
            for number, (page, is_witness) in self._voters(looks, first_edited).items()
            if is_witness and layout in (None, page.main_slot or 0)
        ]
        return max(0, min(enough - heard.count(False), _MAX_WITNESSES - len(heard)))


def _forget_shared_pasts(looks: list[Look], stamp: str) -> None:
    """Pages that were all the same and now all differ were first seen during an outage."""
    presents = defaultdict(set)
    for task, seen in looks:
        if seen.page and task.previous.signature:
            presents[task.previous.signature].add(stamp + seen.page.signature)
    for number, (task, seen) in enumerate(looks):
        past = task.previous.signature or ""
        if len(presents[past]) >= _MIN_SHARING and past not in presents[past]:
            known = task.previous._replace(signature=None, outline=None)
            looks[number] = Look(task._replace(previous=known), seen)


def _drop_build_dates(looks: list[Look]) -> None:
    """A date that most static files print is the site's last build, and no page's own."""
    printed = Counter(seen.page.printed_at for _, seen in looks if seen.page and seen.file_time)
    for number, (task, seen) in enumerate(looks):
        if seen.page and seen.file_time and seen.page.printed_at:
            sharing = printed[seen.page.printed_at]
            if sharing >= _MIN_SHARING and 2 * sharing > printed.total():
                looks[number] = Look(task, seen._replace(page=seen.page._replace(printed_at=None)))
