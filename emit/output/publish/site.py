"""Publishes the view `urls`."""

from collections.abc import Iterable, Iterator
from itertools import chain

from emit.core.progress import Progress
from emit.core.slices import between, by_slice
from emit.core.workspace import Workspace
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

_LISTED = "reason IS NULL"


def sitemap_folder(data: DataDir, site: Site) -> SitemapFolder:
    folder = site.wwwroot if site.publish and site.wwwroot else data.unpublished(site.key)
    return SitemapFolder(folder, site.sitemap_name)


def in_delta(site: Site, now: int) -> str:
    return f"{_LISTED} AND changed_at >= {now - site.delta_window_sec}"


def publish(
    work: Workspace,
    rules: SiteRules,
    folder: SitemapFolder,
    now: int,
    *,
    only_parts_with: Iterable[str] | None = None,
    with_404s: bool = True,
) -> Published:
    """With `only_parts_with`, the pages parts that own none of those URLs stay as they are."""
    site = rules.site
    folder.folder.mkdir(parents=True, exist_ok=True)
    with publishing(site, folder, work.require_room) as publisher:
        if only_parts_with is None:
            publisher.stage(PartKind.PAGES, _pages(work, rules, _LISTED))
        else:
            ranges = sorted(
                {*map(folder.ranges(PartKind.PAGES).around, only_parts_with)}, key=_start
            )
            publisher.keep(PartKind.PAGES, but={number for number, _, _ in ranges})
            bounds = (between(start, end) for _, start, end in ranges)
            entries = (_pages(work, rules, f"{_LISTED} AND {within}") for within in bounds)
            publisher.stage(PartKind.PAGES, chain.from_iterable(entries))
        publisher.stage(PartKind.DELTA, _pages(work, rules, in_delta(site, now)))
        if "news" in site.extensions:
            fresh = f"{_LISTED} AND {in_news(now)}"
            publisher.stage(PartKind.NEWS, extended_entries(work, rules, fresh, ["news"]))
        if site.atom_feed:
            newest = work.rows(atom.entries_sql(in_delta(site, now)))
            publisher.attach(folder.feed, atom.feed(site.url, folder.feed.name, newest))
        if with_404s:
            publisher.stage(PartKind.GONE, _entries(work, site, "in_404"))
        else:
            publisher.keep(PartKind.GONE)
        listed = work.value(f"SELECT count(*) FROM urls WHERE {_LISTED}") if site.help_ssp else 0
        return publisher.commit(f"{listed} URLs")


def name_in_robots(site: Site, folder: SitemapFolder, robots: Robots, progress: Progress) -> None:
    if not (site.publish and site.write_to_robots):
        return
    path, url = folder.folder / "robots.txt", f"{site.url}/{folder.index.name}"
    if not path.exists() and any(url in text for text in robots.texts.values()):
        return  # The program that generates it names the index already.
    hosts = [site.url.host, *(host for host, _ in site.aliases)]
    if advice := write_sitemap_line(path, url, hosts, is_generated=robots.may_be_generated):
        progress.warn(advice)


def _start(owned: tuple[int | None, str, str | None]) -> str:
    return owned[1]


def _pages(work: Workspace, rules: SiteRules, where: str) -> Iterator[Entry]:
    if wanted := [name for name in rules.site.extensions if name != "news"]:
        return extended_entries(work, rules, where, wanted)
    return _entries(work, rules.site, where)


def _entries(work: Workspace, site: Site, where: str) -> Iterator[Entry]:
    entry = xml.entry_sql(str(site.url))
    for query in by_slice(work, f"SELECT url, {entry} FROM urls WHERE {where}"):
        yield from work.stream(f"{query} ORDER BY url")
