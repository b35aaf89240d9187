"""Follows the links of inspected pages, one step at a time."""

from collections.abc import Iterator

from emit.core.progress import Progress
from emit.core.workspace import Workspace
from emit.pages.sources.named import SourceKind, named_sql
from emit.pages.static import StaticFiles
from emit.traffic.merge import PATH, QUERY, folded, merge_traffic
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules

HOME_PAGE = f"SELECT '/' AS url, {named_sql(SourceKind.LINK, 'false')} AS named"
# What a visitor reaches from a URL. A page's links count though it is not to be indexed itself.
ONWARD = f"""CASE WHEN finding = '{Reason.REDIRECT}' THEN location
    WHEN coalesce(finding, '{Reason.NOINDEX}') = '{Reason.NOINDEX}' THEN links END"""


class Crawl:
    def __init__(
        self, work: Workspace, rules: SiteRules, progress: Progress, backlog_until: int | None
    ) -> None:
        self._work, self._rules, self._progress = work, rules, progress
        self._is_new = f"edited_at >= {backlog_until or 'NULL'}"
        self._steps_left, self._room = rules.site.link_depth, rules.site.max_linked_urls
        site = rules.site
        self._files = StaticFiles(site.wwwhost) if site.wwwhost and not site.origin else None
        work.load("followed", "url VARCHAR", [])

    def start(self) -> list[str]:
        """Queries for traffic: the home page, which needs no visit."""
        return [HOME_PAGE] if self._can_confirm("/") else []

    def step(self) -> bool:
        """Add to `traffic` what the pages in `resolved` link to. False when there is no more."""
        work = self._work
        if not self._steps_left:
            return False
        self._steps_left -= 1
        work.table(
            "frontier",
            """SELECT url, edited_at FROM resolved ANTI JOIN followed USING (url)
            WHERE is_fetchable AND checked_at IS NOT NULL""",
        )
        work.run("INSERT INTO followed SELECT url FROM frontier")
        same = f"{folded(PATH)} || {QUERY}" if self._rules.ignore_case else "url"
        work.table(
            "targets",
            f"""SELECT url, count(*) AS pages,
                {named_sql(SourceKind.LINK, "bool_or(is_new)")} AS named
            FROM (
                SELECT unnest(string_split({ONWARD}, ' ')) AS url, {self._is_new} AS is_new
                FROM inspected JOIN frontier USING (url)
            ) ANTI JOIN (SELECT {same} AS known FROM resolved WHERE is_alive) ON known = {same}
            GROUP BY url""",
        )
        work.load("linked", "url VARCHAR, named BIGINT", self._admitted())
        if not work.value("SELECT count(*) FROM linked"):
            return False
        merge_traffic(work, ["FROM traffic", "FROM linked"], ignore_case=self._rules.ignore_case)
        return True

    def _admitted(self) -> Iterator[str]:
        rules = self._rules
        for url, named in self._work.stream("SELECT url, named FROM targets ORDER BY -pages, url"):
            if isinstance(rules.clean(url), Reason) or rules.exclusion(url):
                continue
            if not self._can_confirm(rules.page_of(url)):
                continue
            if not self._room:
                self._progress.warn(
                    f"{rules.site.url} links to more than MaxLinkedUrls="
                    f"{rules.site.max_linked_urls} unvisited URLs. Raise it, or run suggest."
                )
                return
            self._room -= 1
            yield f"{url}\t{named}\n"

    def _can_confirm(self, url: str) -> bool:
        """A link may be broken, so only the origin or a file can vouch for it."""
        return bool(self._rules.site.origin or (self._files and self._files.find(url)))
