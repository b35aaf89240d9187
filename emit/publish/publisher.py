"""Replaces a site's sitemaps so that the index leads to every page at every moment.

Files can only be replaced one at a time. That is safe while each page stays in its part. If pages
may move between parts, an interim index first points to temporary copies of the changed parts.
Those parts are then replaced while no index names them, and the final index points back to them.
"""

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
    """Collects drafts of a site's sitemap files, and moves them into place on `commit`."""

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
        self._drafts: dict[Path, Path] = {}  # by the file that each will replace
        self._interim_drafts: dict[Path, Path] = {}  # the temporary copies, then their index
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
            self.attach(bundle.text_copy_of(target), bundle.text_copy_content(target.name, data))

    def keep(self, kind: PartKind, section: str = REST, but: Container[int | None] = ()) -> None:
        """Keep the published parts of this kind unchanged, except those numbered in `but`."""
        for part in self._folder.series(kind, section).values():
            if part.number not in but:
                self._parts[kind, section][part.number] = part.path
                self._result.unchanged += 1
                if kind is PartKind.PAGES and self._site.text_sitemap:
                    self._keep_text_copy(part.path)

    def attach(self, target: Path, data: bytes) -> None:
        """Write a draft of an extra: a file that the index doesn't list, such as the feed."""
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
        if copies := self._draft_temporary_copies():
            self._draft_interim_index(self._index(debug, copies), final=index)
        stale = [path for path in self._old_extras if path not in self._extras]
        bundle.remove_text_copies(p for p in self._old_extras if p in self._drafts or p in stale)
        if copies:
            waiting = {self._folder.index, *copies, *map(bundle.text_copy_of, copies)}
            self._move(self._drafts, but=waiting)
            self._move(self._interim_drafts)
        self._move(self._drafts)
        for path in copies.values():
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
        for draft in (*self._drafts.values(), *self._interim_drafts.values()):
            draft.unlink(missing_ok=True)

    def _paths(self, *kinds: PartKind) -> list[Path]:
        series = ((kind, section) for kind in kinds for section in self._sections.names)
        return [path for key in series for _, path in sorted(self._parts.get(key, {}).items())]

    def _index(self, debug: str, copies: Mapping[Path, Path]) -> bytes:
        listed = self._paths(PartKind.PAGES, PartKind.DELTA, PartKind.NEWS)
        if len(listed) > _MAX_PARTS:
            raise Failure(f"An index holds {_MAX_PARTS} parts at most. Raise MaxUrlsPerSitemap.")
        return xml.index(
            (self._loc(copies.get(path, path)) for path in listed),
            (self._loc(copies.get(path, path)) for path in self._paths(PartKind.GONE)),
            debug=debug if self._site.help_ssp else None,
            stylesheet=self._site.stylesheet_name,
            sections_digest=self._sections.digest,
        )

    def _draft_temporary_copies(self) -> dict[Path, Path]:
        """Copy to a free number each changed part that pages may move into or out of.

        Return the name of each part's copy.
        """
        copies = {}
        for (kind, section), parts in self._parts.items():
            published = [part.path for part in self._folder.series(kind, section).values()]
            # A page stays in the part that owns its range, unless one of these has happened.
            has_new_part = not set(parts.values()).issubset(published)
            if has_new_part or self._sections.digest != self._folder.sections_digest:
                changed = [path for path in published if path in self._drafts]
                for path, number in zip(changed, self._free_numbers(kind, section), strict=False):
                    copy = copies[path] = self._path(kind, section, number)
                    data = self._drafts[path].read_bytes()
                    self._interim_drafts[copy] = self._write_draft(copy, data)
        return copies

    def _draft_interim_index(self, interim: bytes, *, final: bytes) -> None:
        index = self._folder.index
        self._interim_drafts[index] = self._write_draft(index, interim)
        if index not in self._drafts:  # It is as published, but now has to be put back.
            self._drafts[index] = self._write_draft(index, final)

    def _move(self, drafts: dict[Path, Path], but: Container[Path] = ()) -> None:
        for target in [target for target in drafts if target not in but]:
            if target == self._folder.index:
                sync_folder(self._folder.folder)
            move_into_place(drafts.pop(target), target)
        sync_folder(self._folder.folder)

    def _keep_text_copy(self, part: Path) -> None:
        text_copy = bundle.text_copy_of(part)
        if text_copy in self._old_extras:
            self._extras.add(text_copy)
            self._result.unchanged += 1
        elif not os.path.lexists(text_copy):
            self.attach(text_copy, bundle.text_copy_content(part.name, part.read_bytes()))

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
