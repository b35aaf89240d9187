"""The benchmark's logs and rings: written on first use, and reused while their recipe holds."""

import contextlib
import hashlib
import json
import shutil
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.benchmark import cdn_lines, rings, shapes, traffic


@dataclass(frozen=True)
class Log:
    path: Path
    lines: int
    pages: int  # How many URLs a right sitemap of this log lists.


class Logs:
    """At 2,000,000 `lines`: a site of 200,000 pages, and one and ten million distinct URLs."""

    def __init__(self, folder, *, lines, seed, ends_at=None, release="HEAD"):
        self.folder = folder
        self.lines = lines
        self.seed = seed
        self.release = release  # The commit that some suites compare with.
        # Last midnight: the consumer goes by the real clock, and would expire a fixed date.
        self.ends_at = ends_at or int(time.time()) // 86400 * 86400

    def busy(self, shape, *spellings, share=1, hosts=1) -> list[Log]:
        """The same mixed traffic in each format. It has a `share` of the usual number of lines."""
        lines = max(100, int(self.lines * share))
        formats = {f"busy-{shape}-{lines}-{hosts}-{one.__name__}.log": one for one in spellings}
        size = {"lines": lines, "pages": lines // 10, "shape": shape, "hosts": hosts}
        return self._provide(formats, traffic.zipf_traffic, **size)

    def distinct(self, shape) -> Log:
        lines = max(50, self.lines // 2)
        formats = {f"distinct-{shape}-{lines}.log": traffic.combined_line}
        return self._provide(formats, traffic.distinct_traffic, lines=lines, shape=shape)[0]

    @cached_property
    def ring(self) -> Log:
        return self._provide_ring("ring", self.lines // 2)

    @cached_property
    def large_ring(self) -> Log:
        return self._provide_ring("large-ring", self.lines * 5)

    def _provide_ring(self, name, urls) -> Log:
        path = self.folder / name

        def write(**arguments):
            shutil.rmtree(path, ignore_errors=True)
            rings.write_ring(path, **arguments)
            return urls

        return Log(path, urls, self._keep([path], write, [shapes, traffic, rings], urls=urls))

    def _provide(self, formats, generate, **size) -> list[Log]:
        """One traffic, in a file for each format."""
        files = {self.folder / name: spell for name, spell in formats.items()}

        def write(**arguments):
            return write_logs(files, generate(**arguments))

        pages = self._keep(list(files), write, [cdn_lines, shapes, traffic], **size)
        return [Log(path, size["lines"], pages) for path in files]

    def _keep(self, paths, write, modules, **size) -> int:
        """The number of pages, from `write` if need be. A note, written last, marks them whole."""
        arguments = size | {"seed": self.seed, "ends_at": self.ends_at}
        code = b"".join(Path(module.__file__).read_bytes() for module in modules)
        recipe = arguments | {"generator": hashlib.sha256(code).hexdigest()}
        note_path = paths[0].with_suffix(".json")
        note = json.loads(note_path.read_text()) if note_path.exists() else {}
        if note.get("recipe") != recipe or not all(path.exists() for path in paths):
            print(f"Writing {', '.join(map(str, paths))}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            note_path.unlink(missing_ok=True)
            note = {"recipe": recipe, "pages": write(**arguments)}
            note_path.write_text(json.dumps(note))
        return note["pages"]


def write_logs(files, requests) -> int:
    """Spell each request into every file; return the number of pages visited."""
    pages = set()
    with contextlib.ExitStack() as stack:
        outputs = [
            (stack.enter_context(path.open("w", encoding="ascii", newline="")), spell)
            for path, spell in files.items()
        ]
        for output, spell in outputs:
            output.write(getattr(spell, "header", ""))
        for request in requests:
            pages.add(request.page and (request.host, request.page))
            for output, spell in outputs:
                output.write(spell(request))
    return len(pages - {None})
