"""Finds the pages that have moved: their URL answers 404, and their content is at another.

Only content counts, never a likeness of names. Where it fits several pages, nothing is said.
"""

from emit.core.columns import LISTED, STATUS
from emit.core.workspace import Relation, Workspace
from emit.decide.proof import UNPROVEN
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason

# The last logged status ends the task as soon as the owner has added a redirect.
IS_ASKED_IN_VAIN = f"""reason = '{Reason.GONE}' AND {STATUS.number} IN {GONE_STATUSES}
    AND failures > 0 AND NOT {UNPROVEN}"""


def find_moves(work: Workspace, urls: Relation, inspected: Relation) -> Relation:
    """Return (url, moved_to) for the moved pages that are still asked for."""
    old = work.table(
        "old",
        f"""SELECT url, signature, body_key, watched_from FROM {inspected}
        SEMI JOIN (FROM {urls} WHERE {IS_ASKED_IN_VAIN}) USING (url) WHERE empty_reason IS NULL""",
    )
    is_listed = f"new.url IN (SELECT url FROM {urls} WHERE {LISTED})"
    same_page = f"""SELECT old.url, min(new.url) AS by_page
        FROM {old} AS old JOIN {inspected} AS new USING (signature)
        WHERE {is_listed} GROUP BY old.url HAVING count(*) = 1"""
    # Pages may differ in nothing but their titles. So under another title, the same text counts
    # only if no third page has it, and the new page came after the old.
    same_text = f"""SELECT old.url, min(new.url) AS by_text
        FROM {old} AS old JOIN {inspected} AS new USING (body_key)
        WHERE new.url <> old.url AND coalesce(duplicate_of, canonical, new.url) = new.url
        GROUP BY old.url
        HAVING count(*) = 1 AND bool_and({is_listed} AND new.watched_from > old.watched_from)"""
    return work.table(
        "moves",
        f"""SELECT url, coalesce(by_page, by_text) AS moved_to
        FROM ({same_page}) FULL JOIN ({same_text}) USING (url)""",
    )
