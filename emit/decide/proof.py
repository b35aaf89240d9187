"""Finds the proof that a URL with an id is public. Without it, the URL is not fetched or listed.

A 200 is no proof, since an order page or an unsubscribe link answers 200 to whoever has the link.
docs/reference/proof.md has the rules.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from emit.core.columns import LISTED
from emit.core.source_kinds import SourceKind
from emit.core.sql import literal, url_key
from emit.core.workspace import Relation, Workspace
from emit.decide.ids import RANDOM
from emit.decide.prefilter import is_below_allow
from logpipe.reasons import Reason
from logpipe.rules.actions import names_action
from logpipe.rules.secrets import HASHED
from logpipe.rules.site import SiteRules


class Proof(StrEnum):
    """The values are stored."""

    ALLOW = "allow"
    SOURCE = "source"
    SITEMAP = "sitemap"  # the site's own
    LINK = "link"
    CRAWLS = "crawls"
    NO_LINKS = "no links"  # The site has none to read, so a counted id needs none.


IS_RANDOM = f"contains(id_family, '{RANDOM}')"
UNPROVEN = "(id_family IS NOT NULL AND proof IS NULL)"
MAY_BE_SECRET = f"({IS_RANDOM} AND proof IS NULL)"
NEEDS_LINK = f"reason IN ('{Reason.NEEDS_LINK}', '{Reason.NEEDS_FAMILY_LINK}')"
# Visitors can see such a page, so its links count once it has its own proof.
_SHOWS_LINKS = f"""coalesce({NEEDS_LINK} OR reason IN ('{Reason.DUPLICATE}', '{Reason.FEW_VISITS}',
    '{Reason.NO_CONTENT}', '{Reason.CANONICAL_OUT}', '{Reason.EXPIRED}'), true)"""
_OWNERS_WORD = f"('{Proof.ALLOW}', '{Proof.SOURCE}', '{Proof.SITEMAP}')"
# One crawl of a leaked link must not open its family.
_MIN_CRAWLED = 3
_CRAWLED_SHARE_OF_COUNTED, _CRAWLED_SHARE_OF_RANDOM = 0.05, 0.5
LINK_HASH_DIGITS = 12
_MIN_RANDOM_VALUES, _MAX_FAMILIES_OF_VALUES = 2, 100


@dataclass(frozen=True, slots=True)
class Evidence:
    """What proofs are drawn from, besides the URLs that are being decided."""

    inspected: Relation
    own_sitemap: Relation  # the URLs that the site's own sitemap names
    others: Relation | None  # the catalog's rows for the rest of the site


def find_proofs(
    work: Workspace, rules: SiteRules, resolved: Relation, ruled: Relation, evidence: Evidence
) -> Relation | None:
    """Return (url, id_family, may_act, proof, linked_from) for the site's URLs with an id."""
    others = evidence.others
    has_ids = "id_family IS NOT NULL"
    if not (work.count(ruled, has_ids) or (others and work.count(others, has_ids))):
        return None
    facts = "url, ok_at IS NOT NULL AS was_served, search_ok_at IS NOT NULL AS is_crawled, reason"
    named = f"""CASE WHEN is_allowed THEN '{Proof.ALLOW}'
        WHEN page_named_by >= {2 * SourceKind.FOLDER} THEN '{Proof.SOURCE}'
        WHEN url IN (FROM {evidence.own_sitemap}) THEN '{Proof.SITEMAP}' END"""
    urls = f"""SELECT {facts}, id_family, may_act, {named} AS proof,
            page_named_by IS NOT NULL AS is_followed
        FROM {resolved} LEFT JOIN (SELECT url, id_family, may_act, is_allowed FROM {ruled})
        USING (url)"""
    if others:
        urls += f""" UNION ALL SELECT {facts}, id_family, may_act,
            if(proof IN {_OWNERS_WORD}, proof, NULL), named_by IS NOT NULL FROM {others}"""
    site = work.view("site", urls)
    ids = work.table("ids", f"SELECT *, false AS is_pooled FROM {site} WHERE {has_ids}")
    _add_values_that_pass_for_words(work, rules, site, ids)
    _prove_by_crawls(work, ids, has_links=rules.site.origin is not None)
    work.run(f"ALTER TABLE {ids} ADD linked_from VARCHAR")
    if rules.site.origin:
        _prove_by_links(work, rules, site, ids, evidence.inspected)
    # LinkDepth follows only the links of pages that have their proof.
    _grant(work, ids, Proof.LINK, "is_followed")
    return ids


def _grant(work: Workspace, ids: Relation, proof: Proof, where: str) -> None:
    """Only the owner's word outweighs an action's name, and a hash is no URL to fetch."""
    work.run(f"""UPDATE {ids} SET proof = '{proof}'
        WHERE proof IS NULL AND NOT may_act AND NOT contains(url, '{HASHED}') AND ({where})""")


def _add_values_that_pass_for_words(
    work: Workspace, rules: SiteRules, site: Relation, ids: Relation
) -> None:
    """Count a value as random if most values of its length in that place are."""
    families = work.rows(f"""SELECT parts[1], parts[2], chars, count(*) FROM (
            SELECT url, string_split(id_family, '{RANDOM}') AS parts,
                length(url) - length(id_family) + {len(RANDOM)} AS chars
            FROM {ids} WHERE was_served AND {IS_RANDOM} AND NOT contains(url, '{HASHED}'))
        WHERE len(parts) = 2 AND starts_with(url, parts[1]) AND ends_with(url, parts[2])
            AND chars <= 32
        GROUP BY ALL HAVING count(*) >= {_MIN_RANDOM_VALUES}
        ORDER BY count(*) DESC, 1, 2, 3 LIMIT {_MAX_FAMILIES_OF_VALUES}""")
    if not families:
        return
    patterns = [
        f"{re.escape(start)}[A-Za-z0-9_-]{{{chars}}}{re.escape(end)}"
        for start, end, chars, _ in families
    ]
    fitting = work.table(
        "fitting",
        f"""FROM {site} WHERE ({IS_RANDOM}) IS NOT true
            AND regexp_full_match(url, {literal("|".join(patterns))})""",
    )
    for pattern, (start, end, _, count) in zip(patterns, families, strict=True):
        fits = f"regexp_full_match(url, {literal(pattern)})"
        if not (found := work.count(fitting, fits)) > 0:
            continue
        if min(found, work.count(fitting, f"{fits} AND was_served")) > count:
            continue
        urls = [url for (url,) in work.rows(f"SELECT url FROM {fitting} WHERE {fits}")]
        allowed = work.load(
            "allowed", "url VARCHAR", (f"{u}\n" for u in urls if rules.is_proven_by_allow(u))
        )
        work.run(f"DELETE FROM {ids} WHERE url IN (SELECT url FROM {fitting} WHERE {fits})")
        work.run(f"""INSERT INTO {ids} SELECT * REPLACE (
                {literal(start + RANDOM + end)} AS id_family,
                {names_action(rules.own_part(f"{start}0{end}"))} AS may_act,
                if(url IN (FROM {allowed}), '{Proof.ALLOW}', proof) AS proof), true
            FROM {fitting} WHERE {fits}""")
    work.drop(fitting)


def _prove_by_crawls(work: Workspace, ids: Relation, *, has_links: bool) -> None:
    """Engines find URLs by public links. Where links can be read, a random URL needs its own."""
    share = f"if({IS_RANDOM}, {_CRAWLED_SHARE_OF_RANDOM}, {_CRAWLED_SHARE_OF_COUNTED})"
    crawled = f"""SELECT id_family FROM {ids} WHERE was_served GROUP BY id_family
        HAVING count_if(is_crawled) >= greatest({_MIN_CRAWLED}, {share} * count(*))"""
    where = f"""if({IS_RANDOM}, {not has_links} AND id_family IN ({crawled}),
        is_crawled OR id_family IN ({crawled}))"""
    _grant(work, ids, Proof.CRAWLS, where)


def link_hash_sql(url: str, *, ignore_case: bool) -> str:
    """Return SQL for the hash that stands for a link to the URL, with or without a last slash."""
    return f"md5(rtrim({f'lower({url})' if ignore_case else url}, '/'))[:{LINK_HASH_DIGITS}]"


def _prove_by_links(
    work: Workspace, rules: SiteRules, site: Relation, ids: Relation, inspected: Relation
) -> None:
    """Follow the links from pages that need no proof, then from those that they prove."""

    def key(text: str) -> str:
        return url_key(f"rtrim({text}, '/')", ignore_case=rules.ignore_case)

    needs, home = key(f"if({IS_RANDOM}, url, id_family)"), literal(rules.site.base_path)
    # The home page is read for its links even if nobody has visited it.
    is_home_open = rules.exclusion(rules.site.base_path) is None
    holders = work.table(
        "holders",
        f"""SELECT url, if(proof IS NULL, {needs}, NULL) AS needs
        FROM (SELECT url FROM {inspected} WHERE finding IS NULL AND id_links IS NOT NULL)
        LEFT JOIN (SELECT url, reason, true AS has_row FROM {site}) USING (url)
        LEFT JOIN (SELECT url, id_family, may_act, proof FROM {ids}) USING (url)
        WHERE (proof IS NOT NULL OR may_act IS NOT true) AND if(url = {home} AND {is_home_open},
            reason IS DISTINCT FROM '{Reason.DENIED}', has_row AND {_SHOWS_LINKS})""",
    )
    pages = f"{inspected} JOIN {holders} USING (url)"
    links = f"""SELECT url, needs, {key("link")} AS target
        FROM (SELECT url, needs, unnest(string_split(id_links, ' ')) AS link FROM {pages})"""
    if work.count(ids, "is_pooled"):  # These did not look like ids when the page was read.
        links += f""" UNION ALL SELECT url, needs, target FROM (
            SELECT url, needs, unnest(string_split(link_hashes, ' ')) AS link FROM {pages}
        ) JOIN (SELECT {link_hash_sql("url", ignore_case=rules.ignore_case)} AS link,
            {needs} AS target FROM {ids} WHERE is_pooled) USING (link)"""
    edges = work.table(
        "edges",
        f"""SELECT needs, target, min(url) AS source FROM ({links})
        WHERE target IN (SELECT {needs} FROM {ids} WHERE proof IS NULL) GROUP BY ALL""",
    )
    reached = f"""WITH RECURSIVE further AS MATERIALIZED (
            FROM {edges} WHERE target NOT IN (SELECT target FROM {edges} WHERE needs IS NULL)
        ), reached(link) AS (
            SELECT target FROM {edges} WHERE needs IS NULL
            UNION SELECT target FROM further JOIN reached ON needs = link
        )
        SELECT target, coalesce(min(source) FILTER (needs IS NULL), min(source)) AS source
        FROM {edges} WHERE needs IS NULL OR needs IN (FROM reached) GROUP BY target"""
    work.run(f"""UPDATE {ids} SET linked_from = source FROM ({reached})
        WHERE target = {needs} AND proof IS NULL""")
    _grant(work, ids, Proof.LINK, "linked_from IS NOT NULL")
    # A home page that hides its links, as behind a login, does not show that the site has none.
    is_read = f"coalesce(finding = '{Reason.GONE}', id_links IS NOT NULL)"
    has_no_links = work.value(f"""SELECT count(link_hashes) = 0
            AND bool_or(url = {home} AND by_origin AND {is_read})
        FROM {inspected} ANTI JOIN {ids} USING (url)""")
    if has_no_links:
        _grant(work, ids, Proof.NO_LINKS, f"NOT {IS_RANDOM}")
    work.drop(holders, edges)


def require_proofs(
    work: Workspace, rules: SiteRules, resolved: Relation, proofs: Relation | None
) -> Relation:
    """Return `resolved` with each URL's proof. One that lacks it is not fetchable."""
    columns = "id_family, may_act, proof, linked_from"
    if proofs is None:
        rows = f"""SELECT *, NULL::VARCHAR AS id_family, NULL::BOOLEAN AS may_act,
            NULL::VARCHAR AS proof, NULL::VARCHAR AS linked_from FROM {resolved}"""
    else:
        # A variant with a counted id, such as ?page=2, is still only its page's duplicate.
        waits = f"{UNPROVEN} AND is_fetchable AND ({IS_RANDOM} OR NOT is_variant)"
        rows = f"""SELECT * REPLACE (is_fetchable AND NOT {UNPROVEN} AS is_fetchable, CASE
                WHEN NOT ({waits}) THEN reason WHEN may_act THEN '{Reason.MAY_ACT}'
                WHEN {IS_RANDOM} THEN '{Reason.NEEDS_LINK}'
                ELSE '{Reason.NEEDS_FAMILY_LINK}' END AS reason)
            FROM {resolved} LEFT JOIN (SELECT url, {columns} FROM {proofs}) USING (url)"""
    if rules.has_allowances and not rules.site.origin:  # `apply_rules` has passed over these.
        proof = f"coalesce(proof, if({is_below_allow(rules)} AND {LISTED}, '{Proof.ALLOW}', NULL))"
        rows = f"SELECT * REPLACE ({proof} AS proof) FROM ({rows})"
    return replace(work.view("resolved", rows), cuts=resolved.cuts)


def with_other_proof(proofs: Relation, others: Relation, *, are_links_read: bool) -> str:
    """Query those of `others` that have gained their proof, lost it, or can no longer get one."""
    return f"""SELECT url FROM {proofs} AS new JOIN {others} AS old USING (url)
        WHERE new.proof IS DISTINCT FROM old.proof OR new.id_family IS DISTINCT FROM old.id_family
            OR ({are_links_read} AND new.proof IS NULL AND old.reason IS NULL)"""


def keep_until_confirmed(
    work: Workspace, resolved: Relation, previous: Relation, *, are_links_read: bool
) -> Relation:
    """Keep the pages that were listed from the log alone, until the origin has been asked."""
    # An earlier release stored no proof, and crawls prove a random URL only without an origin.
    had_none = f"proof IS NULL OR ({IS_RANDOM} AND proof = '{Proof.CRAWLS}')"
    is_kept = f"""had_no_proof IS NOT NULL AND (
        (reason = '{Reason.UNCONFIRMED}' AND by_origin IS NOT true)
        OR ({NEEDS_LINK} AND had_no_proof AND {not are_links_read}
            AND nullif(finding, '{Reason.UNCONFIRMED}') IS NULL))"""
    rows = f"""SELECT * EXCLUDE (had_no_proof, old_lastmod) REPLACE (
            if({is_kept}, NULL, reason) AS reason,
            if({is_kept}, coalesce(lastmod, old_lastmod), lastmod) AS lastmod)
        FROM {resolved} LEFT JOIN (
            SELECT url, {had_none} AS had_no_proof, lastmod AS old_lastmod
            FROM {previous} WHERE {LISTED}
        ) USING (url)"""
    return replace(work.view("resolved", rows), cuts=resolved.cuts)
