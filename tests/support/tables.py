"""Tables to hand to a SQL stage, and the rows that come out."""

from emit.core.columns import TRAFFIC, URL, Schema
from emit.store.inspections import INSPECTIONS
from tests.support.logs import NOON

TRAFFIC_ROWS = Schema(URL, *TRAFFIC.columns)


def table(work, schema, rows):
    """`rows` maps each URL to its values. Other columns are null."""
    made = work.load("given", ", ".join(f"{c.name} {c.type}" for c in schema.columns))
    for url, values in rows.items():
        names, marks = ", ".join(["url", *values]), ", ".join("?" * (1 + len(values)))
        work.run(f"INSERT INTO {made} ({names}) VALUES ({marks})", url, *values.values())
    return made


def traffic(work, rows):
    return table(work, TRAFFIC_ROWS, rows)


def inspected(work, rows=None):
    return table(work, INSPECTIONS, rows or {})


def visited(visits=1, *, at=NOON, **more):
    """The traffic of a URL that people got."""
    return {"ok_at": at, "latest_status": at * 1000 + 200, "visits": visits, "crawls": 0, **more}


def not_found(*, at=NOON, **more):
    return {"gone_at": at, "latest_status": at * 1000 + 404, "person_at": at, **more}


def by_url(work, rows, columns):
    """Each URL's value, or with several columns its values."""
    found = work.rows(f"SELECT url, {columns} FROM {rows}")
    assert len({row[0] for row in found}) == len(found)
    return {url: values[0] if len(values) == 1 else tuple(values) for url, *values in found}
