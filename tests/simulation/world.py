"""The site, its visitors and the real emitter, driven one step at a time."""

import random
import shutil
from contextlib import ExitStack, contextmanager

from emit.job import Run
from emit.run.generation import generate
from emit.run.refresh import refresh
from logpipe.errors import Failure
from logpipe.files import MIB
from logpipe.ring.room import Room
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from logpipe.sources.ingest import Ingest
from tests.simulation.audit import Audit, Step
from tests.simulation.clock import START, Clock
from tests.simulation.limits import DAY
from tests.simulation.published import checksum, read_published
from tests.simulation.website import Website, rule_file
from tests.support.clocked import Heard
from tests.support.engines import Engines
from tests.support.logs import BROWSER, HOST, tagged
from tests.support.origin import Origin
from tests.support.project import Project

# Well within VisitTimeoutSec, even after the longest event.
_MAX_QUIET_SEC = 24 * DAY
# Within IncidentHoldSec, for which the rules of a vanished robots.txt stand.
_MAX_WITHOUT_ROBOTS_SEC = 2 * DAY


class World:
    """Nothing of the emitter is kept in memory between steps."""

    def __init__(self, folder, seed, clock, origin, engines):
        self.clock, self.log = clock, []
        self.project = Project(
            folder,
            Origin=origin.url,
            InspectionsPerSecond=0,
            MergeCacheMemoryMB=256,  # One DuckDB thread, which is cheaper on tables this small.
            WriteToRobots=1,
            PingSearchEngines=1,
            IndexNowEndpoint=f"{engines.url}/indexnow",
        )
        self.www, self.old_www = self.project.www, folder / "old-www"
        self.website = Website(clock, self.www, random.Random(f"site {seed}"))
        self._robots_seen = self._robots_lost_at = None
        for name in self.website.rules:
            self.write_rules(name)
        self.first_urls = {page.url for page in self.website.public()}
        self.audit = Audit(self.website, clock)
        origin.fallback = self.website.answer_emitter
        self._origin, self._engines, self._lines = origin, engines, []
        self._fetched = []
        self._settings = load_settings(Options(config=self.project.config))
        self._data = require_data_dir(self._settings)
        self.catalog = self._data.catalog(HOST)
        self._routine_at = self._visited_at = 0

    def note(self, text):
        days, seconds = divmod(self.clock.now - START, DAY)
        time = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        self.log.append(f"day {days:2} {time}  {text}")

    def open(self):
        """Publish the backlog, and keep a copy for a deploy to roll back to."""
        site = self.website
        self.note(
            f"{len(site.public())} pages {'with' if site.prints_dates else 'without'} dates; "
            f"the web server has {'the same' if site.shares_clock else 'its own'} clock"
        )
        self.routine()
        shutil.copytree(self.www, self.old_www)

    def wait(self, seconds):
        self.clock.advance(seconds)

    def idle_until(self, at):
        """Let time pass, with only as many generations as keep the pages from expiring."""
        while at > self._routine_at + _MAX_QUIET_SEC:
            self.wait(max(0, self._routine_at + _MAX_QUIET_SEC - self.clock.now))
            self.routine()
        self.wait(max(0, at - self.clock.now))

    def routine(self):
        """Every page is visited, private ones by members, and a generation follows."""
        self._routine_at = self.clock.now
        for page in self.website.pages.values():
            if page.has_members or page.lets_emitter_in or not (page.refusal or page.is_junk):
                self.visit(page, as_member=page.has_members)
        self.step(Step.GENERATION)

    def visit(self, *pages, as_member=False):
        for page in pages:
            answer = self.website.answer(page.url, is_trusted=as_member)
            self.log_line(page.url, answer.status, size=len(answer.body))

    def write_rules(self, name):
        """The owner's copy of robots.txt lacks the emitter's line."""
        folder = self.www if name == "robots.txt" else self.project.folder
        (folder / name).write_text(rule_file(self.website.rules[name]))

    def lose_robots(self):
        """Only rules that the emitter has seen can stand."""
        if self._robots_seen == self.website.robots:
            (self.www / "robots.txt").unlink(missing_ok=True)
            self._robots_lost_at = self._robots_lost_at or self.clock.machine

    def _mind_robots(self) -> str:
        """Put a lost robots.txt back in time, and return the owner's lines that it has now."""
        site, file = self.website, self.www / "robots.txt"
        if self._robots_lost_at:
            if not (file.exists() and file.read_text().startswith(site.robots)):
                if abs(self.clock.machine - self._robots_lost_at) < _MAX_WITHOUT_ROBOTS_SEC:
                    return ""
                self.write_rules("robots.txt")
            self._robots_lost_at = None
        self._robots_seen = site.robots
        return site.robots

    def log_line(self, url, status, *, size=200, agent=BROWSER, **fields):
        if page := self.website.pages.get(url):
            page.note_logged(status, agent)
        fields |= {"size": size, "agent": agent}
        self._lines.append(tagged(url, status, at=self.website.time, **fields))

    def step(self, step=Step.REFRESH):
        """Read the new log lines, run the emitter as `run` would, and check what is published."""
        self.wait(1)
        run = Run(self._settings, self._data, Heard(), is_service=True)
        self._visited_at = self.clock.now if self._lines else self._visited_at
        self.audit.is_quiet = self.clock.now - self._visited_at > 2 * DAY
        owners_lines, self._fetched = self._mind_robots(), []
        self._ingest(run)
        if step is Step.REFRESH and self._job("refresh", run, self._refresh):
            step = Step.GENERATION
        if step is Step.GENERATION:
            self._job("generation", run, self._generate)
        announced = [url for batch in self._engines.batches() for url in batch]
        self._engines.requests.clear()
        published = read_published(self.www, owners_lines)
        self.log[-1] += f"; {len(published.lastmods)} listed, {len(announced)} announced"
        self.log[-1] += f", files {checksum(self.www)}"
        self.audit.check(published, announced, self._fetched, step)
        self.wait(1)

    def _ingest(self, run):
        if self._lines:
            ingest = Ingest(Room(run.data, run.settings), tally_bytes=16 * MIB)
            ingest.read([self.project.log(self._lines)])
            ingest.close()
            self._lines.clear()
            self.clock.stamp_files(self.project.data)

    def _job(self, name, run, job):
        result, warnings = None, run.progress.warnings
        try:
            result = job(run)
        except Failure as failure:  # The service prints it and goes on.
            warnings.append(str(failure))
        finally:
            self.log += [f"{'':19}warning: {warning[:160]}" for warning in warnings]
            self.note(f"  {name}: {len(self._origin.requests)} fetches")
            self.audit.counts["steps"] += 1
            warnings.clear()
            self._fetched += [request.target for request in self._origin.requests]
            self._origin.requests.clear()
        self.clock.stamp_files(self.project.data)
        return result

    def _refresh(self, run) -> bool:
        return refresh(run, run.settings.sites[0]).needs_generation

    def _generate(self, run):
        (result,) = generate(run).sites
        if result.problem:
            raise Failure(result.problem)


@contextmanager
def open_world(folder, seed):
    with ExitStack() as stack:
        origin = stack.enter_context(Origin())
        engines = stack.enter_context(Engines(folder / "www"))
        yield World(folder, seed, stack.enter_context(Clock().installed()), origin, engines)
