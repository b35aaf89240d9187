"""`emit --dry-run`: a generation on a copy of the catalog, compared with the published files."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from emit.core.catalog import Catalog
from emit.core.run import Run
from emit.core.workspace import Workspace, side_workspace
from emit.decide.evaluation import Evaluation
from emit.jobs.generation import check_publishable, decide
from emit.output.publish.folder import PartKind
from emit.output.publish.site import sitemap_folder
from emit.output.results import SiteResult
from emit.output.write import xml
from emit.traffic.overview import Lines, Overview
from emit.traffic.visits import stage_visits
from logpipe.errors import Failure, describe
from logpipe.ring.reader import live_segments


@dataclass(frozen=True, slots=True)
class Difference:
    result: SiteResult
    ring: Lines
    counts: dict[str, int]  # added, removed, changed, and reprioritised
    lines: Iterator[str]  # valid until the next site's difference is taken


def differences(run: Run) -> Iterator[Difference]:
    with side_workspace(run.settings) as work:
        # With no lock, a compaction may take segments away while they are being read.
        for _ in range(3):
            segments = live_segments(run.data.ring)
            stage_visits(work, segments, run.progress)
            if {s.id for s in segments} <= {s.id for s in live_segments(run.data.ring)}:
                break
        else:
            raise Failure("The ring keeps being compacted while it is read. Try again.")
        overview = Overview(work)
        now = overview.time_for(run.now, *run.settings.sites)
        for site in run.settings.sites:
            copy = work.new_file("")
            copy.mkdir()
            for file in run.data.catalog(site.key).glob("[!.]*"):
                with suppress(FileNotFoundError):
                    shutil.copy2(file, copy)
            result = SiteResult(site, now, overview.newest_visit(site))
            catalog, folder = Catalog(copy), sitemap_folder(run.data, site)
            decide(Evaluation(run, work, site, catalog, now), overview, result)
            try:
                check_publishable(run, catalog.state, folder, result)
            except Failure as error:
                result.problem = describe(error)
            published = ("\t".join(entry) + "\n" for entry in folder.entries(PartKind.PAGES))
            work.load("published", "url VARCHAR, lastmod VARCHAR, priority DOUBLE", published)
            yield _compare(work, result, overview.lines())


def _compare(work: Workspace, result: SiteResult, ring: Lines) -> Difference:
    work.table(
        "differences",
        f"""SELECT url, reason, old.lastmod AS was, {xml.timestamp_sql("new.lastmod")} AS becomes,
            CASE WHEN new.url IS NULL OR reason IS NOT NULL
                    THEN if(old.url IS NULL, NULL, 'removed')
                WHEN old.url IS NULL THEN 'added'
                WHEN was IS DISTINCT FROM becomes THEN 'changed'
                WHEN round(old.priority * 100) IS DISTINCT FROM new.priority THEN 'reprioritised'
            END AS change
        FROM urls AS new FULL JOIN published AS old USING (url) WHERE change IS NOT NULL""",
    )
    counts = dict.fromkeys(("added", "removed", "changed", "reprioritised"), 0)
    counts.update(work.rows("SELECT change, count(*) FROM differences GROUP BY change"))

    def lines() -> Iterator[str]:
        query = "FROM differences WHERE change <> 'reprioritised' ORDER BY change, url"
        for url, reason, was, becomes, change in work.stream(query):
            loc = f"{result.site.url}{url}"
            yield {
                "added": f"+ {loc}",
                "removed": f"- {loc}  ({reason or 'no longer in the ring'})",
                "changed": f"~ {loc}  (lastmod {was or 'none'} to {becomes or 'none'})",
            }[change]

    return Difference(result, ring, counts, lines())
