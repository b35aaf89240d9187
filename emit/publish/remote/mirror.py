"""Copies a site's published files to a remote folder, and from there into a wwwroot.

A manifest beside them gives each one's SHA-256, in publishing order:

    {"version": 1, "files": {"sitemap-pages-0001.xml.gz": "9f86...", ...}, "notes": {}}

A null stands for a file that is being changed: readers wait, and the next push does it again.
"""

import hashlib
import json
import posixpath
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from emit.publish import bundle
from emit.publish.folder import SitemapFolder
from emit.publish.publisher import WORLD_READABLE
from emit.publish.remote.backend import draft_name
from emit.publish.remote.folder import Remote, RemoteError
from logpipe.errors import Failure, printable
from logpipe.files import move_into_place, sync_folder, write_draft

VERSION = 1


@dataclass(frozen=True, slots=True)
class Pulled:
    written: int
    removed: int
    notes: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class _Manifest:
    files: Mapping[str, str | None] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)

    def encode(self) -> bytes:
        fields = {"version": VERSION, "files": dict(self.files), "notes": dict(self.notes)}
        return json.dumps(fields, indent=1).encode()


class _Damaged(RemoteError):
    pass


def push(
    files: Sequence[Path],
    remote: Remote,
    folder: str,
    manifest_name: str,
    notes: Mapping[str, Any] = {},
) -> int:
    """Upload changed files and remove stale ones. Return how many were written.

    `files` are in publishing order, the index last.
    """
    if not files:
        return 0
    manifest = posixpath.join(folder, manifest_name)
    try:
        old = _read_manifest(remote, manifest) or _Manifest()
    except _Damaged:
        if remote.public:  # It may be someone else's file.
            raise
        old = _Manifest()
    if remote.public and any(old.notes.get(key) not in (None, notes[key]) for key in notes):
        raise RemoteError(
            f"{remote.place(manifest)}: is another site's. Give each site its own UploadUrl or "
            "SitemapName; if the site has a new host name, remove this file."
        )
    present = set(remote.names(folder))
    hashes = {path.name: file_hash(path) for path in files}
    changed = [p for p in files if old.files.get(p.name) != hashes[p.name] or p.name not in present]
    stale = [name for name in old.files if name not in hashes]
    to_remove = [name for name in stale if bundle.is_published_name(name, files[-1].stem)]
    if remote.public:  # Others write there too, without updating the manifest.
        index = files[-1]
        if index not in changed and _differs(remote, folder, index):
            changed.append(index)
        for path in changed:
            if _is_foreign(remote, folder, path.name):
                raise RemoteError(_not_ours(remote.place(posixpath.join(folder, path.name))))
        to_remove += _unlisted_sitemaps(present.difference(hashes, stale), index.stem)
        to_remove = [name for name in to_remove if not _is_foreign(remote, folder, name)]
        stale += [name for name in to_remove if name not in stale]
    if changed or stale:
        changing = dict.fromkeys([*(path.name for path in changed), *stale])
        remote.write(manifest, _Manifest({**old.files, **changing}, old.notes).encode())
    elif _Manifest(hashes, notes).encode() == old.encode():
        return 0
    for name in filter(bundle.is_text_copy, to_remove):  # Before their parts: see bundle.py.
        remote.remove(posixpath.join(folder, name))
    outdated = present.intersection(path.name for path in changed)
    for path in changed:
        if (text_copy := bundle.text_copy_name(path.name)) in outdated:
            remote.remove(posixpath.join(folder, text_copy))
        data = path.read_bytes()
        hashes[path.name] = _hash(data)
        remote.write(posixpath.join(folder, path.name), data)
    for name in to_remove:
        remote.remove(posixpath.join(folder, name))
        if old.files.get(name) is None:
            remote.remove(posixpath.join(folder, draft_name(name)))
    remote.write(manifest, _Manifest(hashes, notes).encode())
    return len(changed)


def pull(
    remote: Remote,
    folder: str,
    manifest_name: str,
    target: SitemapFolder,
    require_room: Callable[[int, Path], None],
) -> Pulled | None:
    """Copy changed files into `target`. If the remote set is incomplete, only return None."""
    place = posixpath.join(folder, manifest_name)
    manifest = _read_manifest(remote, place)
    if manifest is None or None in manifest.files.values():
        return None
    _require_sitemap_names(list(manifest.files), target, remote.place(place))
    target.require_own_index()
    target.folder.mkdir(parents=True, exist_ok=True)
    bundle.remove_leftover_drafts(target)
    drafts: dict[Path, Path] = {}
    extras = bundle.own_extras(target)
    stale = [p for p in (*extras, *(p.path for p in target.ours)) if p.name not in manifest.files]

    def read_new_version(name: str) -> bytes | None:
        path = target.folder / name
        return bundle.read_file(drafts.get(path, path)) if name in manifest.files else None

    try:
        for name, digest in manifest.files.items():
            path, source = target.folder / name, posixpath.join(folder, name)
            if path.is_file() and file_hash(path) == digest:
                continue
            _require_replaceable(path)
            data = remote.read(source)
            if data is None or _hash(data) != digest:
                return None
            if not bundle.is_ours(name, data, read_new_version):
                raise RemoteError(_not_ours(remote.place(source)))
            require_room(len(data), target.folder)
            drafts[path] = write_draft(path, [data], mode=WORLD_READABLE)
        bundle.remove_text_copies([*drafts, *stale])
        for path, draft in drafts.items():
            if path == target.index:
                sync_folder(target.folder)
            move_into_place(draft, path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    if drafts:
        sync_folder(target.folder)
    removed = 0
    for path in stale:
        with suppress(PermissionError):  # The next round tries again.
            path.unlink(missing_ok=True)
            removed += 1
    return Pulled(len(drafts), removed, manifest.notes)


def _read_manifest(remote: Remote, name: str) -> _Manifest | None:
    data = remote.read(name)
    if data is None:
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(data):
            case {"version": int(version)} if version > VERSION:
                raise RemoteError(
                    f"{remote.place(name)}: written by a newer traffic-sitemap. Upgrade this one."
                )
            case {"version": int(), "files": dict(files), **rest}:
                if isinstance(notes := rest.get("notes") or {}, dict):
                    return _Manifest(files, notes)
    raise _Damaged(f"{remote.place(name)}: not a list of sitemaps. Remove it; it is written anew.")


def _require_sitemap_names(names: list[str], target: SitemapFolder, place: str) -> None:
    unexpected = [name for name in names if not bundle.is_published_name(name, target.name)]
    if unexpected or names[-1:] != [target.index.name]:
        what = (
            f"names {printable(unexpected[-1], 100)}" if unexpected else "does not end in an index"
        )
        raise RemoteError(
            f"{place}: {what}, so nothing was copied. "
            "Give every machine the same SitemapName and the same version of traffic-sitemap."
        )


def _differs(remote: Remote, folder: str, path: Path) -> bool:
    return remote.read(posixpath.join(folder, path.name)) != path.read_bytes()


def _unlisted_sitemaps(names: set[str], sitemap_name: str) -> list[str]:
    """Pick the sitemap files that a lost manifest may have listed. An IndexNow key must stay."""
    named = (name for name in names if name.startswith((f"{sitemap_name}-", f"{sitemap_name}.")))
    # Another site here may be called NAME-pages, and its parts then look like our sections'.
    manifests = (name for name in names if name.endswith("-manifest.json"))
    others = tuple(
        name.removesuffix("manifest.json")
        for name in manifests
        if name.startswith(f"{sitemap_name}-pages-")
    )
    own = (name for name in named if not name.startswith(others))
    return sorted(name for name in own if bundle.is_published_name(name, sitemap_name))


def _is_foreign(remote: Remote, folder: str, name: str) -> bool:
    def read(name: str) -> bytes | None:
        return remote.read(posixpath.join(folder, name))

    data = read(name)
    return data is not None and not bundle.is_ours(name, data, read)


def _require_replaceable(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not bundle.is_own_file(path)):
        raise Failure(_not_ours(str(path)))


def _not_ours(place: str) -> str:
    return (
        f"{place}: was not written by this program, so it is left alone. "
        "Move it away, or set SitemapName."
    )


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_hash(path: Path) -> str:
    status = path.stat()
    return _cached_hash(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16384)
def _cached_hash(path: Path, _identity: tuple[int, int, int]) -> str:
    return _hash(path.read_bytes())
