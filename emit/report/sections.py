"""Divides the report's pages into sections: by the Sections setting, or the largest folders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from emit.core.columns import LISTED
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.publish.formats.sections import Sections
from emit.report.lists import Group, Listing
from emit.report.text import readable
from emit.report.urls import OF_PAGES
from logpipe.settings.schema import Site

_FOLDERS, _MAX_SECTIONS, _SAMPLE = 18, 60, 20_000


class SiteSections(NamedTuple):
    sql: str  # the path of the section that `url` is in, or null
    lists: list[Listing]


def find_sections(
    work: Workspace, site: Site, urls: Relation, *, listed: int, ignore_case: bool
) -> SiteSections:
    paths = site.sections[:_MAX_SECTIONS]
    remedy = "Search Console reports on this section's own part of the sitemap."
    if not paths:
        one_in = -(-listed // _SAMPLE) or 1
        sample = work.rows(f"SELECT url FROM {urls} WHERE {LISTED} AND hash(url) % {one_in} = 0")
        paths = largest_folders([url for (url,) in sample], site.base_path)
        remedy = "Name a folder in Sections, and Search Console reports on it by itself."
    sections = Sections(replace(site, sections=paths), ignore_case=ignore_case)
    cases = [f"WHEN {sections.where(name)} THEN {literal(p)}" for name, p in sections.paths.items()]

    def listing(name: str, label: str, test: str, in_csv: str) -> Listing:
        title, where = f"Listed pages: {label}", f"{LISTED} AND section {test}"
        in_csv = f"listed is true and section is {in_csv}"
        return Listing(
            name,
            title,
            where,
            remedy,
            group=Group.SECTIONS,
            shows=OF_PAGES,
            label=label,
            in_csv=in_csv,
        )

    lists = [
        listing(f"section-{name}", readable(path), f"= {literal(path)}", f"{site.url}{path}")
        for name, path in sections.paths.items()
    ]
    is_rest_shallow = not site.sections and len(paths) < _FOLDERS
    lists.append(listing("top", "top level" if is_rest_shallow else "the rest", "IS NULL", "empty"))
    return SiteSections(f"CASE {' '.join(cases)} END" if cases else "NULL::VARCHAR", lists)


def largest_folders(urls: Sequence[str], base_path: str) -> tuple[str, ...]:
    found = _folders(urls, base_path)
    # If one folder, such as /en/, holds most of the site, show its subfolders too.
    if found and 3 * found[0][1] > 2 * len(urls):
        opened, pages = found[0]
        inside = _folders(urls, opened)
        # But not if its subfolders are all tiny, as with /item/ID/name.
        if 2 * sum(count for _, count in inside) > pages:
            found = [found[0], *sorted([*inside, *found[1:]], key=lambda pair: -pair[1])]
    return tuple(folder for folder, _ in found[:_FOLDERS])


def _folders(urls: Sequence[str], parent: str) -> list[tuple[str, int]]:
    counts: Counter[str] = Counter()
    for url in urls:
        name, _, rest = url[len(parent) :].partition("?")[0].partition("/")
        # /about/ is a page of its parent, or a site of such pages would have a section for each.
        if name and rest and url.startswith(parent):
            counts[f"{parent}{name}/"] += 1
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:_FOLDERS]
