"""Declares the lists that the owner should review, and masks URLs that may be secrets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from emit.core.columns import LISTED
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.decide.ids import MAY_BE_RANDOM, family_of, is_random
from emit.decide.proof import MAY_BE_SECRET, NEEDS_LINK, link_hash_sql
from emit.report.lists import Group, Kind, Listing, Sheet
from emit.report.summary import counted
from emit.report.urls import OF_OTHERS, OF_PAGES
from emit.store.catalog import Catalog
from emit.store.inspections import read_inspections
from logpipe.reasons import Reason
from logpipe.settings.schema import Site


def review_lists(
    work: Workspace, catalog: Catalog, site: Site, urls: Relation
) -> Iterator[Listing]:
    """Yield lists for the sheet of URLs."""
    yield Listing(
        "needs-proof",
        "URLs that wait for proof",
        f"({NEEDS_LINK} OR reason = '{Reason.MAY_ACT}')",
        "They have an id, and may be private, so they are neither fetched nor listed. Nothing to "
        "do if they are private. If some are public pages, link to them from another page.",
        group=Group.PAGES,
        shows=OF_OTHERS,
        is_review=True,
    )
    if site.origin and not site.keeps_links:  # The link graph has this list, as its orphans.
        unlinked = _find_unlinked(work, catalog, site, urls)
        unread = work.count(urls, f"{LISTED} AND inspect_at = 0")
        yield Listing(
            "unlinked",
            "Listed pages to which no link was found",
            f"url IN (FROM {unlinked})",
            "Only visited pages were searched for links. Check that each is meant to be public. "
            "If one is not, add this line to disallow.txt: Disallow: /its/path$",
            group=Group.PAGES,
            shows=OF_PAGES,
            noun="page",
            is_review=True,
            caveat=f"{counted(unread, 'listed page')} had not been read yet." if unread else "",
        )


def _find_unlinked(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> Relation:
    inspected, home = read_inspections(work, catalog), literal(site.base_path)
    url_hash = link_hash_sql("url", ignore_case=catalog.log.ignore_case)
    links = work.table(
        "links",
        f"""SELECT DISTINCT unnest(string_split(link_hashes, ' ')) AS link FROM {inspected}
        WHERE finding IS NULL AND (url = {home} OR url IN (
            SELECT url FROM {urls} WHERE {LISTED} OR reason = '{Reason.DUPLICATE}'))""",
    )
    # A link to a duplicate or a redirect leads to the page too.
    linked = f"""SELECT unnest([url, page, location]) FROM {urls}
        LEFT JOIN (SELECT url, location FROM {inspected} WHERE location IS NOT NULL) USING (url)
        WHERE {url_hash} IN (FROM {links})"""
    pages = f"SELECT url FROM {urls} WHERE {LISTED} AND url <> {home}"
    return work.table("unlinked", f"{pages} EXCEPT {linked}")


def masked(work: Workspace, urls: Relation, sheets: Iterable[Sheet], week: Sheet) -> list[Sheet]:
    """Return the sheets with a mask in place of each random part that has no proof."""
    secrets = work.table(
        "secrets",
        f"""SELECT url AS secret, id_family AS mask FROM {urls}
        WHERE {MAY_BE_SECRET}""",
    )
    if week.rows:  # A URL that was withdrawn may have no row any more.
        gone = work.rows(f"""SELECT DISTINCT url FROM {week.rows} ANTI JOIN {urls} USING (url)
            WHERE {MAY_BE_RANDOM}""")
        lines = (f"{url}\t{family}\n" for (url,) in gone if is_random(family := family_of(url)))
        work.run(f"INSERT INTO {secrets} FROM {work.load('gone', 'a VARCHAR, b VARCHAR', lines)}")
    if not work.count(secrets):
        return list(sheets)
    return [_masked(sheet, secrets) for sheet in sheets]


def _masked(sheet: Sheet, secrets: Relation) -> Sheet:
    fields, joins = list(sheet.fields), ""
    for place, field in enumerate(fields):
        if field.kind is Kind.URL:
            joins += f""" LEFT JOIN {secrets} AS masks_{place}(secret_{place}, mask_{place})
                ON secret_{place} = {field.value}"""
            fields[place] = field._replace(sql=f"coalesce(mask_{place}, {field.value})")
    return replace(sheet, rows=f"(FROM {sheet.rows}{joins})", fields=fields) if joins else sheet
