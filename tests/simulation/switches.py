"""Turns off one of the emitter's defences, to show that the simulation notices.

Each switch replaces one function of the product. A renamed one makes `patch` raise.
"""

from contextlib import nullcontext
from unittest.mock import patch

from emit.decide.routing import judge_alone
from emit.pages.revisits import next_interval
from tests.simulation.limits import DAY


def _believe_the_log(*arguments, now, has_origin):
    return judge_alone(*arguments, now=now, has_origin=False)


def _recheck_late(known, new, now):
    return 14 * DAY if new.bad_since else next_interval(known, new, now)


SWITCHES = {
    # An incident is the site's, not the page's.
    1: ("emit.decide.triage.is_many", lambda *counts: False),
    # The log hints, the origin decides.
    2: ("emit.decide.routing.judge_alone", _believe_the_log),
    # Bad verdicts are rechecked soon.
    3: ("emit.pages.judge.next_interval", _recheck_late),
    # No guard is a trap.
    4: ("emit.decide.inspector.believe_lasting_incidents", lambda job, rules: None),
    # wwwroot is repaired.
    5: ("emit.jobs.repair.disturbed_files", lambda *place: []),
    # Damage stays local.
    6: ("emit.jobs.generation.mend", lambda job, thorough=False: False),
}


def without(principle):
    """Return a context in which the principle is off. None leaves all on."""
    return nullcontext() if principle is None else patch(*SWITCHES[principle])
