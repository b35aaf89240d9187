"""The memory cap, on pages as large as are read, in the shapes that cost the most."""

import os
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, product, repeat
from pathlib import Path
from string import ascii_lowercase

from tests.benchmark.logs import Log
from tests.benchmark.measure import Case, run_for_cpu, run_with_workers
from tests.benchmark.release import by_release
from tests.benchmark.suites.checks import check_inspected
from tests.benchmark.targets import max_mb, max_ratio
from tests.benchmark.traffic import SITE
from tests.support.apache import Apache
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.logs import DAY, line, write_log

_FULL_BYTES, _FULL_LINES = 5 * 2**20 - 1000, 300_000


def _names():
    return map("".join, product(ascii_lowercase, repeat=5))


# For each: its start, a function that gives its endless parts, and its end.
SHAPES = {
    "table": (
        "<table>",
        lambda: (f"<tr><td>{n}</td><td>part</td><td>{n % 97}.50</td></tr>\n" for n in count()),
        "</table>",
    ),
    "links": ("<p>", lambda: (f"<a href=/{name}>{name}</a> " for name in _names()), ""),
    "empty": ("<p>", lambda: repeat("<b></b>"), ""),
    "breaks": ("<p>", lambda: repeat("x<br>"), ""),
    "paragraphs": ("", lambda: repeat("<p>x"), ""),
    "attributes": ("", lambda: repeat(f"<p {' '.join(ascii_lowercase)}>"), ""),
    "classes": ("", lambda: (f"<p class={name}>x 1" for name in _names()), ""),
    "text": ("<p>\N{GRINNING FACE}", lambda: repeat("ab "), ""),
    "numbers": ("<p>", lambda: repeat("1 a "), ""),
    "json": ("<script type=application/ld+json>[", lambda: repeat("{},"), "{}]</script>"),
    "unclosed": ("<p>" + "".join(f"<b id={n}>" for n in range(400)), lambda: repeat("<p>x"), ""),
}


def body_of(shape, size) -> str:
    start, parts, end = SHAPES[shape]
    kept, room = [start], size - len(start) - len(end)
    for part in parts():
        if (room := room - len(part)) < 0:
            break
        kept.append(part)
    return "".join([*kept, end])


def write_pages(folder, shapes, *, size, ends_at) -> Log:
    """One page for each of `shapes`, a week old, in a folder of their own."""
    name = f"{len(shapes)}-{shapes[0]}"
    (folder / name).mkdir()
    bodies = {shape: body_of(shape, size) for shape in set(shapes)}
    targets = [f"/{name}/{title}.html" for title, _ in zip(_names(), shapes, strict=False)]
    for target, shape in zip(targets, shapes, strict=True):
        file, title = folder / target[1:], Path(target).stem
        start = f"<!doctype html><title>{title}</title><h1>{title}</h1><p>{f'{title} ' * 50}</p>"
        file.write_text(start + bodies[shape], encoding="utf-8")
        os.utime(file, (ends_at - 7 * DAY,) * 2)
    log = write_log(folder.parent / f"{name}.log", (line(one, at=ends_at) for one in targets))
    return Log(log, len(shapes), len(shapes))


@contextmanager
def heavy_pages(logs):
    """A first read of 5 MiB pages. The memory is that of the emitter and its workers together."""
    size = _FULL_BYTES * min(logs.lines, _FULL_LINES) // _FULL_LINES
    with Apache() as apache:
        pages = apache.add_host("pages")
        tables, mixed = (
            write_pages(pages, shapes, size=size, ends_at=logs.ends_at)
            for shapes in (["table"] * 12, [*SHAPES])
        )
        apache.start()
        files = ["--set", f"wwwhost={pages}"]
        origin = ["--origin", apache.url(), "--set", "InspectionsPerSecond=0"]

        def looking(name, log, options, cap_mb):
            build = [TRAFFIC_SITEMAP, "build", log.path, "--site", SITE, "--wwwroot", "www"]
            command = [*build, *options, "--set", f"MergeCacheMemoryMB={cap_mb}"]
            how = {"once": True, "rated": False, "measure": run_with_workers}
            return Case(name, log, command, check_inspected, targets=(max_mb(cap_mb),), **how)

        from_files = looking("twelve tables, from files", tables, files, 512)
        timed = replace(from_files, once=False, measure=run_for_cpu)
        yield [
            by_release(logs, timed),
            replace(timed, name="twelve tables, CPU", targets=(max_ratio(0.2),)),
            from_files,
            looking("twelve tables, from Apache", tables, origin, 512),
            looking("every shape, from Apache, in 256 MB", mixed, origin, 256),
        ]
