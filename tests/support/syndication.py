"""Other generators' sitemaps, and the import of one without a generation."""

from contextlib import ExitStack, closing

import pytest

from emit.inspect.origin import Origin
from emit.sources.imports import read_import
from logpipe.errors import Failure
from logpipe.settings.schema import Site
from logpipe.settings.values import address
from tests.support.logs import SITE


def urlset(*entries) -> str:
    """An entry is a loc, or a loc and a lastmod."""
    pairs = [(entry, "") if isinstance(entry, str) else entry for entry in entries]
    urls = "".join(f"<url><loc>{loc}</loc><lastmod>{at}</lastmod></url>\n" for loc, at in pairs)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{urls}</urlset>'


def index(*locs) -> str:
    sitemaps = "".join(f"<sitemap><loc>{loc}</loc></sitemap>\n" for loc in locs)
    return f"<sitemapindex>\n{sitemaps}</sitemapindex>"


def read(place, scratch, server=None):
    """Without a `server` the site's Origin counts as down, so the site itself is never asked."""
    origin = address(server.url if server else "http://127.0.0.1:1")
    site = Site(url=address(SITE), origin=origin, inspections_per_second=0)
    with ExitStack() as stack:
        connection = stack.enter_context(closing(Origin(site, origin))) if server else None
        return list(read_import(place, site, connection, scratch))


def refusal(place, scratch, server=None) -> str:
    with pytest.raises(Failure) as caught:
        read(place, scratch, server)
    return str(caught.value)
