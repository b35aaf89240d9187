"""`recheck`: fetches some pages now, whether they are due or not, and publishes what is found."""

import time
from collections.abc import Collection
from dataclasses import replace

from emit.core.workspace import side_workspace
from emit.job import Run
from emit.run.generation import generate
from emit.run.refresh import refresh
from emit.run.upload import upload
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from logpipe.errors import Failure, UsageError
from logpipe.settings.schema import Site


def recheck(run: Run, site: Site, urls: Collection[str]) -> set[str]:
    """Return those of the URLs that were fetched. They are spelled as in the catalog."""
    if not (site.origin or site.wwwhost):
        raise UsageError(f"{site.base_url} has neither Origin nor wwwhost, so no page can be read.")
    catalog, started = read_catalog(run.data.catalog(site.key)), time.time()
    now = (catalog.last.generated_at or None) if run.now == "latest" else run.now
    run = replace(run, now=now, rechecks=frozenset(urls))
    if refresh(run, site).needs_generation:
        (result,) = generate(run, [site]).sites
        if result.problem:
            raise Failure(result.problem)
    upload(run, site)
    since = run.now if isinstance(run.now, int) else int(started)
    with side_workspace(run.settings) as work:
        inspected = read_inspections(work, read_catalog(catalog.folder))
        fresh = work.stream(f"SELECT url FROM {inspected} WHERE checked_at >= {since}")
        return {url for (url,) in fresh if url in run.rechecks}
