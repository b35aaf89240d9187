"""A few seeds of the simulation. `python -m tests.benchmark simulation` runs 200."""

import pytest

from tests.benchmark.__main__ import main
from tests.simulation.scenario import simulate
from tests.simulation.switches import SWITCHES, without

SHORT_DAYS = 5
# For each principle, a short seed that needs it, and the promise that is broken without it.
NEEDED_BY = {
    1: (7, "broken files"),  # Every page is withdrawn, and the index with them.
    2: (21, "page lost"),
    3: (38, "page late"),
    4: (2, "private page"),
    5: (42, "broken files"),
    6: (10, "page late"),
}


@pytest.mark.parametrize("principle", SWITCHES)
def test_a_short_seed_passes_only_with_the_principle(principle):
    seed, promise = NEEDED_BY[principle]
    outcome = simulate(seed, SHORT_DAYS)
    assert outcome.promise is None, "\n".join(outcome.log)
    with without(principle):
        outcome = simulate(seed, SHORT_DAYS)
    assert outcome.promise == promise, "\n".join(outcome.log)


def test_a_longer_seed_breaks_no_promise():
    outcome = simulate(20, 36)
    assert outcome.promise is None, "\n".join(outcome.log)
    assert outcome.counts["changes published"]
    assert outcome.counts["announcements"]


def test_the_command_prints_a_failing_seed_and_exits_with_1(capsys):
    seed, promise = NEEDED_BY[6]
    with pytest.raises(SystemExit, match="1"):
        main(f"simulation --first {seed} --seeds 1 --days {SHORT_DAYS} --without 6".split())
    printed = capsys.readouterr().out
    assert f"## Seed {seed}: {promise}\n" in printed
    assert f"0 of 1 seeds of {SHORT_DAYS} days pass" in printed
