"""What the settings make of this machine."""

from logpipe.errors import UsageError
from logpipe.settings.schema import Settings


def in_farm(settings: Settings) -> bool:
    """A temporary DataDir can't remember what it shipped."""
    return bool(settings.store and settings.data_dir)


def only_ships(settings: Settings) -> bool:
    return in_farm(settings) and not settings.merger


def require_decisions(settings: Settings) -> None:
    if only_ships(settings):
        raise UsageError(
            "This machine only ships its visits, and decides nothing. Ask the one with Merger=1."
        )
