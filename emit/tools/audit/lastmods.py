"""Finds the lastmods that are doubtful. Each entry gets one finding at most: the most certain."""

from emit.core.workspace import Relation, Workspace
from emit.inspect.lastmod import DECLARED, FILE_TIME, HEADER, PRINTED
from emit.publish.formats.xml import timestamp_sql
from emit.tools.audit.kinds import UNCHECKED, Fault
from logpipe.ring.rows import DAY_SEC

# A date may be local time passed off as UTC, and one without a time covers a whole day.
_ZONE_SEC = 14 * 3600
_DATE_SEC = 36 * 3600
_ONE_RUN_SEC = 60  # A generator may take this long to write one file.
_MIN_SHARING, _NEARLY_ALL = 5, 0.9
_LATEST = f"claimed + if(claimed % {DAY_SEC} = 0, {_DATE_SEC}, {_ZONE_SEC})"


def lastmod_findings(work: Workspace, judged: Relation, *, clock: int) -> str:
    """Return SQL for (kind, loc, url, detail, visits). A date after `clock` is in the future."""
    shared = _shared_times(work, judged)
    is_page = f"fault IS NULL AND coalesce(kind = '{UNCHECKED}', true)"
    agrees = f"lastmod BETWEEN claimed - {_ZONE_SEC} AND {_LATEST}"
    is_stated = f"evidence IN ('{DECLARED}', '{PRINTED}')"
    # The last edit came after this fetch, or at the time that the server gives.
    edited_after = f"""greatest(watched_from, previous_changed_at,
        if(edits > had_edits, was_checked_at, NULL),
        if(evidence IN ('{FILE_TIME}', '{HEADER}'), lastmod, NULL))"""
    still_since = "if(edits > 0, changed_at, watched_from)"
    is_still = f"""was_checked_at IS NOT NULL AND claimed - {_ZONE_SEC} > {still_since}
        AND if(is_fetched, claimed - {_ZONE_SEC}, {_LATEST}) <= checked_at"""
    contradiction = f"""CASE WHEN NOT ({is_page}) OR {agrees} THEN NULL
        WHEN {is_stated} AND abs(claimed - lastmod) > {_DATE_SEC}
            THEN 'the page says ' || {timestamp_sql("lastmod")}
        WHEN edits > 0 AND {_LATEST} < {edited_after}
            THEN 'the page was edited after ' || {timestamp_sql(edited_after)}
        WHEN {is_still}
            THEN 'the page has not changed since ' || {timestamp_sql(still_since)} END"""
    # Pages that were deployed together do share a time, and then their own dates show it.
    is_shared = f"""NOT is_ours AND ({agrees}) IS NOT true
        AND abs(claimed - coalesce(own.middle, (SELECT middle FROM {shared} WHERE file IS NULL)))
            <= {_ONE_RUN_SEC}"""
    said = timestamp_sql("claimed")
    return f"""SELECT doubt, loc, url, CASE doubt
            WHEN '{Fault.LASTMOD_INVALID}' THEN 'lastmod is ' || invalid_date
            WHEN '{Fault.LASTMOD_FUTURE}' THEN 'lastmod is ' || {said}
            WHEN '{Fault.LASTMOD_SHARED}' THEN 'nearly all entries have ' || {said}
            ELSE 'lastmod is ' || {said} || ', but ' || contradiction END, visits
        FROM (SELECT loc, url, visits, claimed, invalid_date, {contradiction} AS contradiction, CASE
                WHEN invalid_date IS NOT NULL THEN '{Fault.LASTMOD_INVALID}'
                WHEN claimed > {clock + _ZONE_SEC} THEN '{Fault.LASTMOD_FUTURE}'
                WHEN {is_shared} THEN '{Fault.LASTMOD_SHARED}'
                WHEN contradiction IS NOT NULL THEN '{Fault.LASTMOD_CONTRADICTED}' END AS doubt
            FROM {judged} LEFT JOIN {shared} AS own USING (file))
        WHERE doubt IS NOT NULL"""


def _shared_times(work: Workspace, judged: Relation) -> Relation:
    """Return the time that nearly all of a file's dates have. A null file means all files."""
    dated = f"SELECT unnest([file, NULL]) AS file, claimed FROM {judged} WHERE claimed IS NOT NULL"
    # A time that most entries share must be near the median.
    return work.table(
        "shared",
        f"""SELECT middles.file, middle FROM ({dated}) AS dated JOIN (
            SELECT file, quantile_disc(claimed, 0.5) AS middle FROM ({dated}) GROUP BY file
        ) AS middles ON dated.file IS NOT DISTINCT FROM middles.file
        GROUP BY ALL HAVING count_if(abs(claimed - middle) <= {_ONE_RUN_SEC})
            >= greatest({_MIN_SHARING}, {_NEARLY_ALL} * count(*))""",
    )
