"""Follows the links of inspected pages, one step at a time."""

from collections.abc import Iterator

from emit.core.source_kinds import SourceKind, named_by
from emit.core.sql import literal, url_key
from emit.core.workspace import Relation
from emit.decide.graph import ONWARD
from emit.inspect.static import StaticFiles
from emit.job import SiteRun
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules


class Crawl:
    """Remembers which pages' links have been followed, and how many more may be."""

    def __init__(self, job: SiteRun, rules: SiteRules) -> None:
        site = job.site
        self._work, self._rules, self._progress = job.work, rules, job.run.progress
        self._is_new = f"edited_at >= {job.catalog.last.backlog_until or 'NULL'}"
        self._steps_left, self._urls_left = site.link_depth, site.max_linked_urls
        folder = None if site.origin else site.wwwhost
        self._files = StaticFiles(folder, base_path=site.base_path) if folder else None
        self._followed = job.work.load("followed", "url VARCHAR")

    def start(self) -> list[Relation]:
        """Return the home page as a row of traffic, so that the crawl starts without a visit."""
        url = self._rules.site.base_path
        home = f"SELECT {literal(url)} AS url, {named_by(SourceKind.LINK, 'false')} AS named_by"
        return [self._work.view("home", home)] if self._can_confirm(url) else []

    def step(self, resolved: Relation, inspected: Relation) -> Relation | None:
        """Return as traffic the new URLs that the pages link to, or None when there are none."""
        work = self._work
        if not self._steps_left:
            return None
        self._steps_left -= 1
        frontier = work.table(
            "frontier",
            f"""SELECT url, edited_at FROM {resolved} ANTI JOIN {self._followed} USING (url)
            WHERE is_fetchable AND checked_at IS NOT NULL""",
        )
        work.run(f"INSERT INTO {self._followed} SELECT url FROM {frontier}")
        key = url_key("url", ignore_case=self._rules.ignore_case)
        targets = work.table(
            "targets",
            f"""SELECT url, count(*) AS pages,
                {named_by(SourceKind.LINK, "bool_or(is_new)")} AS named_by
            FROM (
                SELECT unnest(string_split({ONWARD}, ' ')) AS url, {self._is_new} AS is_new
                FROM {inspected} JOIN {frontier} USING (url)
            ) ANTI JOIN (SELECT {key} AS known FROM {resolved} WHERE is_alive) ON known = {key}
            GROUP BY url""",
        )
        linked = work.load("linked", "url VARCHAR, named_by BIGINT", self._admitted(targets))
        return linked if work.count(linked) else None

    def _admitted(self, targets: Relation) -> Iterator[str]:
        rules, query = self._rules, f"SELECT url, named_by FROM {targets} ORDER BY -pages, url"
        for url, named in self._work.stream(query):
            if isinstance(rules.clean(url), Reason) or rules.exclusion(url):
                continue
            if not self._can_confirm(rules.page_of(url)):
                continue
            if not self._urls_left:
                self._progress.warn(
                    f"{rules.site.base_url} links to more than "
                    f"MaxLinkedUrls={rules.site.max_linked_urls} unvisited URLs, so some are not "
                    "followed. Raise that setting, or run `traffic-sitemap suggest` to find URLs "
                    "to exclude."
                )
                return
            self._urls_left -= 1
            yield f"{url}\t{named}\n"

    def _can_confirm(self, url: str) -> bool:
        """Whether the origin or a static file can show that a linked URL exists."""
        return bool(self._rules.site.origin or (self._files and self._files.find(url)))
