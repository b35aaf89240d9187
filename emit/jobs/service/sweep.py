"""Finds edited static pages by looking at them all, for what inotify can't see."""

from emit.core.catalog import Catalog
from emit.core.run import Run, locked_workspace
from emit.pages.static import StaticFiles
from emit.pages.store import read_inspected
from logpipe.settings.schema import Site


def edited_urls(run: Run, site: Site) -> list[str]:
    if site.wwwhost is None:
        return []
    files = StaticFiles(site.wwwhost, base_path=site.base_path)
    catalog = Catalog(run.data.catalog(site.key))
    with locked_workspace(run) as work:
        inspected, urls = read_inspected(work, catalog), catalog.current_rows(work)
        known = work.stream(f"""SELECT url, file_stamp FROM {inspected} JOIN {urls} USING (url)
            WHERE file_stamp IS NOT NULL AND reason IS NOT DISTINCT FROM finding""")
        stamps = ((url, before, files.stamp(url)) for url, before in known)
        # Only an origin can say what has become of a page whose file is gone.
        return [url for url, before, stamp in stamps if stamp != before and (stamp or site.origin)]
