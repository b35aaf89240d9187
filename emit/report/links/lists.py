"""Declares the report's lists of broken links, orphan pages and click depths."""

from collections.abc import Iterator
from functools import partial

from emit.core.columns import LISTED
from emit.core.workspace import Workspace
from emit.report.links.graph import LinkMap
from emit.report.lists import Field, Group, Kind, Listing, Sheet, file_for, unchecked
from emit.report.summary import counted
from emit.report.urls import OF_PAGES
from logpipe.settings.schema import Site

_DEEPEST = 10
_LINK = (Field("leads_to", "Leads to", Kind.URL), Field("problem", "Problem", Kind.TEXT, "cause"))
_OF_LINKS = (
    Field("url", "Link", Kind.URL),
    *_LINK,
    Field("pages", "Pages", Kind.NUMBER),
    Field("top_page", "Most visited of them", Kind.URL),
    Field("visits", "Their visits", Kind.NUMBER),
)
_OF_HOLDERS = (
    Field("url", "Page", Kind.URL),
    Field("link", "Link", Kind.URL),
    *_LINK,
    Field("visits", "Visits", Kind.NUMBER),
)
_REPAIR = "Visitors who follow these links see an error. Correct each, or redirect its target."


def no_links(site: Site) -> Sheet:
    remedy = "To look for them, set LinkGraph=1 in config.ini."
    remedy += "" if site.origin else " Unless the pages are plain files, set Origin too."
    return unchecked("links", Group.LINKS, "Broken links and orphan pages", remedy)


def unread_caveat(work: Workspace, links: LinkMap) -> str:
    unread = work.count(links.unread)
    were = "was" if unread == 1 else "were"
    return f"{counted(unread, 'linked or listed page')} {were} not read." if unread else ""


def linked_page_lists(site: Site, links: LinkMap, caveat: str) -> Iterator[Listing]:
    """Yield lists for the sheet of URLs."""
    pages = partial(Listing, group=Group.LINKS, shows=OF_PAGES, noun="page")
    yield pages(
        "orphans",
        "Pages to which no link was found" if caveat else "Orphan pages: nothing links to them",
        f"{LISTED} AND hash(url) IN (SELECT id FROM {links.pages} WHERE is_orphan)",
        "A page that was not read may link to them. To read every linked page, set LinkDepth=10."
        if caveat
        else "Search engines rank a page by its links. Link to each from a related page.",
        is_task=not caveat,
        is_review=bool(caveat),
        caveat=caveat,
    )
    yield pages(
        "unread",
        "Pages whose links were not read",
        f"hash(url) IN (FROM {links.unread})",
        "Nothing to do: each run reads more of them."
        if site.origin
        else "Only files in wwwhost are read. To read the others, set Origin.",
        is_gap=True,
    )
    depths = [
        (str(n), counted(n, "click") if n else "Home page", f"= {n}") for n in range(_DEEPEST)
    ]
    depths += [("far", f"{_DEEPEST} or more", f">= {_DEEPEST}"), ("none", "No path", "IS NULL")]
    for name, label, test in depths:
        yield pages(
            f"depth-{name}",
            f"Click depth: {label.lower()}",
            f"{LISTED} AND depth {test}",
            "A page that matters should be within about three clicks of the home page.",
            group=Group.DEPTHS,
            label=label,
            caveat=caveat,
            in_csv=f"listed is true and depth {test.replace('IS NULL', 'is empty')}",
        )


def link_sheets(work: Workspace, site: Site, links: LinkMap, caveat: str) -> list[Sheet]:
    """Return a sheet with a row for each doubtful link, and one for each use of a broken link."""
    # Ids, not texts, since a link in the footer is on every page.
    uses = work.table(
        "uses",
        f"""SELECT DISTINCT source, hash(written) AS link_id FROM {links.graph.anchors}
        WHERE hash(written) IN (SELECT hash(written) FROM {links.doubtful})""",
    )
    doubtful = f"""(SELECT hash(written) AS link_id, written AS link, is_broken, cause,
        nullif(target, written) AS leads_to FROM {links.doubtful})"""
    holders = f"(SELECT id AS source, url, visits FROM {links.pages})"
    by_link = work.table(
        "by_link",
        f"""SELECT link AS url, leads_to, is_broken, cause, pages, used.visits, top.url AS top_page
        FROM (
            SELECT link_id, count(*) AS pages, sum(visits)::BIGINT AS visits,
                (max(visits::HUGEINT * {2**64} + source) % {2**64})::UBIGINT AS source
            FROM {uses} JOIN {holders} USING (source) GROUP BY link_id
        ) AS used JOIN {doubtful} USING (link_id) JOIN {holders} AS top USING (source)""",
    )
    broken = f"{uses} JOIN (FROM {doubtful} WHERE is_broken) USING (link_id)"
    by_page = work.on_disk(
        "by_page",
        [
            f"""SELECT url, link, leads_to, cause, visits, link_id = first_id AS is_first
            FROM {broken} JOIN {holders} USING (source)
            JOIN (SELECT source, min(link_id) AS first_id FROM {broken} GROUP BY source)
            USING (source)"""
        ],
    )
    listing = partial(Listing, group=Group.LINKS, noun="link", caveat=caveat)
    check = "Set LinkDepth" if site.origin else "Set Origin and LinkDepth"
    of_links = [
        listing("broken", "Broken links", "is_broken", _REPAIR),
        listing(
            "unchecked-links",
            "Links whose target was not checked",
            "NOT is_broken",
            "They lie past LinkDepth, or a rule forbids fetching them. Try them by hand."
            if site.origin and site.link_depth
            else f"Any of them may be broken. {check} to fetch them.",
            is_gap=True,
        ),
    ]
    title, file = "Broken links, page by page", file_for("broken-pages")
    of_holders = [listing("broken-pages", title, "true", _REPAIR, is_task=True, in_csv="any row")]
    stake = "if(is_first, visits, 0)"
    return [
        Sheet(file_for("links"), str(by_link), _OF_LINKS, of_links),
        Sheet(file, str(by_page), _OF_HOLDERS, of_holders, key="url, link", stake=stake),
    ]
