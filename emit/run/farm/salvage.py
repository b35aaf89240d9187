"""Makes a whole segment from some of another's frames. Pure."""

from collections import Counter
from collections.abc import Iterable

from logpipe.ring import frames


def intact_part(content: bytes) -> bytes:
    """Return a damaged segment without the frames that fail their checksums."""
    return _segment(frame for frame in _frames(content) if frame.kind != frames.END)


def unseen_part(content: bytes, others: Iterable[bytes]) -> bytes | None:
    """Return a segment of the rows that no other version of this segment has, if there are any.

    Versions arise when a machine is cloned while it writes a segment, and by `intact_part`.
    """
    seen = Counter[bytes]()
    for other in others:
        seen |= Counter(frame.payload for frame in _frames(other))
    unseen = []
    for frame in _frames(content):
        if seen[frame.payload]:
            seen[frame.payload] -= 1
        elif frame.kind == frames.ROWS:
            unseen.append(frame)
    return _segment(unseen) if unseen else None


def _frames(content: bytes) -> list[frames.Frame]:
    return [item for item in frames.scan(content) if isinstance(item, frames.Frame)]


def _segment(kept: Iterable[frames.Frame]) -> bytes:
    body = (frames.frame(frame.kind, frame.payload) for frame in kept)
    return b"".join([frames.segment_header(), *body, frames.END_FRAME])
