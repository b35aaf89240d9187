"""Finds out which sites have new rows in the ring. It reads each byte once, without DuckDB."""

import re
import zlib
from collections.abc import Sequence

from emit.traffic.visits import Offsets
from logpipe.files import MIB
from logpipe.ring import frames
from logpipe.ring.reader import read_frames, replaced_ids
from logpipe.ring.rows import WRITE
from logpipe.ring.segments import Segment, State
from logpipe.settings.hosts import Hosts
from logpipe.settings.schema import Settings, Site

_FIRST_COLUMNS = ("site", "status", "kind")
# Any other row with status 0 only counts discarded lines, such as our own fetches.
_SITE_OF_TRAFFIC = re.compile(rf"\n([^\t\n]*)\t(?:[1-9]|0\t{WRITE}\t)")
# Past this in one go, it is quicker to let every site's refresh look for itself.
_MAX_READ_BYTES = 8 * MIB


class Arrivals:
    """Tracks which sites have unprocessed rows. At first, and if unsure, it assumes that all do."""

    def __init__(self, settings: Settings) -> None:
        self._hosts = Hosts(settings)
        self._offsets: Offsets = {}
        self._finished: set[str] = set()  # sealed, and read to the end
        self._passed: dict[str, Offsets] = {site.key: {} for site in settings.sites}
        self._quiet: set[str] = set()

    def has_news(self, site: Site) -> bool:
        return site.key not in self._quiet

    def passed(self, site: Site) -> Offsets:
        """Return the offset in each segment before which the site has no unprocessed row."""
        return self._passed[site.key] if self.has_news(site) else self._offsets

    def taken(self, site: Site) -> None:
        """Note that a job has processed all of the site's rows that `read` has seen."""
        self._quiet.add(site.key)

    def read(self, segments: Sequence[Segment]) -> None:
        offsets: Offsets = {}
        names: set[str] | None = set()  # None stands for every site
        left_bytes = _MAX_READ_BYTES if self._quiet else 0
        for segment in segments:
            start = self._start_of(segment)
            offsets[segment.id] = segment.size if segment.state is State.SEALED else start
            if start >= segment.size:
                continue
            if (left_bytes := left_bytes - (segment.size - start)) < 0:
                names = None
            if names is None and segment.state is State.SEALED:
                continue
            # A refresh warns of damage.
            for frame in read_frames(segment, lambda _: None, start=start):
                offsets[segment.id] = max(offsets[segment.id], frame.end)
                names = _with_names_in(frame.payload, names)
            if not segment.path.exists():  # It may have been compacted before it was read.
                names = None
        sites = filter(None, map(self._hosts.named, names or ()))
        for key in self._quiet & (self._quiet if names is None else {site.key for site in sites}):
            self._quiet.remove(key)
            self._passed[key] = dict(self._offsets)
        self._offsets = offsets
        self._finished = {segment.id for segment in segments if segment.state is State.SEALED}

    def _start_of(self, segment: Segment) -> int:
        """Return the offset to read from. Skip a compacted segment whose inputs were all read."""
        if segment.id not in self._offsets:
            replaced = replaced_ids(segment)
            if not (replaced and self._finished.issuperset(replaced)):
                return 0
            for passed in self._passed.values():
                if all(passed.get(id_) == self._offsets[id_] for id_ in replaced):
                    passed[segment.id] = segment.size
            self._offsets[segment.id] = segment.size
        return self._offsets[segment.id]


def _with_names_in(payload: bytes, names: set[str] | None) -> set[str] | None:
    if names is None or frames.split_payload(payload)[0][:3] != _FIRST_COLUMNS:
        return None
    try:
        return names.union(_SITE_OF_TRAFFIC.findall(frames.decompress(payload)))
    except (zlib.error, UnicodeDecodeError):
        return None
