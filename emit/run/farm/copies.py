"""Copies a site's sitemaps from the merger to the store, and from there to each node's wwwroot."""

from dataclasses import replace

from emit.core.workspace import Workspace
from emit.inspect.robots import Robots, read_robots
from emit.job import Run
from emit.publish.bundle import published_files
from emit.publish.remote import mirror
from emit.publish.remote.folder import Remote
from emit.publish.site import name_in_robots, sitemap_folder
from emit.run.farm.store import MANIFEST, Store, sitemaps_of
from emit.store.opening import read_catalog
from logpipe.settings.schema import Site

_MAY_BE_GENERATED, _NAMES_INDEX = "robots_may_be_generated", "robots_names_index"


def push_site(run: Run, store: Store, site: Site, now: int) -> bool:
    """Copy the site's sitemaps to the store. Return False if there are none to copy yet."""
    catalog, folder = read_catalog(run.data.catalog(site.key)), sitemap_folder(run.data, site)
    files = published_files(folder, catalog.manifest.indexnow_key)
    # Until it has generated, a new merger has only a copy, which may be older than the store's.
    if not (files and catalog.last.generated_at):
        return False
    robots = read_robots(site, catalog.robots.served)
    # If a robots.txt file exists, perhaps ours, the origin serves it and no script generates one.
    generated = robots.may_be_generated and not (folder.folder / "robots.txt").exists()
    is_named = any(_index_url(site) in text for text in robots.texts.values())
    named = is_named and (generated or not site.owns_robots)
    notes = {_MAY_BE_GENERATED: generated, _NAMES_INDEX: named}
    store.set_aside_damaged_manifest(site.key, now)
    mirror.push(files, store.remote, sitemaps_of(site.key), MANIFEST, notes)
    return True


def pull_site(run: Run, work: Workspace, remote: Remote, site: Site) -> mirror.Pulled | None:
    folder = sitemap_folder(run.data, site)
    pulled = mirror.pull(remote, sitemaps_of(site.key), MANIFEST, folder, work.require_room)
    if pulled and site.write_to_robots:
        # The merger may have no copy of the site, and so not see its scripts.
        own = read_robots(replace(site, origin=None), None)
        generated = own.may_be_generated or pulled.notes.get(_MAY_BE_GENERATED) is not False
        texts = {"the merger": _index_url(site)} if pulled.notes.get(_NAMES_INDEX) else {}
        name_in_robots(site, folder, Robots(texts, True, generated), run.progress)
    return pulled


def _index_url(site: Site) -> str:
    return f"{site.base_url}/{site.sitemap_name}.xml"
