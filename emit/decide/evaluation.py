"""From a site's traffic to its catalog rows: the steps that a generation and a refresh share."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from emit.core.catalog import Catalog
from emit.core.run import Run
from emit.core.workspace import Workspace
from emit.decide.inspector import Inspector
from emit.decide.links import Crawl
from emit.decide.routing import Routing
from emit.pages.robots import Robots, fetch_robots, read_robots
from emit.pages.signature import sign_bytes
from emit.pages.store import show_inspected
from emit.traffic.merge import merge_traffic
from logpipe.rules.site import SiteRules, load_rules
from logpipe.settings.schema import Site

if TYPE_CHECKING:
    from emit.pages.origin import Origin


class Evaluation:
    rules: SiteRules  # as last read

    def __init__(self, run: Run, work: Workspace, site: Site, catalog: Catalog, now: int) -> None:
        self.run, self.work, self.site, self.catalog, self.now = run, work, site, catalog, now
        self.inspected = 0
        self.is_out_of_time = False
        self.origin: Origin | None = None
        catalog.show(work, "previous")

    @contextmanager
    def connected(self, *, robots_max_age_sec: int) -> Iterator[None]:
        """Within this, the origin is asked, unless it has told us to stay away."""
        state, cache = self.catalog.state, self.catalog.robots
        if self.site.origin is None:
            yield
            return
        if time.time() < state.origin_paused_until:
            until = time.strftime("%H:%M:%S UTC", time.gmtime(state.origin_paused_until))
            self.run.progress.warn(
                f"{self.site.origin} asked to be left alone until {until}. What was known stands."
            )
            yield
            return
        from emit.pages.origin import Origin, Unreachable

        with closing(Origin(self.site, self.site.origin)) as origin:
            self.origin, state.origin_problem = origin, None
            try:
                if not cache.exists() or time.time() - cache.stat().st_mtime >= robots_max_age_sec:
                    fetch_robots(origin, cache, self.run.progress)
            except Unreachable as error:
                self.origin, state.origin_problem = None, f"cannot be reached ({error})"
                self.run.progress.warn(
                    f"{origin.address} {state.origin_problem}. What was known stands. "
                    "Check that the server is up, and Origin's scheme and port."
                )
            yield

    def read_rules(self) -> tuple[SiteRules, Robots]:
        robots = read_robots(self.site, self.catalog.robots)
        rules = load_rules(self.site, robots.texts, ignore_case=self.catalog.state.ignore_case)
        self.rules = rules
        return rules, robots

    def resolve(
        self,
        rules: SiteRules,
        robots: Robots,
        traffic: list[str],
        *,
        budget_sec: float,
        spare: int,
        follow_links: bool = False,
    ) -> None:
        """Make the view `resolved` from queries for traffic, inspecting pages on the way."""
        run, work, catalog, now = self.run, self.work, self.catalog, self.now
        crawl = (
            Crawl(work, rules, run.progress, catalog.state.backlog_until) if follow_links else None
        )
        merge_traffic(
            work, traffic + (crawl.start() if crawl else []), ignore_case=rules.ignore_case
        )
        show_inspected(work, catalog)
        origin = self.origin if robots.is_known else None
        inspector = Inspector(
            run, work, catalog, rules, now, origin=origin, budget_sec=budget_sec, spare=spare
        )
        inspector.inspect(Routing(work, rules, now))
        while crawl and crawl.step():
            inspector.inspect(Routing(work, rules, now))
        self.inspected, self.is_out_of_time = inspector.looked, inspector.is_out_of_time


def rules_digest(rules: SiteRules) -> str:
    """Changes when anything does that could change a decision on an untouched URL."""
    names = [(rule.prefix, sorted(rule.names)) for rule in rules.query.rules]
    texts = [*(robots.text for robots in rules.robots.values()), rules.disallow.text]
    texts += [rules.includes.text, *map(ascii, rules.priorities)]
    # Without the Sitemap lines, one of which we write ourselves.
    lines = [
        line
        for line in "\n".join(texts).splitlines()
        if line.strip() and not line.lstrip().lower().startswith("sitemap")
    ]
    return sign_bytes(ascii([rules.site, names, lines]).encode())
