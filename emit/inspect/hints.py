"""Hints: what in the log makes a page worth a look before it is due. A hint is never evidence."""

from collections.abc import Collection

from emit.core.columns import ERROR_AT, SIZE, STATUS, VALIDATOR
from emit.core.outage import Outage
from emit.core.sql import PATH, one_of
from emit.core.workspace import Relation, Workspace
from emit.inspect.hint_budget import MAX_WRITES, HintMemory
from emit.inspect.record import Sign
from logpipe.reasons import Reason

# After a write to another path, such as a form's, only a read this soon may be of what it changed.
_READ_AFTER_WRITE_SEC = 120
# A page that answered the origin with an error or a redirect, but visitors with 200.
_SECOND_OPINION_SEC = 300
# After this many false alarms in a row a page's hints wait, twice as long each time.
_FREE_ALARMS = 8
_FIRST_PAUSE_SEC = 30
_MAX_PAUSE_SEC = 900
_COLUMNS = "url VARCHAR, sign VARCHAR, strength BIGINT, gap BIGINT, ready_at BIGINT"


def logged_size(outage_ended_at: object) -> str:
    """SQL for the last logged size, unless it is from before the page or the site came back.

    Such a size may be that of the fault. It must not become a known one, or it would be no hint
    when the fault returns.
    """
    return f"if({SIZE.at} > greatest(recovered_at, {outage_ended_at}), {SIZE.number}, NULL)"


def latest_writes(
    work: Workspace, visits: Relation, names: Collection[str]
) -> list[tuple[str, int]]:
    """Return the path and time of the site's latest successful writes."""
    return work.rows(f"""SELECT DISTINCT url, last_seen FROM {visits}
        WHERE writes > 0 AND {one_of("site", names)}
        ORDER BY last_seen DESC, url LIMIT {MAX_WRITES}""")


def find_hints(
    work: Workspace,
    traffic: Relation,
    inspected: Relation,
    memory: HintMemory,
    now: int,
    outage: Outage | None,
) -> Relation:
    """Return (url, sign, strength, gap, ready_at), in which a page may have several signs.

    `strength` orders the hints of one sign. `gap` is how far the size is from a known one.
    """
    lines = (f"{path}\t{at}\n" for path, at in memory.writes)
    writes = work.load("writes", "path VARCHAR, at_sec BIGINT", lines)
    pause = f"""if(false_alarms < {_FREE_ALARMS}, 0, least({_MAX_PAUSE_SEC},
        {_FIRST_PAUSE_SEC} << least(false_alarms - {_FREE_ALARMS}, 10)))"""
    ended_at = (outage and outage.ended_at) or 0
    size = logged_size(f"if(checked_at >= {ended_at}, {ended_at}, 0)")  # It is a hint only once.
    pages = work.table(
        "hintable",
        f"""SELECT url, ok_at, latest_status, latest_validator, {size} AS size, sizes,
            finding, checked_at, interval_sec, signature IS NOT NULL AS was_public,
            logged_validator, false_alarms,
            {ERROR_AT} > coalesce(logged_error_at, 0) AS has_new_error,
            coalesce(logged_until, checked_at) AS since,
            if({pause} = 0, 0, checked_at + {pause}) AS ready_at
        FROM {traffic} JOIN {inspected} USING (url) WHERE by_origin""",
    )
    by_sign = {
        Sign.STATUS: _new_statuses(pages),
        Sign.VALIDATOR: f"""SELECT url, ready_at, sign(logged_validator + 1) AS strength
            FROM {pages} WHERE {VALIDATOR.number} <> coalesce(logged_validator, -1)""",
        Sign.SIZE: _new_sizes(pages, memory.jitter_at(now)),
        Sign.WRITE: _reads_after_writes(pages, writes),
    }
    hints = work.load("hints", _COLUMNS)
    for sign, query in by_sign.items():  # One by one, or their joins would all take memory at once.
        work.run(f"INSERT INTO {hints} BY NAME SELECT *, '{sign}' AS sign FROM ({query})")
    work.drop(pages, writes)
    return hints


def _new_statuses(pages: Relation) -> str:
    return f"""SELECT url, ready_at, -false_alarms AS strength FROM {pages} WHERE CASE
        WHEN finding IS NULL AND has_new_error THEN true
        WHEN finding IN ('{Reason.GONE}', '{Reason.REDIRECT}') OR (was_public AND finding NOT NULL)
            THEN ok_at > checked_at + {_SECOND_OPINION_SEC} * (1 + interval_sec // 86400)
        ELSE finding IS NULL AND {STATUS.number} IN (301, 302, 303, 307, 308)
            AND {STATUS.at} > since END"""


def _new_sizes(pages: Relation, jitter: int) -> str:
    # A new sidebar adds the same to every page, so an edited page is one that stands out: from
    # the others, and from its own known sizes.
    gaps = "[[abs(size - known::BIGINT), size - known::BIGINT] FOR known IN split(sizes, ' ')]"
    return f"""SELECT url, ready_at, gap,
            least(abs(gap), abs(gap - median(gap) OVER ()))::BIGINT AS strength
        FROM (SELECT url, ready_at, list_min({gaps})[2] AS gap FROM {pages} WHERE size > 0)
        WHERE abs(gap) > {jitter}"""


def _reads_after_writes(pages: Relation, writes: Relation) -> str:
    reads = f"""SELECT url, ready_at, ok_at, since, {PATH} AS path FROM {pages}
        WHERE ok_at > since AND ok_at >= (SELECT min(at_sec) FROM {writes})"""
    return f"""SELECT url, ready_at, if(own.at_sec >= since, {_READ_AFTER_WRITE_SEC}, 0)
            - least(ok_at - other.at_sec, {_READ_AFTER_WRITE_SEC}) AS strength
        FROM ({reads}) AS reads
        ASOF JOIN {writes} AS other ON ok_at >= other.at_sec
        ASOF LEFT JOIN {writes} AS own ON own.path = reads.path AND ok_at >= own.at_sec
        WHERE own.at_sec >= since
            OR (other.at_sec >= since AND ok_at - other.at_sec <= {_READ_AFTER_WRITE_SEC})"""


def within_ration(work: Workspace, hints: Relation, memory: HintMemory, now: int) -> Relation:
    """Return (url, sign, gap) for the strongest hints, as many of each sign as may be followed."""
    allowed = {sign.value: int(count) for sign, count in memory.allowance(now).items()}
    return work.table(
        "followed",
        f"""SELECT DISTINCT ON (url) url, sign, gap FROM (
            FROM {hints} WHERE ready_at <= {now} QUALIFY MAP {allowed}[sign]
                >= row_number() OVER (PARTITION BY sign ORDER BY strength DESC, hash(url))
        ) ORDER BY url, list_position({list(allowed)}, sign)""",
    )
