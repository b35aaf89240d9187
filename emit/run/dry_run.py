"""`emit --dry-run`: a generation on a copy of the catalog, compared with the published files."""

from collections.abc import Iterator
from dataclasses import dataclass

from emit.core.workspace import Relation, Workspace, side_workspace
from emit.decide.changes import Change, Changes, compare
from emit.job import Run, SiteRun
from emit.publish.folder import SitemapFolder
from emit.publish.formats import xml
from emit.publish.site import published_rows, sitemap_folder
from emit.report.results import SiteResult
from emit.run.all_urls import AllUrls
from emit.run.recovery import repair_catalog
from emit.run.update import update
from emit.store.opening import copy_of_catalog
from emit.traffic.overview import Lines, Overview
from emit.traffic.visits import Visits, present_segments, stage_visits
from logpipe.errors import Failure, describe
from logpipe.ring.reader import live_segments

_WORDS = {
    Change.ADDED: "added",
    Change.WITHDRAWN: "removed",
    Change.EDITED: "changed",
    Change.REPRIORITISED: "reprioritised",
}


@dataclass(frozen=True, slots=True)
class Difference:
    result: SiteResult
    ring: Lines
    counts: dict[str, int]
    lines: Iterator[str]  # valid until the next site's difference is taken


def differences(run: Run) -> Iterator[Difference]:
    with side_workspace(run.settings) as work:
        visits = stage_unlocked(run, work)
        overview = Overview(work, visits.rows)
        now = overview.time_for(run.now, *run.settings.sites)
        for site in run.settings.sites:
            with (
                work.temporary(),
                copy_of_catalog(work, run.data.catalog(site.key), now) as catalog,
            ):
                job = SiteRun(run, work, site, catalog, now)
                repair_catalog(job)
                outcome = update(job, scope := AllUrls(job, visits, overview), commit=False)
                assert outcome
                scope.summarise(outcome)
                result = scope.result
                folder = sitemap_folder(run.data, site)
                try:
                    folder.require_own_index()
                except Failure as error:
                    result.problem = describe(error)
                changes = compare(work, _published_rows(job, folder), outcome.rows.urls)
                counts = {word: changes.counts[change] for change, word in _WORDS.items()}
                yield Difference(result, overview.lines(), counts, _lines(job, changes))


def stage_unlocked(run: Run, work: Workspace) -> Visits:
    """With no lock, a compaction may take segments away while they are being read."""
    for _ in range(3):
        visits = stage_visits(work, present_segments(run), run.progress)
        if visits.offsets.keys() <= {segment.id for segment in live_segments(run.data.ring)}:
            return visits
    raise Failure("The stored visits kept changing while they were read. Try again.")


def _published_rows(job: SiteRun, folder: SitemapFolder) -> Relation:
    """Return what the sitemaps say, as catalog rows."""
    return job.work.view(
        "published",
        f"""SELECT url, NULL::VARCHAR AS reason, false AS in_404, changed_at, lastmod, priority,
            NULL::BIGINT AS withdrawn_at, NULL::BIGINT AS confirm_at
        FROM {published_rows(job.work, folder)}
        LEFT JOIN (SELECT url, changed_at FROM {job.catalog.current_rows(job.work)}) USING (url)""",
    )


def _lines(job: SiteRun, changes: Changes) -> Iterator[str]:
    dates = ", ".join(map(xml.timestamp_sql, ("old_lastmod", "lastmod")))
    query = f"""SELECT url, change, reason, {dates} FROM {changes.rows}
        WHERE change <> '{Change.REPRIORITISED}' ORDER BY change, url"""
    for url, change, reason, was, becomes in job.work.stream(query):
        loc = f"{job.site.url}{url}"
        if change == Change.ADDED:
            yield f"+ {loc}"
        elif change == Change.WITHDRAWN:
            yield f"- {loc}  ({reason or 'its visits are no longer stored'})"
        elif was == becomes:
            yield f"~ {loc}  (enters the delta sitemap)"
        else:
            yield f"~ {loc}  (lastmod {was or 'none'} to {becomes or 'none'})"
