"""What a run did, for the summary."""

from collections import Counter
from dataclasses import dataclass, field

from emit.core.alert import Alert
from emit.core.columns import LISTED, in_delta
from emit.core.workspace import Relation, Workspace
from emit.output.publish.publisher import Published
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
    notified: int = 0
    uploaded: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    published: Published | None = None
    is_unpublished: bool = False  # no page is left, and the sitemaps were removed
    problem: str | None = None
    source_problems: list[str] = field(default_factory=list)
    holds: list[Alert] = field(default_factory=list)

    def count(self, work: Workspace, urls: Relation) -> None:
        reasons = f"SELECT reason, count(*) FROM {urls} WHERE NOT {LISTED} GROUP BY reason"
        self.left_out = Counter(dict(work.rows(reasons)))
        conditions = (LISTED, in_delta(self.site, self.now), "in_404")
        counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions)
        self.listed, self.in_delta, self.gone = work.rows(f"SELECT {counts} FROM {urls}")[0]


@dataclass(frozen=True, slots=True)
class Generation:
    lines: Lines
    sites: list[SiteResult]
