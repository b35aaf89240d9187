"""Compares inspected pages with each other, to find copies and pages with no content of their own.

The verdicts are stored with the inspections and stand until a page is seen to differ. So a
site-wide change that has reached only one of two copies does not list the other.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from emit.core.columns import LISTED
from emit.core.sql import PATH, literal
from emit.core.workspace import Relation
from emit.job import SiteRun
from emit.store.inspections import INSPECTIONS, PageRecord
from logpipe.reasons import Reason

_MIN_SHARING_A_FRAME = 3
_MIN_FULLER_VARIANTS = 3
_IS_PAGE = "finding IS NULL AND coalesce(canonical, url) = url"
_BOUNDARY = re.compile(r"[/?&;]")
Edits = dict[str, dict[str, Any]]  # the fields to change, by URL


class _Member(NamedTuple):
    url: str
    checked_at: int
    is_shell: bool
    is_mostly_gist: bool
    names_itself: bool
    is_named: bool
    is_listed: bool
    hits: int


def compare_pages(
    job: SiteRun, inspected: Relation, resolved: Relation, can_be_listed: Callable[[str], bool]
) -> list[PageRecord]:
    """Return the records whose verdict or next look has changed."""
    work = job.work
    pages = work.table(
        "pages",
        f"""SELECT url, checked_at, text_key, gist, frame, is_shell, same_as, likeness,
            is_mostly_gist, is_stub, names_itself
        FROM {inspected} WHERE {_IS_PAGE} AND (text_key IS NOT NULL OR same_as IS NOT NULL)""",
    )
    edits = _reconsider(job, pages, can_be_listed)
    free = work.load("freed", "url VARCHAR", (f"{u}\n" for u in edits if "same_as" in edits[u]))
    work.run(f"UPDATE {pages} SET same_as = NULL, likeness = NULL WHERE url IN (FROM {free})")
    for url, fields in _copies(job, pages, resolved, can_be_listed):
        edits.setdefault(url, {}).update(fields)
    for (url,) in _without_content(job, pages):
        edits.setdefault(url, {})["likeness"] = Reason.NO_CONTENT
    if not edits:
        return []
    urls = work.load("edited", "url VARCHAR", (f"{url}\n" for url in edits))
    rows = work.stream(f"SELECT {INSPECTIONS.names} FROM {inspected} SEMI JOIN {urls} USING (url)")
    old = map(PageRecord._make, rows)
    return [new for one in old if (new := one._replace(**edits[one.url])) != one]


def _without_content(job: SiteRun, pages: Relation) -> list[tuple[Any, ...]]:
    """Pages that have only a name, and scripts that say next to nothing without a parameter."""
    frames = f"""SELECT frame FROM {pages} WHERE same_as IS NULL GROUP BY frame
        HAVING count(DISTINCT text_key) >= {_MIN_SHARING_A_FRAME}"""
    scripts = f"""SELECT {PATH} FROM {pages} WHERE contains(url, '?') AND is_mostly_gist
        GROUP BY ALL HAVING count(DISTINCT gist) >= {_MIN_FULLER_VARIANTS}"""
    return job.work.rows(f"""SELECT url FROM {pages}
        WHERE likeness IS NULL AND url <> {literal(job.site.base_path)}
            AND (frame IN ({frames}) OR (is_stub AND url IN ({scripts})))""")


def _reconsider(job: SiteRun, pages: Relation, can_be_listed: Callable[[str], bool]) -> Edits:
    """Free the copies that are none any more. Two pages must be seen to differ in one run."""
    work, edits = job.work, Edits()
    originals = work.rows(f"SELECT DISTINCT same_as FROM {pages} WHERE same_as IS NOT NULL")
    if not originals:
        return edits
    lines = (f"{url}\n" for (url,) in originals if not can_be_listed(url))
    barred = work.load("barred", "url VARCHAR", lines)
    rows = work.rows(f"""SELECT copy.url, copy.same_as, copy.checked_at, original.checked_at
        FROM {pages} AS copy
        LEFT JOIN (FROM {pages} ANTI JOIN {barred} USING (url)) AS original
            ON original.url = copy.same_as
        WHERE copy.same_as IS NOT NULL
            AND (copy.text_key = original.text_key OR copy.gist = original.gist) IS NOT true""")
    for url, original, checked_at, original_at in rows:
        if original_at in (None, checked_at):
            edits.setdefault(url, {}).update(same_as=None, likeness=None)
        else:
            for one, at in ((url, checked_at), (original, original_at)):
                edits.setdefault(one, {})["due_at"] = min(job.now, at + 1)
    return edits


def _copies(
    job: SiteRun, pages: Relation, resolved: Relation, can_be_listed: Callable[[str], bool]
) -> Iterator[tuple[str, dict[str, Any]]]:
    taken, home = set[str](), job.site.base_path
    for key in ("text_key", "gist"):
        for group in _groups(job, pages, resolved, key):
            members = {m.url: m for m in group if m.url not in taken and can_be_listed(m.url)}
            stems = {url: _stem_among(url, members, len(home)) for url in members}
            # Pages that share only their gist are copies if they have little else.
            whole = {url for url, m in members.items() if key == "text_key" or m.is_mostly_gist}
            rest = [members[url] for url in members if url in whole and not stems[url]]
            best = min(rest, key=lambda m: (m.url != home, _preference(m))).url if rest else None
            for url, member in members.items():
                stem = stems[url]
                original = best if (stem or url) in whole and best else stem
                if original and original != url:
                    taken.add(url)
                    shell = {"likeness": Reason.SHELL} if member.is_shell else {}
                    yield url, {"same_as": original, **shell}
                    if members[original].checked_at < job.now:  # It may have been renamed.
                        yield original, {"due_at": job.now}


def _groups(job: SiteRun, pages: Relation, resolved: Relation, key: str) -> Iterator[list[_Member]]:
    """Yield the live pages that share a key, and are not yet known to be copies."""
    work = job.work
    alike = work.table(
        "alike",
        f"""FROM {pages} WHERE same_as IS NULL AND {key} IN (
            SELECT {key} FROM {pages} WHERE same_as IS NULL GROUP BY {key} HAVING count(*) > 1)""",
    )
    if not work.count(alike):
        return
    listed = f"SELECT url, true AS is_listed FROM {job.catalog.current_rows(work)} WHERE {LISTED}"
    rows = work.stream(f"""SELECT {key}, url, alike.checked_at, is_shell IS true,
            is_mostly_gist IS true, names_itself IS true,
            page_named_by IS NOT NULL, is_listed IS true, coalesce(page_visits + page_crawls, 0)
        FROM {alike} AS alike LEFT JOIN {resolved} USING (url) LEFT JOIN ({listed}) USING (url)
        WHERE coalesce(is_fetchable AND NOT is_variant, is_listed) ORDER BY {key}, url""")
    for _, group in groupby(rows, itemgetter(0)):
        yield [_Member(*row[1:]) for row in group]


def _stem_among(url: str, members: dict[str, _Member], start: int) -> str | None:
    """Return the shortest member that the URL only adds to, as /page/anything does to /page."""
    cuts = (found.start() + extra for found in _BOUNDARY.finditer(url, start) for extra in (0, 1))
    stem = next((url[:cut] for cut in cuts if cut < len(url) and url[:cut] in members), None)
    return None if stem and _is_first_item(members[url], members[stem]) else stem


def _is_first_item(one: _Member, folder: _Member) -> bool:
    """Whether the folder only shows this item. Both hold its name, so no visitor made that up."""
    return one.names_itself and not folder.names_itself and one.hits > folder.hits


def _preference(one: _Member) -> tuple[object, ...]:
    """What is listed stays listed, or two copies would take turns as their visits change."""
    is_plain = "?" not in one.url
    return (
        not one.is_named,
        not one.is_listed,
        not is_plain,
        -one.hits,
        len(one.url),
    )
