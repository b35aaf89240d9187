"""Notices edits to the settings, to robots.txt files and to static pages."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from emit.core.workspace import Workspace
from emit.inspect.static import StaticFiles
from emit.job import Run, locked_workspace
from emit.run.service.schedule import poll_pause_sec
from emit.store.catalog import Catalog
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from logpipe.settings.schema import Settings, Site
from logpipe.sources.process import file_stamp, settings_files

_MAX_REMEMBERED = 100_000  # of all sites together
Stamps = list[tuple[str, str]]  # each URL, with the stamp that its file had when it was read


class Edits:
    def __init__(self, settings: Settings) -> None:
        self._settings_files = set(settings_files(settings))
        self._robots: dict[Path, set[str]] = defaultdict(set)
        self._pages: dict[Path, list[tuple[Site, StaticFiles]]] = defaultdict(list)
        for site in settings.sites:
            for folder in filter(None, (site.wwwroot, site.wwwhost)):
                self._robots[folder / "robots.txt"].add(site.key)
            if site.wwwhost:
                files = StaticFiles(site.wwwhost, base_path=site.base_path)
                self._pages[site.wwwhost.resolve()].append((site, files))
        self._stamps = {path: file_stamp(path) for path in (*self._settings_files, *self._robots)}
        self._poll_at = 0.0

    def carry_on_from(self, earlier: "Edits") -> None:
        """Take over the file stamps from before a reload, so that an edit during it is noticed."""
        self._stamps |= {path: s for path, s in earlier._stamps.items() if path in self._stamps}

    def poll(self) -> tuple[bool, set[str]]:
        """Return whether the settings have changed, and the sites whose robots.txt has."""
        if time.monotonic() < self._poll_at:
            return False, set()
        started = time.process_time()
        before, self._stamps = self._stamps, {path: file_stamp(path) for path in self._stamps}
        changed = {path for path, stamp in self._stamps.items() if stamp != before[path]}
        self._poll_at = time.monotonic() + poll_pause_sec(time.process_time() - started)
        keys = {key for path in changed for key in self._robots.get(path, ())}
        return not changed.isdisjoint(self._settings_files), keys

    def pages_in(self, paths: Iterable[Path]) -> Iterator[tuple[Site, list[str]]]:
        for path in paths:
            for folder in path.parents:
                for site, files in self._pages.get(folder, ()):
                    yield site, files.urls_of(path)


def remember_stamps(work: Workspace, site: Site, catalog: Catalog) -> Stamps | None:
    """Return the site's file stamps to cache between scans, or None if there are too many."""
    most = _MAX_REMEMBERED // len(work.settings.sites)
    stamps = list(islice(_stored_stamps(work, catalog), most + 1)) if site.wwwhost else []
    return stamps if len(stamps) <= most else None


def edited_urls(run: Run, site: Site, remembered: Stamps | None = None) -> list[str]:
    """Scan the static pages for edited files, since inotify misses some edits."""
    if site.wwwhost is None:
        return []
    files = StaticFiles(site.wwwhost, base_path=site.base_path)

    def edited(known: Iterable[tuple[str, str]]) -> list[str]:
        stamps = ((url, before, files.stamp(url)) for url, before in known)
        # Only an origin can say what has become of a page whose file is gone.
        return [url for url, before, stamp in stamps if stamp != before and (stamp or site.origin)]

    if remembered is not None:
        return edited(remembered)
    with locked_workspace(run) as work:
        return edited(_stored_stamps(work, read_catalog(run.data.catalog(site.key))))


def _stored_stamps(work: Workspace, catalog: Catalog) -> Iterator[tuple[str, str]]:
    inspected, urls = read_inspections(work, catalog), catalog.current_rows(work)
    return work.stream(f"""SELECT url, file_stamp FROM {inspected} JOIN {urls} USING (url)
        WHERE file_stamp IS NOT NULL AND reason IS NOT DISTINCT FROM finding""")
