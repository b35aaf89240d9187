"""A static site whose generations and refreshes run in this process, on a clock of its own."""

from contextlib import contextmanager
from dataclasses import replace

from emit.core.progress import Progress
from emit.job import Run, locked_workspace
from emit.publish.notify.announce import deliver
from emit.run.generation import generate
from emit.run.recheck import recheck
from emit.run.refresh import refresh
from emit.store.catalog import Catalog
from emit.store.opening import open_catalog, read_catalog
from logpipe.files import MIB
from logpipe.ring.room import Room
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from logpipe.sources.ingest import Ingest
from tests.support.logs import HOST, NOON, tagged
from tests.support.project import Project


class Heard(Progress):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


class ClockedSite(Project):
    """Nothing is kept in memory between steps, so each is as after a restart."""

    def __init__(self, folder, *, now=NOON, **settings):
        # So little memory gets one DuckDB thread, which is cheaper on tables this small.
        defaults = {"IndexNowEndpoint": "none", "MergeCacheMemoryMB": 256}
        super().__init__(folder, **(defaults | settings))
        self.now = now
        self.heard = Heard()
        self._edits = 0

    def configure(self, **settings):
        lines = dict(line.split("=", 1) for line in self.config.read_text().splitlines())
        self.config.write_text("".join(f"{k}={v}\n" for k, v in (lines | settings).items()))

    def context(self) -> Run:
        settings = load_settings(Options(config=self.config))
        return Run(settings, require_data_dir(settings), self.heard, self.now)

    def write(self, url, text, head=""):
        page = f"<html><head><title>A page</title>{head}</head><body><p>{text}</p></body></html>"
        (self.www / url.lstrip("/")).write_text(page)

    def visit(self, *urls, status=200, **fields):
        self.log_in(self.line(url, status, **fields) for url in urls)

    def line(self, url, status=200, **fields) -> str:
        return tagged(url, status, at=self.now, **fields)

    def log_in(self, lines):
        """Add lines to the ring. They are made lazily, so they carry the next second."""
        self.now += 1
        run = self.context()
        ingest = Ingest(Room(run.data, run.settings), tally_bytes=16 * MIB, now=self.now)
        ingest.read([self.log(lines)])
        ingest.close()

    def start(self, *urls):
        """Static pages, visited, and published as the backlog."""
        for url in urls:
            self.write(url, f"The first text of {url}")
        self.visit(*urls)
        assert self.generate().published

    def generate(self, *, after=1, force=False):
        self.now += after
        (result,) = generate(replace(self.context(), force=force)).sites
        return result

    def refresh(self, *touched, after=1):
        self.now += after
        run = self.context()
        return refresh(run, run.settings.sites[0], touched)

    def recheck(self, *urls, after=1):
        self.now += after
        run = self.context()
        return recheck(run, run.settings.sites[0], urls)

    def catalog(self) -> Catalog:
        return read_catalog(self.context().data.catalog(HOST))

    def deliver(self, *, after=1):
        """Only the last step of a generation or a refresh."""
        self.now += after
        run = self.context()
        with self.open_catalog() as catalog:
            return deliver(run, run.settings.sites[0], catalog, self.now)

    @contextmanager
    def open_catalog(self):
        """To change it, as the emitter does."""
        run = self.context()
        with locked_workspace(run) as work, open_catalog(work, run.data.catalog(HOST)) as catalog:
            yield catalog

    def edit(self, url, *, after=1):
        self._edits += 1
        self.write(url, "Rewritten" + " again" * self._edits)
        return self.refresh(url, after=after)
