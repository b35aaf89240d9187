"""Turns off one of the emitter's defences, to show that the simulation notices.

Each switch replaces one function of the product. A renamed one makes `patch` raise.
"""

from contextlib import nullcontext
from unittest.mock import patch

from emit.decide.proof import require_proofs
from emit.decide.routing import judge_alone
from tests.simulation import changes, events
from tests.simulation.limits import HOUR
from tests.simulation.scenario import Event, simulate


def _believe_the_log(*arguments, **options):
    return judge_alone(*arguments, **options | {"has_origin": False})


def _believe_a_200(work, rules, resolved, proofs):
    return require_proofs(work, rules, resolved, None)


def _no_pages(*arguments, **options):
    return "SELECT '' AS url, 0 AS due_at WHERE false"


SWITCHES = {
    # When the control pages fail too, nothing is learned.
    1: ("emit.inspect.outage_check.OutageCheck._is_site_well", lambda *arguments: True),
    # The log hints, the origin decides.
    2: ("emit.decide.routing.judge_alone", _believe_the_log),
    # Withdrawn pages are watched.
    3: ("emit.inspect.follow_up.watched", _no_pages),
    # No guard is a trap.
    4: ("emit.run.update.accepted_if_lasting", lambda outage, *when, force: outage),
    # wwwroot is repaired.
    5: ("emit.run.repair.disturbed_files", lambda *place: []),
    # Damage stays local.
    6: ("emit.run.generation.repair_catalog", lambda job, thorough=False: False),
    # Listing needs proof.
    7: ("emit.decide.decisions.require_proofs", _believe_a_200),
    # A page that fails or returns has its neighbours asked.
    8: ("emit.inspect.follow_up.neighbours", _no_pages),
    # A large loss is announced only after a second fetch.
    9: ("emit.decide.rows.delay_large_loss", lambda *arguments: None),
    # A restored DataDir yields to the newer wwwroot.
    10: ("emit.run.restored.disturbed_files", lambda *place: []),
}
# For each principle: a seed, an event that needs it, and the promise that is broken without it.
NEEDED_BY = {
    1: (1, events.site_outage, (), "page lost"),
    2: (1, events.quiet_day, (changes.ban_scraper,), "page lost"),
    3: (1, events.folder_outage, (), "page late"),
    4: (1, events.closed_site, (), "dead page"),
    5: (3, events.quiet_day, (changes.deploy,), "broken files"),
    6: (2, events.damage, (), "page late"),
    7: (1, events.quiet_day, (), "private link"),
    8: (1, events.closed_section, (), "private page"),
    9: (1, events.closed_section, (), "false announcement"),
    10: (1, events.restored_backup, (), "private page"),
}


def without(principle):
    """Return a context in which the principle is off. None leaves all on."""
    return nullcontext() if principle is None else patch(*SWITCHES[principle])


def check_switch(principle) -> str | None:
    """Return what is wrong, unless its event passes with the principle and fails without it."""
    seed, play, meanwhile, promise = NEEDED_BY[principle]
    for off, expected in ((None, None), (principle, promise)):
        with without(off):
            outcome = simulate(seed, 0, [Event(HOUR, play, meanwhile, str(seed))])
        if outcome.promise != expected:
            heading = f"## Principle {principle}: expected {expected}, got {outcome.promise}"
            return "\n".join([heading, *outcome.log])
    return None
