"""Suites of the site model: what it stores for a page, and its memory on a large site."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb

from emit.store.catalog import DATABASE, Table
from emit.store.opening import read_catalog
from tests.benchmark.measure import BenchmarkError, Case, run_with_workers
from tests.benchmark.pages import write_site
from tests.benchmark.suites.checks import check_inspected, expect, write_config
from tests.benchmark.targets import EMITTER_MEMORY, max_figure
from tests.benchmark.traffic import HOST, SITE
from tests.support import sitemaps
from tests.support.commands import TRAFFIC_SITEMAP

EDITS = 100
MODEL_BYTES, CATALOG_BYTES = "model bytes/page", "catalog bytes/page"
_SMALL = (max_figure(MODEL_BYTES, 1000), max_figure(CATALOG_BYTES, 1000))
# Inside <main>, where no landmark sets it apart from the page's own text.
_NOTICE = '<main><div class="notice"><p>We are closed for the holidays.</p></div>'


def stored_sizes(log, folder) -> dict[str, float]:
    """The fingerprints as text with the site model, and the files that inspection keeps."""
    catalog = read_catalog(folder / "data/catalog" / HOST)
    with duckdb.connect() as db:
        table = db.read_parquet(str(catalog.file(Table.INSPECTIONS)))
        ((fingerprints, size),) = table.aggregate("count(outline), sum(strlen(outline))").fetchall()
    expect("fingerprints stored", fingerprints, log.pages)
    files = (catalog.file(Table.INSPECTIONS), catalog.folder / DATABASE)
    return {
        MODEL_BYTES: (size + len(catalog.json("model"))) / log.pages,
        CATALOG_BYTES: sum(file.stat().st_size for file in files) / log.pages,
    }


def change_site(pages) -> list[str]:
    """Put a notice on every page and a new sentence in a few. Return those few, sorted."""
    files = sorted(pages.rglob("*.html"))
    edited = set(files[:: max(10, len(files) // EDITS)][:EDITS])
    for number, file in enumerate(files):
        text = file.read_text("utf-8").replace("<main>", _NOTICE, 1)
        if file in edited:
            word = "".join(chr(ord("a") + int(digit)) for digit in str(number))
            text = text.replace("</h2>\n<p>", f"</h2>\n<p>Read {word} first. ", 1)
        # In place: some file systems flush a file that is truncated and written again.
        with file.open("r+", encoding="utf-8") as out:
            out.write(text)
    return sorted(f"/{file.relative_to(pages).as_posix()}" for file in edited)


def check_moved(before, after, edited) -> None:
    moved = {loc.removeprefix(SITE) for loc in before if after.get(loc) != before[loc]}
    missed, false = set(edited) - moved, moved - set(edited)
    if missed or false:
        raise BenchmarkError(f"{len(missed):,} edits missed, {len(false):,} lastmods moved falsely")


def lastmods(folder) -> dict[str, str | None]:
    return {loc: entry["lastmod"] for loc, entry in sitemaps.entries(folder / "www").items()}


def two_inspections(name, folder, logs, **shape) -> list[Case]:
    """The second goes on from what the first has stored, so neither can be repeated."""
    pages, config = folder / "pages", folder / "config.ini"
    log = write_site(pages, seed=logs.seed, ends_at=logs.ends_at, **shape)
    write_config(folder, wwwhost="pages", MaxInspectionSec=3600)
    before, edited = {}, []

    def change(_folder):
        before.update(lastmods(folder))
        edited.extend(change_site(pages))

    def check_second(_log, _folder):
        check_moved(before, lastmods(folder), edited)
        expect("pages in the delta", len(sitemaps.paths(folder / "www", "delta")), len(edited))
        stamps = (file.stat().st_mtime_ns for file in pages.rglob("*.html"))
        with duckdb.connect() as db:
            table = db.read_parquet(
                str(read_catalog(folder / "data/catalog" / HOST).file(Table.INSPECTIONS))
            )
            read = table.select("split_part(file_stamp, ':', 1)::BIGINT").fetchall()
        if sorted(stamp for (stamp,) in read) != sorted(stamps):
            raise BenchmarkError("some of the changed files were not read again")

    def case(which, words, check, prepare=None):
        return Case(
            f"{name}, {which}",
            log,
            [TRAFFIC_SITEMAP, *words, "--config", config],
            check,
            prepare,
            once=True,
            measure=run_with_workers,
            figures=lambda *_: stored_sizes(log, folder),
            targets=(EMITTER_MEMORY, *_SMALL),
        )

    return [
        case("first", ["build", log.path], lambda _, run: check_inspected(log, run, folder)),
        case("changed", ["emit"], check_second, change),
    ]


@contextmanager
def model(logs):
    """A blog's pages are inspected, all get a notice, 100 are edited, and all are read again."""
    with tempfile.TemporaryDirectory(prefix="benchmark-site-") as folder:
        yield two_inspections("blog", Path(folder), logs, pages=logs.lines // 20)


@contextmanager
def slots(logs):
    """The same for the model's worst case: pages with 300 slots, each with a text of its own."""
    with tempfile.TemporaryDirectory(prefix="benchmark-site-") as folder:
        pages = max(10, logs.lines // 400)  # Fewer could not outvote an edit.
        yield two_inspections("300 slots", Path(folder), logs, pages=pages, slots=300)
