"""Questions about a stored reason. The reasons themselves are declared in logpipe/reasons.py."""

from emit.core.sql import literal
from logpipe.reasons import Reason, Trait


def reasons_with(trait: Trait) -> str:
    """Return an SQL list of the reasons that have this trait."""
    return f"({', '.join(literal(reason) for reason in Reason if trait in reason.traits)})"
