"""A folder with a config.ini, a wwwroot and a DataDir, and the commands run on it."""

import re
from collections import Counter
from pathlib import Path

from tests.support import commands, in_process, sitemaps
from tests.support.logs import SITE, ring_rows, write_log


class Project:
    """Its commands run in this process, which saves the second that starting one costs."""

    launch = staticmethod(in_process.traffic_sitemap)

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.config = self.folder / "config.ini"
        self.data = self.folder / "data"
        self.www = self.folder / "www"
        self.www.mkdir()
        given = {"SiteUrl": SITE, "wwwroot": "www", "DataDir": "data", "DiskMinFreeMB": 0}
        self.config.write_text("".join(f"{k}={v}\n" for k, v in (given | settings).items()))
        self._logs = 0

    def log(self, lines) -> Path:
        self._logs += 1
        return write_log(self.folder / f"access-{self._logs}.log", lines)

    def run(self, command, *args, exit_code=0, **settings):
        options = [f"--set={name}={value}" for name, value in settings.items()]
        done = self.launch(command, *args, "--config", self.config, *options)
        assert done.returncode == exit_code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def ingest(self, lines, **settings):
        return self.run("ingest", self.log(lines), **settings)

    def build(self, lines, *, now="latest", **settings):
        return self.run("build", self.log(lines), "--now", now, **settings)

    def emit(self, *, now="latest", **settings):
        return self.run("emit", "--now", now, **settings)

    def paths(self, kind="pages") -> list[str]:
        return sitemaps.paths(self.www, kind)

    def priorities(self) -> dict[str, str | None]:
        entries = sitemaps.entries(self.www)
        return {loc.removeprefix(SITE): entry["priority"] for loc, entry in entries.items()}

    def visits(self) -> Counter[str]:
        """The ring's requests by URL."""
        return self._summed(lambda row: row.url if row.status else None)

    def discarded(self) -> Counter[str]:
        """The ring's discarded lines by reason."""
        return self._summed(lambda row: None if row.status else row.kind)

    def _summed(self, key) -> Counter[str]:
        sums = Counter()
        for row in ring_rows(self.data):
            if row.hits and key(row):
                sums[key(row)] += row.hits
        return sums


class InstalledProject(Project):
    """Its commands are processes of their own, as those must be that change their `User`."""

    launch = staticmethod(commands.traffic_sitemap)


def reasons(done) -> Counter[str]:
    """The counts in a run's summary, of discarded lines and of URLs left out together."""
    counts = Counter()
    for number, reason in re.findall(r"^ +([\d,]+)  (.+)$", done.stdout, re.MULTILINE):
        counts[reason] += int(number.replace(",", ""))
    return counts


def snapshot(folder) -> dict[str, tuple[bytes, int, int]]:
    """Each file's bytes, inode and time: equal snapshots mean that nothing was touched."""
    return {
        path.name: (path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns)
        for path in Path(folder).iterdir()
    }
