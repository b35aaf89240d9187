"""Warns where a generation's sitemap is probably wrong, and keeps that for the health model."""

from collections.abc import Iterator
from dataclasses import replace

from emit.core.columns import LISTED
from emit.core.sql import PATH, literal
from emit.core.workspace import Relation
from emit.inspect.learned import Learned
from emit.job import SiteRun
from emit.report.results import SiteResult
from logpipe.reasons import Reason

# So many different pages can't all be copies of the home page. Another page may have more variants,
# such as a product's colours, so there they must also outnumber the listed pages. So must the
# home page's own variants with a query.
_MIN_NAMING_HOME, _MIN_NAMING_OTHER = 3, 5


def note_doubts(job: SiteRun, result: SiteResult, inspected: Relation, urls: Relation) -> None:
    learned = job.catalog.get(Learned)
    doubts = [*learned.doubts, *_of_reasons(job, result), *_of_canonicals(job, inspected, urls)]
    job.catalog.put(replace(learned, doubts=doubts))
    for doubt in doubts:
        job.run.progress.warn(doubt)


def _of_reasons(job: SiteRun, result: SiteResult) -> Iterator[str]:
    site, left_out = job.site, result.left_out
    if (shells := left_out[Reason.SHELL]) and not site.url_list:
        yield (
            f"{site.url} looks like a single-page app: {shells:,} URLs answer with the same "
            "empty shell, so they are left out. Name its routes in a file, and set UrlList=FILE."
        )
    if left_out[Reason.INSIDE] > result.listed + left_out[Reason.UNCONFIRMED]:
        yield (
            f"Most pages of {site.url} were visited only from private addresses, so they "
            "are left out. If the public comes through a proxy, log the client's own address."
        )
    if (elsewhere := left_out[Reason.CANONICAL_ELSEWHERE]) > result.listed > 0:
        yield (
            f"{elsewhere:,} pages of {site.url} have a canonical on another host, so they are left "
            "out. Correct the site's address in the application, or add that host to Aliases."
        )


def _of_canonicals(job: SiteRun, inspected: Relation, urls: Relation) -> Iterator[str]:
    """Find a canonical that a template has put on pages with different content."""
    work, site, home = job.work, job.site, literal(job.site.base_path)
    if not work.count(inspected, "url <> canonical"):
        return
    # A file has no keys for its text, but its signature serves.
    rows = work.rows(f"""SELECT canonical, min(url),
            count(DISTINCT coalesce(main_text_key, text_key, signature)) AS pages
        FROM {inspected} WHERE finding IS NULL AND url <> canonical
            AND ({PATH} <> split_part(canonical, '?', 1) OR canonical = {home})
            AND url IN (SELECT url FROM {urls} WHERE reason IS NOT NULL)
        GROUP BY canonical
        HAVING pages >= if(canonical = {home}, {_MIN_NAMING_HOME}, {_MIN_NAMING_OTHER})
            AND ((canonical = {home} AND bool_or({PATH} <> {home}))
                OR pages >= (SELECT count(*) FROM {urls} WHERE {LISTED}))
        ORDER BY pages DESC, canonical LIMIT 1""")
    for canonical, example, pages in rows:
        yield (
            f"{pages:,} different pages, such as {site.url}{example}, all have the canonical "
            f"{site.url}{canonical}, so they are left out, and search engines may ignore them too. "
            "Make the template's <link rel=\"canonical\"> name each page's own address."
        )
