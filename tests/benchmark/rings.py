"""Rings written frame by frame: reading a log of ten million lines would take minutes."""

import itertools
import random
import time

from logpipe.ring import frames
from logpipe.ring.rows import DAY_SEC, Lane, Packer, row_head
from logpipe.ring.segments import State, new_path
from tests.benchmark.shapes import plain
from tests.benchmark.traffic import HOST

DAYS = 28  # Within the default VisitTimeoutSec.
STATIC_URLS = [f"/handbook/chapter-{number}.html" for number in range(100)]
_STEMS = 100_000
_ROWS_AT_ONCE = 1024
_HITS = (1, 1, 1, 1, 2, 2, 3, 5, 8, 40)


def write_ring(ring, *, urls, seed, ends_at) -> None:
    """One row for each URL and one segment for each day, as daily compaction leaves them."""
    rng = random.Random(seed)
    stems = [path[:-1] for path in itertools.islice(plain(rng), 1, min(urls, _STEMS) + 1)]
    for age in range(DAYS):
        day, numbers = ends_at // DAY_SEC - 1 - age, range(age, urls, DAYS)
        drawn = zip(
            rng.choices(stems, k=len(numbers)),
            numbers,
            rng.choices(_HITS, k=len(numbers)),
            rng.choices(range(day * DAY_SEC, (day + 1) * DAY_SEC), k=len(numbers)),
            strict=True,
        )
        rows = ((f"{stem}-{n}/", hits, at, 0, 0, 0) for stem, n, hits, at in drawn)
        write_segment(ring, day, rows)


def write_segment(ring, day, rows, host=HOST) -> None:
    packer, rows, head = Packer(), iter(rows), row_head(host, 200, "page", "person")
    while chunk := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        packer.add(day, Lane.MAIN, head, chunk)
    ring.mkdir(parents=True, exist_ok=True)
    with new_path(ring, day, Lane.MAIN, State.SEALED).open("wb") as file:
        body = (parcel.frame for parcel in packer.finish())
        file.writelines([frames.segment_header(), *body, frames.END_FRAME])


def write_and_visit_static_pages(folder, text) -> None:
    """The files go in `folder`/pages, and the visits in the ring of `folder`/data."""
    for url in STATIC_URLS:
        file = folder / "pages" / url[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"<title>{url}</title><main>{f'<p>{text} of {url}.</p>' * 200}</main>")
    visit(folder, STATIC_URLS)


def visit(folder, urls) -> None:
    now = int(time.time())
    rows = ((url, 1, now, 0, 0, 0) for url in urls)
    write_segment(folder / "data/ring", now // DAY_SEC, rows)
