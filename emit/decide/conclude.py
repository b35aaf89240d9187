"""From `resolved` to the catalog's rows: each URL's lastmod, and whether it is new or lost."""

from emit.core.columns import LISTED, TRAFFIC
from emit.core.reasons import reasons_with
from emit.core.source_kinds import is_newly_named
from emit.core.workspace import Relation, Workspace
from emit.decide.proof import UNPROVEN
from emit.decide.routing import Routed
from logpipe.reasons import Reason, Trait

# A source's date stands until inspection sees a later change.
_IS_DATED_BY_SOURCE = "named_lastmod >= if(edits > 0, resolved.lastmod, 0)"
_LASTMOD = f"if({_IS_DATED_BY_SOURCE}, named_lastmod, resolved.lastmod)"
# If such a page now names another URL, it has been renamed, and that URL is news.
_WAS_A_PAGE = "reason IS NULL AND inspect_at IS NOT NULL"


def conclude(
    work: Workspace,
    routed: Routed,
    *,
    previous: Relation,
    missing: Relation,
    wanted: Relation | None,
    hints: Relation | None,
    depths: Relation | None,
    now: int,
    clock: int = 0,
    backlog_until: int | None,
) -> Relation:
    """Return the catalog's rows, all but their priorities.

    `wanted` and `hints` are None without an origin, and `depths` is None unless links are kept.
    `clock` is the machine's time. No lastmod is later than both that and `now`.
    """
    # 0 marks the backlog: what was there at the first generation, or is found in older logs.
    seen_at = "if(page_named_by IS NULL, alive_at, ok_at)"
    is_new = f"{seen_at} >= {backlog_until} OR {is_newly_named('page_named_by')}"
    found_at = "0" if backlog_until is None else f"if({is_new}, {now}, 0)"
    inspect_at, due_joins, is_fetched_again = "NULL", "", "true"
    if wanted and hints:
        # A hint that has not been followed yet makes its page due.
        due_at = "if(lacks_links, 0, coalesce(due_at, 0))"
        inspect_at = f"if(wanted.url IS NULL, NULL, least({due_at}, ready_at))"
        is_fetched_again = "(wanted.url IS NULL OR checked_at >= old_confirm_at)"
        due_joins = f"""LEFT JOIN {wanted} AS wanted USING (url) LEFT JOIN (
            SELECT url, greatest(min(ready_at), {now}) AS ready_at FROM {hints} GROUP BY url
        ) USING (url)"""
    is_told = f"reason IN {reasons_with(Trait.ANNOUNCED)} AND NOT {UNPROVEN}"
    is_confirmed = f"old_confirm_at <= {now} AND {is_fetched_again}"
    return work.view(
        "concluded",
        f"""SELECT url, {TRAFFIC.names}, page, reason, page_visits, page_crawls,
            id_family, may_act, proof, linked_from,
            if({is_told}, if(was_listed, {now}, old_withdrawn_at), NULL) AS withdrawn_at,
            if({is_told} AND NOT ({is_confirmed}), old_confirm_at, NULL) AS confirm_at,
            missing.url IS NOT NULL AND confirm_at IS NULL AS in_404,
            if({_LASTMOD} <= {max(now, clock)}, {_LASTMOD}, NULL) AS lastmod,
            if({_IS_DATED_BY_SOURCE}, 'given by its source', resolved.evidence) AS evidence, CASE
                WHEN reason IN ('{Reason.GONE}', '{Reason.DENIED}') AND NOT was_public
                    AND withdrawn_at IS NULL THEN NULL
                ELSE coalesce(was_found_at, inherited_at, if(is_alive, {found_at}, NULL))
            END::BIGINT AS found_at,
            greatest(edited_at, nullif(found_at, 0), CASE WHEN named_lastmod > was_dated THEN {now}
                WHEN named_lastmod = was_dated THEN was_changed_at END) AS changed_at,
            {inspect_at} AS inspect_at, was_public, checked_at - watched_from AS watched_sec, edits,
            {"depth" if depths else "NULL::INTEGER"} AS depth, NULL AS is_dropped,
            NULL AS held_as, NULL AS held_since, NULL AS held_until
        FROM {routed.resolved} AS resolved LEFT JOIN {missing} AS missing USING (url)
        {due_joins}
        {f"LEFT JOIN (SELECT url, depth FROM {depths}) USING (url)" if depths else ""}
        LEFT JOIN (
            SELECT url, found_at AS was_found_at, {LISTED} AS was_listed,
                withdrawn_at AS old_withdrawn_at, confirm_at AS old_confirm_at FROM {previous}
        ) USING (url)
        LEFT JOIN (
            SELECT url, named_lastmod AS was_dated, changed_at AS was_changed_at FROM {previous}
            WHERE named_lastmod IS NOT NULL
        ) USING (url)
        LEFT JOIN (
            SELECT target AS url, min(found_at) AS inherited_at
            FROM {routed.hops} JOIN {previous} USING (url) WHERE NOT ({_WAS_A_PAGE}) GROUP BY target
        ) USING (url)""",
    )
