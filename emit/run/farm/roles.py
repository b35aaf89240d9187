"""Tells from the settings whether this machine is a node, the merger, or in no farm."""

from logpipe.errors import UsageError
from logpipe.settings.schema import Settings


def in_farm(settings: Settings) -> bool:
    """Whether a store is in use. That needs a lasting DataDir, to remember what was shipped."""
    return bool(settings.store and settings.data_dir)


def only_ships(settings: Settings) -> bool:
    return in_farm(settings) and not settings.merger


def require_decisions(settings: Settings) -> None:
    """Refuse a command that needs the catalog, which only the merger keeps."""
    if only_ships(settings):
        raise UsageError(
            "This machine only sends its visits to the merger, which makes the sitemaps. Run "
            "this command on the machine with Merger=1."
        )
