"""Finds edited static pages by looking at them all, for what inotify can't see."""

from collections.abc import Iterable, Iterator
from itertools import islice

from emit.core.workspace import Workspace
from emit.inspect.static import StaticFiles
from emit.job import Run, locked_workspace
from emit.store.catalog import Catalog
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from logpipe.settings.schema import Site

_MAX_REMEMBERED = 100_000  # of all sites together
Stamps = list[tuple[str, str]]  # each URL, with the stamp that its file had when it was read


def remember_stamps(work: Workspace, site: Site, catalog: Catalog) -> Stamps | None:
    """Return what spares the next sweeps a workspace, or None if it is too much to keep."""
    most = _MAX_REMEMBERED // len(work.settings.sites)
    stamps = list(islice(_stored_stamps(work, catalog), most + 1)) if site.wwwhost else []
    return stamps if len(stamps) <= most else None


def edited_urls(run: Run, site: Site, remembered: Stamps | None = None) -> list[str]:
    if site.wwwhost is None:
        return []
    files = StaticFiles(site.wwwhost, base_path=site.base_path)

    def edited(known: Iterable[tuple[str, str]]) -> list[str]:
        stamps = ((url, before, files.stamp(url)) for url, before in known)
        # Only an origin can say what has become of a page whose file is gone.
        return [url for url, before, stamp in stamps if stamp != before and (stamp or site.origin)]

    if remembered is not None:
        return edited(remembered)
    with locked_workspace(run) as work:
        return edited(_stored_stamps(work, read_catalog(run.data.catalog(site.key))))


def _stored_stamps(work: Workspace, catalog: Catalog) -> Iterator[tuple[str, str]]:
    inspected, urls = read_inspections(work, catalog), catalog.current_rows(work)
    return work.stream(f"""SELECT url, file_stamp FROM {inspected} JOIN {urls} USING (url)
        WHERE file_stamp IS NOT NULL AND reason IS NOT DISTINCT FROM finding""")
