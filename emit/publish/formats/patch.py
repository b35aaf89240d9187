"""Changes a few entries of a published part, which is quicker than making all anew. Pure."""

from bisect import bisect_left
from collections.abc import Iterable

from emit.publish.formats import xml

Amendment = tuple[str, bytes | None]  # a URL and its entry, or None if it is not listed


def url_of(entry: bytes) -> str:
    start = entry.index(b"/", len(b"<url><loc>https://"))
    return xml.unescaped(entry[start : entry.index(b"</loc>")].decode())


def entries_of(part: bytes) -> list[bytes]:
    """For a part without extensions, where each entry is a line."""
    return part[part.index(b"<url>") : part.rindex(b"</urlset>")].splitlines(keepends=True)


def patched(entries: list[bytes], amendments: Iterable[Amendment]) -> list[bytes]:
    """Both are sorted by URL."""
    result, done = [], 0
    for url, entry in amendments:
        place = bisect_left(entries, url, done, key=url_of)
        result += entries[done:place] + ([entry] if entry else [])
        done = place + (place < len(entries) and url_of(entries[place]) == url)
    return result + entries[done:]
