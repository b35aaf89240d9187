"""Puts a report on disk. It takes no lock: each file is replaced whole."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from emit.core.alert import Alert
from emit.core.catalog import catalog_to_read
from emit.core.run import Run
from emit.core.workspace import Relation, Workspace
from emit.output.report import queries
from emit.output.report.history import Entry, read_history
from emit.output.report.links import dot
from emit.output.report.links.survey import map_site
from emit.output.results import SiteResult
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir, make_subfolder
from logpipe.errors import Failure, NoRoom, UsageError
from logpipe.files import DRAFT_SUFFIX, move_into_place, replace_file, write_draft
from logpipe.ring.room import low_disk, spare_bytes
from logpipe.settings.schema import Settings, Site

PAGE_NAME, CSV_NAME, DOT_NAME = "report.html", "urls.csv", "links.dot"
# Past this many URLs, a generation writes no CSV, and one written on demand is not sorted.
SMALL_SITE_URLS = 100_000
# A younger draft may be another process's work in progress.
_ABANDONED_SEC = 3600


def report_folder(data: DataDir, site: Site) -> Path:
    return data.root / "reports" / data.catalog(site.key).name


def write_report(
    run: Run,
    work: Workspace,
    overview: Overview,
    site: Site,
    folder: Path,
    alerts: Sequence[Alert],
    *,
    now: int,
    always_csv: bool = False,
) -> None:
    from emit.output.report.render import render  # Jinja2 is slow to import.

    run.progress.stage(f"Reporting on {site.key}")
    _prepare(folder, run.settings)
    catalog = catalog_to_read(work, run.data.catalog(site.key))
    urls = catalog.latest_rows(work)
    # Opening the files again for each query would be most of a small report's cost.
    if work.count(urls) <= queries.TABLE_ROWS:
        urls = work.table("urls", f"FROM {urls}")
    result = SiteResult(site, now, overview.newest_visit(site))
    result.count(work, urls)
    is_small = result.listed + result.left_out.total() <= SMALL_SITE_URLS
    history: list[Entry] = []
    try:
        history = read_history(catalog)
    except Failure as error:
        run.progress.warn(f"The report shows no history. {error}")

    csv_name = dot_name = None
    if is_small or always_csv:
        with _if_room(run, CSV_NAME):
            _require_room(folder, queries.csv_bytes(work, urls, site), run.settings)
            _write_csv(work, urls, site, folder / CSV_NAME, in_order=is_small)
            csv_name = CSV_NAME
    links = map_site(work, catalog, site, urls) if site.keeps_links else None
    if links:
        with _if_room(run, DOT_NAME):
            drawn = dot.choose(work, links)
            _require_room(folder, drawn.size, run.settings)
            replace_file(folder / DOT_NAME, map(str.encode, dot.lines(work, site, links, drawn)))
            dot_name = DOT_NAME
    lines = overview.lines()
    page = render(
        work,
        catalog,
        urls,
        links,
        result,
        lines,
        history,
        alerts,
        csv_name=csv_name,
        dot_name=dot_name,
    ).encode()
    _require_room(folder, len(page), run.settings)
    replace_file(folder / PAGE_NAME, [page])
    for name in {CSV_NAME, DOT_NAME}.difference([csv_name, dot_name]):
        (folder / name).unlink(missing_ok=True)  # An older one would contradict the page.


@contextmanager
def _if_room(run: Run, name: str) -> Iterator[None]:
    try:
        yield
    except NoRoom as error:  # The page is small, and may still fit.
        run.progress.warn(f"The report has no {name}. {error}")


def _prepare(folder: Path, settings: Settings) -> None:
    _refuse_served(folder, settings)
    make_subfolder(folder.parent)
    make_subfolder(folder)
    for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SEC:
                draft.unlink()


def _refuse_served(folder: Path, settings: Settings) -> None:
    for site in settings.all_sites:
        for name, served in (("wwwroot", site.wwwroot), ("wwwhost", site.wwwhost)):
            if served and folder.resolve().is_relative_to(served.resolve()):
                raise UsageError(
                    f"{folder} is inside {name} {served}, where anyone could download the report, "
                    "which names unpublished URLs. Choose a folder outside."
                )


def _require_room(folder: Path, size: int, settings: Settings) -> None:
    if spare_bytes(folder, settings) < size:
        raise low_disk(folder, settings)


def _write_csv(
    work: Workspace, urls: Relation, site: Site, target: Path, *, in_order: bool
) -> None:
    draft = write_draft(target, [])
    try:
        queries.copy_csv(work, urls, site, draft, in_order=in_order)
        draft.chmod(0o600)
        move_into_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)
