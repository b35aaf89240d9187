"""The results of a generation, for its summary."""

from collections import Counter
from dataclasses import dataclass, field

from emit.core.columns import in_delta
from emit.core.problem import Problem
from emit.core.workspace import Relation, Workspace
from emit.publish.publisher import Published
from emit.traffic.overview import Lines
from logpipe.settings.schema import Site


@dataclass(slots=True)
class SiteResult:
    site: Site
    now: int
    newest_visit_at: int | None = None
    listed: int = 0
    in_delta: int = 0
    gone: int = 0
    inspected: int = 0
    requests: int = 0  # to the origin
    first_requests: list[str] = field(default_factory=list)
    notified: int = 0
    uploaded: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    published: Published | None = None
    is_unpublished: bool = False  # no page is left, and the sitemaps were removed
    problem: str | None = None
    source_problems: list[str] = field(default_factory=list)
    holds: list[Problem] = field(default_factory=list)

    def count(self, work: Workspace, urls: Relation) -> None:
        rows = work.rows(f"""SELECT reason, count(*), count(*) FILTER (in_404),
            count(*) FILTER ({in_delta(self.site, self.now)}) FROM {urls} GROUP BY reason""")
        by_reason = Counter({reason: count for reason, count, _, _ in rows})
        self.listed, self.left_out = by_reason.pop(None, 0), by_reason
        self.gone, self.in_delta = (sum(row[place] for row in rows) for place in (2, 3))


@dataclass(frozen=True, slots=True)
class Generation:
    lines: Lines
    sites: list[SiteResult]
