"""Finds the problems of one site, from its catalog, its published files and its visits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from emit.core.problem import Problem, Severity, split_message, stored_failure
from emit.core.workspace import Workspace
from emit.inspect.connection import ORIGIN_REMEDY
from emit.inspect.learned import Learned
from emit.publish.manifest import disturbed_files
from emit.publish.site import sitemap_folder
from emit.run.farm.roles import only_ships
from emit.run.health.holds import hold_alerts
from emit.run.health.settings import check_rules
from emit.run.health.traffic import visit_problems
from emit.run.upload import UploadRecord
from emit.store.catalog import Catalog, describe_damage
from emit.store.damage import damaged_tables
from emit.store.opening import read_catalog
from emit.store.outbox import Outbox
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir
from logpipe.errors import Failure
from logpipe.settings.schema import Site

_GRACE_SEC = 3600
# One failed notification is no reason for an alert.
_FAILURES_WORTH_TELLING = 5


def site_problems(
    work: Workspace, data: DataDir, overview: Overview, now: int, site: Site
) -> Iterator[Problem]:
    for problem in chain(
        _sitemap_problems(work, data, site, now), visit_problems(work.settings, overview, now, site)
    ):
        yield replace(problem, subject=f"{site.key} {problem.subject}", site=site.base_url)


def damaged_files(work: Workspace, catalog: Catalog) -> list[str]:
    return [*catalog.damage, *(str(catalog.file(t)) for t in damaged_tables(work, catalog))]


def _sitemap_problems(work: Workspace, data: DataDir, site: Site, now: int) -> Iterator[Problem]:
    try:
        check_rules(site)
    except Failure as error:
        yield stored_failure("settings", str(error), now)
    if only_ships(work.settings):  # A farm's node has no catalog: it copies the merger's files.
        yield from _file_problems(data, site, None, now)
        return
    catalog = read_catalog(data.catalog(site.key))
    if damaged := damaged_files(work, catalog):
        remedy = "Run `traffic-sitemap emit` to rebuild it, or wait for the service to do so."
        yield from (Problem("catalog", describe_damage(path), remedy, now) for path in damaged)
        return
    yield from _generation_problems(site, catalog, now)
    yield from hold_alerts(work, catalog, site, catalog.current_rows(work))
    for problem in _file_problems(data, site, catalog, now):
        # The generation may have reported it already.
        if problem.cause not in (catalog.troubles.problem or ""):
            yield problem
    yield from _stored_problems(site, catalog, now)
    if site.ping:
        yield from _engine_problems(catalog, now)


def _generation_problems(site: Site, catalog: Catalog, now: int) -> Iterator[Problem]:
    subject, troubles, generated_at = "generation", catalog.troubles, catalog.last.generated_at
    if troubles.problem:
        found = stored_failure(subject, troubles.problem, troubles.since.get("problem", now))
        yield replace(found, cause=f"The last generation published nothing. {found.cause}")
    elif generated_at is None:
        remedy = "Run `traffic-sitemap emit` to write the first sitemap, or start the service."
        yield Problem(subject, "There has been no generation.", remedy, now)
    elif now > (due_at := generated_at + int(2 * site.period_hours * 3600)) + _GRACE_SEC:
        remedy = (
            "The sitemaps are getting out of date. Check that the service or your cron job runs, "
            "or update them now with `traffic-sitemap emit`."
        )
        yield Problem(subject, "Generations are overdue.", remedy, due_at)


def _file_problems(
    data: DataDir, site: Site, catalog: Catalog | None, now: int
) -> Iterator[Problem]:
    """Check that the index is ours, and that the published files are as they were written."""
    if site.publish and not site.wwwroot:
        return
    folder = sitemap_folder(data, site)
    since = min(now, int(folder.folder.stat().st_mtime)) if folder.folder.exists() else now
    try:
        folder.require_own_index()
    except Failure as error:
        yield stored_failure("files", str(error), since)
        return
    if catalog is None or not catalog.last.generated_at:
        return
    remedy = (
        "The service puts it back within a minute. If you do not use the service, run "
        "`traffic-sitemap emit`."
    )
    if not folder.has_index:
        yield Problem("files", f"{folder.index} is missing.", remedy, since)
    elif disturbed := disturbed_files(catalog, site, folder.folder):
        yield Problem("files", f"{disturbed[0]} has been removed or replaced.", remedy, since)


def _stored_problems(site: Site, catalog: Catalog, now: int) -> Iterator[Problem]:
    """Yield what went wrong in earlier runs and has not worked since."""
    troubles, since = catalog.troubles, catalog.troubles.since
    for text in troubles.damage:
        yield stored_failure("catalog", text, since.get("damage", now))
    for text in troubles.source_problems:
        yield stored_failure("sources", text, since.get("source_problems", now))
    if site.upload_url and site.publish and (problem := catalog.get(UploadRecord).problem):
        yield stored_failure("upload", problem, catalog.last.generated_at or now)
    if site.origin and troubles.origin_problem:
        cause = f"The origin {troubles.origin_problem}."
        remedy = (
            f"Listed pages stay in the sitemap, but cannot be checked for changes. {ORIGIN_REMEDY}"
        )
        yield Problem("inspection", cause, remedy, since.get("origin_problem", now))
    elif site.origin and catalog.robots.failure:
        cause = f"The origin {catalog.robots.failure} for robots.txt."
        remedy = f"While that lasts, search engines may stop crawling too. {ORIGIN_REMEDY}"
        yield Problem("inspection", cause, remedy, now)
    for doubt in catalog.get(Learned).doubts:
        yield Problem("URLs", *split_message(doubt), severity=Severity.WARNING)


def _engine_problems(catalog: Catalog, now: int) -> Iterator[Problem]:
    for target in Outbox(catalog).targets().values():
        if target.failures >= _FAILURES_WORTH_TELLING:
            text = f"{target.name} {target.problem}"
            yield stored_failure("notifications", text, target.failing_since or now)
