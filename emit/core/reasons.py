"""Questions about a stored reason. The reasons themselves are declared in logpipe/reasons.py."""

from emit.core.sql import literal
from logpipe.reasons import NEEDS_AN_ANSWER, Reason, Trait


def remedy(reason: str) -> str:
    try:
        return Reason(reason).remedy
    except ValueError:  # Stored by a later release.
        return NEEDS_AN_ANSWER


def reasons_with(trait: Trait) -> str:
    """Return an SQL list of the reasons that have this trait."""
    return f"({', '.join(literal(reason) for reason in Reason if trait in reason.traits)})"
