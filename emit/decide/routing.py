"""From traffic and inspections to `resolved`, in which each URL is listed or has its reason.

Nearly every URL stands for itself. The few that don't (query variants, duplicates, index files) are
kept in small side tables, so the large one is only ever scanned, never regrouped.
"""

from dataclasses import dataclass, replace

from emit.core.columns import KIND, STATUS, TRAFFIC
from emit.core.slices import by_slice
from emit.core.source_kinds import is_owners_choice
from emit.core.sql import INDEX_FILE, TITLE_AS_PATH, TITLE_IN_QUERY
from emit.core.workspace import SMALL_ROWS, Relation, Workspace
from emit.decide.rulings import apply_rules
from logpipe.collect.screen import OK_STATUSES
from logpipe.reasons import Reason
from logpipe.rules.content import Kind
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Site

# The URL's own latest logged answer, if that withdraws it. An error wins a tie within one second.
WITHDRAWN = f"""CASE
    WHEN gone_at >= greatest(ok_at, denied_at, 0) THEN '{Reason.GONE}'
    WHEN denied_at >= coalesce(ok_at, 0) THEN '{Reason.DENIED}'
    WHEN {KIND} = '{Kind.NOINDEX}' THEN '{Reason.NOINDEX}' END"""
# Why a URL has had no 200 lately.
_NOT_OK = f"""CASE
    WHEN inside_at >= greatest(ok_at, {STATUS.at}, 0) THEN '{Reason.INSIDE}'
    WHEN {STATUS.number} BETWEEN 300 AND 399 AND {STATUS.number} <> 304 THEN '{Reason.REDIRECT}'
    WHEN ok_at IS NULL AND {STATUS.number} IN {OK_STATUSES} THEN '{Reason.NOT_A_PAGE}'
    WHEN ok_at IS NULL AND latest_status IS NOT NULL THEN '{Reason.NEVER_OK}'
    ELSE '{Reason.EXPIRED}' END"""
# An earlier release read the page, and did not keep the links that prove other URLs.
LACKS_LINKS = "(finding IS NULL AND id_links IS NULL AND status IN (200, 304))"
_FINDING = f"nullif(finding, '{Reason.UNCONFIRMED}')"
# For a page that the origin has shown to be public, a logged error is only a hint. One that it
# never has stays out, since the emitter may be let in where the public is not.
_ORIGIN_DECIDES = "by_origin AND signature IS NOT NULL"
# What an earlier release withdrew on the log's word stays out until the origin has been asked.
_UNASKED = f"if(logged_error_at IS NULL, {WITHDRAWN}, NULL)"
# The emitter may be an insider too, so its 200 does not outweigh a refusal that only the public
# gets. One refusal alone is often a banned scraper's. So there must be a second sign: an insider's
# 200, or failures of both a person and a search engine, since the public's last 200.
_IS_REFUSED = """denied_at >= greatest(ok_at, recovered_at + 1, 0) AND (ok_at IS NULL
    OR inside_at > ok_at OR (person_at > ok_at AND search_at > ok_at))"""
# One refusal among many visits is often a CDN's challenge. It is a reason to fetch the page.
_IS_ODD_REFUSAL = f"""({WITHDRAWN}) = '{Reason.DENIED}' AND {STATUS.number} = 403
    AND visits + crawls >= 20 * failures AND ({_IS_REFUSED}) IS NOT true"""
_SENT_AWAY = f"if(search_away_at > coalesce(search_ok_at, 0), '{Reason.SENT_AWAY}', NULL)"
_DATING = "struct_pack(lastmod, evidence, edited_at, watched_from, edits)"
PLAINER_FORM = f"""regexp_replace(
    regexp_replace(url, '{TITLE_IN_QUERY}', '{TITLE_AS_PATH}'), '{INDEX_FILE}', '\\1\\2')"""
# Replacing is five times as slow as searching, even where nothing is found.
_HAS_PLAINER_FORM = f"regexp_matches(url, '{TITLE_IN_QUERY}|{INDEX_FILE}')"
_MAX_HOPS = 8


@dataclass(frozen=True, slots=True)
class Routed:
    resolved: Relation
    hops: Relation
    ruled: Relation


def route(
    work: Workspace,
    rules: SiteRules,
    traffic: Relation,
    ruled: Relation,
    inspected: Relation,
    *,
    now: int,
    excused: Relation | None = None,
) -> Routed:
    """Run this file's stages in order. `ruled` is what `apply_rules` made of the traffic.

    The logged errors of the `excused` URLs belong to an outage, and don't count.
    """
    since = max(1, now - rules.site.visit_timeout_sec)
    inspected = with_duplicates(work, inspected, traffic if rules.site.url_list else None)
    variants = find_variants(work, traffic, ruled, inspected, since=since)
    credits = credit_variants_to_page(work, variants)
    unvisited = find_unvisited(work, traffic, credits, inspected)
    ruled = work.view("ruled", f"FROM {ruled} UNION ALL FROM {apply_rules(work, rules, unvisited)}")
    urls = work.view("known", f"FROM {traffic} UNION ALL BY NAME SELECT url FROM {unvisited}")
    known = (urls, ruled, variants, credits, inspected)
    has_origin = rules.site.origin is not None
    candidates = judge_alone(work, *known, now=now, has_origin=has_origin, excused=excused)
    is_small = not traffic.cuts and work.count(traffic) <= SMALL_ROWS
    candidates = work.table_if(is_small, "candidates", f"FROM {candidates}")
    hops = follow_canonicals(work, candidates, since=since)
    resolved = resolve(work, rules.site, candidates, hops, since=since)
    if is_small:
        resolved = work.table("resolved", f"FROM {resolved}")
    elif has_origin:  # Planning an inspection reads it many times, and in several joins at once.
        resolved = work.on_disk("resolved", by_slice(f"FROM {resolved}", traffic.cuts))
    return Routed(replace(resolved, cuts=traffic.cuts), hops, ruled)


def with_duplicates(work: Workspace, inspected: Relation, traffic: Relation | None) -> Relation:
    """Return the inspections, with `duplicate_of` as canonical and `empty_reason` as finding.

    With `traffic`, the owner's list overrules the finding that a page has no content.
    """
    chosen = "false"
    if traffic:
        chosen = f"url IN (SELECT url FROM {traffic} WHERE {is_owners_choice('named_by')})"
    empty = f"coalesce(finding, empty_reason) IN ('{Reason.SHELL}', '{Reason.NO_CONTENT}')"
    return work.view(
        "judged",
        f"""SELECT * REPLACE (
            if({empty} AND {chosen}, NULL, coalesce(finding, empty_reason)) AS finding,
            if(empty_reason IS NULL AND finding IS NULL AND coalesce(canonical, url) = url,
                coalesce(duplicate_of, canonical), canonical) AS canonical)
        FROM {inspected}""",
    )


def find_variants(
    work: Workspace, traffic: Relation, ruled: Relation, inspected: Relation, *, since: int
) -> Relation:
    """Return the URLs with parameters that nothing has shown to matter.

    `variant_reason` is why one doesn't speak for its page: it does not answer with a page itself,
    or the answer may depend on a key that only this variant has.
    """
    return work.table(
        "variants",
        f"""SELECT url, page, ok_at, latest_kind, visits, crawls, named_by, coalesce({WITHDRAWN},
            CASE WHEN rule IN ('{Reason.ASSET}', '{Reason.NOT_A_PAGE}') THEN rule
            WHEN coalesce(ok_at, 0) < {since} AND named_by IS NULL THEN {_NOT_OK} END,
            {_FINDING}, if(is_keyed, '{Reason.DUPLICATE}', NULL)) AS variant_reason
        FROM {ruled} JOIN {traffic} USING (url) LEFT JOIN {inspected} USING (url)
        WHERE page IS NOT NULL AND canonical IS NULL
            AND url NOT IN (SELECT canonical FROM {inspected} WHERE contains(canonical, '?'))""",
    )


def credit_variants_to_page(work: Workspace, variants: Relation) -> Relation:
    """Return, for each page, the traffic of the variants that speak for it."""
    return work.table(
        "credits",
        f"""SELECT page AS url, max(ok_at) AS variant_ok_at, max(latest_kind) AS variant_kind,
            sum(visits)::BIGINT AS variant_visits, sum(crawls)::BIGINT AS variant_crawls,
            max(named_by) AS variant_named_by
        FROM {variants} WHERE variant_reason IS NULL GROUP BY page""",
    )


def find_unvisited(
    work: Workspace, traffic: Relation, credits: Relation, inspected: Relation
) -> Relation:
    """Return the pages that are known only through their variants, or as a canonical."""
    links = work.table("links", f"SELECT url, canonical FROM {inspected} WHERE canonical <> url")
    return work.table(
        "unvisited",
        f"""WITH RECURSIVE known(url) AS (
            SELECT url FROM {credits}
            UNION SELECT canonical FROM {links} SEMI JOIN {traffic} USING (url)
            UNION SELECT canonical FROM {links} JOIN known USING (url)
        )
        SELECT url, variant_kind AS latest_kind, NULL::BIGINT AS named_by
        FROM known LEFT JOIN {credits} USING (url) ANTI JOIN {traffic} USING (url)""",
    )


def judge_alone(
    work: Workspace,
    urls: Relation,
    ruled: Relation,
    variants: Relation,
    credits: Relation,
    inspected: Relation,
    *,
    now: int,
    has_origin: bool = False,
    excused: Relation | None = None,
) -> Relation:
    """Return each URL with `own_reason`: what speaks against it before canonicals are followed."""
    counts, excuses = "true", ""
    if excused:
        counts = "is_excused IS NULL"
        excuses = f"LEFT JOIN (SELECT url, true AS is_excused FROM {excused}) USING (url)"
    logged = f"coalesce({WITHDRAWN}, {_SENT_AWAY})"
    later = "NULL"
    if has_origin:
        logged = f"if(({_ORIGIN_DECIDES}) OR ({_IS_ODD_REFUSAL}), NULL, {WITHDRAWN})"
        later = f"if({_IS_REFUSED}, '{Reason.DENIED}', {_UNASKED})"
    return work.view(
        "candidates",
        f"""SELECT url, {TRAFFIC.names}, variants.page, canonical, location, finding,
            by_origin, checked_at, due_at, lastmod, evidence, changed_at AS edited_at,
            greatest(named_by, variant_named_by) AS own_named_by, watched_from, edits,
            if(own_named_by IS NULL, greatest(ok_at, variant_ok_at), {now}) AS own_alive_at,
            coalesce(visits, 0) + coalesce(variant_visits, 0) AS own_visits,
            coalesce(crawls, 0) + coalesce(variant_crawls, 0) AS own_crawls,
            signature IS NOT NULL AS was_public, {LACKS_LINKS} AS lacks_links,
            coalesce(rule, if({counts}, {logged}, NULL)) AS no_fetch_reason,
            if(variants.page IS NULL,
                coalesce(no_fetch_reason, {_FINDING}, if({counts}, {later}, NULL)),
                coalesce(variant_reason, '{Reason.DUPLICATE}')) AS own_reason
        FROM {urls} LEFT JOIN (SELECT url, rule FROM {ruled}) USING (url)
        LEFT JOIN (SELECT url, page, variant_reason FROM {variants}) AS variants USING (url)
        LEFT JOIN {credits} USING (url) LEFT JOIN {inspected} USING (url) {excuses}""",
    )


def follow_canonicals(work: Workspace, candidates: Relation, *, since: int) -> Relation:
    """Return each duplicate with every page that its canonicals lead to, by `depth`."""
    alive = f"own_alive_at >= {since}"
    # With no canonical, a URL such as an index file is guessed to be its plainer form's duplicate.
    claims = work.table(
        "claims",
        f"""SELECT url, own_alive_at, own_visits, own_crawls, own_named_by, {_DATING} AS dating,
            canonical IS NULL AS is_guess,
            coalesce(canonical, {PLAINER_FORM}) AS target
        FROM {candidates} WHERE own_reason IS NULL AND coalesce(canonical <> url,
            contains(url, '.') AND {alive} AND {_HAS_PLAINER_FORM})""",
    )
    # The guess holds only for a live folder. A canonical that redirects back is a mistake.
    edges = work.table(
        "edges",
        f"""SELECT here.*, there.own_reason AS target_reason
        FROM {claims} AS here JOIN {candidates} AS there ON there.url = target
        WHERE there.location IS DISTINCT FROM here.url AND (NOT is_guess OR (
            there.own_reason IS NULL AND there.{alive}
            AND there.canonical IS DISTINCT FROM here.url))""",
    )
    walk = f"""WITH RECURSIVE walk AS (
        SELECT *, 1 AS depth FROM {edges}
        UNION ALL
        SELECT walk.* REPLACE (next.target AS target, next.target_reason AS target_reason,
            depth + 1 AS depth)
        FROM walk JOIN {edges} AS next ON next.url = walk.target WHERE depth < {_MAX_HOPS}
    )"""
    # Canonicals in a loop contradict each other, and are ignored.
    work.run(f"DELETE FROM {edges} WHERE url IN ({walk} SELECT url FROM walk WHERE target = url)")
    return work.table("hops", f"{walk} FROM walk")


def resolve(
    work: Workspace, site: Site, candidates: Relation, hops: Relation, *, since: int
) -> Relation:
    """Return each URL with its final `reason`, and each page with its duplicates' visits."""
    # A canonical without a file of its own is served from one: /bread from bread.html.
    is_its_file = r"regexp_replace(url, '(/index)?\.\w+$', '') = rtrim(target, '/')"
    is_confirmed = "by_origin AND finding IS NULL" if site.origin else "true"
    return work.view(
        "resolved",
        f"""SELECT url, {TRAFFIC.names}, coalesce(target, page) AS page, canonical, finding,
            no_fetch_reason, was_public, by_origin, checked_at, due_at, lacks_links,
            unnest(if(checked_at IS NULL, file_dating, {_DATING})),
            greatest(own_named_by, more_named_by) AS page_named_by,
            candidates.page IS NOT NULL AS is_variant,
            greatest(own_alive_at, more_alive_at) AS alive_at,
            coalesce(alive_at, 0) >= {since} AS is_alive,
            is_alive AND no_fetch_reason IS NULL AS is_fetchable,
            own_visits + coalesce(more_visits, 0) AS page_visits,
            own_crawls + coalesce(more_crawls, 0) AS page_crawls,
            coalesce(own_reason, CASE
                WHEN NOT is_alive THEN {_NOT_OK}
                WHEN target_reason IS NOT NULL THEN '{Reason.CANONICAL_OUT}'
                WHEN target IS NOT NULL THEN '{Reason.DUPLICATE}'
                WHEN NOT coalesce({is_confirmed}, false) THEN '{Reason.UNCONFIRMED}'
                WHEN greatest(page_visits + page_crawls, 1) < {site.min_visits}
                    AND page_named_by IS NULL THEN '{Reason.FEW_VISITS}' END) AS reason
        FROM {candidates} AS candidates
        LEFT JOIN (
            SELECT DISTINCT ON (url) url, target, target_reason FROM {hops} ORDER BY url, depth DESC
        ) USING (url)
        LEFT JOIN (
            SELECT target AS url, max(own_alive_at) AS more_alive_at,
                max(own_named_by) AS more_named_by,
                if(count(*) = 1, max(dating), max(dating) FILTER ({is_its_file})) AS file_dating,
                sum(own_visits)::BIGINT AS more_visits, sum(own_crawls)::BIGINT AS more_crawls
            FROM {hops} GROUP BY target
        ) USING (url)""",
    )
