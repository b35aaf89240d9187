"""What every long-running consumer needs: sparing warnings, live settings, a memory budget."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from logpipe.account import become
from logpipe.collect.screen import Screen
from logpipe.collect.tally import Totals
from logpipe.errors import describe, printable
from logpipe.files import MIB
from logpipe.presence import Presence
from logpipe.reasons import Reason
from logpipe.rules.ranges import range_files
from logpipe.settings.load import RULE_FILES, load_settings, require_data_dir
from logpipe.settings.schema import Settings
from logpipe.settings.sources import Options

_FIRST_PAUSE_SEC = 60
_LONGEST_PAUSE_SEC = 6 * 3600


class Warnings:
    """Writes to the server's error log. Each topic waits twice as long before every repeat."""

    def __init__(self) -> None:
        self._quiet: dict[str, tuple[float, float]] = {}
        self._formats_warned_of: set[str] = set()

    def say(self, topic: str, message: str) -> None:
        now = time.monotonic()
        until, pause = self._quiet.get(topic, (now, _FIRST_PAUSE_SEC / 2))
        if now < until:
            return
        pause = min(pause * 2, _LONGEST_PAUSE_SEC)
        self._quiet[topic] = (now + pause, pause)
        with suppress(OSError, ValueError):  # The error log may be on the full disk.
            stamp = time.strftime("%Y-%m-%d %H:%M:%S")
            print(f"[{stamp}] sitemap-logpipe: {printable(message)}", file=sys.stderr, flush=True)

    def about_lines(self, totals: Totals) -> None:
        for name in totals.warnings.keys() - self._formats_warned_of:
            self._formats_warned_of.add(name)
            self.say(f"format {name}", totals.warnings[name])
        if totals.first_unreadable is not None:
            self.say(
                "unreadable",
                f"skipped {totals.discarded[Reason.UNREADABLE]} lines that fit no known format. "
                f"If that goes on, set LogFormat or JsonKeys. The first: {totals.first_unreadable}",
            )
        if totals.discarded[Reason.NO_HOST]:
            self.say(
                "no host",
                "the lines name no host, and there are several sites. "
                "Log the host, or pass --site URL.",
            )


class LiveSettings:
    """The last good settings, read again when one of their files changes."""

    def __init__(
        self,
        options: Options,
        warnings: Warnings,
        presence: Presence,
        *,
        to_read_logs: bool = False,
    ) -> None:
        self._presence = presence
        self._options = options
        self._to_read_logs = to_read_logs
        self._warnings = warnings
        self._current: Settings | None = None
        self._stamp: object = None

    def poll(self) -> tuple[Settings, Screen] | None:
        """New settings, if there are any."""
        is_current = self._current and _consumers_stamp(self._current) == self._stamp
        try:
            loaded = None if is_current else self.load()
        except Exception as error:
            self._presence.set_error("settings", describe(error))
            meanwhile = "keeping the last good ones" if self._current else "holding lines in memory"
            self._warnings.say("settings", f"{describe(error)} (Settings not loaded; {meanwhile}.)")
            return None
        self._presence.set_error("settings", None)
        return loaded

    def load(self) -> tuple[Settings, Screen]:
        # Stamped before they are read, so that an edit in between is not missed.
        stamp = _consumers_stamp(self._current or load_settings(self._options))
        settings = load_settings(self._options)
        data = require_data_dir(settings)
        screen = Screen(settings)
        become(settings.user, data, to_read_logs=self._to_read_logs)
        for warning in (*settings.warnings, *screen.ranges.problems):
            self._warnings.say(warning, warning)
        self._current, self._stamp = settings, stamp
        return settings, screen


def settings_files(settings: Settings) -> list[Path]:
    """Every file that the settings came from, or would come from if it existed."""
    config = settings.config_file
    files = [config, *(config.with_name(name) for name in RULE_FILES.values())] if config else []
    named = (getattr(site, name) for site in settings.all_sites for name in RULE_FILES)
    return [*files, *filter(None, named)]


def settings_stamp(settings: Settings | None) -> list[object]:
    return [file_stamp(path) for path in settings_files(settings)] if settings else []


def _consumers_stamp(settings: Settings) -> list[object]:
    return [*settings_stamp(settings), *map(file_stamp, range_files(settings))]


def file_stamp(path: Path) -> object:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def working_bytes(cap_mb: int, baseline_bytes: int) -> int:
    """What the cap leaves for data, after the interpreter, the caches and the blocks in hand."""
    return max(2 * MIB, cap_mb * MIB - baseline_bytes - 4 * MIB)
