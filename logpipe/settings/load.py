"""config.ini, the environment and command-line options to checked Settings."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from logpipe.datadir import DataDir
from logpipe.errors import UsageError, printable
from logpipe.settings import values
from logpipe.settings.entries import (
    SETTING_NAMES,
    SHARED_FIELDS,
    SITE_FIELDS,
    Fields,
    is_for,
    parse_entry,
)
from logpipe.settings.ini import Entry, Section, read_sections
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sections import section_paths
from logpipe.settings.sources import Options, Sources, default_config, find_sources

RULE_FILES = {
    "normalization_file": "normalization.txt",
    "disallow_file": "disallow.txt",
    "include_file": "include.txt",
    "priority_file": "priority.txt",
}


class NoSite(UsageError):
    """Neither a config file nor an option names a site."""


def _read_entries(sources: Sources) -> tuple[dict[str, Section], list[str], list[str]]:
    """Return each section's entries, the sections that --site leaves, and the warnings."""
    overrides = sources.overrides
    defaults, sections = read_sections(sources.config) if sources.config else ({}, {})
    warnings = [
        _unknown_name(entry)
        for section in (defaults, *sections.values(), overrides)
        for key, entry in section.items()
        if key not in SETTING_NAMES
    ]
    merged = {name: defaults | own for name, own in sections.items()} or {"": defaults}
    chosen = _chosen_sections(merged, overrides.get("siteurl"))
    overrides = {key: one for key, one in overrides.items() if one.text or key != "siteurl"}
    for name in chosen:
        merged[name] = merged[name] | overrides
    return merged, chosen, warnings


def entries_by_site(options: Options) -> list[Section]:
    """Return the entries behind each of the sites that `load_settings` returns."""
    merged, chosen, _ = _read_entries(find_sources(options))
    return [merged[name] for name in chosen]


def load_settings(options: Options) -> Settings:
    path = (sources := find_sources(options)).config
    merged, chosen, warnings = _read_entries(sources)
    try:
        sites = {name: _site(name, entries, path) for name, entries in merged.items()}
    except UsageError as error:
        raise type(error)(" ".join([str(error), *warnings])) from None
    settings = Settings(
        sites=tuple(sites[name] for name in chosen),
        other_sites=tuple(site for name, site in sites.items() if name not in chosen),
        config_file=path,
        warnings=tuple(warnings),
        **_shared_values([merged[name] for name in chosen]),
    )
    _check_overlaps(settings)
    return settings


def require_data_dir(settings: Settings) -> DataDir:
    if settings.data_dir:
        return DataDir(settings.data_dir)
    if settings.config_file is None and (passed_over := default_config(None)):
        raise UsageError(
            f"{passed_over} has no site {settings.sites[0].base_url}, or is closed to this user. "
            "Correct --site, or pass --data DIR."
        )
    raise UsageError("DataDir is not set. Set it in config.ini, or pass --data DIR.")


def _unknown_name(entry: Entry) -> str:
    from difflib import get_close_matches

    (nearest,) = get_close_matches(entry.name.lower(), SETTING_NAMES, n=1, cutoff=0)
    return (
        f"{entry.place}: {printable(entry.name, 80)} is not a setting, and is ignored. "
        f"The nearest is {SETTING_NAMES[nearest]}."
    )


def _chosen_sections(sections: dict[str, Section], wanted: Entry | None) -> list[str]:
    """With several sites, --site picks one."""
    if wanted is None or not wanted.text or len(sections) == 1:
        return list(sections)
    for name, entries in sections.items():
        if is_for(entries, wanted):
            return [name]
    raise UsageError(f"{wanted.place}: no section has the SiteUrl {wanted.text}. Add one.")


def _values(entries: Section, known: Fields) -> dict[str, Any]:
    """An empty value means the default."""
    return {
        known[key].name: parse_entry(entry, known[key])
        for key, entry in entries.items()
        if key in known and entry.text
    }


def _site(section: str, entries: Section, config: Path | None) -> Site:
    given = _values(entries, SITE_FIELDS)
    if "url" not in given:
        if config is None:
            raise NoSite("No site is given. Pass --site URL, or --config FILE.")
        where = f"[{printable(section)}] has" if section else "it has"
        raise UsageError(f"{config}: {where} no SiteUrl. Add SiteUrl=https://www.example.com.")
    for name, file_name in RULE_FILES.items():
        if config and (beside := config.absolute().with_name(file_name)).exists():
            given.setdefault(name, beside)
    for key, partner in (("solrquery", "SolrTemplate"), ("solrtemplate", "SolrQuery")):
        if SITE_FIELDS[key].name in given and SITE_FIELDS[partner.lower()].name not in given:
            raise UsageError(f"{entries[key].place}: {SETTING_NAMES[key]} needs {partner}. Set it.")
    given.setdefault("wwwhost", given.get("source_folder") or given.get("wwwroot"))
    given["is_origin_given"] = "origin" in given
    given.setdefault("origin", values.default_origin(given["url"]))
    site = Site(**given)
    try:
        return replace(site, sections=section_paths(site.sections, site))
    except ValueError as error:
        raise UsageError(f"{entries['sections'].place}: Sections {error}.") from None


def _shared_values(sections: list[Section]) -> dict[str, Any]:
    first, *others = (_values(entries, SHARED_FIELDS) for entries in sections)
    for key, setting in SHARED_FIELDS.items():
        if any(other.get(setting.name) != first.get(setting.name) for other in others):
            place = next(entries[key].place for entries in reversed(sections) if key in entries)
            raise UsageError(
                f"{place}: {SETTING_NAMES[key]} differs between sites, but all of them share it. "
                "Set it once, in [DEFAULT]."
            )
    return first


def _claimed_hosts(site: Site) -> set[tuple[str, int | None]]:
    return {values.split_host(site.key), *site.aliases}


def _check_overlaps(settings: Settings) -> None:
    for site in settings.all_sites:
        data, wwwroot = settings.data_dir, site.wwwroot
        if data and wwwroot and data.resolve().is_relative_to(wwwroot.resolve()):
            raise UsageError(
                f"DataDir {data} is inside wwwroot {wwwroot}, where anyone could download it. "
                "Choose a folder outside."
            )
    for one, other in combinations(settings.all_sites, 2):
        both = f"{settings.config_file}: {one.base_url} and {other.base_url} both"
        if one.key == other.key and one.base_path != other.base_path:
            raise UsageError(
                f"{both} use the host {one.key}, and a DataDir holds one site for each host. "
                "Give each its own config.ini and DataDir; they may read the same log."
            )
        if shared := _claimed_hosts(one) & _claimed_hosts(other):
            raise UsageError(f"{both} claim the host {shared.pop()[0]}. Give it to one site.")
        if one.wwwroot and (one.wwwroot, one.sitemap_name) == (other.wwwroot, other.sitemap_name):
            raise UsageError(f"{both} write to {one.wwwroot}. Give one another SitemapName.")
