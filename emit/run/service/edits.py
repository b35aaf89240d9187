"""Notices edits to the settings and to robots.txt files, and says whose pages a file is."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from emit.inspect.static import StaticFiles
from emit.run.service.schedule import poll_pause_sec
from logpipe.settings.schema import Settings, Site
from logpipe.sources.process import file_stamp, settings_files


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
        """Keep the stamps from before the settings were read, or an edit meanwhile is missed."""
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
