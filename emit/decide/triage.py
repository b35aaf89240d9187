"""Tells a page that has turned bad from a site that has, before either is believed.

Other pages are asked. If many are bad too, the looks are dropped, so what was known stands. Until
that incident ends or is believed, only a few of its pages are fetched.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from emit.core.columns import LISTED
from emit.core.incident import WHOLE_SITE, Incident, folder_of, folder_sql, is_many
from emit.core.run import SiteRun
from emit.core.sql import literal
from emit.decide.examiner import Looker
from emit.decide.witnesses import Witnesses
from emit.pages.judge import Judge
from emit.pages.model.compare import replacement_of
from emit.pages.record import Look, Sign, Task
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.site import SiteRules

# So many are asked first, and the rest only if there are more bad pages.
_FIRST_WITNESSES, _WITNESSES, _MOST_WITNESSES = 3, 12, 32
_MAX_WITNESS_LOOKS = 48  # for a batch
_MAX_EXAMPLES = 12
_BELIEF_SEC = 30 * DAY_SEC


def believe_lasting_incidents(job: SiteRun, rules: SiteRules) -> None:
    """Believe those that have lasted IncidentHoldSec, or all if the owner says so.

    One whose probes a rule now hides is dropped. If it lasts, it is found again.
    """
    now, kept = job.now, []
    for one in job.catalog.state.incidents:
        if one.believed_at is None and all(
            rules.exclusion(url) and not rules.is_guess(url) for url in one.probes
        ):
            continue
        if one.believed_at is None and (
            job.run.force or now - one.since >= job.site.incident_hold_sec
        ):
            kept.append(replace(one, believed_at=now))
        elif now - (one.believed_at or now) < _BELIEF_SEC:
            kept.append(one)
    job.catalog.update(incidents=kept)


def take_probes(job: SiteRun, *, only_due: bool) -> list[str]:
    """Return the pages to ask now whether their incidents have ended."""
    probes, incidents = [], []
    for one in job.catalog.state.incidents:
        is_due = one.believed_at is None and (not only_due or one.is_probe_due(job.now))
        probes += one.probes if is_due else []
        incidents.append(replace(one, probed_at=job.now) if is_due else one)
    job.catalog.update(incidents=incidents)
    return probes


class _Sample(NamedTuple):
    """What is known of some of the site's pages."""

    pages: int
    heard: int
    bad: list[str]
    # Those that were fetched with no sign of a change, which alone say how the others are.
    fair: int
    fair_bad: int

    @property
    def estimate(self) -> float:
        rate = self.fair_bad / self.fair if self.fair_bad > 1 else 0
        return len(self.bad) + rate * max(0, self.pages - self.heard)


class Triage:
    def __init__(self, job: SiteRun, judge: Judge, witnesses: Witnesses, look: Looker) -> None:
        self._job, self._judge, self._witnesses, self._look = job, judge, witnesses, look
        self._cleared: set[str] = set()  # bad, but by themselves

    def screen(self, looks: list[Look], *, may_look: bool = True) -> None:
        """Add the witnesses' looks, and remove those that an incident holds."""
        limit = len(looks) + _MAX_WITNESS_LOOKS * may_look
        base = self._job.site.base_path
        self._review(looks)
        while doubts := self._doubts(looks):
            groups = Counter((trouble, folder_of(url, base)) for url, trouble in doubts.items())
            (trouble, folder), _ = groups.most_common(1)[0]
            self._investigate(looks, trouble, folder, limit)
            self._cleared.update(
                url for url in doubts if (doubts[url], folder_of(url, base)) == (trouble, folder)
            )
        troubles = self._troubles(looks)
        looks[:] = [
            self._with_belief(look) if look.url in troubles else look
            for look in looks
            if not self._is_held(look)
        ]

    def _doubts(self, looks: list[Look]) -> dict[str, str]:
        """Return the troubles that are neither held, believed nor found to be a page's own."""
        troubles = self._troubles(looks)
        return {
            look.url: troubles[look.url]
            for look in looks
            if look.url in troubles
            and not (look.url in self._cleared or self._is_held(look) or self._is_believed(look))
        }

    def _troubles(self, looks: list[Look]) -> dict[str, str]:
        self._mark_stand_ins(looks)
        found = ((one.url, self._judge.trouble(one.task.previous, one.seen)) for one in looks)
        return {url: trouble for url, trouble in found if trouble}

    def _mark_stand_ins(self, looks: list[Look]) -> None:
        """The same new text on pages that had different ones is an error message."""
        replaced = {}
        for number, (task, seen) in enumerate(looks):
            page = self._judge.change(task.previous, seen) if task.previous.is_public else None
            if page and (replacement := replacement_of(page)):
                replaced[number] = replacement
        pasts = Counter(new for _, new in {(one.old, one.new) for one in replaced.values()})
        for number, replacement in replaced.items():
            if pasts[replacement.new] > 1:
                task, seen = looks[number]
                looks[number] = Look(task, seen._replace(is_stand_in=True))

    def _is_held(self, look: Look) -> bool:
        return self._job.catalog.state.is_held(look.url)

    def _is_believed(self, look: Look) -> bool:
        job = self._job
        if job.run.force or not job.site.incident_hold_sec:
            return True
        checked_at = look.task.previous.checked_at
        return any(
            one.covers(look.url) and checked_at < (one.believed_at or 0)
            for one in job.catalog.state.incidents
        )

    def _with_belief(self, look: Look) -> Look:
        if not self._is_believed(look):
            return look
        since = self._job.now - self._job.site.incident_hold_sec
        return Look(
            look.task._replace(previous=look.task.previous._replace(bad_since=since)), look.seen
        )

    def _review(self, looks: list[Look]) -> None:
        """End each incident of which most probes are well again."""
        catalog, kept = self._job.catalog, []
        for one in catalog.state.incidents:
            asked = (look for look in looks if look.task.sign == Sign.PROBE)
            probes = [look for look in asked if one.covers(look.url) and not one.believed_at]
            troubles = self._troubles(probes)
            well = [
                look.url
                for look in probes
                if look.url not in troubles and self._judge.is_answer(look.url, look.seen)
            ]
            if 2 * len(well) <= len(probes):
                # In turn, so that three pages that are really gone can't hold up the rest.
                turn = len(one.probes) if probes else 0
                kept.append(replace(one, examples=one.examples[turn:] + one.examples[:turn]))
        catalog.update(incidents=kept)

    def _investigate(self, looks: list[Look], trouble: str, folder: str, limit: int) -> None:
        inside = f"starts_with(url, {literal(folder)})"
        near = self._ask(looks, trouble, folder, inside, limit)
        far = _Sample(0, 0, [], 0, 0)
        if folder and (len(near.bad) > 1 or near.fair < _FIRST_WITNESSES):
            far = self._ask(looks, trouble, folder, f"NOT {inside}", limit, is_inside=False)
        pages, estimate = self._listed.total(), near.estimate + far.estimate
        is_local = is_many(near.estimate, near.pages, pages)
        if (
            is_local
            and folder
            and far.estimate < max(2, far.pages / 4)
            and far.heard > len(far.bad)
        ):
            self._open(folder, trouble, near.estimate, near.bad)
        elif is_local or is_many(estimate, pages, pages):
            self._open(WHOLE_SITE, trouble, estimate, near.bad + far.bad)

    def _ask(
        self,
        looks: list[Look],
        trouble: str,
        folder: str,
        where: str,
        limit: int,
        *,
        is_inside: bool = True,
    ) -> _Sample:
        """Hear enough of the pages inside the folder, or of those outside it."""
        sample = self._sample(looks, trouble, folder, is_inside=is_inside)
        steps = ((_FIRST_WITNESSES, 0), (_WITNESSES, 2), (_MOST_WITNESSES, _WITNESSES))
        for enough, least_bad in steps:
            count = min(enough - sample.fair, limit - len(looks))
            is_clear = sample.fair_bad == sample.fair >= _WITNESSES
            if count > 0 and len(sample.bad) >= least_bad and not is_clear:
                chosen = self._witnesses.choose_listed(where, count, {one.url for one in looks})
                looks.extend(self._look([Task(record, record.file_stamp) for record in chosen]))
                sample = self._sample(looks, trouble, folder, is_inside=is_inside)
        return sample

    def _sample(self, looks: list[Look], trouble: str, folder: str, *, is_inside: bool) -> _Sample:
        troubles = self._troubles(looks)
        heard = [
            look
            for look in looks
            if look.url.startswith(folder) == is_inside
            and look.task.previous.is_public
            and self._judge.is_answer(look.url, look.seen)
            and not (self._is_held(look) or self._is_believed(look))
        ]
        bad = [look.url for look in heard if _is_alike(troubles.get(look.url), trouble)]
        fair = {look.url for look in heard if not look.task.sign}
        inside = self._listed[folder] if folder else self._listed.total()
        pages = inside if is_inside else self._listed.total() - inside
        return _Sample(pages, len(heard), bad, len(fair), len(fair.intersection(bad)))

    @cached_property
    def _listed(self) -> Counter[str]:
        """How many pages each top folder has in the sitemap."""
        work = self._job.work
        rows = self._job.catalog.current_rows(work)
        folder = folder_sql(self._job.site.base_path)
        query = f"SELECT {folder}, count(*) FROM {rows} WHERE {LISTED} GROUP BY ALL"
        return Counter(dict(work.rows(query)))

    def _open(self, scope: str, trouble: str, pages: float, bad: Collection[str]) -> None:
        catalog, now = self._job.catalog, self._job.now
        new = Incident(scope, trouble, now, round(pages), [*bad][:_MAX_EXAMPLES], probed_at=now)
        catalog.update(incidents=[*catalog.state.incidents, new])


def _is_alike(one: str | None, other: str) -> bool:
    """A maintenance page counts as a catch-all, except at the root and in a folder's own URL."""
    return one == other or {one, other} <= {Reason.CATCH_ALL, Reason.NO_CONTENT, Reason.SHELL}
