"""Finds a sitemap's faults, by comparing its entries with what is known of their pages."""

from enum import StrEnum
from typing import NamedTuple, Self

from emit.core.columns import LISTED
from emit.core.dates import DATE_LASTS_SEC, MIN_SHARING_DATE, ONE_BUILD_SEC
from emit.core.remedies import cause
from emit.core.slices import choose_cuts, cut_up
from emit.core.sql import INDEX_FILE, PATH, literal, url_key
from emit.core.workspace import Relation, Workspace
from emit.inspect.lastmod import DECLARED, FILE_TIME, HEADER, PRINTED
from emit.publish.formats.xml import timestamp_sql
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.schema import Site

UNCHECKED = "unchecked"  # the kind of an entry that could not be judged, which is no fault
BY_ROBOTS = "disallowed by robots.txt"

_REDIRECTS, _PERMANENT = (301, 302, 303, 307, 308), (301, 308)
# A redirect from HTTP to HTTPS is logged under the page's own path, within moments of its 200.
_SAME_VISIT_SEC = 5

# A date may be local time passed off as UTC, and one without a time covers a whole day.
_ZONE_SEC = 14 * 3600
_LATEST = f"claimed + if(claimed % {DAY_SEC} = 0, {DATE_LASTS_SEC}, {_ZONE_SEC})"


class Fault(StrEnum):
    """The kinds of finding, in the order in which they are shown. Scripts rely on the names."""

    remedy: str

    def __new__(cls, name: str, remedy: str) -> Self:
        fault = str.__new__(cls, name)
        fault._value_, fault.remedy = name, remedy
        return fault

    UNREADABLE = "unreadable-part", "Repair the part, or take it out of the index."
    DEAD = "dead", f"{cause(Reason.GONE)} Remove the entry, or restore the page."
    EMPTY = "empty", f"{cause(Reason.NO_CONTENT)} Remove the entry, or give it text of its own."
    REDIRECTED = "redirected", f"{cause(Reason.REDIRECT)} List that one instead."
    NOINDEX = "noindex", f"{cause(Reason.NOINDEX)} Remove the entry, or the page's noindex."
    NON_CANONICAL = "non-canonical", f"{cause(Reason.DUPLICATE)} List only the canonical URL."
    BLOCKED = "blocked", "Search engines may not fetch it. Remove the entry, or let them in."
    OTHER_HOST = "other-host", "Begin the URL as the site's address does, or remove the entry."
    NOT_ABSOLUTE = "not-absolute", "Write the whole URL, with its scheme and host."
    DUPLICATE = "duplicate", "The sitemap has it more than once. List it once."
    LASTMOD_INVALID = "lastmod-invalid", "Write it like 2025-03-10 or 2025-03-10T12:00:00+00:00."
    LASTMOD_FUTURE = "lastmod-future", "Check the generator's clock, and which date it gives."
    LASTMOD_SHARED = (
        "lastmod-shared",
        "Most pages have this one date, so search engines will not trust it. "
        "Give the time of each page's own last edit, or no lastmod.",
    )
    LASTMOD_CONTRADICTED = (
        "lastmod-contradicted",
        "The page itself shows another date. Give the time of the last edit, or no lastmod.",
    )
    MISSING = "missing", "The page has visitors, but no entry. Add one, or mark the page noindex."


class Finding(NamedTuple):
    kind: Fault
    url: str
    detail: str
    visits: int  # by people, within VisitTimeoutSec


# By what inspection found: the fault, and how to say it.
_FOUND = {
    Reason.GONE: (Fault.DEAD, "'answers ' || status"),
    Reason.NEVER_OK: (Fault.DEAD, "'answers ' || status"),
    Reason.CATCH_ALL: (Fault.DEAD, "'a soft 404: a made-up URL gets the same page'"),
    Reason.NO_CONTENT: (Fault.EMPTY, "'shows an error, or only what other pages show too'"),
    Reason.DENIED: (Fault.BLOCKED, "'answers ' || status"),
    Reason.LOGIN_WALL: (Fault.BLOCKED, "'a login wall'"),
    Reason.NOINDEX: (Fault.NOINDEX, "'says noindex'"),
    Reason.CANONICAL_ELSEWHERE: (Fault.NON_CANONICAL, "'its canonical is on another host'"),
    Reason.CANONICAL_OUT: (Fault.NON_CANONICAL, "'its canonical is a private URL, or no page'"),
}


def _verdict(kind: str, detail: str) -> str:
    return f"struct_pack(kind := '{kind}', detail := {detail})"


def _day(seconds: str) -> str:
    return f"{timestamp_sql(seconds)}[:10]"


def _sorted_query(url: str) -> str:
    return f"array_to_string(list_sort(split(split_part({url}, '?', 2), '&')), '&')"


def _is_another(column: str) -> str:
    """SQL for whether `column` is another URL than `url`, in whatever order its parameters are."""
    return f"""({column} <> url AND (split_part({column}, '?', 1) <> {PATH}
        OR {_sorted_query(column)} <> {_sorted_query("url")}))"""


def _by_fetch(root: str) -> str:
    """SQL for the fault that a page's last fetch shows, or null."""
    same = f"'the same content as ' || {root} || duplicate_of"
    found = (f"WHEN finding = '{one}' THEN {_verdict(*said)}" for one, said in _FOUND.items())
    redirect = f"""if(status = 200, 'a meta refresh', 'answers ' || status)
        || coalesce(', to ' || {root} || location, ', to another host')"""
    return f"""CASE {" ".join(found)}
        WHEN finding = '{Reason.REDIRECT}' OR (is_fetched AND status IN {_REDIRECTS})
            THEN {_verdict(Fault.REDIRECTED, redirect)}
        WHEN finding IS NOT NULL
            THEN {_verdict(UNCHECKED, "'cannot be judged (' || finding || ')'")}
        WHEN {_is_another("canonical")}
            THEN {_verdict(Fault.NON_CANONICAL, f"'its canonical is ' || {root} || canonical")}
        WHEN duplicate_of IS NOT NULL
            THEN {_verdict(Fault.NON_CANONICAL, same)}
        END"""


def _by_log() -> str:
    """SQL for the fault that the log shows for a page, or null."""
    said = f"logged_status || ' in the log on ' || {_day('logged_at')}"
    gone = f"if(logged_status IN {GONE_STATUSES}, {said}, '404 or 410 in the log')"
    has_moved = f"logged_status IN {_PERMANENT} AND logged_at > ok_at + {_SAME_VISIT_SEC}"
    return f"""CASE WHEN logged_at IS NULL THEN NULL
        WHEN logged_status IN {GONE_STATUSES} OR withdrawn = '{Reason.GONE}'
            THEN {_verdict(Fault.DEAD, gone)}
        WHEN withdrawn = '{Reason.DENIED}' THEN {_verdict(Fault.BLOCKED, "'401 or 403 in the log'")}
        WHEN withdrawn = '{Reason.NOINDEX}'
            THEN {_verdict(Fault.NOINDEX, "'a noindex header in the log'")}
        WHEN logged_status IN {_REDIRECTS} AND (ok_at IS NULL OR {has_moved})
            THEN {_verdict(Fault.REDIRECTED, said)} END"""


def _why_unchecked(site: Site, not_fetched: str) -> str:
    """SQL for why a page with no fault could not be checked, or null."""
    if not site.origin:
        return f"""CASE WHEN logged_at IS NULL THEN 'no recent request in the log, and no Origin'
            WHEN ok_at IS NULL OR (logged_status >= 300 AND logged_status <> 304
                AND logged_at > ok_at + {_SAME_VISIT_SEC})
            THEN 'last answered ' || logged_status || ' in the log, and no Origin' END"""
    return f"""CASE WHEN is_fetched THEN NULL
        WHEN status IN (0, 408, 429) OR status >= 500
            THEN 'the origin answers ' || if(status = 0, 'nothing', status::VARCHAR)
        WHEN reason NOT IN ('{Reason.UNCONFIRMED}', '{Reason.DUPLICATE}') AND checked_at IS NULL
            THEN 'a rule keeps it from being fetched (' || reason || ')'
        ELSE {literal(not_fetched)} END"""


def judge_entries(
    work: Workspace, site: Site, entries: Relation, pages: Relation, *, not_fetched: str
) -> Relation:
    """Return each entry with its page, and its `kind` and `detail`: null if it is in order.

    If several entries name one page, `is_first` marks the first, and `listings` counts them.
    """
    root = literal(site.url)
    earlier = f"detail := seen.detail || ' (as of ' || {_day('checked_at')} || ')'"
    verdict = f"""CASE WHEN fault IS NOT NULL THEN struct_pack(kind := fault, detail := own_detail)
        WHEN reason = '{Reason.ROBOTS}' THEN {_verdict(Fault.BLOCKED, literal(BY_ROBOTS))}
        WHEN is_fetched AND seen IS NOT NULL THEN seen
        WHEN is_fetched IS NOT true AND logged IS NOT NULL THEN logged
        WHEN seen.kind <> '{UNCHECKED}' AND status BETWEEN 200 AND 499 AND (
                seen.kind IN ('{Fault.NOINDEX}', '{Fault.NON_CANONICAL}')
                OR coalesce(ok_at, 0) <= checked_at)
            THEN struct_pack(kind := seen.kind, {earlier})
        WHEN reason = '{Reason.DUPLICATE}' AND {_is_another("page")}
            THEN {_verdict(Fault.NON_CANONICAL, f"'another address of ' || {root} || page")}
        WHEN doubt IS NOT NULL THEN {_verdict(UNCHECKED, "doubt")} END"""
    # Both sides are cut by their key, which `cut_up` expects under the name url.
    both = f"""SELECT * EXCLUDE (url, key), coalesce(key, loc) AS url, url AS stored,
            true AS is_entry FROM {entries}
        UNION ALL BY NAME SELECT * EXCLUDE (url, key), key AS url, url AS stored, false AS is_entry
            FROM {pages}"""
    own = "loc, fault, file, repeats, is_ours, claimed, invalid_date"
    judged = (
        f"""WITH listed AS (
            SELECT url AS key, {own}, detail AS own_detail, stored AS own_url,
                count(*) FILTER (NOT repeats) OVER (PARTITION BY url, fault) AS listings,
                1 = row_number() OVER (PARTITION BY url, fault ORDER BY repeats, file, loc)
                    AS is_first
            FROM ({rows}) WHERE is_entry
        ), known AS (
            SELECT * EXCLUDE ({own}, detail, url, stored), url AS key, stored AS url
            FROM ({rows}) WHERE NOT is_entry
        )
        SELECT * EXCLUDE (seen, logged, doubt, own_detail), unnest({verdict}) FROM (
            SELECT *, {_by_fetch(root)} AS seen, {_by_log()} AS logged,
                {_why_unchecked(site, not_fetched)} AS doubt
            FROM listed LEFT JOIN known USING (key))"""
        for rows in cut_up(work, both, choose_cuts(work, both))
    )
    return work.on_disk("judged", judged)


def entry_findings(judged: Relation) -> str:
    """Return SQL for the (kind, loc, url, detail, visits) of each faulty or repeated entry."""
    return f"""SELECT kind, loc, url, detail, visits FROM {judged}
        WHERE kind <> '{UNCHECKED}' AND (is_first OR fault IS NOT NULL)
        UNION ALL SELECT '{Fault.DUPLICATE}', loc, url, 'listed ' || listings || ' times', visits
        FROM {judged} WHERE is_first AND listings > 1 AND fault IS NULL"""


def find_unlisted(
    work: Workspace, judged: Relation, pages: Relation, *, ignore_case: bool
) -> Relation:
    """Return the visited pages that the sitemap lacks, and that we list or have yet to confirm.

    An entry covers its page in any spelling, its redirect's target and its canonical.
    """
    unlisted = work.on_disk(
        "unlisted",
        [
            f"""SELECT url, visits, page_crawls, {LISTED} AS is_listed FROM {pages}
            WHERE coalesce(reason = '{Reason.UNCONFIRMED}', true) AND page_visits + page_crawls > 0
                AND NOT is_named"""
        ],
    )
    if not work.count(unlisted):
        return unlisted
    meant = f"""SELECT unnest([own_url, page, if(kind = '{Fault.REDIRECTED}', location, NULL)])
        AS url FROM {judged}"""
    loose = _loosely_spelled(ignore_case)
    both = f"""SELECT {loose} AS url, NULL AS stored FROM ({meant}) AS one WHERE one.url IS NOT NULL
        UNION ALL BY NAME SELECT * EXCLUDE (url), {loose} AS url, one.url AS stored
        FROM {unlisted} AS one"""
    slices = (
        f"""SELECT stored AS url, visits, page_crawls, is_listed FROM ({rows})
        WHERE stored IS NOT NULL AND url NOT IN (SELECT url FROM ({rows}) WHERE stored IS NULL)"""
        for rows in cut_up(work, both, choose_cuts(work, both))
    )
    return work.on_disk("unlisted", slices)


def _loosely_spelled(ignore_case: bool) -> str:
    """SQL for `url` without its index file, last slash, escapes and order of parameters."""
    path = f"rtrim(regexp_replace({PATH}, '{INDEX_FILE}', '\\1'), '/')"
    text = f"({url_key(path, ignore_case=ignore_case)} || '?' || {_sorted_query('url')})"
    return f"if(contains(url, '%'), coalesce(try(url_decode({text})), {text}), {text})"


def missing_findings(site: Site, unlisted: Relation) -> str:
    detail = "'visits: ' || visits || ' by people, ' || page_crawls"
    return f"""SELECT '{Fault.MISSING}', {literal(site.url)} || url, url,
            {detail} || ' by crawlers', visits
        FROM {unlisted} WHERE is_listed"""


def lastmod_findings(work: Workspace, judged: Relation, *, clock: int) -> str:
    """Return SQL for the (kind, loc, url, detail, visits) of each suspect lastmod.

    An entry gets only its most certain finding. A date after `clock` is in the future.
    """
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
        WHEN {is_stated} AND abs(claimed - lastmod) > {DATE_LASTS_SEC}
            THEN 'the page says ' || {timestamp_sql("lastmod")}
        WHEN edits > 0 AND {_LATEST} < {edited_after}
            THEN 'the page was edited after ' || {timestamp_sql(edited_after)}
        WHEN {is_still}
            THEN 'the page has not changed since ' || {timestamp_sql(still_since)} END"""
    # Pages may have been edited together, and then their own lastmods show it.
    is_unproven = f"NOT is_ours AND ({agrees}) IS NOT true"
    is_shared = f"""{is_unproven} AND {ONE_BUILD_SEC}
        >= abs(claimed - coalesce(own.middle, (SELECT middle FROM {shared} WHERE file IS NULL)))"""
    is_recent = f"claimed > {clock - DATE_LASTS_SEC}"
    follows_clock = f"""{is_unproven} AND {is_recent} AND (SELECT count_if({is_recent})
        >= greatest({MIN_SHARING_DATE}, count(claimed) // 2 + 1) FROM {judged})"""
    said = timestamp_sql("claimed")
    return f"""SELECT doubt, loc, url, CASE doubt
            WHEN '{Fault.LASTMOD_INVALID}' THEN 'lastmod is ' || invalid_date
            WHEN '{Fault.LASTMOD_FUTURE}' THEN 'lastmod is ' || {said}
            WHEN '{Fault.LASTMOD_SHARED}' THEN if(is_shared, 'most entries have ' || {said},
                'lastmod is ' || {said} || ', and most entries are as new')
            ELSE 'lastmod is ' || {said} || ', but ' || contradiction END, visits
        FROM (SELECT loc, url, visits, claimed, invalid_date, {contradiction} AS contradiction,
                {is_shared} AS is_shared, CASE
                WHEN invalid_date IS NOT NULL THEN '{Fault.LASTMOD_INVALID}'
                WHEN claimed > {clock + _ZONE_SEC} THEN '{Fault.LASTMOD_FUTURE}'
                WHEN ({is_shared}) OR ({follows_clock}) THEN '{Fault.LASTMOD_SHARED}'
                WHEN contradiction IS NOT NULL THEN '{Fault.LASTMOD_CONTRADICTED}' END AS doubt
            FROM {judged} LEFT JOIN {shared} AS own USING (file))
        WHERE doubt IS NOT NULL"""


def _shared_times(work: Workspace, judged: Relation) -> Relation:
    """Return the time that most of a file's dates have. A null file means all files."""
    dated = f"SELECT unnest([file, NULL]) AS file, claimed FROM {judged} WHERE claimed IS NOT NULL"
    # A time that most entries share must be near the median.
    return work.table(
        "shared",
        f"""SELECT middles.file, middle FROM ({dated}) AS dated JOIN (
            SELECT file, quantile_disc(claimed, 0.5) AS middle FROM ({dated}) GROUP BY file
        ) AS middles ON dated.file IS NOT DISTINCT FROM middles.file
        GROUP BY ALL HAVING count_if(abs(claimed - middle) <= {ONE_BUILD_SEC})
            >= greatest({MIN_SHARING_DATE}, count(*) // 2 + 1)""",
    )
