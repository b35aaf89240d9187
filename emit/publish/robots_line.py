"""Keeps one `Sitemap:` line of ours in robots.txt, and every other byte as it is."""

import os
import re
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from emit.publish.publisher import WORLD_READABLE
from logpipe.files import move_into_place, replace_file, write_draft


def with_sitemap_line(content: bytes, index_url: str, hosts: Sequence[str]) -> bytes:
    """Add or update our line: the one that names our index at the root of one of `hosts`."""
    url = index_url.encode()
    ours = re.compile(
        rb"((?:\xef\xbb\xbf)?\s*sitemap\s*:\s*)https?://\[?(?:%b)\]?(?::[0-9]+)?/%b(?![^\s#])"
        % ("|".join(map(re.escape, hosts)).encode(), re.escape(url.split(b"/")[-1])),
        re.IGNORECASE,
    )
    kept, found = [], False
    for line in content.splitlines(keepends=True):
        if not (match := ours.match(line)):
            kept.append(line)
        elif not found:
            kept.append(match[1] + url + line[match.end() :])
            found = True
    if not found:
        newline = b"\r\n" if b"\r\n" in content else b"\n"
        lacks_newline = content.removeprefix(b"\xef\xbb\xbf")[-1:] not in (b"", b"\n", b"\r")
        kept.append(newline * lacks_newline + b"Sitemap: " + url + newline)
    return b"".join(kept)


def write_sitemap_line(
    path: Path, index_url: str, hosts: Sequence[str], *, is_generated: bool
) -> str | None:
    """Put our line into robots.txt. Return advice if it has to be added by hand."""
    advice = f"Add this line to it yourself: Sitemap: {index_url}"
    try:
        if not path.exists() and not path.is_symlink():
            if is_generated:
                return f"A program may generate robots.txt, and a file would hide that. {advice}"
            replace_file(path, [with_sitemap_line(b"", index_url, hosts)], mode=WORLD_READABLE)
            return None
        before = path.read_bytes() if path.is_file() else b""
        after = with_sitemap_line(before, index_url, hosts)
        if after == before:
            return None
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            return f"{path}: is a link, and nothing is written through one. {advice}"
        if after.startswith(before):
            _append(path, after[len(before) :])
        else:
            _rewrite(path, after, status)
    except OSError as error:
        return f"{path}: {error.strerror}. {advice}"
    return None


def remove_sitemap_line(path: Path, index_url: str) -> None:
    if path.is_symlink() or not path.is_file():
        return
    lines = path.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if line.strip() != b"Sitemap: " + index_url.encode()]
    if not kept and lines:
        path.unlink()
    elif kept != lines:
        _rewrite(path, b"".join(kept), path.lstat())


def _append(path: Path, data: bytes) -> None:
    """Append in place, which keeps the owner and any ACL without needing root."""

    def no_follow(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0))

    with open(path, "ab", opener=no_follow) as file:
        file.write(data)


def _rewrite(path: Path, data: bytes, status: os.stat_result) -> None:
    draft = write_draft(path, [data], mode=stat.S_IMODE(status.st_mode))
    try:
        if sys.platform != "win32":
            os.chown(draft, status.st_uid, status.st_gid, follow_symlinks=False)
        move_into_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)
