"""Stores what is known of each fetched URL.

Most records are in a Parquet table. Newer ones are in the database until they are compacted.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from emit.core.columns import Column, Schema
from emit.core.sql import literal, one_of
from emit.core.workspace import Relation, Workspace
from emit.store.catalog import Catalog, Table
from logpipe.files import MIB

# Begins the signature of a record that was rebuilt from the published sitemap. No real signature
# matches it, so the page is measured afresh and keeps its lastmod.
RECOVERED = "recovered:"
_MAX_SORTED_DETAIL_BYTES = 16 * MIB


class PageRecord(NamedTuple):
    """What all fetches of a URL have shown. A new field needs a default, and is then stored."""

    url: str

    # The last response, and what it means: inspect/judge.py.
    checked_at: int = 0
    status: int = 0  # 0 if there was none
    by_origin: bool = False  # otherwise a static file was read
    finding: str | None = None  # the reason why it is not a public page
    canonical: str | None = None  # on this site
    location: str | None = None  # where it redirects
    bad_since: int | None = None  # since when it has had a finding
    recovered_at: int | None = None  # when it last ceased to have one
    error_signature: str | None = None  # of an error page that other URLs show too
    noindex_with_edit: bool | None = None  # its noindex began with an edit
    etag: str | None = None
    last_modified: str | None = None

    # What else was read from the page: inspect/judge.py.
    details: str | None = None  # which of links and extras were asked for
    links: str | None = None  # separated by spaces
    extras: str | None = None  # JSON, with the fields of Extras
    link_hashes: str | None = None  # see inspect/links.py
    id_links: str | None = None  # empty if it has none, and None if its links were never read
    feeds: str | None = None  # the feeds and sitemaps that it names, separated by spaces
    amp_url: str | None = None  # its version for AMP

    # Its content and its dates: inspect/lastmod.py.
    signature: str | None = None  # how the page was measured, then its hash
    fingerprint: str | None = None
    body_key: str | None = None  # a hash of its text without its name, to find the page if it moves
    layout: int | None = None  # the slot of its main text
    epoch: int | None = None  # of the site model, when the page was measured
    unsteady_fetches: int = 0  # how many more fetches will ignore its unsteady features
    is_partial: bool | None = None  # it passes a limit for heavy pages
    lastmod: int | None = None
    evidence: str | None = None  # where the lastmod came from
    changed_at: int | None = None  # when it last entered the delta
    watched_from: int | None = None  # the time of its first signature
    edits: int | None = None  # seen since then
    last_edit: str | None = None  # what a small edit changed, to find the same on other pages
    block_hashes: str | None = None  # see inspect/parse/excerpts.py
    edit_place: str | None = None  # where on the page its last edit was
    edit_text: str | None = None  # the start of the text that was edited
    # What an undo of the last edit restores.
    previous_content: str | None = None
    previous_lastmod: int | None = None
    previous_evidence: str | None = None
    previous_changed_at: int | None = None

    # The dates that it gave at its last fetch, from which inspect/first_dates.py chooses.
    declared_at: int | None = None
    printed_at: int | None = None
    file_at: int | None = None
    header_at: int | None = None
    published_at: int | None = None
    awaits_date: bool | None = None  # false once that choice is made

    # Its keys from inspect/parse/similarity.py, and what inspect/duplicates.py made of them.
    text_key: str | None = None
    main_text_key: str | None = None
    boilerplate_key: str | None = None
    is_shell: bool | None = None
    is_mostly_main_text: bool | None = None
    is_stub: bool | None = None
    names_itself: bool | None = None
    duplicate_of: str | None = None
    empty_reason: str | None = None  # set if it has no content of its own

    # When to fetch it again, and what its file and the log said last time: inspect/hints.py.
    due_at: int = 0
    interval_sec: int = 0
    file_stamp: str | None = None
    sizes: str | None = None  # up to eight that it has had without changing
    logged_validator: int | None = None
    logged_until: int | None = None  # the latest logged request
    logged_error_at: int | None = None  # the latest logged error, or 0
    false_alarms: int = 0  # recent hints that led to no change

    @property
    def has_failed(self) -> bool:
        return bool(self.checked_at) and is_server_failure(self.status)

    @property
    def is_public(self) -> bool:
        """Whether the last fetch found a public page that is neither a duplicate nor empty."""
        is_out = self.finding or self.duplicate_of or self.empty_reason
        return bool(self.signature) and not is_out and self.canonical in (None, self.url)


def is_server_failure(status: int) -> bool:
    """Return whether the status tells of the server, not of the URL. 0 means no response."""
    return status in (0, 408, 429) or status >= 500


_SQL_TYPES = {int: "BIGINT", str: "VARCHAR", bool: "BOOLEAN"}
# The fields whose stored names differ.
_STORED_AS = {
    "error_signature": "stand_in",
    "fingerprint": "outline",
    "unsteady_fetches": "doubt",
    "main_text_key": "gist",
    "boilerplate_key": "frame",
    "is_mostly_main_text": "is_mostly_gist",
    "duplicate_of": "same_as",
    "empty_reason": "likeness",
}
INSPECTIONS = Schema(
    *(
        Column(name, _SQL_TYPES[(*get_args(kind), kind)[0]], stored_as=_STORED_AS.get(name, ""))
        for name, kind in PageRecord.__annotations__.items()
    )
)
_STORED_TYPES = {column.stored_as or column.name: column.type for column in INSPECTIONS.columns}


def read_inspections(work: Workspace, catalog: Catalog) -> Relation:
    """Return the latest record of each inspected URL."""
    stored = work.view("stored", catalog.read(Table.INSPECTIONS, INSPECTIONS))
    lines = _export_new_records(work, catalog)
    files = filter(None, (catalog.file(Table.INSPECTIONS), lines))
    is_small = sum(file.stat().st_size for file in files) < MIB // 2
    if not lines:
        return work.table_if(is_small, "inspected", f"FROM {stored}")
    query = INSPECTIONS.from_stored(f"""FROM read_json({literal(lines)}, columns = {_STORED_TYPES},
        format = 'newline_delimited', maximum_object_size = {2 * MIB})""")
    if is_small:
        records = work.table("inspected", query)
        work.run(f"INSERT INTO {records} FROM {stored} ANTI JOIN {records} USING (url)")
    else:
        new = work.on_disk("new_records", [query])
        older = f"FROM {stored} ANTI JOIN {new} USING (url)"
        records = work.view("inspected", f"FROM {new} UNION ALL {older}")
    lines.unlink()
    return records


def _export_new_records(work: Workspace, catalog: Catalog) -> Path | None:
    """Write the database's records to a file of JSON lines. Return None if there are none.

    DuckDB can't read SQLite without an extension.
    """
    if not catalog.sql("SELECT 1 FROM inspections LIMIT 1").fetchall():
        return None
    path = work.new_file(".jsonl")
    with path.open("wb") as file:
        rows = catalog.sql("SELECT CAST(json AS BLOB) FROM inspections")
        file.writelines(text + b"\n" for (text,) in rows)
    return path


def find_records(
    work: Workspace, inspected: Relation, urls: Collection[str]
) -> dict[str, PageRecord]:
    """Return the records of a few URLs. One that was never inspected is left out."""
    rows = work.rows(f"SELECT {INSPECTIONS.names} FROM {inspected} WHERE {one_of('url', urls)}")
    return {record.url: record for record in map(PageRecord._make, rows)}


def save_records(catalog: Catalog, records: Iterable[PageRecord]) -> None:
    def as_json(record: PageRecord) -> str:
        pairs = zip(_STORED_TYPES, record, strict=True)
        return msgspec.json.encode({k: v for k, v in pairs if v is not None}).decode()

    catalog.put_rows("inspections", ((record.url, as_json(record)) for record in records))


def new_records_bytes(catalog: Catalog) -> int:
    """Return the size of the records that are not in the Parquet table yet."""
    return int(catalog.sql("SELECT total(length(json)) FROM inspections").fetchall()[0][0])


def replace_inspections(work: Workspace, catalog: Catalog, rows: str) -> None:
    """Store the query's rows as the Parquet table, in place of all records."""
    file = work.parquet(INSPECTIONS.to_store(rows))
    with catalog.transaction():
        catalog.save(Table.INSPECTIONS, file)
        catalog.write("DELETE FROM inspections")


def compact_inspections(
    work: Workspace, catalog: Catalog, inspected: Relation, keep: str = "true"
) -> None:
    """Move the new records into the Parquet table. `inspected` must be up to date."""
    # The order only speeds up reading.
    order = "ORDER BY url" if pieces_to_sort(work, inspected) == 1 else ""
    replace_inspections(work, catalog, f"FROM {inspected} WHERE {keep} {order}")


def pieces_to_sort(work: Workspace, records: Relation) -> int:
    """Return in how many pieces to sort the records, since long rows don't spill well."""
    details = "concat(links, extras, fingerprint, block_hashes, link_hashes, id_links)"
    size = work.value(f"SELECT sum(strlen({details})) FROM {records}")
    return 1 + int(size or 0) // _MAX_SORTED_DETAIL_BYTES
