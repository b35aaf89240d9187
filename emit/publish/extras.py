"""Chooses the images, videos, news and language versions to publish, and adds them to entries."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from emit.core.slices import between, by_slice
from emit.core.sql import url_key
from emit.core.workspace import Relation, Workspace
from emit.inspect.parse.extras import X_DEFAULT, Extras, Video, load_extras
from emit.publish.formats import xml
from emit.publish.formats.extensions import with_extensions
from emit.publish.publisher import Entry
from logpipe.files import MIB
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.paths import excluded_by_path
from logpipe.rules.site import SiteRules

_NEWS_SEC = 2 * DAY_SEC
# A time without a zone is read as UTC, and may be this far ahead of it.
_ZONE_SEC = 14 * 3600
_PRIVATE = (Reason.ADMIN, Reason.ACCOUNT, Reason.LOGIN)

_BATCH_BYTES = 4 * MIB


class _Link(NamedTuple):
    """An alternate on the site, which is listed as `target`."""

    href: str
    target: str
    code_back: str | None  # what that page calls this one


def in_news(inspected: Relation, now: int) -> str:
    return f"""url IN (SELECT url FROM {inspected} WHERE starts_with(extras, '{{"news"')
        AND (extras ->> '$.news[0]')::BIGINT BETWEEN {now - _NEWS_SEC} AND {now + _ZONE_SEC})"""


def next_news_change(work: Workspace, inspected: Relation, now: int) -> int | None:
    """Return when an article next enters or leaves `in_news`."""
    at: int | None = work.value(f"""SELECT min(moment) FROM (
        SELECT unnest([dated - {_ZONE_SEC}, dated + {_NEWS_SEC + 1}]) AS moment FROM (
            SELECT (extras ->> '$.news[0]')::BIGINT AS dated FROM {inspected}
            WHERE starts_with(extras, '{{"news"'))) WHERE moment > {now}""")
    return at


class ChosenExtras:
    """Chooses the extras to publish for the catalog's rows that match `where`."""

    def __init__(
        self,
        work: Workspace,
        rules: SiteRules,
        urls: Relation,
        inspected: Relation,
        where: str,
        wanted: Iterable[str],
    ) -> None:
        self._work, self._rules, self._wanted = work, rules, set(wanted)
        self.stored = work.table(
            "extras",
            f"""SELECT url, extras FROM {inspected}
            SEMI JOIN (FROM {urls} WHERE {where}) USING (url) WHERE extras IS NOT NULL""",
        )
        self._alternates = None
        if "hreflang" in self._wanted:
            self._alternates = _follow_alternates(work, rules, self.stored, urls, inspected)

    def between(self, first: str, last: str) -> dict[str, Extras]:
        within = between(first, last + "!")  # No character of a URL comes before this one.
        links = defaultdict(list)
        if self._alternates:
            query = f"FROM {self._alternates} WHERE {within} ORDER BY ALL"
            for url, *link in self._work.rows(query):
                links[url].append(_Link(*link))
        return {
            url: self._chosen(url, load_extras(stored), links[url])
            for url, stored in self._work.rows(f"FROM {self.stored} WHERE {within}")
        }

    def _chosen(self, url: str, read: Extras, links: Sequence[_Link]) -> Extras:
        wanted = self._wanted
        videos = map(self._open_video, read.videos if "video" in wanted else ())
        return Extras(
            news=read.news if "news" in wanted else None,
            alternates=_versions(url, read, links) if "hreflang" in wanted else (),
            videos=tuple(video for video in videos if video.is_complete),
            images=tuple(filter(self._open, read.images)) if "image" in wanted else (),
        )

    def _open_video(self, video: Video) -> Video:
        thumbnail, content, player = map(self._open, (video.thumbnail, video.content, video.player))
        return video._replace(thumbnail=thumbnail, content=content, player=player)

    def _open(self, address: str) -> str:
        """Return a file's address, or "" if the site's rules block it or it looks private."""
        rules = self._rules
        if not address.startswith("/"):
            return address
        if any(one.blocks(address) for one in (*rules.robots.values(), rules.disallow)):
            return ""
        found = excluded_by_path(rules.own_part(address).partition("?")[0], is_typed=True)
        return "" if found and found[0] in _PRIVATE and not rules.is_allowed(address) else address


def _follow_alternates(
    work: Workspace, rules: SiteRules, pages: Relation, urls: Relation, inspected: Relation
) -> Relation:
    """Return each page's url with a _Link for each of its alternates that is listed."""
    href, spelling = (url_key(u, ignore_case=rules.ignore_case) for u in ("pair[2]", "spelling"))

    def declared_by(holders: object) -> str:
        return f"""SELECT url, pair[1] AS code, pair[2] AS href, target FROM (
                SELECT url, unnest((extras -> '$.alternates')::VARCHAR[][]) AS pair FROM {holders}
            ) JOIN (
                SELECT url AS spelling, url AS target FROM {urls} WHERE reason IS NULL
                UNION ALL SELECT url, coalesce(page, location) AS target FROM {urls}
                LEFT JOIN (SELECT url, location FROM {inspected} WHERE location IS NOT NULL)
                    USING (url)
                WHERE reason IS NOT NULL AND target IN (SELECT url FROM {urls} WHERE reason IS NULL)
            ) ON {href} = {spelling}"""

    declared = work.table("declared", declared_by(pages))
    targets = f"(FROM {inspected} WHERE url IN (SELECT target FROM {declared}))"
    return work.table(
        "alternates",
        f"""SELECT DISTINCT own.url, own.href, own.target, back.code
        FROM {declared} AS own LEFT JOIN ({declared_by(targets)}) AS back
            ON back.url = own.target AND back.target = own.url""",
    )


def _versions(url: str, read: Extras, links: Sequence[_Link]) -> tuple[tuple[str, str], ...]:
    """Return the page's language versions: itself and its alternates, or none if one is lacking."""
    mutual = {link.href: link.target for link in links if link.code_back}
    named = {href for code, href in read.alternates if code.lower() != X_DEFAULT}
    versions = {}
    for code, href in read.alternates:
        target = mutual.get(href) if href.startswith("/") else href
        # A translation that is folded into another one, as by a canonical, is no version.
        if target and (target == href or target not in named or code.lower() == X_DEFAULT):
            versions[code.lower()] = code, target
    if all(target != url for _, target in versions.values()):
        codes = [link.code_back for link in links if link.code_back] or [read.language or ""]
        versions |= {c.lower(): (c, url) for c in codes if c and c.lower() not in versions}
    targets = {target for _, target in versions.values()}
    is_whole = url in targets and len(targets) > 1
    return tuple(pair for _, pair in sorted(versions.items())) if is_whole else ()


def extended_entries(
    work: Workspace,
    rules: SiteRules,
    urls: Relation,
    inspected: Relation,
    where: str,
    wanted: Collection[str],
) -> Iterator[Entry]:
    site, start = rules.site, work.checkpoint()
    base, room = str(site.url), xml.room(site.max_sitemap_mb, site.extensions, site.stylesheet_name)
    chosen = ChosenExtras(work, rules, urls, inspected, where, wanted)
    weights = work.table("weights", f"SELECT url, strlen(extras) AS weight FROM {chosen.stored}")
    rows = f"""SELECT url, {xml.entry_sql(base)}, coalesce(weight, 0)
        FROM {urls} LEFT JOIN {weights} USING (url) WHERE {where}"""
    for query in by_slice(rows, urls.cuts):
        for batch in _batches(work.stream(f"{query} ORDER BY url")):
            extras = chosen.between(batch[0][0], batch[-1][0])
            for url, plain in batch:
                entry = with_extensions(plain, extras[url], base, room) if url in extras else plain
                # In a news sitemap, an entry without its article would be an error.
                if "news" not in wanted or entry != plain:
                    yield url, entry
    work.drop_since(start)


def _batches(rows: Iterable[tuple[str, bytes, int]]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for url, entry, weight in rows:
        batch.append((url, entry))
        if (size := size + len(entry) + weight) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
