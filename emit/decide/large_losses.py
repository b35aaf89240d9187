"""Delays the announcement of a large loss, which is often a mistake that is soon undone.

The pages leave the sitemap at once all the same. conclude.py ends the delay.
"""

from emit.core.columns import LISTED
from emit.core.workspace import Relation, Workspace

# A page that has been withdrawn is fetched again after this, which confirms a large loss.
CONFIRM_SEC = 3600
_MIN_PAGES, _MIN_SHARE, _ALWAYS_LARGE = 3, 0.05, 20  # within CONFIRM_SEC


def delay_large_loss(
    work: Workspace, current: Relation, previous: Relation, urls: Relation, now: int
) -> Relation | None:
    """Return `urls` with the new losses waiting for a second fetch, or None if they are few."""
    if not work.count(urls, f"withdrawn_at = {now}"):
        return None
    is_new = f"withdrawn_at IS NOT NULL AND url IN (SELECT url FROM {previous} WHERE {LISTED})"
    lost = work.count(urls, is_new) + work.count(current, f"withdrawn_at > {now - CONFIRM_SEC}")
    if lost < max(_MIN_PAGES, min(_ALWAYS_LARGE, _MIN_SHARE * work.count(current, LISTED))):
        return None
    rows = f"""SELECT * REPLACE (if({is_new}, {now + CONFIRM_SEC}, confirm_at) AS confirm_at,
        in_404 AND NOT ({is_new}) AS in_404) FROM {urls}"""
    return work.view("delayed", rows, cuts=urls.cuts)
