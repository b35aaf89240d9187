"""A few seeds of the simulation. `python -m tests.benchmark simulation` runs 200."""

import pytest

from tests.benchmark.__main__ import main
from tests.simulation import changes, events
from tests.simulation.limits import HOUR
from tests.simulation.scenario import Event, simulate
from tests.simulation.switches import SWITCHES, without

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


@pytest.mark.parametrize("principle", SWITCHES)
def test_an_event_passes_only_with_the_principle(principle):
    seed, play, meanwhile, promise = NEEDED_BY[principle]
    planned = [Event(HOUR, play, meanwhile, str(seed))]
    outcome = simulate(seed, 0, planned)
    assert outcome.promise is None, "\n".join(outcome.log)
    with without(principle):
        outcome = simulate(seed, 0, planned)
    assert outcome.promise == promise, "\n".join(outcome.log)


def test_a_longer_seed_breaks_no_promise():
    outcome = simulate(20, 36)
    assert outcome.promise is None, "\n".join(outcome.log)
    assert outcome.counts["changes published"]
    assert outcome.counts["announcements"]


def test_the_command_prints_a_failing_seed_and_exits_with_1(capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["simulation", "--first", "4", "--seeds", "1", "--days", "5", "--without", "7"])
    printed = capsys.readouterr().out
    assert "## Seed 4: private link\n" in printed
    assert "0 of 1 seeds of 5 days pass" in printed
