"""Brings a site's learned rules up to date, from its traffic and with a few fetches."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from emit.core.workspace import Relation
from emit.inspect.learned import Learned, Verdict
from emit.inspect.learning.actions import find_actions
from emit.inspect.learning.uses import Use, find_uses, judge_by_traffic
from emit.job import SiteRun
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.site import SiteRules

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

# A parameter that was found not to select is tried again after this, or with twice the values.
_RETRY_SEC = 7 * DAY_SEC
_ERROR_FILES = 12  # such as /404.html. A site with more numbers its pages.
_MAX_VERDICTS = 500
_MIN_DOUBTED_VALUES = 5


def learn_rules(
    job: SiteRun,
    rules: SiteRules,
    origin: "Origin | None",
    traffic: Relation,
    unproven: Relation | None,
) -> None:
    uses = find_uses(job.work, rules, traffic, job.now - job.site.visit_timeout_sec, unproven)
    known = {(one.scope, one.name): one for one in job.catalog.get(Learned).parameters}
    # What selects content stays so. If it stops, its URLs are found to be duplicates.
    verdicts = {key: one for key, one in known.items() if one.selects and not one.is_guess}
    unknown = [use for use in uses if (use.scope, use.name) not in verdicts]
    if job.site.origin:
        found = [known[key] for use in unknown if (key := (use.scope, use.name)) in known]
        found = [one for one in found if not one.is_guess]
        due = [use for use in unknown if _is_due(use, known.get((use.scope, use.name)), job.now)]
        if origin and due and not job.catalog.origin.open_outage:
            found += _try_all(job, rules, origin, due)
    else:
        found = list(filter(None, map(judge_by_traffic, unknown)))
    verdicts |= {(one.scope, one.name): one for one in found}
    parameters = list(verdicts.values())[:_MAX_VERDICTS]
    actions = find_actions(job.work, traffic)
    numbered = r"regexp_matches(url, '^/[0-9]+\.html$')"
    has_numbered = job.work.count(traffic, f"ends_with(url, 'html') AND {numbered}") > _ERROR_FILES
    doubts = list(_doubts(job, parameters))
    job.catalog.put(Learned(parameters, actions, doubts, has_numbered))


def _is_due(use: Use, last: Verdict | None, now: int) -> bool:
    if last is None or last.is_guess:
        return True
    # An outage may have made it look idle, and its pages would be missed for a week.
    wait_sec = 0 if judge_by_traffic(use) and last.examples == [] else _RETRY_SEC
    return abs(now - last.at) > wait_sec or use.values >= 2 * last.values


def _try_all(job: SiteRun, rules: SiteRules, origin: "Origin", uses: list[Use]) -> list[Verdict]:
    from emit.inspect.learning.fetching import (  # httpx is slow to import.
        OutOfFetches,
        TrialFetcher,
    )
    from emit.inspect.learning.trial import try_parameter

    job.run.progress.stage(f"Trying the parameters of {job.site.key}")
    deadline = time.monotonic() + job.site.max_inspection_sec / 2
    fetcher, verdicts = TrialFetcher(job, rules, origin, deadline), []
    for use in uses:
        try:
            selects, because = try_parameter(use, fetcher.fetch, job.site.base_path)
        except OutOfFetches:
            break
        examples = [url for url in use.examples if fetcher.was_public(url)]
        verdicts.append(
            Verdict(use.scope, use.name, selects, because, job.now, use.values, examples=examples)
        )
    return verdicts


def _doubts(job: SiteRun, verdicts: list[Verdict]) -> Iterator[str]:
    file = job.site.normalization_file or "normalization.txt"
    for one in verdicts:
        if one.is_guess and one.values >= _MIN_DOUBTED_VALUES:
            yield (
                f"{one.scope} is visited with {one.values:,} values of '{one.name}', and is listed "
                f"as one page. If they are pages, set Origin, or add to {file}: {one.line}"
            )
