"""How a site's visitors use each query parameter, and what that alone suggests."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from emit.core.folders import folder_of
from emit.core.workspace import Relation, Workspace
from emit.inspect.learned import Verdict
from logpipe.rules.applications import NOT_SELECTING, PAGING, SELECTING, selects_by_convention
from logpipe.rules.query import name_of, split_pairs
from logpipe.rules.site import SiteRules

_MAX_VARIANTS = 20_000
_MAX_USES = 100
_MAX_EXAMPLES = 8
_MIN_VALUES = 3
_REQUIRED_SHARE = 0.7
# Other characters could mean something in normalization.txt.
_NAME, _SCOPE = re.compile(r"[\w.%-]+", re.ASCII), re.compile(r"[\w/%.~+,:@-]+", re.ASCII)


class Use(NamedTuple):
    """One parameter in one scope: a top folder, or a page outside any."""

    scope: str
    name: str
    path: str  # where it has the most values
    values: int
    requests: int
    share: float  # of the requests for that path
    examples: list[str]  # visited URLs, each with another value or path


def find_uses(
    work: Workspace, rules: SiteRules, traffic: Relation, since: int, unproven: Relation | None
) -> list[Use]:
    """Return the most requested, but for those on which the owner's files have spoken.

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
    seen: defaultdict[tuple[str, str], list[tuple[str, str, str, int]]] = defaultdict(list)
    for url, hits in rows:
        path, _, query = url.partition("?")
        if not (rules.query.has_owners_rule(path) or rules.exclusion(url)):
            totals[path] += hits
            for pair in split_pairs(query):
                if _NAME.fullmatch(name := name_of(pair)) and (value := pair.partition("=")[2]):
                    seen[scope_of(path, rules.site.base_path), name].append(
                        (path, value, url, hits)
                    )
    uses = (_use(*key, found, totals) for key, found in seen.items() if _SCOPE.fullmatch(key[0]))
    return sorted(uses, key=lambda use: (-use.requests, use.scope, use.name))[:_MAX_USES]


def scope_of(path: str, base_path: str) -> str:
    """A script is an application by itself."""
    return path if "." in path.rpartition("/")[2] else folder_of(path, base_path) or path


def _use(
    scope: str, name: str, found: list[tuple[str, str, str, int]], totals: Counter[str]
) -> Use:
    plainest: dict[tuple[str, str], str] = {}
    for path, value, url, _ in sorted(found, key=lambda one: one[2].count("&")):
        plainest.setdefault((path, value), url)
    ((path, values),) = Counter(path for path, _ in plainest).most_common(1)
    requests = sum(one[3] for one in found if one[0] == path)
    examples = sorted(plainest.items(), key=lambda item: item[0][0] != path)[:_MAX_EXAMPLES]
    urls = [url for _, url in examples]
    return Use(scope, name, path, values, requests, requests / max(1, totals[path]), urls)


def judge_by_traffic(use: Use) -> Verdict | None:
    """Only an application's known convention is applied. The rest is a guess."""
    if use.values < _MIN_VALUES:
        return None
    is_known = selects_by_convention(use.path, use.name) and use.scope == use.path
    if is_known:
        because = f"it names the page in {use.path.rpartition('/')[2]}"
    elif use.name in NOT_SELECTING or use.share < _REQUIRED_SHARE or _is_paging(use):
        return None
    elif use.name in SELECTING or use.requests > use.values:
        because = "its page is seldom asked for without it"
    else:
        return None
    return Verdict(use.scope, use.name, True, because, 0, use.values, not is_known, use.examples)


def _is_paging(use: Use) -> bool:
    is_number = re.search(rf"(?i)[?&]{re.escape(use.name)}=[0-9]+(&|$)", use.examples[0])
    return use.name in PAGING and is_number is not None
