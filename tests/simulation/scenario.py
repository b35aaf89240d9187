"""From a seed to a list of events, and from that list to an outcome."""

import random
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tests.simulation import changes, events
from tests.simulation.clock import START
from tests.simulation.limits import DAY, HOUR, MINUTE
from tests.simulation.published import Violation
from tests.simulation.world import open_world

_DAYS_PER_EVENT = 12
_USUAL = (changes.edit, changes.edit, changes.add_page)
_NOISE = (changes.deploy, changes.deploy, changes.ban_scraper, changes.log_junk)
_ANY = (*_USUAL, *_NOISE, changes.remove_page, changes.forbid_page)
# Each event's weight, and the changes that may fall within it.
_EVENTS = {
    events.quiet_day: (6, (*_ANY, changes.remove_page, changes.serve_junk)),
    events.generation: (2, (*_ANY, changes.serve_junk)),
    events.site_outage: (4, _ANY),
    events.folder_outage: (4, _ANY),
    events.closed_site: (1, _NOISE),
    events.closed_section: (2, (*_USUAL, *_NOISE)),
    events.page_down: (2, (*_USUAL, *_NOISE)),
    events.passing_rule: (1, (*_USUAL, *_NOISE)),
    events.churn: (1, (*_USUAL, *_NOISE)),
    events.restored_backup: (2, (changes.add_page, changes.add_page, changes.log_junk)),
    events.damage: (2, (changes.add_page, changes.log_junk)),
    events.clock_jump: (2, _USUAL),
}


@dataclass(frozen=True)
class Event:
    at_sec: int  # from the start; later if the event before it is not over
    play: Callable
    meanwhile: tuple[Callable, ...]
    seed: str  # of its details, so that they stay the same when another event is left out


@dataclass(frozen=True)
class Outcome:
    seed: int
    promise: str | None  # the one that was broken
    log: list[str]
    counts: Counter[str]
    cpu_sec: float


def plan(seed, days) -> list[Event]:
    chance, planned = random.Random(f"plan {seed}"), []
    weights = [weight for weight, _ in _EVENTS.values()]
    count = max(2, days // _DAYS_PER_EVENT)
    for number, at_sec in enumerate(sorted(chance.sample(range(HOUR, days * DAY), count))):
        if planned and chance.random() < 0.3:  # Trouble often comes on the heels of trouble.
            at_sec = planned[-1].at_sec
        (play,) = chance.choices(list(_EVENTS), weights)
        how_many = chance.randint(2, 3) if play is events.quiet_day else chance.randint(0, 2)
        meanwhile = tuple(dict.fromkeys(chance.sample(_EVENTS[play][1], how_many)))
        planned.append(Event(at_sec, play, meanwhile, f"{seed} {number}"))
    return planned


def simulate(seed, days, planned=None) -> Outcome:
    """Play the seed's events, or `planned`, and stop at the first broken promise."""
    started, promise = time.process_time(), None
    with (
        tempfile.TemporaryDirectory(prefix="simulation-") as folder,
        open_world(Path(folder), seed) as world,
    ):
        try:
            world.open()
            for event in plan(seed, days) if planned is None else planned:
                _play(world, event)
            world.idle_until(START + days * DAY)
            world.routine()
        except Violation as violation:
            promise = violation.promise
            world.note(f"BROKEN  {violation}")
        except Exception:
            promise = "traceback"
            world.note(f"BROKEN  {traceback.format_exc(limit=-4)}")
    return Outcome(seed, promise, world.log, world.audit.counts, time.process_time() - started)


def _play(world, event):
    def meanwhile():
        for change in event.meanwhile:
            change(world, random.Random(f"{event.seed} {change.__name__}"))
            world.wait(1)

    world.idle_until(max(START + event.at_sec, world.clock.now + MINUTE))
    world.audit.counts["events"] += 1
    event.play(world, random.Random(event.seed), meanwhile)


def shrink(failed: Outcome, days) -> Outcome:
    """Leave out each event, and then each change, that the same failure does not need."""
    planned = plan(failed.seed, days)[: failed.counts["events"]]

    def adopt(fewer):
        nonlocal failed, planned
        outcome = simulate(failed.seed, days, fewer)
        if outcome.promise == failed.promise:
            failed, planned = outcome, fewer

    adopt(planned[-1:])  # Most failures need only the last one.
    for event in planned[:-1]:
        adopt([other for other in planned if other is not event])
    for index, event in enumerate(planned):
        for change in event.meanwhile:
            rest = tuple(other for other in planned[index].meanwhile if other is not change)
            adopt([*planned[:index], replace(event, meanwhile=rest), *planned[index + 1 :]])
    return failed
