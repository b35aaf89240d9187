"""Machines that share a folder, whose rounds run in this process on clocks of their own."""

import dataclasses
from contextlib import contextmanager

import pytest

from emit.run.farm import rounds
from emit.run.farm.record import read_record
from emit.run.farm.rounds import Farm
from emit.traffic.maintenance import maintain_ring
from tests.support import in_process
from tests.support.clocked import ClockedSite
from tests.support.logs import iso


class Crash(BaseException):
    """Nothing in the product catches it, as with a power cut."""


class Machine(ClockedSite):
    def __init__(self, folder, store, **settings):
        folder.mkdir()
        super().__init__(folder, Store=store, **settings)
        self.restart()

    def restart(self):
        self.farm = Farm()

    def round(self, *, after=1, fails=False, thorough=False):
        self.now += after
        done = self.farm.round(self.context(), thorough=thorough)
        assert bool(done.failures) == fails, done.failures
        return done

    def compact(self):
        run = self.context()
        with rounds.locked_workspace(run) as work:
            maintain_ring(run, work, self.now)

    def segments(self):
        return sorted((self.data / "ring").glob("*.seg"))

    @property
    def node(self):
        return read_record(self.context().data).node

    def command(self, name, *args):
        return in_process.run(self.config, name, "--now", iso(self.now), *args)


@dataclasses.dataclass
class Crashes:
    """Counts the calls that leave a lasting trace. After one is before the next."""

    at: int
    passed: int = 0

    def around(self, function):
        def wrapped(*args, **kwargs):
            self.passed += 1
            if self.passed == self.at:
                raise Crash
            return function(*args, **kwargs)

        return wrapped


@contextmanager
def crashing(at, *places):
    """Stops the block before its `at`th call of the (owner, name) `places`, if it has one."""
    crashes = Crashes(at)
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in places:
            patch.setattr(owner, name, crashes.around(getattr(owner, name)))
        try:
            yield crashes
        except Crash:
            assert crashes.passed == at


def served(machine) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in machine.www.glob("trafficbased*")}
