"""Publishes a site's decisions as sitemaps."""

from collections.abc import Iterable, Iterator
from itertools import chain

from emit.core.columns import LISTED, in_delta
from emit.core.progress import Progress
from emit.core.run import SiteRun
from emit.core.slices import between, by_slice
from emit.core.workspace import Relation, Workspace
from emit.decide.extras import in_news
from emit.output.publish.extended import extended_entries
from emit.output.publish.folder import PartKind, SitemapFolder
from emit.output.publish.publisher import Entry, Published, publishing
from emit.output.publish.robots_line import write_sitemap_line
from emit.output.write import atom, xml
from emit.pages.robots import Robots
from logpipe.datadir import DataDir
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site


def sitemap_folder(data: DataDir, site: Site) -> SitemapFolder:
    folder = site.wwwroot if site.publish and site.wwwroot else data.unpublished(site.key)
    return SitemapFolder(folder, site.sitemap_name)


def publish(
    job: SiteRun,
    rules: SiteRules,
    urls: Relation,
    inspected: Relation,
    folder: SitemapFolder,
    *,
    only_parts_with: Iterable[str] | None = None,
    with_404s: bool = True,
) -> Published:
    """Write the sitemaps of `urls`, but no pages part that owns none of `only_parts_with`."""
    work, site, delta = job.work, job.site, in_delta(job.site, job.now)

    def pages(where: str) -> Iterator[Entry]:
        if wanted := [name for name in site.extensions if name != "news"]:
            return extended_entries(work, rules, urls, inspected, where, wanted)
        return _entries(work, site, urls, where)

    folder.folder.mkdir(parents=True, exist_ok=True)
    with publishing(site, folder, work.require_room) as publisher:
        if only_parts_with is None:
            publisher.stage(PartKind.PAGES, pages(LISTED))
        else:
            owners = set(map(folder.ranges(PartKind.PAGES).around, only_parts_with))
            publisher.keep(PartKind.PAGES, but={number for number, _, _ in owners})
            ranges = sorted((start, end) for _, start, end in owners)
            entries = (pages(f"{LISTED} AND {between(*bounds)}") for bounds in ranges)
            publisher.stage(PartKind.PAGES, chain.from_iterable(entries))
        publisher.stage(PartKind.DELTA, pages(delta))
        if "news" in site.extensions:
            fresh = f"{LISTED} AND {in_news(inspected, job.now)}"
            articles = extended_entries(work, rules, urls, inspected, fresh, ["news"])
            publisher.stage(PartKind.NEWS, articles)
        if site.atom_feed:
            newest = work.rows(atom.entries_sql(f"FROM {urls} WHERE {delta}"))
            publisher.attach(folder.feed, atom.feed(site.url, folder.feed.name, newest))
        if with_404s:
            publisher.stage(PartKind.GONE, _entries(work, site, urls, "in_404"))
        else:
            publisher.keep(PartKind.GONE)
        return publisher.commit(f"{work.count(urls, LISTED) if site.help_ssp else 0} URLs")


def name_in_robots(site: Site, folder: SitemapFolder, robots: Robots, progress: Progress) -> None:
    if not (site.publish and site.write_to_robots):
        return
    path, url = folder.folder / "robots.txt", f"{site.url}/{folder.index.name}"
    if not path.exists() and any(url in text for text in robots.texts.values()):
        return  # The program that generates it names the index already.
    hosts = [site.url.host, *(host for host, _ in site.aliases)]
    if advice := write_sitemap_line(path, url, hosts, is_generated=robots.may_be_generated):
        progress.warn(advice)


def _entries(work: Workspace, site: Site, urls: Relation, where: str) -> Iterator[Entry]:
    entry = xml.entry_sql(str(site.url))
    for query in by_slice(f"SELECT url, {entry} FROM {urls} WHERE {where}", urls.cuts):
        yield from work.stream(f"{query} ORDER BY url")
