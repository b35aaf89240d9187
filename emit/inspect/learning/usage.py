"""Summarises how visitors use each query parameter, and guesses from that what it does."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from emit.core.folders import folder_of
from emit.core.workspace import Relation, Workspace
from emit.inspect.learned import LearnedParameter
from logpipe.rules.applications import NOT_SELECTING, PAGING, SELECTING, selects_by_convention
from logpipe.rules.query import name_of, split_pairs
from logpipe.rules.site import SiteRules

_MAX_VARIANTS = 20_000
_MAX_USAGES = 100
_MAX_EXAMPLES = 8
# For a guess that a parameter selects content: the fewest values that it must have, and the share
# of its path's requests that must carry it.
_MIN_VALUES = 3
_REQUIRED_SHARE = 0.7
# Other characters could mean something in normalization.txt.
_NAME, _SCOPE = re.compile(r"[\w.%-]+", re.ASCII), re.compile(r"[\w/%.~+,:@-]+", re.ASCII)


class ParameterUsage(NamedTuple):
    """The traffic of one parameter in one scope: a top folder, or a page outside any."""

    scope: str
    name: str
    path: str  # where it has the most values
    values: int
    requests: int
    share: float  # of the requests for that path
    examples: list[str]  # visited URLs, each with another value or path


def find_usages(
    work: Workspace, rules: SiteRules, traffic: Relation, since: int, unproven: Relation | None
) -> list[ParameterUsage]:
    """Return the most requested parameters, but for paths that the owner's rules cover.

    Their examples will be fetched, so the `unproven` URLs don't count.
    """
    variants = work.table(
        "asked",
        f"""SELECT url, greatest(1, visits + crawls) AS hits FROM {traffic}
        WHERE contains(url, '?') AND ok_at >= {since} AND ok_at > greatest(gone_at, denied_at, 0)
            {f"AND url NOT IN (FROM {unproven})" if unproven else ""}
        ORDER BY hits DESC, hash(url) LIMIT {_MAX_VARIANTS}""",
    )
    if not (rows := work.rows(f"FROM {variants} ORDER BY hits DESC, url")):
        return []
    bare = f"""SELECT url, visits + crawls FROM {traffic}
        WHERE url IN (SELECT split_part(url, '?', 1) FROM {variants})"""
    totals = Counter(dict(work.rows(bare)))
    visited: defaultdict[tuple[str, str], list[tuple[str, str, str, int]]] = defaultdict(list)
    for url, hits in rows:
        path, _, query = url.partition("?")
        if not (rules.query.has_owners_rule(path) or rules.exclusion(url)):
            totals[path] += hits
            for pair in split_pairs(query):
                if _NAME.fullmatch(name := name_of(pair)) and (value := pair.partition("=")[2]):
                    visited[scope_of(path, rules.site.base_path), name].append(
                        (path, value, url, hits)
                    )
    usages = (
        _usage(*key, found, totals) for key, found in visited.items() if _SCOPE.fullmatch(key[0])
    )
    return sorted(usages, key=lambda usage: (-usage.requests, usage.scope, usage.name))[
        :_MAX_USAGES
    ]


def scope_of(path: str, base_path: str) -> str:
    """Return the scope of a path: itself for a script, or else its top folder if it has one."""
    return path if "." in path.rpartition("/")[2] else folder_of(path, base_path) or path


def _usage(
    scope: str, name: str, found: list[tuple[str, str, str, int]], totals: Counter[str]
) -> ParameterUsage:
    plainest: dict[tuple[str, str], str] = {}
    for path, value, url, _ in sorted(found, key=lambda one: one[2].count("&")):
        plainest.setdefault((path, value), url)
    ((path, values),) = Counter(path for path, _ in plainest).most_common(1)
    requests = sum(one[3] for one in found if one[0] == path)
    examples = sorted(plainest.items(), key=lambda item: item[0][0] != path)[:_MAX_EXAMPLES]
    urls = [url for _, url in examples]
    return ParameterUsage(
        scope, name, path, values, requests, requests / max(1, totals[path]), urls
    )


def judge_by_traffic(usage: ParameterUsage) -> LearnedParameter | None:
    """Return a rule if the traffic suggests that the parameter selects content.

    It is only a guess, unless the parameter is a known application's convention.
    """
    if usage.values < _MIN_VALUES:
        return None
    is_known = selects_by_convention(usage.path, usage.name) and usage.scope == usage.path
    if is_known:
        because = f"it names the page in {usage.path.rpartition('/')[2]}"
    elif usage.name in NOT_SELECTING or usage.share < _REQUIRED_SHARE or _is_paging(usage):
        return None
    elif usage.name in SELECTING or usage.requests > usage.values:
        because = "its page is seldom asked for without it"
    else:
        return None
    return LearnedParameter(
        usage.scope, usage.name, True, because, 0, usage.values, not is_known, usage.examples
    )


def _is_paging(usage: ParameterUsage) -> bool:
    is_number = re.search(rf"(?i)[?&]{re.escape(usage.name)}=[0-9]+(&|$)", usage.examples[0])
    return usage.name in PAGING and is_number is not None
