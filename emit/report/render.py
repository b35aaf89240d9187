"""Fills the templates in page/."""

import base64
import functools
import hashlib
import time
from collections.abc import Sequence
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from emit.core.problem import Problem, split_message
from emit.core.workspace import Workspace
from emit.report import charts, text
from emit.report.build import Report
from emit.report.crawlers import wasted_crawls
from emit.report.links.picture import choose_nodes, draw
from emit.report.lists import Group
from emit.report.lookup import lookup_data
from emit.report.query import ListResult, as_json
from emit.report.summary import counted, why_empty
from emit.report.text import FORMULA_AFTER_SEMICOLON
from emit.report.week import WEEK_SEC
from emit.store.catalog import Table
from logpipe import __version__
from logpipe.errors import printable
from logpipe.ring.rows import DAY_SEC

_OLD_LOG_SEC = 2 * DAY_SEC


def render(
    work: Workspace, report: Report, alerts: Sequence[Problem], *, dot_name: str | None, clock: int
) -> str:
    """Return the report's HTML. `clock` is the real time, even if --now gives another."""
    result, catalog = report.result, report.catalog
    sections = sorted(report.group(Group.SECTIONS), key=lambda one: -one.total)
    nodes = choose_nodes(work, report.links) if report.links else []
    is_refused = bool(catalog.file(Table.REFUSED))
    is_empty = not result.listed and (is_refused or not report.lines.total)
    seen_until = max(result.now, result.newest_visit_at or 0)
    days = report.crawls.by_day
    template = _environment().get_template("report.html")
    return template.render(
        report=report,
        lists=report.lists,
        site=result.site,
        now=result.now,
        generated_at=catalog.last.generated_at,
        written_at=clock,
        stale_at=clock + int(2 * result.site.period_hours * 3600),
        # By the real clock, a silent log is one of the alerts.
        log_ends_at=result.newest_visit_at if clock - seen_until > _OLD_LOG_SEC else None,
        week_from=result.now - WEEK_SEC,
        verdict=render_verdict(alerts, len(report.tasks()) + len(report.doubts()), result.now),
        doubts=[split_message(doubt) for doubt in report.doubts()],
        is_refused=is_refused,
        index_url=f"{result.site.base_url}/{result.site.sitemap_name}.xml",
        is_in_robots=catalog.manifest.has_robots_line,
        why_empty=why_empty(result, report.lines, None) if is_empty else None,
        timeline=charts.timeline(report.history),
        sections=list(zip(sections, charts.treemap([one.total for one in sections]), strict=True)),
        daily=charts.daily(days, report.crawls.since, result.now),
        picture=draw([node._replace(url=text.readable(node.url)) for node in nodes]),
        dot_name=dot_name,
        data=as_json(_data(report) | lookup_data(work, report)),
    )


def render_verdict(alerts: Sequence[Problem], tasks: int, now: int) -> str:
    template = _environment().get_template("sections/verdict.html")
    return template.render(alerts=alerts, tasks=tasks, now=now)


def _data(report: Report) -> dict[str, Any]:
    """Return the data for the table in report.js. A row that is in several lists is stored once."""
    sheets, lists = {}, {}
    for sheet in report.sheets:
        own = [report.lists[one.id] for one in sheet.checked]
        rows = {id(row): row.cells for one in own for row in one.rows}
        numbers = {key: number for number, key in enumerate(rows)}
        fields = [
            {"name": f.name, "title": f.title, "kind": f.kind, "isExported": f.is_exported}
            for f in sheet.fields
        ]
        sheets[sheet.file] = {"fields": fields, "rows": list(rows.values())}
        for one in own:
            lists[one.listing.id] = _about(one) | {"rows": [numbers[id(row)] for row in one.rows]}
    return {
        "base": str(report.result.site.url),
        "formula": FORMULA_AFTER_SEMICOLON,
        "sheets": sheets,
        "lists": lists,
    }


def _about(one: ListResult) -> dict[str, Any]:
    listing = one.listing
    rows_in_file = listing.in_csv or f"lists has {listing.id}"
    is_shared = one.file == one.sheet.file and listing.where != "true"
    return {
        "title": listing.title,
        "remedy": listing.remedy,
        "caveat": listing.caveat,
        "shows": listing.shows or [field.name for field in one.sheet.fields],
        "sheet": one.sheet.file,
        "total": one.total,
        "file": one.file,
        "filter": rows_in_file if is_shared else None,
    }


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("emit.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent="{:.2f}%".format,
        utc=lambda at, pattern="%Y-%m-%d %H:%M UTC": time.strftime(pattern, time.gmtime(at)),
        href=_href,
        short=text.short,
        readable=text.readable,
        duration=text.duration,
        share=text.share,
        fits=lambda label, box: charts.has_room(box, text.width(label)),
        wasted=wasted_crawls,
        counted=counted,
        printable=printable,
        digest=_digest,
    )
    page = files("emit.report") / "page"

    def joined(*names: str) -> str:
        return "".join((page / name).read_text(encoding="utf-8") for name in names)

    environment.globals.update(
        version=__version__,
        Group=Group,
        style=joined("report.css"),
        script=joined("urls.js", "lookup.js", "cells.js", "report.js"),
    )
    return environment


def _href(one: ListResult, search: str = "") -> str:
    """Return the URL fragment that opens a list in the page."""
    return "#" + urlencode({"list": one.listing.id} | ({"q": search} if search else {}))


def _digest(source: str) -> str:
    """Return the hash that allows an inline script or style in the Content-Security-Policy."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
