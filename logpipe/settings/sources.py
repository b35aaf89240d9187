"""Finds the config file and what overrides it, and lets DataDir remember both."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from logpipe.datadir import DataDir
from logpipe.errors import UsageError, printable
from logpipe.presence import is_held
from logpipe.settings import values
from logpipe.settings.entries import (
    SETTING_NAMES,
    SHARED_FIELDS,
    SITE_FIELDS,
    is_for,
    parse_entry,
)
from logpipe.settings.environment import CONFIG_VARIABLE, read_environment
from logpipe.settings.ini import Entry, Section, read_sections
from logpipe.settings.remembered import Remembered, recall, remember
from logpipe.settings.schema import Settings

SYSTEM_CONFIG = (
    Path(os.environ.get("PROGRAMDATA", "C:/ProgramData") if os.name == "nt" else "/etc")
    / "traffic-sitemap"
    / "config.ini"
)


@dataclass(frozen=True, slots=True)
class Options:
    """What the command line says about settings."""

    config: Path | None = None
    assignments: Sequence[str] = ()
    site: str | None = None
    wwwroot: Path | None = None
    data: Path | None = None
    origin: str | None = None


class Sources(NamedTuple):
    config: Path | None
    overrides: Section  # of the file, by the environment and the command line
    is_recalled: bool = False


def find_sources(options: Options) -> Sources:
    flags = _overrides(options)
    overrides = read_environment(os.environ) | flags
    named = os.environ.get(CONFIG_VARIABLE, "").strip()
    if path := options.config or (Path(named) if named else None):
        return Sources(path, overrides)
    data, wanted = overrides.get("datadir"), overrides.get("siteurl")
    if data and data.text and "wwwroot" not in overrides:
        last = recall(DataDir(parse_entry(data, SHARED_FIELDS["datadir"])))
        is_usable = last and (last.config is None or os.access(last.config, os.R_OK))
        if last and is_usable and (not (wanted and wanted.text) or _url_of(wanted) in last.sites):
            # DataDir's owner can edit what it remembers, so that must not choose root's account.
            no_user = {"user": Entry("User", "", "", Path())}
            return Sources(last.config, last.overrides | no_user | overrides, is_recalled=True)
    return Sources(default_config(flags.get("siteurl")), overrides)


def remember_settings(options: Options, settings: Settings) -> None:
    """Keep in DataDir where these settings came from. A running service's are not replaced."""
    sources = find_sources(options)
    if sources.is_recalled or settings.data_dir is None:
        return
    kept = {
        key: entry
        for key, entry in sources.overrides.items()
        # What was said of one site among several is for that run only, like standard input.
        if not settings.other_sites and key in SETTING_NAMES and entry.text != "-"
    }
    sites = [site.base_url for site in settings.all_sites]
    with suppress(OSError):  # The work itself reports a DataDir that cannot be written.
        (data := DataDir(settings.data_dir)).create()
        if not is_held(data.lock("service")):
            remember(data, Remembered(sites, sources.config, kept))


def _url_of(entry: Entry) -> str:
    return values.with_path(parse_entry(entry, SITE_FIELDS["siteurl"]))


def default_config(wanted: Entry | None) -> Path | None:
    """With --site, one that has that site: its rule files must not be passed over."""
    for path in (Path("config.ini"), SYSTEM_CONFIG):
        if wanted is None and path.exists():
            return path
        if wanted and os.access(path, os.R_OK):
            with suppress(UsageError):
                defaults, sections = read_sections(path)
                if any(is_for(entries, wanted) for entries in (defaults, *sections.values())):
                    return path
    return None


def _overrides(options: Options) -> Section:
    given = []
    for assignment in options.assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {printable(assignment)}: no value. Write --set Name=Value.")
        given.append((name.strip(), text.strip(), "--set"))
    for name, value, flag in (
        ("SiteUrl", options.site, "--site"),
        ("wwwroot", options.wwwroot, "--wwwroot"),
        ("DataDir", options.data, "--data"),
        ("Origin", options.origin, "--origin"),
    ):
        if value is not None:
            given.append((name, str(value), flag))
    return {name.lower(): Entry(name, text, flag, Path()) for name, text, flag in given}
