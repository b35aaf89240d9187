"""Fills the templates in page/.

To add a section: write its query, pass the answer in `render`, and include a template from
page/sections/ in page/report.html.
"""

import base64
import functools
import hashlib
import time
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from emit.core.alert import Alert
from emit.core.catalog import Catalog
from emit.core.workspace import Relation, Workspace
from emit.output.report import charts, queries
from emit.output.report.history import Entry
from emit.output.report.links.radial import draw
from emit.output.report.links.survey import LinkMap, survey
from emit.output.report.links.tree import choose_nodes
from emit.output.results import SiteResult
from emit.output.summary import counted, why_empty
from emit.traffic.overview import Lines
from logpipe import __version__
from logpipe.errors import printable


def render(
    work: Workspace,
    catalog: Catalog,
    urls: Relation,
    links: LinkMap | None,
    result: SiteResult,
    lines: Lines,
    history: Sequence[Entry],
    alerts: Sequence[Alert],
    *,
    csv_name: str | None,
    dot_name: str | None,
) -> str:
    """Return the page for `urls`, which `result` has counted."""
    left_out, totals = result.left_out.total(), queries.totals(work, urls)
    sections = queries.sections(
        work, urls, pages=result.listed, visits=totals.visits, base_path=result.site.base_path
    )
    rows = queries.table_rows(work, urls, listed=result.listed, left_out=left_out)
    boxes = charts.treemap([section.pages for section in sections])
    template = _environment().get_template("report.html")
    return template.render(
        site=result.site,
        result=result,
        left_out=left_out,
        state=catalog.state,
        is_refused=catalog.refused.exists(),
        problem=_problem(catalog, result, lines),
        lines=lines,
        alerts=alerts,
        history=history,
        timeline=charts.timeline(history),
        sections=list(zip(sections, boxes, strict=True)),
        top=queries.top_pages(rows),
        uncrawled=queries.most_visited(work, urls, queries.UNCRAWLED, totals.uncrawled),
        lost=queries.most_visited(work, urls, queries.LOST, totals.lost),
        rows=rows,
        csv_name=csv_name,
        links=survey(work, links) if links else None,
        picture=draw(choose_nodes(work, links)) if links else None,
        dot_name=dot_name,
    )


def _problem(catalog: Catalog, result: SiteResult, lines: Lines) -> str | None:
    problem = catalog.state.problem
    if problem is None and catalog.state.generated_at is None:
        problem = "No generation has run yet. Run traffic-sitemap emit."
    if problem and not result.listed and (catalog.refused.exists() or not lines.total):
        problem += f" {why_empty(result, lines, None)}"
    return problem


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("emit.output.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent="{:.2f}%".format,
        short=_short,
        utc=lambda at, pattern="%Y-%m-%d %H:%M UTC": time.strftime(pattern, time.gmtime(at)),
        counted=counted,
        printable=printable,
        digest=_digest,
    )
    page = files("emit.output.report") / "page"
    environment.globals.update(
        version=__version__,
        style=(page / "report.css").read_text(encoding="utf-8"),
        script=(page / "report.js").read_text(encoding="utf-8"),
    )
    return environment


def _short(number: int) -> str:
    for size, suffix in ((1_000_000, "M"), (1000, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return str(number)


def _digest(text: str) -> str:
    """What lets an inline script or style through the Content-Security-Policy."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
