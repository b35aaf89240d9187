"""Publishes a site's decisions as sitemaps."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from emit.core.columns import LISTED, in_delta
from emit.core.progress import Progress
from emit.core.slices import between, by_slice
from emit.core.workspace import Relation, Workspace
from emit.inspect.robots import Robots
from emit.job import SiteRun
from emit.publish.bundle import published_files
from emit.publish.extras import extended_entries, in_news
from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.formats import atom, xml
from emit.publish.formats.sections import Sections
from emit.publish.manifest import ROBOTS, has_robots_line, note_published
from emit.publish.publisher import Entry, Published, Publisher, publishing
from emit.publish.robots_line import write_sitemap_line
from emit.store.state import Manifest
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site


def sitemap_path(data: DataDir, site: Site) -> Path:
    return site.wwwroot if site.publish and site.wwwroot else data.unpublished(site.key)


def sitemap_folder(data: DataDir, site: Site) -> SitemapFolder:
    return SitemapFolder(sitemap_path(data, site), site.sitemap_name)


def published_rows(work: Workspace, folder: SitemapFolder) -> Relation:
    """Return (url, lastmod, priority) as the sitemaps have them."""
    lines = ("\t".join(entry) + "\n" for entry in folder.entries(PartKind.PAGES))
    entries = work.load("entries", "url VARCHAR, lastmod VARCHAR, priority DOUBLE", lines)
    return work.view(
        "published",
        f"""SELECT url, epoch(try_cast(lastmod[:19] AS TIMESTAMP))::BIGINT AS lastmod,
            round(priority * 100) AS priority FROM {entries}""",
    )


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

    if not site.publish:
        folder.folder.mkdir(parents=True, exist_ok=True)
    elif not folder.folder.is_dir():  # Making it could get in a deploy's way.
        raise Failure(f"{folder.folder}: wwwroot is missing. The sitemaps return when it does.")
    sections = Sections(site, ignore_case=rules.ignore_case)
    with publishing(site, sections, folder, work.require_room) as publisher:
        if only_parts_with is None or sections.digest != folder.sections_digest:
            for name in sections.names:
                publisher.stage(PartKind.PAGES, pages(f"{LISTED} AND {sections.where(name)}"), name)
        else:
            _stage_owners(publisher, sections, folder, only_parts_with, pages)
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
        published = publisher.commit(f"{work.count(urls, LISTED) if site.help_ssp else 0} URLs")
    note_published(job.catalog, site, folder.folder)
    return published


def unpublish(job: SiteRun, folder: SitemapFolder) -> None:
    """Remove the sitemaps, the index first. The protocol has no empty ones."""
    job.catalog.change(Manifest, files={}, is_closed=True)
    for path in reversed(published_files(folder)):
        path.unlink(missing_ok=True)


def keep_in_robots(job: SiteRun, folder: SitemapFolder, robots: Robots) -> None:
    """Like `name_in_robots`, and remember whether the line is there."""
    was_a_file = job.catalog.manifest.has_robots_line
    name_in_robots(job.site, folder, robots, job.run.progress, was_a_file=was_a_file)
    job.catalog.change(Manifest, has_robots_line=has_robots_line(job.site, folder.folder))


def name_in_robots(
    site: Site,
    folder: SitemapFolder,
    robots: Robots,
    progress: Progress,
    *,
    was_a_file: bool = False,
) -> None:
    if not (site.publish and site.write_to_robots):
        return
    path, url = folder.folder / ROBOTS, f"{site.base_url}/{folder.index.name}"
    is_named = any(url in text for text in robots.texts.values())
    if not site.owns_robots:
        if not is_named:
            progress.warn(
                f"Crawlers read only {site.url}/{ROBOTS}, which is outside wwwroot. "
                f"Add this line to it yourself: Sitemap: {url}"
            )
        return
    if is_named and not (was_a_file or path.exists()):
        return  # The program that generates it names the index already.
    hosts = [site.url.host, *(host for host, _ in site.aliases)]
    is_generated = robots.may_be_generated and not was_a_file
    if advice := write_sitemap_line(path, url, hosts, is_generated=is_generated):
        progress.warn(advice)


def _stage_owners(
    publisher: Publisher,
    sections: Sections,
    folder: SitemapFolder,
    urls: Iterable[str],
    pages: Callable[[str], Iterator[Entry]],
) -> None:
    """Write the pages parts that own one of the URLs, and keep the others."""
    by_section: dict[str, list[str]] = {name: [] for name in sections.names}
    for url in urls:
        by_section[sections.name_for(url)].append(url)
    for name, its_urls in by_section.items():
        owners = set(map(folder.ranges(PartKind.PAGES, name).around, its_urls))
        publisher.keep(PartKind.PAGES, name, but={number for number, _, _ in owners})
        ranges = sorted((start, end) for _, start, end in owners)
        where = f"{LISTED} AND {sections.where(name)}"
        entries = (pages(f"{where} AND {between(*bounds)}") for bounds in ranges)
        publisher.stage(PartKind.PAGES, chain.from_iterable(entries), name)


def _entries(work: Workspace, site: Site, urls: Relation, where: str) -> Iterator[Entry]:
    entry = xml.entry_sql(str(site.url))
    for query in by_slice(f"SELECT url, {entry} FROM {urls} WHERE {where}", urls.cuts):
        yield from work.stream(f"{query} ORDER BY url")
