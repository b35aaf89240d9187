"""From `resolved` to the catalog's rows: lastmod, the 404 sitemap, and what is new."""

from emit.core.workspace import Workspace
from emit.decide.priority import Popularity, ranked
from emit.pages.sources.named import IS_NEW
from emit.traffic.merge import COLUMNS
from logpipe.reasons import Reason
from logpipe.rules.content import SCRIPT_EXTENSIONS
from logpipe.rules.site import SiteRules

_SCRIPT = rf"(?i)^[^?]*\.({'|'.join(sorted(SCRIPT_EXTENSIONS))})(?:[/?]|$)"
# Quotes, brackets, wildcards and the like: a mangled link or an attack, never a page that was.
_MANGLED = r"%2[02357]|%3[CE]|%5[BCDE]|%60|%7[BD]|[*$;+!&''():]|/www\."
_MAX_UNSEEN_404S = 50_000
# A source's date stands until inspection sees a later change.
_IS_DATED_BY_SOURCE = "named_lastmod >= if(edits > 0, resolved.lastmod, 0)"


def conclusions(
    work: Workspace,
    rules: SiteRules,
    popularity: Popularity,
    *,
    now: int,
    backlog_until: int | None,
) -> str:
    """A query for the catalog's rows.

    It needs the view `previous`, the rows of the last run, and `depths` if links are kept.
    """
    site = rules.site
    _choose_404s(work, now - site.visit_timeout_sec, by_origin=site.origin is not None)
    # 0 marks the backlog: what was there at the first generation, or is found in older logs.
    seen_at = "if(page_named IS NULL, alive_at, ok_at)"
    is_new = f"{seen_at} >= {backlog_until} OR page_named {IS_NEW}"
    fresh = "0" if backlog_until is None else f"if({is_new}, {now}, 0)"
    due = "if(wanted.url IS NULL, NULL, coalesce(due_at, 0))" if site.origin else "NULL"
    rows = f"""SELECT url, {COLUMNS}, page, reason, page_visits, page_crawls,
            missing.url IS NOT NULL AS in_404,
            if({_IS_DATED_BY_SOURCE}, named_lastmod, resolved.lastmod) AS lastmod,
            if({_IS_DATED_BY_SOURCE}, 'given by its source', resolved.evidence) AS evidence, CASE
                WHEN reason IN ('{Reason.GONE}', '{Reason.DENIED}') THEN NULL
                ELSE coalesce(was_found_at, inherited_at, if(is_alive, {fresh}, NULL))
            END::BIGINT AS found_at,
            greatest(edited_at, nullif(found_at, 0), CASE WHEN named_lastmod > was_dated THEN {now}
                WHEN named_lastmod = was_dated THEN was_changed_at END) AS changed_at,
            ({due})::BIGINT AS inspect_at, checked_at, watched_from, edits,
            {"depth" if site.keeps_links else "NULL::INTEGER AS depth"}
        FROM resolved LEFT JOIN missing USING (url)
        {"LEFT JOIN wanted USING (url)" if site.origin else ""}
        {"LEFT JOIN depths USING (url)" if site.keeps_links else ""}
        LEFT JOIN (SELECT url, found_at AS was_found_at FROM previous) USING (url)
        LEFT JOIN (
            SELECT url, named_lastmod AS was_dated, changed_at AS was_changed_at FROM previous
            WHERE named_lastmod IS NOT NULL
        ) USING (url)
        LEFT JOIN (
            SELECT target AS url, min(found_at) AS inherited_at
            FROM hops JOIN previous USING (url) GROUP BY target
        ) USING (url)"""
    return ranked(work, rules, popularity, rows)


def _choose_404s(work: Workspace, since: int, *, by_origin: bool) -> None:
    """Most 404s are probes, so one that never was a page must at least look like one.

    One that visitors got but anonymous fetches never did may be a draft, and stays secret.
    """
    was_served = "ok_at IS NOT NULL OR checked_at IS NOT NULL" if by_origin else "false"
    work.table(
        "gone",
        f"""SELECT url, ok_at, gone_at, greatest(search_at, person_at) AS asked_at,
            ({was_served} OR finding = '{Reason.GONE}') AND was_public IS NOT true AS is_draft
        FROM resolved
        LEFT JOIN (SELECT url, signature IS NOT NULL AS was_public FROM inspected) USING (url)
        WHERE reason = '{Reason.GONE}' AND page IS NULL AND coalesce(canonical, url) = url
            AND greatest(gone_at, alive_at) >= {since}""",
    )
    work.table(
        "missing",
        f"""SELECT url FROM gone WHERE ok_at IS NOT NULL AND is_draft IS NOT true
        UNION ALL (
            SELECT url FROM gone
            WHERE ok_at IS NULL AND asked_at IS NOT NULL AND is_draft IS NOT true
                AND NOT regexp_matches(split_part(url, '?', 1), '{_MANGLED}')
                AND (NOT regexp_matches(url, '{_SCRIPT}')
                    OR lower(regexp_extract(url, '{_SCRIPT}', 1)) IN (
                        SELECT lower(regexp_extract(url, '{_SCRIPT}', 1)) FROM resolved
                        WHERE reason IS NULL AND contains(url, '.')))
            ORDER BY gone_at DESC, url LIMIT {_MAX_UNSEEN_404S}
        )""",
    )
