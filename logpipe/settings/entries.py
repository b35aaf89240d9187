"""Finds the setting that an entry names, and parses its value."""

import os
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from logpipe.errors import UsageError, printable
from logpipe.settings import values
from logpipe.settings.ini import Entry, Section
from logpipe.settings.schema import Settings, Site

Fields = dict[str, Field[Any]]
SITE_FIELDS: Fields = {f.metadata["name"].lower(): f for f in fields(Site) if f.metadata}
SHARED_FIELDS: Fields = {f.metadata["name"].lower(): f for f in fields(Settings) if f.metadata}
SETTING_NAMES = {key: f.metadata["name"] for key, f in (SITE_FIELDS | SHARED_FIELDS).items()}


def parse_entry(entry: Entry, setting: Field[Any]) -> Any:
    try:
        value = setting.metadata["parse"](entry.text)
    except values.HoldsSecret as error:
        raise UsageError(f"{entry.place}: {setting.metadata['name']} {error}.") from None
    except ValueError as error:
        name, text = setting.metadata["name"], printable(values.without_password(entry.text), 200)
        raise UsageError(f"{entry.place}: {name} is '{text}', {error}.") from None
    if isinstance(value, values.Selector):
        return values.Selector(value.text, entry.place)
    if isinstance(value, tuple):
        return tuple(_anchored(item, entry.base) for item in value)
    return _anchored(value, entry.base)


def _anchored(value: object, base: Path) -> object:
    if isinstance(value, Path):
        return base.absolute() / os.path.expanduser(value)  # noqa: PTH111 - never raises
    return value


def is_section_of(entries: Section, site: Site) -> bool:
    return is_for(entries, Entry("SiteUrl", f"{site.base_url}/", "", Path()))


def is_for(entries: Section, wanted: Entry) -> bool:
    own, setting = entries.get("siteurl"), SITE_FIELDS["siteurl"]
    if not own:
        return False
    one, other = parse_entry(own, setting), parse_entry(wanted, setting)
    return (one.authority, values.path_of(one)) == (other.authority, values.path_of(other))
