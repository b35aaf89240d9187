"""One audit, in a workspace of its own and on a copy of the catalog. It stores nothing."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from emit.core.workspace import Relation, side_workspace
from emit.job import Run, SiteRun
from emit.report.summary import counted
from emit.run.dry_run import stage_unlocked
from emit.run.recovery import repair_catalog
from emit.sources.imports import Place
from emit.sources.named import shown
from emit.store.opening import copy_of_catalog
from emit.tools.audit.entries import Reading
from emit.tools.audit.evidence import AuditedUrls, Evidence
from emit.tools.audit.kinds import BY_ROBOTS, UNCHECKED, Fault, Finding
from emit.tools.audit.lastmods import lastmod_findings
from emit.tools.audit.verdicts import entry_findings, find_unlisted, judge_entries, missing_findings
from emit.tools.explain.inspections import moment
from emit.tools.explain.places import rule_place
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir
from logpipe.errors import printable
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Settings, Site

_MAX_RULES_NAMED = 1000  # Finding the line of robots.txt is slow.


class Unchecked(NamedTuple):
    why: str
    entries: int
    example: str


@dataclass(frozen=True, slots=True)
class Audit:
    job: SiteRun
    rules: SiteRules
    reading: Reading
    rows: Relation
    counts: dict[Fault, int]
    unchecked: list[Unchecked]
    limits: list[str]  # what else this audit could not tell

    def findings(self, kind: Fault, limit: int | None = None) -> Iterator[Finding]:
        """Yield the most visited first."""
        query = f"""SELECT loc, url, detail, visits FROM {self.rows} WHERE kind = '{kind}'
            ORDER BY visits DESC, loc, detail {f"LIMIT {limit}" if limit else ""}"""
        for number, (loc, url, detail, visits) in enumerate(self.job.work.stream(query)):
            if detail == BY_ROBOTS and url and number < _MAX_RULES_NAMED:
                place = rule_place(Reason.ROBOTS, url, self.rules, None)
                detail = f"disallowed by {printable(place)}" if place else detail
            yield Finding(kind, loc, detail, visits)


def for_audit(settings: Settings) -> Settings:
    """The sitemap is the only source, and no folder has to exist."""
    (site,) = settings.sites
    site = replace(
        site,
        publish=site.publish and site.wwwroot is not None,
        wwwhost=site.wwwhost if site.wwwhost and site.wwwhost.is_dir() else None,
        url_list=None,
        link_depth=0,
    )
    # The crawlers' addresses are used as they are, since an update would write to DataDir.
    ranges = folder if (folder := settings.ranges_folder) and folder.is_dir() else None
    return replace(settings, sites=(site,), user=None, verify_crawlers=False, crawler_ranges=ranges)


@contextmanager
def audited(run: Run, ring: DataDir, place: Place) -> Iterator[Audit]:
    """Judge the sitemap by the visits in `ring` and the run's catalog, `for_audit` settings."""
    # A generation sits out a loss of many pages. An audit says how things are now.
    run, (site,) = replace(run, force=True), run.settings.sites
    with side_workspace(run.settings) as work, ExitStack() as held:
        visits = stage_unlocked(replace(run, data=ring), work)
        overview = Overview(work, visits.rows)
        now = overview.time_for(run.now, site)
        catalog = held.enter_context(copy_of_catalog(work, run.data.catalog(site.key), now))
        repair_catalog(job := SiteRun(run, work, site, catalog, now))
        scope = AuditedUrls(job, visits, overview, place)
        evidence, entries, reading = scope.gather_evidence(), scope.entries, scope.reading
        limits = list(_limits(job, reading, overview.newest_visit(site), evidence.rules))
        not_fetched = _why_not_fetched(site, evidence)
        judged = judge_entries(work, site, entries, evidence.pages, not_fetched=not_fetched)
        yield _conclude(job, place, reading, judged, evidence, limits)


def _conclude(
    job: SiteRun,
    place: Place,
    reading: Reading,
    judged: Relation,
    evidence: Evidence,
    limits: list[str],
) -> Audit:
    work, rules = job.work, evidence.rules
    # An old log's clock says nothing of a sitemap that was made since.
    clock = job.now if isinstance(job.run.now, int) else max(job.now, int(time.time()))
    queries = [entry_findings(judged), lastmod_findings(work, judged, clock=clock)]
    if reading.failed_parts:
        lines = (f"{shown(place)}\t{printable(problem)}\n" for problem in reading.failed_parts)
        failed = work.load("failed", "loc VARCHAR, detail VARCHAR", lines)
        queries.append(f"SELECT '{Fault.UNREADABLE}', loc, NULL::VARCHAR, detail, 0 FROM {failed}")
    else:
        unlisted = find_unlisted(work, judged, evidence.pages, ignore_case=rules.ignore_case)
        queries.append(missing_findings(job.site, unlisted))
        if waiting := work.count(unlisted, "NOT is_listed"):
            urls = counted(waiting, "visited URL")
            limits.append(f"{urls} outside the sitemap could not be confirmed, and may be missing.")
    columns = "kind, loc, url, detail, coalesce(visits, 0)::BIGINT AS visits"
    typed = (f"SELECT {columns} FROM ({q}) AS _(kind, loc, url, detail, visits)" for q in queries)
    rows = work.on_disk("findings", typed)
    counts = dict(work.rows(f"SELECT kind, count(*) FROM {rows} GROUP BY kind"))
    unchecked = work.rows(f"""SELECT detail, count(*), min(loc) FROM {judged}
        WHERE kind = '{UNCHECKED}' AND is_first GROUP BY detail ORDER BY 2 DESC, 1""")
    in_order = {kind: counts[kind] for kind in Fault if kind in counts}
    return Audit(job, rules, reading, rows, in_order, [*map(Unchecked._make, unchecked)], limits)


def _why_not_fetched(site: Site, evidence: Evidence) -> str:
    if evidence.is_origin_down:
        return "the origin is down, or has asked for a pause"
    if evidence.is_out_of_time:
        return f"MaxInspectionSec={site.max_inspection_sec} ran out; raise it"
    return "the origin was not asked, or gave no answer"


def _limits(
    job: SiteRun, reading: Reading, newest_visit_at: int | None, rules: SiteRules
) -> Iterator[str]:
    if not job.site.origin:
        yield "Without --origin URL no page is fetched: noindex and canonical tags go unseen."
        if not rules.robots:
            yield "No robots.txt was read. Pass --origin URL or --wwwroot DIR."
    if newest_visit_at is None:
        yield "There are no visits, so missing pages cannot be found. Name this site's log."
    elif newest_visit_at < job.now - job.site.visit_timeout_sec:
        yield f"The visits end at {moment(newest_visit_at)}, and have expired. Pass --now latest."
    if reading.failed_parts:
        yield "Missing pages were not looked for, since a part that failed may have them."
    if reading.known_gone:
        yield f"Our own 404 sitemap, with {counted(reading.known_gone, 'URL')}, was passed over."
