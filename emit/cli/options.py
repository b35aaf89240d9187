"""The options that the commands share, and how --help shows them."""

import functools
import inspect
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option
from typer.core import TyperArgument, TyperCommand, TyperGroup

from emit.cli.terminal import complain
from logpipe.datadir import DataDir
from logpipe.errors import Failure, UsageError, printable
from logpipe.formats import times
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.remembered import recall
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sources import Options


def _option(kind: object, flag: str, metavar: str, text: str) -> object:
    return Annotated[kind, Option(flag, metavar=metavar, help=text, rich_help_panel="Settings")]


_SETTING_OPTIONS = {
    "config": _option(Path | None, "--config", "FILE", "Read the settings from this config.ini."),
    "assignments": _option(
        list[str] | None, "--set", "NAME=VALUE", "Change a setting for this run. May be repeated."
    ),
    "site": _option(
        str | None,
        "--site",
        "URL",
        "Your site's public URL (SiteUrl). If config.ini has several sites, this picks one.",
    ),
    "wwwroot": _option(
        Path | None,
        "--wwwroot",
        "DIR",
        "The folder to write the sitemaps to, usually the site's document root.",
    ),
    "data": _option(
        Path | None, "--data", "DIR", "The private folder for visit counts and reports (DataDir)."
    ),
    "origin": _option(
        str | None,
        "--origin",
        "URL|none",
        "The address of your web server, from which pages are fetched to check them "
        "(Origin). Write none to fetch nothing.",
    ),
}
NowOption = Annotated[
    str | None,
    Option(
        "--now",
        metavar="TIME|latest",
        help=(
            "Act as if it were this time, such as 2025-03-10T12:00:00Z. For an old log, write "
            "latest to use the time of its last visit."
        ),
    ),
]
Quiet = Annotated[
    bool, Option("--quiet", "-q", help=("Print only problems. Useful in a cron job."))
]


class PlainCommand(TyperCommand):
    """A command whose help has the usual placeholders, such as [LOG]..., and no Python types."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_types(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = ["[OPTIONS]"]
        for param in self.params:
            if isinstance(param, TyperArgument):
                name = param.metavar if param.required else f"[{param.metavar}]"
                pieces.append(f"{name}{'' if param.nargs == 1 else '...'}")
        return pieces


class PlainGroup(TyperGroup):
    """A group of commands whose help shows nothing beside a flag."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_types(super().get_params(ctx))


def _hide_types(params: list[Any]) -> list[Any]:
    # Typer has no setting for this. Its older releases never call the method.
    for param in params:
        if isinstance(param, TyperArgument) or param.is_flag:
            param.display_type_rich = lambda ctx: None
    return params


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add the settings' options to a command, and pass them as its first argument."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in _SETTING_OPTIONS}
        command(Options(**{name: value for name, value in chosen.items() if value}), **given)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _SETTING_OPTIONS.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return wrapper


def settings_from(options: Options, *, expects_visits: bool = False) -> Settings:
    """Load the settings, and print their warnings.

    A site whose only source is a folder gets no default origin, so that it needs no network.
    """
    settings = load_settings(options)
    for warning in settings.warnings:
        complain(f"Warning: {warning}")
    folders = [site for site in settings.sites if _has_only_a_folder(site)]
    if not folders or expects_visits or _has_visits(settings):
        return settings
    return without_default_origin(settings, folders)


def without_default_origin(settings: Settings, sites: Collection[Site]) -> Settings:
    changed = (
        replace(site, origin=None) if site in sites and not site.is_origin_given else site
        for site in settings.sites
    )
    return replace(settings, sites=tuple(changed))


def _has_only_a_folder(site: Site) -> bool:
    return bool(site.source_folder) and not (site.url_list or site.imports or site.solr_query)


def _has_visits(settings: Settings) -> bool:
    """Whether the ring has visits, or will get them from a farm's other nodes."""
    ring = DataDir(settings.data_dir).ring if settings.data_dir else None
    return bool(settings.store or (ring and os.access(ring, os.R_OK) and any(ring.iterdir())))


def existing_data_dir(settings: Settings) -> DataDir:
    data = require_data_dir(settings)
    if not data.root.is_dir():
        raise Failure(
            f"DataDir {data.root} does not exist yet, so no visits are stored. Check the path, or "
            "read a log with `traffic-sitemap ingest LOG`."
        )
    if not os.access(data.root, os.R_OK | os.X_OK):
        raise Failure(f"DataDir {data.root} is closed to this user. Run this with sudo.")
    last, site = recall(data), settings.sites[0]
    is_new = not (settings.config_file or site.wwwroot or data.catalog(site.key).exists())
    if last and is_new and site.base_url not in last.sites:
        known = printable(", ".join(last.sites))
        raise UsageError(f"DataDir {data.root} has no site {site.base_url}. It has {known}.")
    return data


def parse_now(text: str | None) -> int | Literal["latest"] | None:
    if text is None:
        return None
    if text.lower() == "latest":
        return "latest"
    try:
        return times.iso(text)
    except ValueError:
        raise UsageError(
            f"--now is '{printable(text, 80)}', not a time. Write 2025-03-10T12:00:00Z, or latest."
        ) from None
