"""Writes a report's files. It takes no lock, since each file is replaced atomically."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from emit.core.problem import Problem
from emit.core.workspace import Workspace
from emit.job import Run
from emit.report.build import Report
from emit.report.export import exports, write_csv
from emit.report.links import dot
from emit.report.lists import file_for
from emit.report.urls import CSV_NAME
from logpipe.datadir import DataDir, make_subfolder
from logpipe.errors import NoRoom, UsageError
from logpipe.files import DRAFT_SUFFIX, replace_file
from logpipe.ring.room import low_disk, spare_bytes
from logpipe.settings.schema import Settings, Site

PAGE_NAME, DOT_NAME = "report.html", "links.dot"
# For the CSV files of a generation, which are rewritten every day whether anyone reads them or not.
_ROUTINE_BYTES = 150_000_000
# A younger draft may be another process's work in progress.
_ABANDONED_SEC = 3600
_VERDICT = re.compile(
    rb'<section id="verdict"(?: data-tasks="(?P<tasks>\d+)")?.*?</section>', re.DOTALL
)
_TIMES = re.compile(rb"<time>.*?</time>")


def report_folder(data: DataDir, site: Site) -> Path:
    return data.root / "reports" / data.catalog(site.key).name


def write_report(
    run: Run,
    work: Workspace,
    report: Report,
    folder: Path,
    alerts: Sequence[Problem],
    *,
    is_requested: bool = False,
) -> None:
    """Unless someone has asked for it, leave out the CSV files that pass _ROUTINE_BYTES."""
    from emit.report.render import render  # Jinja2 is slow to import.

    _prepare(folder, run.settings)
    written = set(
        _write_lists(run, work, report, folder, math.inf if is_requested else _ROUTINE_BYTES)
    )
    if links := report.links:
        with _if_room(run, DOT_NAME):
            drawn = dot.choose(work, links)
            _require_room(folder, drawn.size, run.settings)
            lines = dot.lines(work, report.result.site, links, drawn)
            replace_file(folder / DOT_NAME, map(str.encode, lines))
            written.add(DOT_NAME)
    dot_name = DOT_NAME if DOT_NAME in written else None
    page = render(work, report, alerts, dot_name=dot_name, clock=int(time.time())).encode()
    _require_room(folder, len(page), run.settings)
    replace_file(folder / PAGE_NAME, [page])
    for path in (folder / CSV_NAME, folder / DOT_NAME, *folder.glob(file_for("*"))):
        if path.name not in written:
            path.unlink(missing_ok=True)  # An older one would contradict the page.


def replace_verdict(folder: Path, alerts: Sequence[Problem], now: int) -> None:
    """Replace the alerts at the top of an existing report, and leave the rest as it is."""
    from emit.report.render import render_verdict

    page = (folder / PAGE_NAME).read_bytes()
    if not (old := _VERDICT.search(page)):
        return
    verdict = render_verdict(alerts, int(old["tasks"] or 0), now).encode()
    # Some alerts date from the moment of asking, which is no reason to write.
    if _TIMES.sub(b"", old[0]) != _TIMES.sub(b"", verdict):
        replace_file(folder / PAGE_NAME, [page[: old.start()], verdict, page[old.end() :]])


@contextmanager
def updating_verdict_on_error(folder: Path, alerts: Sequence[Problem], now: int) -> Iterator[None]:
    """If writing the report fails, still put the current alerts into the old one."""
    try:
        yield
    except Exception:
        with suppress(OSError):
            replace_verdict(folder, alerts, now)
        raise


def _write_lists(
    run: Run, work: Workspace, report: Report, folder: Path, bytes_left: float
) -> Iterator[str]:
    for sheet in report.sheets:
        lists = [report.lists[one.id] for one in sheet.checked]
        if sheet.file != CSV_NAME and not any(one.total for one in lists):
            continue
        with _if_room(run, "files for single lists"):
            for export in exports(work, report.result.site, sheet, lists):
                if export.size > bytes_left:
                    continue
                bytes_left -= export.size
                with _if_room(run, export.name):
                    _require_room(folder, export.size, run.settings)
                    write_csv(work, sheet, export, folder / export.name)
                    for one in export.lists:
                        one.file = export.name
                    yield export.name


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
