"""A checksum for each of many small slices of a site's traffic, which shows where it has changed.

A URL's hash gives its slice. The sums cover all that is merged: visits as they count now, and the
sources' lists. So an expired visit or a lost segment shows just as a new visit does.
"""

from emit.core.columns import TRAFFIC, Column, Schema
from emit.core.sql import url_key
from emit.core.workspace import Relation, Workspace

_SLICES = 2**18
CHECKSUMS = Schema(Column("slice", "UINTEGER"), Column("checksum", "UBIGINT"))


def checksums(traffic: Relation, *, ignore_case: bool) -> str:
    """Query the sums. The order of the rows doesn't matter."""
    # One hash of many columns would not tell two that swap their values.
    values = " + ".join(
        f"(hash({column.name}) >> 44) * {2 * place + 3}"
        for place, column in enumerate(TRAFFIC.columns)
    )
    return f"""SELECT {_slice(ignore_case=ignore_case)} AS slice,
        sum((hash(url, {values}) >> 28)::BIGINT)::UBIGINT AS checksum FROM {traffic} GROUP BY 1"""


def in_changed_slice(work: Workspace, old: str, new: Relation, *, ignore_case: bool) -> str:
    """Return SQL for a `url` whose traffic may have changed."""
    changed = work.table(
        "changed_slices",
        f"""SELECT slice FROM ({old}) AS old FULL JOIN {new} AS new USING (slice)
        WHERE old.checksum IS DISTINCT FROM new.checksum""",
    )
    return f"{_slice(ignore_case=ignore_case)} IN (FROM {changed})"


def _slice(*, ignore_case: bool) -> str:
    return f"(hash({url_key('url', ignore_case=ignore_case)}) % {_SLICES})::UINTEGER"
