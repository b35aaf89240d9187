"""A few seeds of the simulation. `python -m tests.benchmark simulation` runs 200."""

import pkgutil

import pytest

from tests.benchmark.__main__ import main
from tests.simulation.scenario import simulate
from tests.simulation.switches import SWITCHES, without


def test_every_switch_replaces_a_function_that_exists():
    for principle, (name, replacement) in SWITCHES.items():
        with without(principle):
            assert pkgutil.resolve_name(name) is replacement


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
