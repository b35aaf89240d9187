"""Logged sizes of responses. A size is only a hint, so junk in its place costs nothing else."""

from collections.abc import Sequence

# Bounded, since the tally keeps this text for each request until it is drained.
MAX_CHARS = 20
SHAPE = rf"[-0-9]{{1,{MAX_CHARS}}}+"


def expression(junk: str, *, is_kept: bool = True) -> str:
    """Match a size or else `junk`, for which the group is None."""
    return f"(?:({SHAPE})|{junk})" if is_kept else f"(?:{SHAPE}|{junk})"


def as_numbers(texts: Sequence[str], *, at_most: int) -> Sequence[str]:
    """Return each size as digits: "0" for "-", None and all else that is not a count.

    The usual ones stay as they were logged, since to parse and print them again is slow.
    """
    digits = len(str(at_most))
    if all(texts) and "".join(texts).isdecimal() and max(map(len, texts)) < digits:
        return texts
    counts = (text if text and text.isdecimal() else "0" for text in texts)
    return [text if len(text) < digits else str(min(int(text), at_most)) for text in counts]
