"""A project with an Origin, whose generations run in this process."""

import duckdb

from emit.core.progress import Progress
from emit.job import Run
from emit.run.generation import generate
from emit.store.catalog import Table
from emit.store.opening import read_catalog
from logpipe.ring.room import Room
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from logpipe.sources.ingest import Ingest
from tests.support import sitemaps
from tests.support.logs import HOST, NOON, SITE, line
from tests.support.project import Project


class _Warnings(Progress):
    def __init__(self):
        self.said = []

    def warn(self, message):
        self.said.append(message)


class Inspected(Project):
    def __init__(self, folder, origin, **settings):
        super().__init__(folder, **{"Origin": origin.url, "InspectionsPerSecond": 0, **settings})
        self.origin = origin
        self.catalog = self.data / "catalog" / HOST
        self.warnings = []

    def generate(self, visits=(), *, now=NOON, **settings):
        """`visits` are log lines, or URLs that got a 200 at `now`. Clears the origin's record."""
        assignments = [f"{name}={value}" for name, value in settings.items()]
        loaded = load_settings(Options(config=self.config, assignments=assignments))
        data = require_data_dir(loaded)
        if lines := [line(one, at=now) if one.startswith("/") else one for one in visits]:
            data.create()
            ingest = Ingest(Room(data, loaded), tally_bytes=1 << 24, use_cores=False, now=now)
            ingest.read([self.log(lines)])
            ingest.close()
        self.origin.requests.clear()
        progress = _Warnings()
        (result,) = generate(Run(loaded, data, progress, now)).sites
        self.warnings = progress.said
        assert result.problem is None
        return result

    def column(self, name) -> dict:
        """One column of the catalog, by URL."""
        with duckdb.connect() as db:
            table = db.read_parquet(str(read_catalog(self.catalog).file(Table.URLS)))
            return dict(table.select("url", name).fetchall())

    def lastmods(self) -> dict[str, str | None]:
        entries = sitemaps.entries(self.www)
        return {loc.removeprefix(SITE): entry["lastmod"] for loc, entry in entries.items()}
