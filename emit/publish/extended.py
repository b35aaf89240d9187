"""Adds images, videos and other extensions to sitemap entries, a few megabytes at a time."""

from collections.abc import Collection, Iterable, Iterator

from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace
from emit.publish.extras import ChosenExtras
from emit.publish.formats import xml
from emit.publish.formats.extensions import with_extensions
from emit.publish.publisher import Entry
from logpipe.files import MIB
from logpipe.rules.site import SiteRules

_BATCH_BYTES = 4 * MIB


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
