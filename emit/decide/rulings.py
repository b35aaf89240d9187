"""Asks the site's URL rules about many URLs at once."""

from collections.abc import Iterable, Iterator
from typing import Any

from emit.core.columns import KIND
from emit.core.source_kinds import IS_FILE, IS_MEANT_WHOLE, IS_PUBLISHED
from emit.core.workspace import Relation, Workspace
from emit.decide.ids import (
    MAY_BE_COUNTED,
    MAY_BE_RANDOM,
    family_of_url,
    has_random_value,
    is_random,
)
from emit.decide.prefilter import (
    HAS_ACTION_WORD,
    is_below_allow,
    may_be_excluded,
    may_lose_parameters,
    rule_files,
)
from logpipe.reasons import Reason
from logpipe.rules.actions import names_action
from logpipe.rules.query import split_pairs
from logpipe.rules.site import SiteRules

# These guess that a URL is no HTML page, which a file in SourceFolder disproves.
_NO_HTML = (Reason.API, Reason.FEED, Reason.BROKEN_LINK)
_COLUMNS = """url VARCHAR, page VARCHAR, rule VARCHAR, id_family VARCHAR, may_act BOOLEAN,
    is_allowed BOOLEAN, is_keyed BOOLEAN"""


def apply_rules(
    work: Workspace, rules: SiteRules, traffic: Relation, own_sitemap: Relation | None = None
) -> Relation:
    """Return a row for each URL on which the rules have something to say.

    `page` is the URL with only its significant parameters, and `rule` is why the URL is excluded.
    `id_family` is set if it needs proof. `is_keyed` says that its page lacks a random value of it.
    """
    is_published = IS_PUBLISHED + (f" OR url IN (FROM {own_sitemap})" if own_sitemap else "")
    may_need_proof = "may_be_random OR may_be_counted"
    if not rules.site.origin:
        # There are no links to read, so a counted id needs proof only to act. For the same reason,
        # a family that an Allow line proves has no bearing on any other.
        may_need_proof = f"""(has_action_word AND may_be_counted) OR
            (if({is_below_allow(rules)}, has_action_word, true) AND may_be_random)"""
    has_long_rules = any(one.is_long for one in rule_files(rules))
    urls = work.stream(f"""SELECT url, kind, {IS_MEANT_WHOLE}, {is_published}, {IS_FILE},
            is_suspect, may_be_random, may_be_counted, has_action_word
        FROM (SELECT *, {KIND} AS kind, {may_be_excluded(rules)} AS is_suspect,
            {MAY_BE_RANDOM} AS may_be_random, {MAY_BE_COUNTED} AS may_be_counted,
            {HAS_ACTION_WORD} AS has_action_word FROM {traffic})
        WHERE {has_long_rules} OR is_suspect OR {may_need_proof} OR {may_lose_parameters(rules)}""")
    return work.load("ruled", _COLUMNS, _rulings(rules, urls))


def _rulings(rules: SiteRules, urls: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    has_origin = rules.site.origin is not None
    long_files = [one for one in rule_files(rules) if one.is_long]
    for url, kind, is_whole, is_published, is_file, *doubts in urls:
        is_suspect, may_be_random, may_be_counted, has_action_word = doubts
        if long_files and not is_suspect:
            is_suspect = any(one.blocks(url) for one in long_files)
        page = url if is_whole or "?" not in url else rules.page_of(url)
        rule = rules.exclusion(url, kind) if is_suspect else None
        family = None
        may_have_id = may_be_random or (may_be_counted and (has_origin or has_action_word))
        if may_have_id or rule is Reason.TOKEN:
            may_have_token = is_suspect or rules.has_allowances
            family = family_of_url(rules, url, may_be_random, may_have_token=may_have_token)
        may_act = family is not None and has_action_word and names_action(rules.own_part(url))
        family = family if has_origin or may_act or is_random(family) else None
        if rule:
            needs_proof_instead = rule is Reason.TOKEN and is_random(family)
            is_disproved = (is_published and has_origin) or (is_file and rule in _NO_HTML)
            if needs_proof_instead or (is_disproved and rules.is_guess(url, kind)):
                rule = None
        ids = "\t\t\t"
        if family:
            is_allowed = rules.has_allowances and rules.is_proven_by_allow(url)
            is_keyed = page != url and any(map(has_random_value, _pairs(url) - _pairs(page)))
            ids = f"{family}\t{may_act}\t{is_allowed}\t{is_keyed}"
        if rule or family or page != url:
            yield f"{url}\t{'' if page == url else page}\t{rule or ''}\t{ids}\n"


def _pairs(url: str) -> set[str]:
    return set(split_pairs(url.partition("?")[2]))
