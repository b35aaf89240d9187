"""The one function that decides, for a generation, a refresh and a dry run alike."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from emit.core.columns import URLS
from emit.core.facts import SiteFacts
from emit.core.run import SiteRun
from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace
from emit.decide.conclude import conclude
from emit.decide.graph import measure_depths
from emit.decide.hold import Flow, hold_losses
from emit.decide.inspector import Budget, Findings, Inspector
from emit.decide.learning.learn import learn_rules
from emit.decide.links import Crawl
from emit.decide.missing import choose_404s, find_gone, measure_404s
from emit.decide.priority import measure_popularity, rank
from emit.decide.rounds import Tally
from emit.decide.vouching import unstored_as_traffic
from emit.pages.rules import RulesInForce, rules_in_force
from emit.traffic.merge import merge_traffic
from logpipe.rules.site import SiteRules

if TYPE_CHECKING:
    from emit.pages.origin import Origin

_MAX_VOUCHED_STEPS = 3
_HAS_TRAFFIC = "visits IS NOT NULL OR named_by IS NOT NULL"


@dataclass(frozen=True, slots=True)
class Decisions:
    urls: Relation  # in the columns of URLS
    file: Path  # the same rows, ready to move into the catalog
    inspected: Relation
    facts: SiteFacts
    in_force: RulesInForce
    looks: int  # how many pages were fetched or read
    is_out_of_time: bool
    # Pages outside the traffic that turned out to have news, such as witnesses.
    others_with_news: frozenset[str]
    # If set, `file` holds only these rows, which are to be laid over the catalog's.
    amended: Relation | None = None
    basis: str = ""  # for the catalog's state


def decide(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    traffic: Sequence[Relation],
    *,
    previous: Relation,
    facts: SiteFacts | None,
    budget: Budget,
    flow: Flow,
    others: Relation | None = None,
) -> Decisions:
    """Decide on every URL of `traffic`, inspecting pages on the way.

    `previous` holds the last decisions on those URLs. Without `facts`, the traffic is the whole
    site's, together with the catalog rows in `others`: rules are learned, links are followed, and
    the facts are measured.
    """
    work, site = job.work, job.site
    origin = origin if in_force.robots.is_known else None
    merged = merge_traffic(work, traffic, ignore_case=in_force.rules.ignore_case)
    if facts is None:
        learn_rules(job, in_force.rules, origin, _together(work, merged, others, _HAS_TRAFFIC))
        in_force = rules_in_force(site, job.catalog)
    rules = in_force.rules
    inspector = Inspector(job, rules, origin, budget)
    found = _inspect(job, rules, inspector, merged, is_whole_site=facts is None)
    resolved, inspected = found.routed.resolved, found.inspected

    job.run.progress.stage(f"Deciding on {site.key}")
    gone = find_gone(work, site, resolved, job.now)
    depths = previous if site.keeps_links else None
    if facts is None:
        whole = _together(work, resolved, others)
        facts = measure_404s(work, whole, gone, measure_popularity(work, site, whole))
        if site.keeps_links:
            depths = measure_depths(
                work, resolved, inspected, ignore_case=rules.ignore_case, base_path=site.base_path
            )
    concluded = conclude(
        work,
        found.routed,
        previous=previous,
        missing=choose_404s(work, gone, facts),
        wanted=found.wanted if site.origin else None,
        hints=found.hints,
        depths=depths,
        now=job.now,
        clock=int(time.time()),
        backlog_until=job.catalog.state.backlog_until,
    )
    file, urls = store(work, rank(work, rules, concluded, facts), resolved.cuts)
    if with_held := hold_losses(job, previous, urls, inspected, flow):
        file, urls = store(work, with_held, resolved.cuts)
    _warn_of_missed_edits(job, tally := inspector.tally)
    outcome = (tally.looks, inspector.is_out_of_time, frozenset(tally.others_with_news))
    return Decisions(urls, file, inspected, facts, in_force, *outcome)


def _together(
    work: Workspace, rows: Relation, others: Relation | None, where: str = "true"
) -> Relation:
    query = f"FROM {rows} UNION ALL BY NAME FROM {others} WHERE {where}"
    return work.view("whole", query) if others else rows


def store(work: Workspace, rows: Relation, cuts: Sequence[str]) -> tuple[Path, Relation]:
    file = work.joined_parquet(by_slice(URLS.to_store(f"FROM {rows}"), cuts))
    return file, work.view("urls", URLS.read(file), cuts=cuts, owns=[file])


def _warn_of_missed_edits(job: SiteRun, tally: Tally) -> None:
    site = job.site
    if 2 * tally.missing_selector > tally.pages:
        job.run.progress.warn(
            f"ContentSelector matches nothing on {tally.missing_selector:,} of the {tally.pages:,} "
            f"pages of {site.url} that were read, so it did not apply to them. Check it."
        )
    if 2 * tally.all_ignored > tally.pages:
        job.run.progress.warn(
            f"IgnoreSelectors leaves nothing of {tally.all_ignored:,} of the {tally.pages:,} pages "
            f"of {site.url} that were read, so their edits are missed. Name smaller parts."
        )
    if tally.partial:
        job.run.progress.warn(
            f"{tally.partial:,} of the pages that were read, such as {site.url}"
            f"{tally.partial_example}, are too large or too intricate to be measured whole, so an "
            "edit or a noindex near their end is missed. Split them; explain tells which they are."
        )


def _inspect(
    job: SiteRun, rules: SiteRules, inspector: Inspector, traffic: Relation, *, is_whole_site: bool
) -> Findings:
    """Inspect the traffic's pages, then those that they link to, and so on."""
    work = job.work
    crawl = Crawl(job, rules) if is_whole_site and job.site.link_depth else None
    more = crawl.start() if crawl else []
    start, steps_left = (
        work.checkpoint(),
        _MAX_VOUCHED_STEPS * (is_whole_site and bool(job.site.origin)),
    )
    while True:
        if more:
            traffic = merge_traffic(work, [traffic, *more], ignore_case=rules.ignore_case)
            work.drop_since(start, keep=traffic)
        found = inspector.inspect(traffic)
        linked = crawl.step(found.routed.resolved, found.inspected) if crawl else None
        vouched = unstored_as_traffic(work, found.inspected, traffic) if steps_left else None
        steps_left -= bool(vouched)
        if not (more := [one for one in (linked, vouched) if one]):
            return found
