"""The `config` command."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from emit.cli.options import settings_from, with_settings
from emit.cli.terminal import say
from logpipe.settings.ini import Section
from logpipe.settings.load import RULE_FILES, entries_by_site
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sources import Options
from logpipe.settings.values import Selector, without_password

# The settings whose default follows from another setting.
_DERIVED = {"origin": "default, from SiteUrl", "wwwhost": "default, from SourceFolder or wwwroot"}


@with_settings
def config(options: Options) -> None:
    """Show every setting and where it was set, and check for mistakes.

    Rule files such as disallow.txt are checked too. Exits with 2 if something
    is wrong.
    """
    from emit.run.health.settings import check_sites

    settings, entries = settings_from(options), entries_by_site(options)
    sections: list[tuple[str, Settings | Site, Section]] = [("DEFAULT", settings, entries[0])]
    sections += [(site.key, site, own) for site, own in zip(settings.sites, entries, strict=True)]
    for name, values, given in sections:
        say(f"[{name}]")
        for line in _lines(values, given):
            say(line)
        say()
    check_sites(settings)
    say("# The settings and rule files are valid.")


def _lines(values: Settings | Site, given: Section) -> Iterator[str]:
    for setting in filter(lambda one: one.metadata, fields(values)):
        name, value = setting.metadata["name"], getattr(values, setting.name)
        text, source = _as_text(value), "default"
        if (entry := given.get(name.lower())) and entry.text:
            source = entry.place
            # Paths are shown whole, since a relative one depends on where it was written.
            text = text if isinstance(value, Path) else entry.text
        elif value and setting.name in RULE_FILES:
            source = "found beside config.ini"
        elif value:
            source = _DERIVED.get(setting.name, source)
        yield f"{f'{name}={without_password(text)}':<50} # {source}"


def _as_text(value: object) -> str:
    if value is None or value == ():
        return ""
    if isinstance(value, Selector):
        return value.text
    return str(int(value) if isinstance(value, bool) else value)
