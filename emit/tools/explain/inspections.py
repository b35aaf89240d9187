"""What `explain` says of a page's inspections: why it has its lastmod, and when it is next read."""

import time
from typing import Any

from emit.inspect.lastmod import (
    DECLARED,
    FILE_TIME,
    HEADER,
    OBSERVED,
    OWN_SITEMAP,
    PRINTED,
    PUBLISHED,
)
from logpipe.reasons import Reason
from logpipe.settings.schema import Site

Row = dict[str, Any]
_DATES = {
    DECLARED: "the page declared this date",
    PRINTED: "the page printed this day as that of its last change",
    FILE_TIME: "its file had this time",
    HEADER: "the server sent this Last-Modified",
    OWN_SITEMAP: "the site's own sitemap or feed gave this date",
    PUBLISHED: "the page or a feed gave this as its date of publication",
}
NOINDEX_AFTER_EDIT = (
    "Its noindex began with an edit. Some applications hold a fresh edit back for a few days; "
    "the page returns by itself when that lifts."
)


def moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


def why_lastmod(site: Site, row: Row, inspection: Row | None) -> str | None:
    """`row` is the URL's in the catalog, and `inspection` its latest inspection."""
    why = _source_of_lastmod(site, row, inspection)
    if why and inspection and inspection["is_partial"]:
        return f"{why}. It is too heavy to be measured whole, so an edit near its end is missed"
    return why


def _source_of_lastmod(site: Site, row: Row, inspection: Row | None) -> str | None:
    if not (inspection and inspection["signature"]):
        if row["lastmod"]:
            return None
        return "the page has not been read" + (
            "" if site.origin else ". Set Origin to have it read"
        )
    if row["lastmod"] != inspection["lastmod"]:
        return "its source names a later date than any change that was seen"
    if inspection["edits"]:
        if inspection["evidence"] == OBSERVED:
            return "its own content was found changed then, and the page gave no newer date"
        dated = _DATES.get(inspection["evidence"], "this date came with it")
        return f"its own content has changed, and {dated}"
    has_dates = any(inspection[f"{name}_at"] for name in ("declared", "printed", "file", "header"))
    none = (
        "the page gave only a build's or a cache's date"
        if has_dates
        else "the page gave no credible date"
    )
    first = _DATES.get(inspection["evidence"], none)
    since = moment(inspection["watched_from"] or inspection["checked_at"])
    return f"{first} at the first fetch, {since}. Its own content has not changed since"


def last_edit(row: Row, inspection: Row | None) -> str | None:
    """Describe the edit that last moved the lastmod: the start of its text, and its place."""
    if not (inspection and inspection["edit_place"] and row["lastmod"] == inspection["lastmod"]):
        return None
    text, place = inspection["edit_text"], inspection["edit_place"]
    return f'"{text}" in {place}' if text else str(place)


def next_fetch(site: Site, row: Row, inspection: Row | None, now: int) -> str | None:
    if not site.origin:
        return "when its file changes" if inspection else None
    if row["inspect_at"] is None:
        return "none: " + (
            "its page is fetched instead"
            if row["reason"] == Reason.DUPLICATE
            else "it is not fetched while that reason holds"
        )
    if row["inspect_at"] <= now:
        return "due now"
    return f"{moment(row['inspect_at'])}, or sooner if the log hints at a change"
