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
from emit.decide.links import Crawl
from emit.decide.missing import choose_404s, find_gone, measure_404s
from emit.decide.priority import measure_popularity, rank
from emit.decide.rounds import Tally
from emit.pages.rules import RulesInForce
from emit.traffic.merge import merge_traffic
from logpipe.rules.site import SiteRules

if TYPE_CHECKING:
    from emit.pages.origin import Origin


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
) -> Decisions:
    """Decide on every URL of `traffic`, inspecting pages on the way.

    `previous` holds the last decisions on those URLs. Without `facts`, the traffic is the whole
    site's: links are followed, and the facts are measured.
    """
    work, site, rules = job.work, job.site, in_force.rules
    inspector = Inspector(job, rules, origin if in_force.robots.is_known else None, budget)
    found = _inspect(job, rules, inspector, traffic, follow_links=not facts and site.link_depth > 0)
    resolved, inspected = found.routed.resolved, found.inspected

    job.run.progress.stage(f"Deciding on {site.key}")
    gone = find_gone(work, site, resolved, job.now)
    depths = previous if site.keeps_links else None
    if facts is None:
        facts = measure_404s(work, resolved, gone, measure_popularity(work, site, resolved))
        if site.keeps_links:
            depths = measure_depths(work, resolved, inspected, ignore_case=rules.ignore_case)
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
    file, urls = _store(work, rank(work, rules, concluded, facts), resolved.cuts)
    if with_held := hold_losses(job, previous, urls, inspected, flow):
        file, urls = _store(work, with_held, resolved.cuts)
    _warn_of_selectors(job, tally := inspector.tally)
    outcome = (tally.looks, inspector.is_out_of_time, frozenset(tally.others_with_news))
    return Decisions(urls, file, inspected, facts, in_force, *outcome)


def _store(work: Workspace, rows: Relation, cuts: Sequence[str]) -> tuple[Path, Relation]:
    file = work.joined_parquet(by_slice(URLS.to_store(f"FROM {rows}"), cuts))
    return file, work.view("urls", URLS.read(file), cuts=cuts, owns=[file])


def _warn_of_selectors(job: SiteRun, tally: Tally) -> None:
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


def _inspect(
    job: SiteRun,
    rules: SiteRules,
    inspector: Inspector,
    parts: Sequence[Relation],
    *,
    follow_links: bool,
) -> Findings:
    """Merge the traffic and inspect its pages, then those that they link to, and so on."""
    work, crawl = job.work, Crawl(job, rules) if follow_links else None
    parts = [*parts, *(crawl.start() if crawl else ())]
    start = work.checkpoint()
    while True:
        traffic = merge_traffic(work, parts, ignore_case=rules.ignore_case)
        work.drop_since(start, keep=traffic)
        found = inspector.inspect(traffic)
        if not (linked := crawl and crawl.step(found.routed.resolved, found.inspected)):
            return found
        parts = [traffic, linked]
