"""Puts back, from the catalog, what a deploy has removed from wwwroot or rolled back."""

from emit.core.columns import LISTED
from emit.inspect.rules import rules_in_force
from emit.job import SiteRun
from emit.publish.manifest import disturbed_files
from emit.publish.notify.announce import published_key
from emit.publish.site import (
    keep_in_robots,
    publish,
    sitemap_folder,
    sitemap_path,
    unpublish,
)
from emit.run.restored import may_be_restored
from emit.store.inspections import read_inspections


def repair_wwwroot(job: SiteRun) -> None:
    """This decides nothing and fetches nothing, so it works whatever else is wrong."""
    run, work, site, catalog = job.run, job.work, job.site, job.catalog
    if catalog.manifest.is_closed:  # A rollback may have brought old sitemaps back.
        unpublish(job, sitemap_folder(run.data, site))
    if not (disturbed := disturbed_files(catalog, site, sitemap_path(run.data, site))):
        return
    if may_be_restored(job):  # The catalog may list pages that have since been withdrawn.
        return
    urls = catalog.current_rows(work)
    if work.count(urls, LISTED):
        folder, in_force = sitemap_folder(run.data, site), rules_in_force(site, catalog)
        publish(job, in_force.rules, urls, read_inspections(work, catalog), folder)
        keep_in_robots(job, folder, in_force.robots)
        published_key(run, site, catalog)
        names = ", ".join(path.name for path in disturbed[:5])
        run.progress.warn(
            f"{folder.folder}: put back what was removed or replaced ({names}). "
            "Change your deployment so that it leaves these files alone."
        )
