"""Writes the XML of sitemaps and of their index, and the text copy of a part."""

import gzip
import re
from collections.abc import Collection, Iterable, Sequence

from emit.core.mark import MARK as MARK
from emit.core.sql import literal
from logpipe import __version__
from logpipe.files import MIB

NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
_PROLOG = f'<?xml version="1.0" encoding="UTF-8"?>\n{MARK}\n'
# More than a part holds besides its entries and the namespaces of extensions.
ENVELOPE_BYTES = 300
# Writing holds several parts in memory, and only extensions make parts larger than this common.
_MAX_EXTENDED_MB = 12
_EXTENSIONS = {
    "image": ("image", "http://www.google.com/schemas/sitemap-image/1.1"),
    "video": ("video", "http://www.google.com/schemas/sitemap-video/1.1"),
    "news": ("news", "http://www.google.com/schemas/sitemap-news/0.9"),
    "hreflang": ("xhtml", "http://www.w3.org/1999/xhtml"),
}
# Not xml.sax.saxutils, which takes long to import and has no equivalent in SQL.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
_TIMESTAMP = "%Y-%m-%dT%H:%M:%S+00:00"
# One text, which DuckDB parses far more quickly than a list of 101.
_PRIORITIES = " ".join(f"<priority>{number / 100:.2f}</priority>" for number in range(101))

_LOC = re.compile("<url><loc>([^<]*)</loc>")


def timestamp_sql(seconds: str) -> str:
    return f"strftime(make_timestamp({seconds} * 1000000), '{_TIMESTAMP}')"


def escaped(url: str) -> str:
    for char, entity in _ENTITIES.items():
        url = url.replace(char, entity)
    return url


def unescaped(text: str) -> str:
    for char, entity in reversed(_ENTITIES.items()) if "&" in text else ():
        text = text.replace(entity, char)
    return text


def entry_sql(base: str) -> str:
    """Return SQL for the bytes of a row's entry. In a spelled URL only & and ' need escaping."""
    loc = "replace(replace(url, '&', '&amp;'), '''', '&apos;')"
    lastmod = f"'<lastmod>' || {timestamp_sql('lastmod')} || '</lastmod>'"
    return f"""encode(concat('<url><loc>', {literal(escaped(base))}, {loc}, '</loc>',
        if(in_404, NULL, {lastmod}), '<changefreq>' || changefreq || '</changefreq>',
        string_split('{_PRIORITIES}', ' ')[priority + 1], '</url>', chr(10)))"""


def prolog(stylesheet: str = "") -> str:
    return _PROLOG + _styling(stylesheet)


def room(max_mb: float, extensions: Collection[str], stylesheet: str = "") -> int:
    """Return how many bytes of a part are left for its entries."""
    max_mb = min(max_mb, _MAX_EXTENDED_MB) if extensions else max_mb
    optional = _declarations(extensions) + _styling(stylesheet)
    return int(max_mb * MIB) - ENVELOPE_BYTES - len(optional)


def part(
    entries: Sequence[bytes],
    extensions: Collection[str] = (),
    *,
    debug: bool,
    compress: bool,
    stylesheet: str = "",
) -> bytes:
    used = [name for name in extensions if _uses(entries, name)]
    root = f'<urlset xmlns="{NAMESPACE}"{_declarations(used)}>'
    head = f"{prolog(stylesheet)}{_comment(debug, f'{len(entries)} URLs')}{root}\n"
    data = b"".join([head.encode(), *entries, b"</urlset>\n"])
    # No time in the header, so the same entries give the same bytes.
    return gzip.compress(data, compresslevel=4, mtime=0) if compress else data


def index(
    locs: Iterable[str],
    commented: Iterable[str],
    *,
    debug: str | None,
    stylesheet: str = "",
    sections_digest: str = "",
) -> bytes:
    """Write the index, with no lastmods: a part's bytes change without any page having changed."""

    def listing(urls: Iterable[str]) -> str:
        return "".join(f"<sitemap><loc>{escaped(url)}</loc></sitemap>\n" for url in urls)

    # A comment may not hold "--", which every internationalised host name has.
    hidden = listing(commented).replace("--", "-&#45;")
    return "".join(
        [
            prolog(stylesheet),
            sections_digest and f"<?sections {sections_digest}?>\n",
            _comment(debug is not None, debug or ""),
            f'<sitemapindex xmlns="{NAMESPACE}">\n',
            listing(locs),
            f"<!-- URLs that answer 404 or 410:\n{hidden}-->\n" if hidden else "",
            "</sitemapindex>\n",
        ]
    ).encode()


def sections_digest_in(index_text: str) -> str:
    found = re.search(r"<\?sections (\w+)\?>", index_text)
    return found[1] if found else ""


def _uses(entries: Iterable[bytes], extension: str) -> bool:
    tag = f"<{_EXTENSIONS[extension][0]}:".encode()
    return any(tag in entry for entry in entries)


def _declarations(extensions: Collection[str]) -> str:
    named = (pair for name, pair in _EXTENSIONS.items() if name in extensions)
    return "".join(f' xmlns:{prefix}="{namespace}"' for prefix, namespace in named)


def _styling(stylesheet: str) -> str:
    return stylesheet and f'<?xml-stylesheet type="text/css" href="{stylesheet}"?>\n'


def _comment(wanted: bool, text: str) -> str:
    return f"<!-- traffic-sitemap {__version__}: {text} -->\n" if wanted else ""


def urls_of(part: bytes) -> bytes:
    """Return the URLs of an uncompressed part, one a line."""
    locs = _LOC.findall(part.decode("utf-8", "replace"))
    return unescaped("".join(f"{loc}\n" for loc in locs)).encode()
