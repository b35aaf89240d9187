"""A small static site with an orphan, an island and broken links."""

import duckdb

from emit.store.catalog import Table
from tests.support.clocked import ClockedSite

MARKUP = '/"];x[label=<<b>y</b>>]</title><img>\\N\\"&lt;{{7*7}}'
LINKS = {
    "/index.html": ["a.html?from=home", "docs/index.html", "missing.html", "routed.html"],
    "/a.html": ["missing.html", "unvisited.html", "/index.html"],
    "/docs/index.html": ["deep.html", "/gone"],
    "/docs/deep.html": [],
    "/orphan.html": ["island.html"],
    "/island.html": [],
    "/unvisited.html": [],
}


def linked_site(folder):
    site = ClockedSite(folder, LinkGraph=1)
    (site.www / "docs").mkdir()
    for url, links in LINKS.items():
        site.write(url, url + "".join(f'<a href="{link}">more</a>' for link in links))
    site.visit("/a.html", "/docs/", "/island.html", "/routed.html")
    site.visit(*["/"] * 9, *["/docs/deep.html"] * 5, *["/orphan.html"] * 3)
    site.visit("/gone", status=404)
    site.generate()
    assert not site.heard.warnings
    return site


def plant_markup(site):
    """As if two URLs had reached the catalog unencoded: a page, and a broken link."""
    catalog = site.catalog()
    url = "replace(replace({}, '/a.html', $1), '/gone', $1 || '\\')".format
    with duckdb.connect() as db:
        for table, columns in ((Table.URLS, ["url"]), (Table.INSPECTIONS, ["url", "links"])):
            changes = ", ".join(f"{url(column)} AS {column}" for column in columns)
            query = (
                f"CREATE OR REPLACE TABLE t AS SELECT * REPLACE ({changes}) FROM read_parquet($2)"
            )
            db.execute(query, [MARKUP, str(catalog.file(table))])
            db.table("t").to_parquet(str(catalog.file(table)))
    site.run("report")
