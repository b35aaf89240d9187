"""The one function that decides, for a generation, a refresh and a dry run alike."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from emit.core.columns import LISTED, URLS
from emit.core.facts import SiteFacts
from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace
from emit.decide.conclude import conclude
from emit.decide.graph import measure_depths
from emit.decide.hashed import with_known_tokens
from emit.decide.hold import Flow, hold_expiry
from emit.decide.large_losses import delay_large_loss
from emit.decide.missing import choose_404s, find_gone, measure_404s
from emit.decide.outages import accept_lasting_outage, follow_logged_outage
from emit.decide.priority import measure_popularity, rank
from emit.decide.proof import keep_until_confirmed, with_other_proof
from emit.inspect.crawl import Crawl
from emit.inspect.inspector import Budget, Findings, Inspector
from emit.inspect.learning.learn import learn_rules
from emit.inspect.rounds import Tally
from emit.inspect.rules import RulesInForce, rules_in_force
from emit.job import SiteRun
from emit.traffic.merge import merge_traffic
from logpipe.rules.site import SiteRules

if TYPE_CHECKING:
    from emit.inspect.origin import Origin

MAX_OTHERS = 10_000  # Of the URLs outside a partial decision that it may bear on.
_MAX_LEARNING_PASSES = 3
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

    `previous` holds the last decisions on those URLs, and `others` those on the rest of the site.
    Without `facts`, rules are learned, links are followed, and the facts are measured.
    """
    work, site = job.work, job.site
    origin = origin if in_force.robots.is_known else None
    merged = merge_traffic(work, traffic, ignore_case=in_force.rules.ignore_case)
    if not site.origin:
        follow_logged_outage(job, merged)
    accept_lasting_outage(job)
    inspector = Inspector(job, in_force.rules, origin, budget, previous=previous, others=others)
    if facts is None:
        in_force, found = _learn_and_inspect(job, in_force, origin, inspector, merged, others)
    else:
        found = _inspect(job, in_force.rules, inspector, merged, follows_links=False)
    rules, resolved, inspected = in_force.rules, found.routed.resolved, found.inspected
    # Until every listed page is read, the link that proves another may still be found.
    are_links_read = inspector.has_finished and not (
        others and found.proofs and work.count(others, f"{LISTED} AND inspect_at = 0")
    )
    if site.origin:
        resolved = keep_until_confirmed(work, resolved, previous, are_links_read=are_links_read)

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
        replace(found.routed, resolved=resolved),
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
    if with_held := hold_expiry(job, previous, urls, inspected, flow):
        file, urls = store(work, with_held, resolved.cuts)
    if delayed := delay_large_loss(job, previous, urls):
        file, urls = store(work, delayed, resolved.cuts)
    _warn_of_missed_edits(job, tally := inspector.tally)
    if others and found.proofs:
        query = with_other_proof(found.proofs, others, are_links_read=are_links_read)
        tally.others_with_news.update(url for (url,) in work.rows(f"{query} LIMIT {MAX_OTHERS}"))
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


def _learn_and_inspect(
    job: SiteRun,
    in_force: RulesInForce,
    origin: "Origin | None",
    inspector: Inspector,
    traffic: Relation,
    others: Relation | None,
) -> tuple[RulesInForce, Findings]:
    """Learn again if inspection has found links to URLs whose parameters could not be tried."""
    work, whole = job.work, _together(job.work, traffic, others, _HAS_TRAFFIC)

    def unproven_in(found: Findings) -> Relation | None:
        where = "proof IS NULL AND contains(url, '?')"
        return found.proofs and work.table(
            "unproven", f"SELECT url FROM {found.proofs} WHERE {where}"
        )

    unproven, found = None, None
    if job.site.origin and work.count(whole, "contains(url, '?')"):
        unproven = unproven_in(inspector.survey(traffic))
    for _ in range(_MAX_LEARNING_PASSES):
        learn_rules(job, in_force.rules, origin, whole, unproven)
        digest, in_force = in_force.digest, rules_in_force(job.site, job.catalog)
        if found and in_force.digest == digest:
            break
        inspector.use(in_force.rules)
        found = _inspect(job, in_force.rules, inspector, traffic, follows_links=True)
        before, unproven = unproven, unproven_in(found) if job.site.origin else None
        if not (before and unproven and work.count(before, f"url NOT IN (FROM {unproven})")):
            break
    assert found
    return in_force, found


def _inspect(
    job: SiteRun, rules: SiteRules, inspector: Inspector, traffic: Relation, *, follows_links: bool
) -> Findings:
    """Inspect the traffic's pages, then those that they link to, and so on."""
    work = job.work
    crawl = Crawl(job, rules) if follows_links and job.site.link_depth else None
    start = work.checkpoint()
    if crawl and (home := crawl.start()):
        traffic = merge_traffic(work, [traffic, *home], ignore_case=rules.ignore_case)
    traffic = with_known_tokens(work, rules, traffic, inspector.evidence) or traffic
    while True:
        looks = inspector.tally.looks
        found = inspector.inspect(traffic)
        linked = crawl.step(found.routed.resolved, found.inspected) if crawl else None
        has_read = inspector.tally.looks > looks
        spelled = with_known_tokens(work, rules, traffic, inspector.evidence) if has_read else None
        if not (linked or spelled):
            return found
        parts = [spelled or traffic, *([linked] if linked else [])]
        traffic = merge_traffic(work, parts, ignore_case=rules.ignore_case)
        work.drop_since(start, keep=traffic)
