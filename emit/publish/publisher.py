"""Replaces a site's sitemaps so that a reader always finds a valid index with all of its parts."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from emit.publish import bundle
from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.formats import stylesheet, xml
from emit.publish.formats.parts import Limits, divide
from emit.publish.formats.sections import REST, Sections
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
    empty_sections: list[str] = field(default_factory=list)


class Publisher:
    def __init__(
        self,
        site: Site,
        sections: Sections,
        folder: SitemapFolder,
        require_room: Callable[[int, Path], None],
    ) -> None:
        self._site = site
        self._sections = sections
        self._folder = folder
        self._require_room = require_room
        room = xml.room(site.max_sitemap_mb, site.extensions, site.stylesheet_name)
        self._limits = Limits(site.max_urls, room)
        self._old_extras = bundle.own_extras(folder)
        self._extras: set[Path] = set()
        self._parts: dict[tuple[PartKind, str], dict[int, Path]] = defaultdict(dict)
        self._drafts: dict[Path, Path] = {}
        self._result = Published(folder.index)

    def stage(self, kind: PartKind, entries: Iterable[Entry], section: str = REST) -> None:
        """Write drafts of the parts for these entries, which are sorted by URL."""
        limits = self._limits
        if kind is PartKind.NEWS:
            limits = replace(limits, entries=min(limits.entries, _MAX_NEWS_ENTRIES))
        for number, lines in divide(entries, self._folder.ranges(kind, section), limits):
            self._stage_part(kind, section, number, lines)

    def _stage_part(
        self, kind: PartKind, section: str, number: int | None, lines: list[bytes]
    ) -> None:
        site = self._site
        if number is None or self._path(kind, section, number).name in self._folder.foreign:
            number = next(self._free_numbers(kind, section))
        self._parts[kind, section][number] = target = self._path(kind, section, number)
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

    def keep(self, kind: PartKind, section: str = REST, but: Container[int | None] = ()) -> None:
        """Keep the published parts of this kind unchanged, except those numbered in `but`."""
        for part in self._folder.series(kind, section).values():
            if part.number not in but:
                self._parts[kind, section][part.number] = part.path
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
        index = self._index(debug, {})
        if self._site.stylesheet:
            self.attach(self._folder.stylesheet, stylesheet.CSS)
        self._draft(self._folder.index, index)
        stand_ins = self._draft_stand_ins()
        stale = [path for path in self._old_extras if path not in self._extras]
        bundle.remove_twins(p for p in self._old_extras if p in self._drafts or p in stale)
        if stand_ins:
            self._switch_to(stand_ins, debug)
            self._drafts[self._folder.index] = self._write_draft(self._folder.index, index)
        self._move(list(self._drafts))
        for path in stand_ins.values():
            with suppress(PermissionError):
                path.unlink()
        kept = set(self._paths(*PartKind))
        for path in (*stale, *(part.path for part in self._folder.ours if part.path not in kept)):
            with suppress(PermissionError):  # The next run tries again.
                path.unlink(missing_ok=True)
                self._result.removed += 1
        self._result.empty_sections = sorted(
            path
            for name, path in self._sections.paths.items()
            if not self._parts[PartKind.PAGES, name]
        )
        return self._result

    def discard_drafts(self) -> None:
        for draft in self._drafts.values():
            draft.unlink(missing_ok=True)

    def _paths(self, *kinds: PartKind) -> list[Path]:
        series = ((kind, section) for kind in kinds for section in self._sections.names)
        return [path for key in series for _, path in sorted(self._parts.get(key, {}).items())]

    def _index(self, debug: str, stand_ins: Mapping[Path, Path]) -> bytes:
        listed = self._paths(PartKind.PAGES, PartKind.DELTA, PartKind.NEWS)
        if len(listed) > _MAX_PARTS:
            raise Failure(f"An index holds {_MAX_PARTS} parts at most. Raise MaxUrlsPerSitemap.")
        return xml.index(
            (self._loc(stand_ins.get(path, path)) for path in listed),
            map(self._loc, self._paths(PartKind.GONE)),
            debug=debug if self._site.help_ssp else None,
            stylesheet=self._site.stylesheet_name,
            sections_digest=self._sections.digest,
        )

    def _draft_stand_ins(self) -> dict[Path, Path]:
        """Copy each changed pages part to a free number, if the sections have changed.

        Pages then move between parts, and replacing those one by one would lose or repeat some.
        """
        if self._sections.digest == self._folder.sections_digest:
            return {}
        stand_ins = {}
        for section in self._sections.names:
            series = PartKind.PAGES, section
            published = (part.path for part in self._folder.series(*series).values())
            changed = [path for path in published if path in self._drafts]
            for path, number in zip(changed, self._free_numbers(*series), strict=False):
                copy = stand_ins[path] = self._path(*series, number)
                self._drafts[copy] = self._write_draft(copy, self._drafts[path].read_bytes())
        return stand_ins

    def _switch_to(self, stand_ins: Mapping[Path, Path], debug: str) -> None:
        """Publish an index that names the stand-ins, so that nobody is sent to the parts."""
        index = self._folder.index
        self._drafts[index].unlink()
        self._drafts[index] = self._write_draft(index, self._index(debug, stand_ins))
        waiting = {index, *stand_ins, *map(bundle.twin_of, stand_ins)}
        self._move([*(target for target in self._drafts if target not in waiting), index])

    def _move(self, targets: Iterable[Path]) -> None:
        for target in targets:
            if target == self._folder.index:
                sync_folder(self._folder.folder)
            move_into_place(self._drafts.pop(target), target)
        sync_folder(self._folder.folder)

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
        self._drafts[target] = self._write_draft(target, data)
        self._result.written += 1

    def _write_draft(self, target: Path, data: bytes) -> Path:
        self._require_room(len(data), self._folder.folder)
        return write_draft(target, [data], mode=WORLD_READABLE)

    def _free_numbers(self, kind: PartKind, section: str) -> Iterator[int]:
        # Don't reuse the number of a part that the published index still lists.
        taken = {*self._folder.series(kind, section), *self._parts[kind, section]}
        return (
            number
            for number in count(1)
            if number not in taken
            and self._path(kind, section, number).name not in self._folder.foreign
        )

    def _path(self, kind: PartKind, section: str, number: int) -> Path:
        return self._folder.part_path(kind, section, number, compress=self._site.compress)

    def _loc(self, path: Path) -> str:
        return f"{self._site.base_url}/{path.name}"


@contextmanager
def publishing(
    site: Site, sections: Sections, folder: SitemapFolder, require_room: Callable[[int, Path], None]
) -> Iterator[Publisher]:
    """Yield a Publisher and clean up its drafts. No published file changes before `commit`."""
    folder.require_own_index()
    bundle.remove_leftover_drafts(folder)
    publisher = Publisher(site, sections, folder, require_room)
    try:
        yield publisher
    finally:
        publisher.discard_drafts()


def _has_content(path: Path, data: bytes) -> bool:
    try:
        return path.lstat().st_size == len(data) and path.read_bytes() == data
    except FileNotFoundError:
        return False
