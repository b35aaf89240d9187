"""Replaces a site's sitemaps so that a reader always finds a valid index with all of its parts."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from emit.output.publish import bundle
from emit.output.publish.folder import PartKind, SitemapFolder
from emit.output.write import stylesheet, xml
from emit.output.write.parts import Limits, divide
from logpipe.errors import Failure
from logpipe.files import move_into_place, sync_folder, write_draft
from logpipe.settings.schema import Site

WORLD_READABLE = 0o644
_MAX_PARTS = 50_000
_MAX_NEWS_ENTRIES = 1000
Entry = tuple[str, bytes]  # a URL and its XML


@dataclass(slots=True)
class Published:
    index: Path
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    left_alone: list[Path] = field(default_factory=list)  # others' files with an extra's name


class Publisher:
    def __init__(
        self, site: Site, folder: SitemapFolder, require_room: Callable[[int, Path], None]
    ) -> None:
        self._site = site
        self._folder = folder
        self._require_room = require_room
        room = xml.room(site.max_sitemap_mb, site.extensions, site.stylesheet_name)
        self._limits = Limits(site.max_urls, room)
        self._old_extras = bundle.own_extras(folder)
        self._extras: set[Path] = set()
        self._parts: dict[PartKind, dict[int, Path]] = {kind: {} for kind in PartKind}
        self._drafts: dict[Path, Path] = {}
        self._result = Published(folder.index)

    def stage(self, kind: PartKind, entries: Iterable[Entry]) -> None:
        """Write drafts of the parts for these entries, which are sorted by URL."""
        site, limits = self._site, self._limits
        if kind is PartKind.NEWS:
            limits = replace(limits, entries=min(limits.entries, _MAX_NEWS_ENTRIES))
        for number, lines in divide(entries, self._folder.ranges(kind), limits):
            if number is None or self._path(kind, number).name in self._folder.foreign:
                number = self._free_number(kind)
            self._parts[kind][number] = target = self._path(kind, number)
            data = xml.part(
                lines,
                site.extensions,
                debug=site.help_ssp,
                compress=site.compress,
                stylesheet=site.stylesheet_name,
            )
            self._draft(target, data)
            if kind is PartKind.PAGES and site.text_sitemap:
                self.attach(bundle.twin_of(target), bundle.twin_text(target.name, data))

    def keep(self, kind: PartKind, but: Container[int | None] = ()) -> None:
        """Keep the published parts of this kind unchanged, except those numbered in `but`."""
        for part in self._folder.parts(kind):
            if part.number not in but:
                self._parts[kind][part.number] = part.path
                self._result.unchanged += 1
                if kind is PartKind.PAGES and self._site.text_sitemap:
                    self._keep_twin(part.path)

    def attach(self, target: Path, data: bytes) -> None:
        """Write a draft of an extra: a file that the index doesn't list, and can do without."""
        if target in self._old_extras or not os.path.lexists(target):
            self._extras.add(target)
            self._draft(target, data)
        else:
            self._result.left_alone.append(target)

    def commit(self, debug: str) -> Published:
        """Move the drafts into place, the index last, then remove stale files."""
        paths = {kind: [p for _, p in sorted(parts.items())] for kind, parts in self._parts.items()}
        listed = paths[PartKind.PAGES] + paths[PartKind.DELTA] + paths[PartKind.NEWS]
        if len(listed) > _MAX_PARTS:
            raise Failure(f"An index holds {_MAX_PARTS} parts at most. Raise MaxUrlsPerSitemap.")
        index = xml.index(
            map(self._loc, listed),
            map(self._loc, paths[PartKind.GONE]),
            debug=debug if self._site.help_ssp else None,
            stylesheet=self._site.stylesheet_name,
        )
        if self._site.stylesheet:
            self.attach(self._folder.stylesheet, stylesheet.CSS)
        self._draft(self._folder.index, index)
        stale = [path for path in self._old_extras if path not in self._extras]
        bundle.remove_twins(p for p in self._old_extras if p in self._drafts or p in stale)
        for target in list(self._drafts):
            if target == self._folder.index:
                sync_folder(self._folder.folder)
            move_into_place(self._drafts.pop(target), target)
        sync_folder(self._folder.folder)
        kept = {*listed, *paths[PartKind.GONE]}
        for path in (*stale, *(part.path for part in self._folder.ours if part.path not in kept)):
            with suppress(PermissionError):  # The next run tries again.
                path.unlink(missing_ok=True)
                self._result.removed += 1
        return self._result

    def discard_drafts(self) -> None:
        for draft in self._drafts.values():
            draft.unlink(missing_ok=True)

    def _keep_twin(self, part: Path) -> None:
        twin = bundle.twin_of(part)
        if twin in self._old_extras:
            self._extras.add(twin)
            self._result.unchanged += 1
        elif not os.path.lexists(twin):
            self.attach(twin, bundle.twin_text(part.name, part.read_bytes()))

    def _draft(self, target: Path, data: bytes) -> None:
        if _has_content(target, data):
            self._result.unchanged += 1
            return
        self._require_room(len(data), self._folder.folder)
        self._drafts[target] = write_draft(target, [data], mode=WORLD_READABLE)
        self._result.written += 1

    def _free_number(self, kind: PartKind) -> int:
        # Don't reuse the number of a part that the published index still lists.
        taken = {part.number for part in self._folder.parts(kind)} | self._parts[kind].keys()
        return next(
            number
            for number in count(1)
            if number not in taken and self._path(kind, number).name not in self._folder.foreign
        )

    def _path(self, kind: PartKind, number: int) -> Path:
        return self._folder.part_path(kind, number, compress=self._site.compress)

    def _loc(self, path: Path) -> str:
        return f"{self._site.base_url}/{path.name}"


@contextmanager
def publishing(
    site: Site, folder: SitemapFolder, require_room: Callable[[int, Path], None]
) -> Iterator[Publisher]:
    """Yield a Publisher and clean up its drafts. No published file changes before `commit`."""
    folder.require_own_index()
    bundle.remove_leftover_drafts(folder)
    publisher = Publisher(site, folder, require_room)
    try:
        yield publisher
    finally:
        publisher.discard_drafts()


def _has_content(path: Path, data: bytes) -> bool:
    try:
        return path.lstat().st_size == len(data) and path.read_bytes() == data
    except FileNotFoundError:
        return False
