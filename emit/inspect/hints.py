"""Finds hints in the log that a page has changed, and limits the fetches that they cause.

A hint only triggers a fetch, and is never evidence. Anyone can write to a log, so each kind of hint
has a budget that refills with time. A false alarm costs one fetch of it, and a true hint costs
nothing. So a bulk edit is followed at once, and a flood is not.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import ClassVar

from emit.core.columns import ERROR_AT, SIZE, STATUS, VALIDATOR
from emit.core.outage import Outage
from emit.core.sql import PATH, one_of
from emit.core.workspace import Relation, Workspace
from emit.inspect.fetch import HINTS, Trigger
from emit.store.catalog import Catalog
from logpipe.reasons import Reason

# After a write to another path, such as a form's, only a read this soon may be of what it changed.
_READ_AFTER_WRITE_SEC = 120
# A page that failed for us is fetched again if a visitor gets a 200 this much later.
_CONTRADICTED_SEC = 300
# After this many false alarms in a row a page's hints wait, twice as long each time.
_FREE_ALARMS = 8
_FIRST_PAUSE_SEC = 30
_MAX_PAUSE_SEC = 900
_COLUMNS = "url VARCHAR, trigger VARCHAR, strength BIGINT, gap BIGINT, ready_at BIGINT"

MAX_WRITES = 200
# The false alarms that each kind of hint may cause at once, and the time to regain one.
_BUDGET = 128
_REFILL_SEC = 10
# Jitter is how much a page's size varies without an edit. A measurement lasts this long.
_JITTER_MEMORY_SEC = 6 * 3600
_MIN_GAPS = 3  # It takes this many false alarms in each direction to measure jitter.
# A larger difference is between a compressed page and a plain one, or a whole and a broken one.
_MAX_JITTER_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class HintMemory:
    """What is stored between runs about hints: the budgets, the jitter and the latest writes."""

    KEY: ClassVar[str] = "hints"

    spent: dict[str, float] = field(default_factory=dict)  # of each trigger's budget
    spent_at: int = 0
    jitter: int = 0  # by how many bytes the site's pages vary without changing
    measured_at: int = 0
    writes: list[tuple[str, int]] = field(default_factory=list)  # path and time, latest first

    def budget_left(self, now: int) -> dict[Trigger, float]:
        refill = abs(now - self.spent_at) / _REFILL_SEC
        return {trigger: _BUDGET - max(0, self.spent.get(trigger, 0) - refill) for trigger in HINTS}

    def jitter_at(self, now: int) -> int:
        return self.jitter if abs(now - self.measured_at) < _JITTER_MEMORY_SEC else 0

    def after_false_alarms(self, triggers: Sequence[str], now: int) -> "HintMemory":
        left = self.budget_left(now)
        spent = {
            trigger.value: _BUDGET - max(0, left[trigger] - triggers.count(trigger))
            for trigger in HINTS
        }
        return replace(self, spent=spent, spent_at=now)

    def after_false_sizes(self, alarms: Iterable[tuple[int, int]], now: int) -> "HintMemory":
        """Measure the jitter from the (gap, size) of one round's false alarms.

        Jitter makes pages both larger and smaller, unlike a new sidebar.
        """
        gaps = [gap for gap, size in alarms if abs(gap) <= _MAX_JITTER_SHARE * size]
        up, down = [gap for gap in gaps if gap > 0], [-gap for gap in gaps if gap < 0]
        if min(len(up), len(down)) < _MIN_GAPS:
            return self
        return replace(self, jitter=int(min(median(up), median(down))), measured_at=now)

    def with_writes(self, writes: Iterable[tuple[str, int]], now: int) -> "HintMemory":
        # A write dated far in the future would stay the latest for ever.
        known = {(path, at) for path, at in (*self.writes, *writes) if at <= now + 86_400}
        latest = sorted(known, key=lambda write: (-write[1], write[0]))[:MAX_WRITES]
        return replace(self, writes=latest)


def remember_writes(catalog: Catalog, writes: Iterable[tuple[str, int]], now: int) -> None:
    catalog.put(catalog.get(HintMemory).with_writes(writes, now))


def logged_size(outage_ended_at: object) -> str:
    """SQL for the last logged size, unless it is from before the page or the site came back.

    Such a size may be that of the fault. It must not become a known one, or it would be no hint
    when the fault returns.
    """
    return f"if({SIZE.at} > greatest(recovered_at, {outage_ended_at}), {SIZE.number}, NULL)"


def latest_writes(
    work: Workspace, visits: Relation, names: Collection[str]
) -> list[tuple[str, int]]:
    """Return the path and time of the site's latest successful writes."""
    return work.rows(f"""SELECT DISTINCT url, last_seen FROM {visits}
        WHERE writes > 0 AND {one_of("site", names)}
        ORDER BY last_seen DESC, url LIMIT {MAX_WRITES}""")


def find_hints(
    work: Workspace,
    traffic: Relation,
    inspected: Relation,
    memory: HintMemory,
    now: int,
    outage: Outage | None,
) -> Relation:
    """Return the hints as (url, trigger, strength, gap, ready_at). A page may have several.

    `strength` orders the hints of one trigger. `gap` is how far the size is from a known one.
    """
    lines = (f"{path}\t{at}\n" for path, at in memory.writes)
    writes = work.load("writes", "path VARCHAR, at_sec BIGINT", lines)
    pause = f"""if(false_alarms < {_FREE_ALARMS}, 0, least({_MAX_PAUSE_SEC},
        {_FIRST_PAUSE_SEC} << least(false_alarms - {_FREE_ALARMS}, 10)))"""
    ended_at = (outage and outage.ended_at) or 0
    size = logged_size(f"if(checked_at >= {ended_at}, {ended_at}, 0)")  # It is a hint only once.
    pages = work.table(
        "hintable",
        f"""SELECT url, ok_at, latest_status, latest_validator, {size} AS size, sizes,
            finding, checked_at, interval_sec, signature IS NOT NULL AS was_public,
            logged_validator, false_alarms,
            {ERROR_AT} > coalesce(logged_error_at, 0) AS has_new_error,
            coalesce(logged_until, checked_at) AS since,
            if({pause} = 0, 0, checked_at + {pause}) AS ready_at
        FROM {traffic} JOIN {inspected} USING (url) WHERE by_origin""",
    )
    by_trigger = {
        Trigger.STATUS: _new_statuses(pages),
        Trigger.VALIDATOR: f"""SELECT url, ready_at, sign(logged_validator + 1) AS strength
            FROM {pages} WHERE {VALIDATOR.number} <> coalesce(logged_validator, -1)""",
        Trigger.SIZE: _new_sizes(pages, memory.jitter_at(now)),
        Trigger.WRITE: _reads_after_writes(pages, writes),
    }
    hints = work.load("hints", _COLUMNS)
    for (
        trigger,
        query,
    ) in by_trigger.items():  # One by one, or their joins would all take memory at once.
        work.run(f"INSERT INTO {hints} BY NAME SELECT *, '{trigger}' AS trigger FROM ({query})")
    work.drop(pages, writes)
    return hints


def _new_statuses(pages: Relation) -> str:
    return f"""SELECT url, ready_at, -false_alarms AS strength FROM {pages} WHERE CASE
        WHEN finding IS NULL AND has_new_error THEN true
        WHEN finding IN ('{Reason.GONE}', '{Reason.REDIRECT}') OR (was_public AND finding NOT NULL)
            THEN ok_at > checked_at + {_CONTRADICTED_SEC} * (1 + interval_sec // 86400)
        ELSE finding IS NULL AND {STATUS.number} IN (301, 302, 303, 307, 308)
            AND {STATUS.at} > since END"""


def _new_sizes(pages: Relation, jitter: int) -> str:
    # A new sidebar adds the same to every page, so an edited page is one that stands out: from
    # the others, and from its own known sizes.
    gaps = "[[abs(size - known::BIGINT), size - known::BIGINT] FOR known IN split(sizes, ' ')]"
    return f"""SELECT url, ready_at, gap,
            least(abs(gap), abs(gap - median(gap) OVER ()))::BIGINT AS strength
        FROM (SELECT url, ready_at, list_min({gaps})[2] AS gap FROM {pages} WHERE size > 0)
        WHERE abs(gap) > {jitter}"""


def _reads_after_writes(pages: Relation, writes: Relation) -> str:
    reads = f"""SELECT url, ready_at, ok_at, since, {PATH} AS path FROM {pages}
        WHERE ok_at > since AND ok_at >= (SELECT min(at_sec) FROM {writes})"""
    return f"""SELECT url, ready_at, if(own.at_sec >= since, {_READ_AFTER_WRITE_SEC}, 0)
            - least(ok_at - other.at_sec, {_READ_AFTER_WRITE_SEC}) AS strength
        FROM ({reads}) AS reads
        ASOF JOIN {writes} AS other ON ok_at >= other.at_sec
        ASOF LEFT JOIN {writes} AS own ON own.path = reads.path AND ok_at >= own.at_sec
        WHERE own.at_sec >= since
            OR (other.at_sec >= since AND ok_at - other.at_sec <= {_READ_AFTER_WRITE_SEC})"""


def within_budget(work: Workspace, hints: Relation, memory: HintMemory, now: int) -> Relation:
    """Return (url, trigger, gap) for the strongest hints that each trigger's budget allows."""
    allowed = {trigger.value: int(count) for trigger, count in memory.budget_left(now).items()}
    return work.table(
        "followed",
        f"""SELECT DISTINCT ON (url) url, trigger, gap FROM (
            FROM {hints} WHERE ready_at <= {now} QUALIFY MAP {allowed}[trigger]
                >= row_number() OVER (PARTITION BY trigger ORDER BY strength DESC, hash(url))
        ) ORDER BY url, list_position({list(allowed)}, trigger)""",
    )
