"""Lists the sources that a site's settings turn on, each with the function that reads it."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from emit.core.source_kinds import SourceKind
from emit.job import SiteRun
from emit.sources.folder import read_folder
from emit.sources.listing import read_list
from emit.sources.named import Source, shown

if TYPE_CHECKING:
    from emit.inspect.origin import Origin


def sources_of(job: SiteRun, origin: "Origin | None") -> Iterator[Source]:
    site = job.site
    if folder := site.source_folder:
        yield Source(SourceKind.FOLDER, str(folder), partial(read_folder, folder, site.base_path))
    if listing := site.url_list:
        yield Source(SourceKind.LIST, str(listing), partial(read_list, listing))
    # These readers take long to import.
    access = (site, origin, job.work.folder)
    for place in dict.fromkeys(site.imports):
        from emit.sources.imports import read_import

        yield Source(SourceKind.SITEMAP, shown(place), partial(read_import, place, *access))
    if (query := site.solr_query) and (template := site.solr_template):
        from emit.sources.solr import read_solr

        yield Source(SourceKind.SOLR, shown(query), partial(read_solr, query, template, *access))
