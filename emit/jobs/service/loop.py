"""`traffic-sitemap run`: generations on schedule, refreshes between, and an eye on edits."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from emit.core.catalog import Catalog
from emit.core.run import Run
from emit.jobs.crawler_ranges import update_ranges
from emit.jobs.farm.roles import in_farm, only_ships
from emit.jobs.farm.rounds import Farm, Round
from emit.jobs.generation import check_sites, generate
from emit.jobs.refresh import Refreshed, refresh
from emit.jobs.reporting import follow_alerts
from emit.jobs.service.schedule import REFRESH_SEC, Schedule, Step, round_pause_sec
from emit.jobs.service.sweep import edited_urls
from emit.jobs.upload import upload, upload_generation
from emit.output.results import Generation
from emit.pages.static import StaticFiles
from logpipe.errors import Failure, describe
from logpipe.files import locked
from logpipe.settings.schema import Settings, Site
from logpipe.sources.process import file_stamp, settings_files, settings_stamp
from logpipe.sources.watch import Watcher

_POLL_SEC = 1
_RANGES_SEC = 600


class Service:
    def __init__(
        self,
        run: Run,
        reload: Callable[[], Settings],
        on_generation: Callable[[Generation], None],
        on_refresh: Callable[[Site, Refreshed], None],
        on_round: Callable[[Round], None],
    ) -> None:
        self.stopping = False
        self._run, self._reload = run, reload
        self._on_generation, self._on_refresh = on_generation, on_refresh
        self._schedules: dict[str, Schedule] = {}
        self._farm, self._round_at, self._on_round = Farm(), 0.0, on_round
        self._loaded_stamp = self._stamp()
        self._alerts_at = 0.0
        self._reload_at, self._ranges_at = math.inf, 0.0

    def serve(self, on_start: Callable[[Site, float], None]) -> None:
        """`on_start` gets each site, with the seconds to its first generation."""
        self._run.data.create()
        busy = "`traffic-sitemap run` is already running on this DataDir."
        with locked(self._run.data.lock("service"), wait_sec=1, busy=busy):
            for site in self._run.settings.sites:
                on_start(site, self._resume(site))
            while not self.stopping:
                with closing(Watcher()) as watcher:
                    self._serve_until_edited(watcher)
                self._adopt_edits()

    def _resume(self, site: Site) -> float:
        """A restart is no reason for a generation. The first refresh notices changed rules."""
        last = Catalog(self._run.data.catalog(site.key)).state.generated_at or 0
        left_sec = max(0, site.period_hours * 3600 - max(0, time.time() - last))
        self._schedules[site.key] = Schedule(generate_at=time.monotonic() + left_sec)
        return left_sec

    def _serve_until_edited(self, watcher: Watcher) -> None:
        settings = self._run.settings
        watcher.watch({path.absolute().parent for path in settings_files(settings)})
        sites = () if only_ships(settings) else settings.sites
        watcher.watch({s.wwwhost.resolve() for s in sites if s.wwwhost}, below=True)
        while not self.stopping and not self._should_reload():
            self._work()
            changed = watcher.wait(_POLL_SEC)
            for site in sites:
                if changed and site.wwwhost:
                    files = StaticFiles(site.wwwhost, base_path=site.base_path)
                    urls = [url for path in changed for url in files.urls_of(path)]
                    self._schedules[site.key].touch(urls, time.monotonic())
            time.sleep(0.2 if changed else 0)  # A busy folder must not make this spin.

    def _should_reload(self) -> bool:
        return self._stamp() != self._loaded_stamp or time.monotonic() >= self._reload_at

    def _stamp(self) -> list[object]:
        settings = self._run.settings
        folders: list[Path | None] = [f for s in settings.sites for f in (s.wwwroot, s.wwwhost)]
        robots = [file_stamp(folder / "robots.txt") for folder in folders if folder]
        return [*settings_stamp(settings), *robots]

    def _adopt_edits(self) -> None:
        if self.stopping:
            return
        # Stamped first, so that an edit made while the files are read is not missed.
        self._loaded_stamp, self._reload_at = self._stamp(), math.inf
        try:
            settings = self._reload()
            check_sites(settings)
            if settings.data_dir != self._run.settings.data_dir:
                raise Failure("DataDir has changed. Restart the service.")
        except (Failure, OSError) as error:
            self._run.progress.warn(f"{describe(error)} (Keeping the last good settings.)")
            # The remedy may be elsewhere, such as making the folder that a setting names.
            self._reload_at = time.monotonic() + REFRESH_SEC
            return
        for warning in settings.warnings:
            self._run.progress.warn(warning)
        if settings != self._run.settings:
            self._farm, self._round_at, self._ranges_at = Farm(), 0, 0
        self._run = replace(self._run, settings=settings)
        for site in settings.sites:
            self._schedules.setdefault(site.key, Schedule()).edited(time.monotonic())

    def _work(self) -> None:
        sites, now = self._run.settings.sites, time.monotonic()
        if now >= self._ranges_at:
            self._ranges_at = now + _RANGES_SEC
            for problem in update_ranges(self._run.settings, int(time.time())):
                self._run.progress.warn(problem)
        if only_ships(self._run.settings):
            sites = ()
        due = [site for site in sites if self._schedules[site.key].due(now) is Step.GENERATE]
        if in_farm(self._run.settings) and (due or now >= self._round_at):
            self._exchange(thorough=bool(due))
        if due and not self.stopping:
            self._generate(due)
        for site in sites:
            if self._schedules[site.key].due(now) is Step.REFRESH and not self.stopping:
                self._refresh(site, self._schedules[site.key])
        if sites and now >= self._alerts_at and not self.stopping:
            self._follow_alerts()

    def _follow_alerts(self) -> None:
        started = time.process_time()
        try:
            follow_alerts(self._run)
        except Exception as error:
            self._failed(error)
        # At most a hundredth of a core.
        self._alerts_at = time.monotonic() + max(REFRESH_SEC, 100 * (time.process_time() - started))

    def _exchange(self, *, thorough: bool) -> None:
        started, failed = time.monotonic(), True
        try:
            done = self._farm.round(self._run, thorough=thorough)
            self._on_round(done)
            failed = bool(done.failures)
        except Exception as error:
            self._failed(error)
        now, every_sec = time.monotonic(), self._run.settings.ship_every_sec
        self._round_at = now + round_pause_sec(every_sec, now - started, failed=failed)

    def _generate(self, sites: list[Site]) -> None:
        started, published = time.monotonic(), set()
        try:
            generation = generate(self._run, sites)
            published = {result.site for result in generation.sites if result.published}
            upload_generation(self._run, generation)
            self._on_generation(generation)
            self._round_at = 0 if published else self._round_at
        except Exception as error:
            self._failed(error)
        now = time.monotonic()
        for site in sites:
            period_sec = site.period_hours * 3600
            self._schedules[site.key].generated(
                now, now - started, period_sec, published=site in published
            )

    def _refresh(self, site: Site, schedule: Schedule) -> None:
        started, cpu_before = time.monotonic(), time.process_time()
        try:
            if started >= schedule.sweep_at:
                schedule.touched_urls.update(edited_urls(self._run, site))
                schedule.swept(time.monotonic(), time.monotonic() - started)
                cpu_before = time.process_time()
            result = refresh(self._run, site, schedule.touched_urls)
            schedule.touched_urls.clear()
            result.notified += self._upload(site)
            self._on_refresh(site, result)
            self._round_at = 0 if result.changed or result.removed else self._round_at
            if result.needs_generation:
                schedule.generate_soon()
            elif result.waiting:
                schedule.has_backlog()
        except Exception as error:
            self._failed(error)
            self._upload(site)  # An earlier one may still be owed.
        schedule.refreshed(time.monotonic(), time.process_time() - cpu_before)

    def _upload(self, site: Site) -> int:
        """Returns how many URLs IndexNow then took."""
        try:
            return upload(self._run, site).notified
        except Exception as error:
            self._failed(error)
            return 0

    def _failed(self, error: Exception) -> None:
        if not self.stopping:  # DuckDB reports an interruption as an error of its own.
            self._run.progress.warn(describe(error))
