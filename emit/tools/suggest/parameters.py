"""Lines for normalization.txt: from comparing pages where that is possible, else from traffic."""

import re
from collections import defaultdict
from typing import NamedTuple

from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from emit.output.summary import counted
from emit.pages.record import PageRecord
from emit.tools.suggest.compare import Finding, compare
from emit.tools.suggest.looks import Looks
from emit.tools.suggest.spaces import IS_LISTED
from emit.tools.suggest.suggestion import EXAMPLES, Suggestion
from logpipe.reasons import Reason
from logpipe.rules.lists import NameList
from logpipe.rules.site import SiteRules

_MAX_VARIANTS = 100_000
_MAX_USES = 50
_SAMPLE_PER_SCOPE = 120
_SAMPLE_PER_SET = 8
_MIN_VALUES = 3
# By convention. They bear on guesses only.
_SELECTING = NameList("id *_id p page paged pg title article post product item cat category topic")
_NOT_SELECTING = NameList(
    "sort* order* dir view limit per_page format print q s query search* keyword* ref* source from "
    "v ver version t ts time* rand* nocache cb callback"
)


class _Use(NamedTuple):
    """One parameter in one scope: a top folder, or a page outside any."""

    scope: str
    name: str
    urls: int
    requests: int
    most_values: int  # on one path
    is_required: bool  # by a path with several values, which is hardly ever asked for without it
    example: str


def suggest_parameters(
    work: Workspace,
    rules: SiteRules,
    looks: Looks,
    urls: Relation,
    remaining: Relation,
    inspected: Relation,
) -> list[Suggestion]:
    """`remaining` are those of `urls` that no proposed Disallow line covers."""
    variants = _choose_variants(work, urls, remaining)
    by_scope = defaultdict(list)
    for use in _uses(work, variants):
        path = use.example.partition("?")[0]
        if not rules.query.significant(path, [f"{use.name}=1"]) and not rules.exclusion(path):
            by_scope[use.scope].append(use)

    suggestions, needless = [], []
    for scope, uses in by_scope.items():
        findings = compare(
            [use.name for use in uses],
            *_sample(work, variants, inspected, scope, looks.stamp),
            looks,
        )
        for use in uses:
            finding = findings.get(use.name) or _guess(use)
            if finding and finding.selects:
                suggestions.append(
                    _suggestion(work, variants, use, finding, is_guess=use.name not in findings)
                )
            elif finding:
                needless.append(f"No line for {use.name} in {scope}: {finding.because}.")
    return [*suggestions, Suggestion(None, needless)] if needless else suggestions


def _choose_variants(work: Workspace, urls: Relation, remaining: Relation) -> Relation:
    """Return the most visited URLs with a query whose page is listed, and their paths."""
    columns = f"""url, {PATH} AS path, regexp_extract({PATH}, '^/[^/]*/?') AS scope,
        greatest(1, visits + crawls) AS requests"""
    is_page = f"ok_at IS NOT NULL AND ({IS_LISTED} OR reason = '{Reason.DUPLICATE}')"
    # A script may answer only with its parameters, and then its bare path is in error.
    may_be_listed = f"""{IS_LISTED} OR reason IN ('{Reason.DUPLICATE}', '{Reason.GONE}',
        '{Reason.REDIRECT}', '{Reason.NEVER_OK}', '{Reason.CATCH_ALL}', '{Reason.FEW_VISITS}')"""
    variants = work.table(
        "variants",
        f"""SELECT {columns} FROM {remaining} WHERE contains(url, '?') AND {is_page}
            AND coalesce(page, url) IN (SELECT url FROM {remaining} WHERE {may_be_listed})
        ORDER BY requests DESC, hash(url) LIMIT {_MAX_VARIANTS}""",
    )
    work.run(f"""INSERT INTO {variants} SELECT {columns} FROM {urls}
        WHERE {is_page} AND url IN (SELECT path FROM {variants})""")
    return variants


def _uses(work: Workspace, variants: Relation) -> list[_Use]:
    rows = work.rows(f"""WITH pairs AS (
            SELECT *, lower(split_part(pair, '=', 1)) AS name
            FROM (
                SELECT *, unnest(string_split(url[length(path) + 2:], '&')) AS pair FROM {variants}
            )
            WHERE regexp_matches(pair, '^[\\w.%-]+=.')
        ), by_path AS (
            SELECT scope, path, name, count(*) AS urls, sum(requests) AS requests,
                count(DISTINCT hash(pair)) AS distinct_values
            FROM pairs GROUP BY ALL
        )
        SELECT scope, name, sum(urls), sum(requests), max(distinct_values),
            bool_or(distinct_values >= {_MIN_VALUES} AND requests >= 0.9 * all_requests
                AND requests > distinct_values), min(path)
        FROM by_path
        JOIN (SELECT path, sum(requests) AS all_requests FROM {variants} GROUP BY path) USING (path)
        GROUP BY scope, name ORDER BY sum(requests) DESC, scope, name LIMIT {_MAX_USES}""")
    # Other characters could mean something in normalization.txt.
    return [_Use(*row) for row in rows if re.fullmatch(r"[\w/%.~+,:@-]+", row[0], re.ASCII)]


def _sample(
    work: Workspace, variants: Relation, inspected: Relation, scope: str, stamp: str
) -> tuple[list[str], dict[str, PageRecord]]:
    """Some variants with each set of parameters, from few paths so that they can be paired."""
    rows = work.rows(
        f"""WITH ranked AS (
            SELECT url, path, signature, canonical, doubt,
                regexp_replace(url[length(path) + 1:], '=[^&]*', '', 'g') AS names,
                count(*) OVER (PARTITION BY path) AS siblings
            FROM (FROM {variants} WHERE scope = ?)
            LEFT JOIN (FROM {inspected} WHERE by_origin) USING (url) WHERE finding IS NULL
            QUALIFY {_SAMPLE_PER_SET} >= row_number()
                OVER (PARTITION BY path, names ORDER BY signature IS NULL, requests DESC, url)
        )
        SELECT url, signature, canonical, doubt FROM ranked
        ORDER BY row_number() OVER (PARTITION BY names ORDER BY siblings DESC, path, url), url
        LIMIT {_SAMPLE_PER_SCOPE}""",
        scope,
    )
    stored = {
        url: PageRecord(url, signature=signature, canonical=canonical, doubt=doubt)
        for url, signature, canonical, doubt in rows
        if signature and signature.startswith(stamp)
    }
    return [row[0] for row in rows], stored


def _guess(use: _Use) -> Finding | None:
    if use.most_values < _MIN_VALUES or use.name in _NOT_SELECTING:
        return None
    if use.is_required:
        return Finding(True, "its page is hardly ever asked for without it")
    return (
        Finding(True, "a parameter of this name usually does") if use.name in _SELECTING else None
    )


def _suggestion(
    work: Workspace, variants: Relation, use: _Use, finding: Finding, *, is_guess: bool
) -> Suggestion:
    claim = f"GUESS: {use.name} may select" if is_guess else f"{use.name} selects"
    evidence = [
        f"{claim} content: {finding.because}.",
        f"{counted(use.urls, 'URL')}, {counted(use.requests, 'request')}, "
        f"up to {counted(use.most_values, 'value')} on one path.",
    ]
    if use.scope == "/":
        evidence.append("Seen on the home page, but the line applies to the whole site.")
    visited = work.rows(
        f"""SELECT url FROM {variants} WHERE scope = ?
            AND contains(lower(replace(url, '?', '&')), ?)
        ORDER BY requests DESC, url LIMIT {EXAMPLES}""",
        use.scope,
        f"&{use.name}=",
    )
    examples = finding.examples[:EXAMPLES] or [url for (url,) in visited]
    return Suggestion(f"{use.scope} {use.name}", evidence, examples)
