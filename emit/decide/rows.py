"""Completes the final decisions into the catalog's rows: lastmod, priority, the 404s and holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emit.core.columns import URLS
from emit.core.facts import SiteFacts
from emit.core.slices import by_slice
from emit.core.workspace import Relation, Workspace
from emit.decide.conclude import conclude
from emit.decide.decisions import Decisions
from emit.decide.graph import measure_depths
from emit.decide.hold import Past, hold_expiry
from emit.decide.large_losses import delay_large_loss
from emit.decide.missing import choose_404s, find_gone, measure_404s
from emit.decide.priority import measure_popularity, rank
from emit.decide.proof import keep_until_confirmed


@dataclass(frozen=True, slots=True)
class Rows:
    urls: Relation  # in the columns of URLS
    file: Path  # the same rows, ready to move into the catalog
    facts: SiteFacts


def complete_rows(
    work: Workspace,
    decisions: Decisions,
    past: Past,
    facts: SiteFacts | None,
    *,
    hints: Relation | None,
    are_links_read: bool,
    clock: int,
    force: bool,
) -> Rows:
    """Without `facts` the decisions are on the whole site, and the facts are measured.

    `hints` are those that are yet to be followed. `clock` is the machine's time.
    """
    inputs, resolved, inspected = decisions.inputs, decisions.resolved, decisions.inspected
    rules, site, previous, now = inputs.rules, inputs.rules.site, inputs.previous, inputs.now
    if site.origin:
        resolved = keep_until_confirmed(work, resolved, previous, are_links_read=are_links_read)
    gone = find_gone(work, site, resolved, now)
    depths = previous if site.keeps_links else None
    if facts is None:
        facts = measure_404s(work, resolved, gone, measure_popularity(work, site, resolved))
        if site.keeps_links:
            depths = measure_depths(
                work, resolved, inspected, ignore_case=rules.ignore_case, base_path=site.base_path
            )
    concluded = conclude(
        work,
        replace(decisions.routed, resolved=resolved),
        previous=previous,
        missing=choose_404s(work, gone, facts),
        wanted=decisions.wanted if site.origin else None,
        hints=hints,
        depths=depths,
        now=now,
        clock=clock,
        backlog_until=past.backlog_until,
    )
    file, urls = _as_file(work, rank(work, rules, concluded, facts), resolved.cuts)
    if not force and (held := hold_expiry(work, site, past, previous, urls, inspected, now)):
        file, urls = _as_file(work, held, resolved.cuts)
    if not force and (delayed := delay_large_loss(work, past.current, previous, urls, now)):
        file, urls = _as_file(work, delayed, resolved.cuts)
    return Rows(urls, file, facts)


def _as_file(work: Workspace, rows: Relation, cuts: Sequence[str]) -> tuple[Path, Relation]:
    file = work.joined_parquet(by_slice(URLS.to_store(f"FROM {rows}"), cuts))
    return file, work.view("urls", URLS.read(file), cuts=cuts, owns=[file])
