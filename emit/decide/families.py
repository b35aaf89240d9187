"""Judges a family of URLs by a sample, so that an endless calendar costs few fetches.

A family is the URLs that differ only in their numbers, or those below one top folder that end in
the same word, as a form under every product does.
"""

from dataclasses import replace

from emit.core.workspace import Relation, Workspace
from emit.sources.named import IS_MEANT_WHOLE
from logpipe.reasons import Reason

FAMILY = r"""CASE WHEN regexp_matches(url, '^/[^/?]+/[^?]+/[^/?0-9]+/?$')
    THEN regexp_replace(url, '^(/[^/]+/).+(/[^/]+/?)$', '\1*\2')
    ELSE regexp_replace(url, '[0-9]+', '#', 'g') END"""
_SAMPLE, _MOST_VISITED = 12, 3  # The rest of a sample is random, or it could all be alike.
_JUNK_SHARE = 0.8
# A form can be found to repeat its product only once the products have been fetched.
_AWAITS_PARENTS = """contains(family, '/*/') AND count(*) FILTER (
    NOT contains(family, '/*/') AND NOT is_junk) OVER (PARTITION BY split_part(url, '/', 2)) > 0"""
_IS_JUNK = f"""same_as IS NOT NULL OR likeness IS NOT NULL
    OR finding IN ('{Reason.CATCH_ALL}', '{Reason.NO_CONTENT}')"""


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
