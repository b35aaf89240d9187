"""Asks the site's URL rules about many URLs at once."""

import re
from collections.abc import Iterable, Iterator

from emit.core.columns import KIND
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.pages.sources.named import IS_MEANT_WHOLE, IS_PUBLISHED
from logpipe.rules import applications, paths, secrets
from logpipe.rules.content import ASSET_EXTENSIONS, DOCUMENT_EXTENSIONS, Kind
from logpipe.rules.site import SiteRules

_MAX_EXPRESSION_CHARS = 50_000


def apply_rules(work: Workspace, rules: SiteRules, traffic: Relation) -> Relation:
    """Return (url, page, rule) for the URLs on which the rules have something to say.

    `page` is the URL with only its significant parameters, and `rule` is why the URL is excluded.
    A URL that is its own page and is not excluded has no row.
    """
    columns = f"url, {KIND} AS kind, {IS_MEANT_WHOLE}, {IS_PUBLISHED}, {may_be_excluded(rules)}"
    urls = work.stream(f"""FROM (SELECT {columns} AS is_suspect FROM {traffic})
        WHERE is_suspect OR contains(url, '?')""")
    return work.load("ruled", "url VARCHAR, page VARCHAR, rule VARCHAR", _rulings(rules, urls))


def may_be_excluded(rules: SiteRules) -> str:
    """SQL that is false only for a `url` and `kind` that no rule excludes.

    It decides nothing, and a property test holds it to that. It spares Python most of a site.
    """
    files = "|".join(sorted(ASSET_EXTENSIONS | DOCUMENT_EXTENSIONS))
    patterns = [paths.SUSPECT, applications.SUSPECT, rf"^[^?]*\.(?:{files})(?:\?|$)"]
    patterns += (re.escape(folder.lower()) for folder in rules.action_folders)
    for one in (*rules.robots.values(), rules.disallow):
        patterns += sorted(one.suspect_patterns())
    words = "|".join([*patterns, "%"] if rules.ignore_case else patterns)
    if rules.includes.text or len(words) > _MAX_EXPRESSION_CHARS:
        return "true"
    return f"""(NOT starts_with(url, {literal(rules.site.base_path)})
        OR kind NOT IN ('', '{Kind.PAGE}') OR regexp_matches(lower(url), {literal(words)})
        OR NOT regexp_full_match(url, {literal(secrets.PLAIN_PATH + "(?:[?].*)?")})
        OR regexp_matches(url, {literal(secrets.DOUBTFUL)}))"""


def _rulings(rules: SiteRules, urls: Iterable[tuple[str, ...]]) -> Iterator[str]:
    for url, kind, is_whole, is_published, is_suspect in urls:
        page = url if is_whole else rules.page_of(url)
        rule = rules.exclusion(url, kind) if is_suspect else None
        if rule and is_published and rules.site.origin and rules.is_guess(url, kind):
            rule = None
        if rule or page != url:
            yield f"{url}\t{'' if page == url else page}\t{rule or ''}\n"
