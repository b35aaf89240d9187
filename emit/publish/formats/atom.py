"""Writes the delta as an Atom feed."""

from collections.abc import Sequence

from emit.publish.formats import xml
from logpipe.settings.values import Address, with_path

_MAX_ENTRIES = 1000
# The time of writing would change the bytes at every refresh.
_NEVER = "1970-01-01T00:00:00+00:00"


def entries_sql(rows: str) -> str:
    """Return SQL for the feed's entries, the newest first.

    Atom demands a time, so a page without a lastmod gets the time at which it entered the delta.
    """
    updated = xml.timestamp_sql("coalesce(lastmod, changed_at)")
    return f"""SELECT url, {updated} AS updated FROM ({rows})
        ORDER BY updated DESC, url LIMIT {_MAX_ENTRIES}"""


def feed(site: Address, name: str, entries: Sequence[tuple[str, str]]) -> bytes:
    """Return the feed's XML. `entries` are URLs with their times, the newest first."""
    base = with_path(site)
    own, host = xml.escaped(f"{base}/{name}"), xml.escaped(base.partition("://")[2])
    lines = [
        '<feed xmlns="http://www.w3.org/2005/Atom">',
        f'<id>{own}</id><link rel="self" href="{own}"/>',
        f"<title>New and changed pages of {host}</title><author><name>{host}</name></author>",
        f"<updated>{entries[0][1] if entries else _NEVER}</updated>",
        *(_entry(xml.escaped(f"{site}{url}"), updated) for url, updated in entries),
        "</feed>\n",
    ]
    return (xml.prolog() + "\n".join(lines)).encode()


def _entry(loc: str, updated: str) -> str:
    return (
        f'<entry><id>{loc}</id><title>{loc}</title><link href="{loc}"/>'
        f"<updated>{updated}</updated></entry>"
    )
