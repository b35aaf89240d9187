"""Chooses the URLs that are worth fetching: every page, and samples of the rest.

Query variants are sampled for each set of parameters. So is a family of URLs, so that an endless
calendar costs few fetches. A family is the URLs that differ only in their numbers, or those below
one top folder that end in the same word, as a form under every product does.
"""

from dataclasses import replace

from emit.core.source_kinds import IS_MEANT_WHOLE
from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from logpipe.reasons import Reason

_VARIANT_SAMPLES = 3
_MAX_SAMPLE_TRIES = 10
_MAX_SETS_PER_PATH = 20
# Parameter names without their values; a parameter with no name leaves nothing.
_PARAMETER_SET = r"regexp_replace(split_part(url, '?', 2), '([^&=]*=)?[^&]*', '\1', 'g')"
FAMILY = r"""CASE WHEN regexp_matches(url, '^/[^/?]+/[^?]+/[^/?0-9]+/?$')
    THEN regexp_replace(url, '^(/[^/]+/).+(/[^/]+/?)$', '\1*\2')
    ELSE regexp_replace(url, '[0-9]+', '#', 'g') END"""
_SAMPLE, _MOST_VISITED = 12, 3  # The rest of a sample is random, or it could all be alike.
_JUNK_SHARE = 0.8
# A form can be found to repeat its product only once the products have been fetched.
_AWAITS_PARENTS = """contains(family, '/*/') AND count(*) FILTER (
    NOT contains(family, '/*/') AND NOT is_junk) OVER (PARTITION BY split_part(url, '/', 2)) > 0"""
_IS_JUNK = f"""duplicate_of IS NOT NULL OR empty_reason IS NOT NULL
    OR finding IN ('{Reason.CATCH_ALL}', '{Reason.NO_CONTENT}')"""


def choose_wanted(
    work: Workspace,
    resolved: Relation,
    ruled: Relation,
    inspected: Relation,
    *,
    with_variants: bool,
) -> Relation:
    """Return the URLs that may be fetched: all pages, and a sample of their query variants."""
    pages = f"SELECT url FROM {resolved} WHERE is_fetchable AND NOT is_variant"
    if not with_variants:
        return work.view("wanted", pages)
    # A parameter set selects content if one of its canonicals is not simply the bare page's.
    samples = work.table(
        "samples",
        f"""WITH members AS (
            SELECT url, {PATH} AS path, {_PARAMETER_SET} AS names, visits + crawls AS hits,
                own.url IS NOT NULL AS is_tried, own.finding IS NULL AND is_tried AS is_good,
                own.canonical NOT IN (ruled.page, coalesce(bare.canonical, '')) AS selects,
                is_fetchable AND is_variant AS is_open
            FROM {ruled} AS ruled JOIN {resolved} USING (url)
            LEFT JOIN {inspected} AS own USING (url)
            LEFT JOIN (SELECT url AS page, canonical FROM {inspected}) AS bare
                ON bare.page = ruled.page
            WHERE ruled.page IS NOT NULL AND (is_fetchable OR is_tried)
        ), sets AS (
            SELECT path, names, coalesce(bool_or(selects), false) AS selecting,
                least({_VARIANT_SAMPLES} - count_if(is_good),
                    {_MAX_SAMPLE_TRIES} - count_if(is_tried)) AS owed
            FROM members GROUP BY path, names
            QUALIFY selecting OR {_MAX_SETS_PER_PATH}
                >= row_number() OVER (PARTITION BY path ORDER BY sum(hits) DESC, names)
        )
        SELECT url FROM members JOIN sets USING (path, names) WHERE is_open
        QUALIFY selecting OR is_tried OR owed
            >= row_number() OVER (PARTITION BY path, names, is_tried ORDER BY hits DESC, url)
        """,
    )
    return work.view("wanted", f"{pages} UNION ALL FROM {samples}")


def sample_families(
    work: Workspace, resolved: Relation, wanted: Relation, inspected: Relation, *, spot_checks: int
) -> tuple[Relation, Relation, Relation]:
    """Return `resolved` and `wanted` without the junk families, and the URLs that must wait.

    Of a junk family, `spot_checks` more are fetched, in case it has real pages too.
    """
    untried = work.table(
        "untried",
        f"""SELECT url, {FAMILY} AS family, page_visits + page_crawls AS hits
        FROM {resolved} SEMI JOIN {wanted} USING (url)
        WHERE checked_at IS NULL AND ({IS_MEANT_WHOLE}) IS NOT true""",
    )
    if not work.count(untried):
        return resolved, wanted, untried
    passed_over = work.table(
        "passed_over",
        f"""WITH families AS (
            SELECT {FAMILY} AS family, count(*) AS tried, count(*) FILTER ({_IS_JUNK}) AS junk
            FROM {inspected} GROUP BY family
        ), doubtful AS (
            SELECT url, family, {_MOST_VISITED} >= row_number()
                    OVER (PARTITION BY family ORDER BY hits DESC, hash(url)) AS is_popular,
                coalesce(junk >= {_SAMPLE - 2} AND junk >= {_JUNK_SHARE} * tried, false) AS is_junk
            FROM {untried} LEFT JOIN families USING (family)
            WHERE coalesce(tried < {_SAMPLE} OR 2 * junk > tried, true)
        )
        SELECT url, is_junk FROM doubtful
        WHERE is_junk OR family IN (
            SELECT family FROM doubtful GROUP BY family HAVING count(*) > {_SAMPLE})
        QUALIFY row_number() OVER (PARTITION BY family ORDER BY NOT is_popular, hash(url))
            > CASE WHEN is_junk THEN {spot_checks} WHEN {_AWAITS_PARENTS} THEN 0
                ELSE {_SAMPLE} END""",
    )
    work.drop(untried)
    if not work.count(passed_over, "is_junk"):
        return resolved, wanted, passed_over
    is_junk = f"url IN (SELECT url FROM {passed_over} WHERE is_junk)"
    reason = f"if(reason = '{Reason.UNCONFIRMED}' AND {is_junk}, '{Reason.FAMILY}', reason)"
    judged = work.view("resolved", f"SELECT * REPLACE ({reason} AS reason) FROM {resolved}")
    rest = work.view("wanted", f"FROM {wanted} WHERE NOT {is_junk}")
    return replace(judged, cuts=resolved.cuts), rest, passed_over
