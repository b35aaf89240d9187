"""Writes the summary that a command prints at its end. Pure."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from emit.core.remedies import remedy
from logpipe.reasons import Reason

if TYPE_CHECKING:
    from emit.report.results import SiteResult
    from emit.traffic.overview import Lines
    from logpipe.collect.tally import Totals


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_reason(title: str, counts: Counter[str]) -> Iterator[str]:
    if counts:
        yield f"  {title}:"
        for reason, number in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
            yield f"  {number:>11,}  {reason}"


def lines_summary(title: str, total: int, discarded: Counter[str]) -> Iterator[str]:
    yield f"{title}: {total:,}"
    yield from by_reason("Lines discarded", discarded)


def site_summary(result: "SiteResult") -> Iterator[str]:
    gone = f", {result.gone:,} in the 404 sitemap" if result.gone else ""
    delta = f", {result.in_delta:,} in the delta" if result.in_delta else ""
    yield f"{result.site.base_url}: {counted(result.listed, 'URL')} listed{delta}{gone}"
    if result.site.origin is None and result.newest_visit_at:
        why = (
            "Origin is none" if result.site.is_origin_given else "The site's name is a reserved one"
        )
        yield f"  {why}, so no page was fetched: the log alone is trusted."
    if result.inspected:
        yield f"  Pages inspected: {result.inspected:,}"
    if result.uploaded:
        yield f"  Files uploaded: {result.uploaded:,}"
    if result.notified:
        yield f"  URLs sent to IndexNow: {result.notified:,}"
    yield from by_reason("URLs left out", result.left_out)
    if done := result.published:
        files = f"{counted(done.written, 'file')} written, {done.unchanged:,} unchanged"
        yield f"  {done.index} ({files})"
        for path in done.left_alone:
            yield f"  {path} is someone else's, and was left alone. Move it away to get ours."
        for section in done.empty_sections:
            yield f"  The section {section} has no listed page, so no part. Check Sections."


def what_was_fetched(result: "SiteResult") -> Iterator[str]:
    if result.requests:
        yield f"It sent {counted(result.requests, 'anonymous GET')} to {result.site.origin}:"
        yield from (f"  {target}" for target in result.first_requests)
        if more := result.requests - len(result.first_requests):
            yield f"  and {more:,} more"


def why_no_visits(lines: "Lines | Totals", first_unreadable: str | None) -> str | None:
    """Explain the commonest reason for discarding log lines, with its remedy."""
    if not lines.discarded:
        return None
    reason, _ = lines.discarded.most_common(1)[0]
    if reason == Reason.UNREADABLE:
        shown = first_unreadable or "(see the web server's error log)"
        setting = "JsonKeys to its keys" if shown[0] == "{" else "LogFormat to the server's"
        return f"The log's format is unknown. Set {setting}. First line: {shown}"
    if reason == Reason.OTHER_HOST:
        hosts = ", ".join(host for host, _ in lines.other_hosts.most_common(3))
        return f"The log is for other hosts ({hosts}). Correct SiteUrl, or add them to Aliases."
    return f"Most lines were discarded as '{reason}'. {remedy(reason)}"


def why_empty(result: "SiteResult", lines: "Lines", first_unreadable: str | None) -> str:
    if result.source_problems and not result.left_out:
        return result.source_problems[0]
    if result.site.has_sources and not result.left_out and not lines.total:
        return "The sources name no page. Check them; following links needs Origin or static pages."
    if result.site.has_sources and result.left_out:
        return _most_left_out(result)
    if not lines.total:
        return (
            "No visit has been counted yet. Read a log with traffic-sitemap ingest LOG, or check "
            "that the consumer uses this DataDir."
        )
    if result.newest_visit_at is None or not result.left_out:
        return why_no_visits(lines, first_unreadable) or "No request for this site was logged."
    age_sec = result.now - result.newest_visit_at
    if age_sec > result.site.visit_timeout_sec:
        return (
            f"The visits are too old: the newest is {counted(age_sec // 86400, 'day')} old, past "
            f"VisitTimeoutSec={result.site.visit_timeout_sec}. For an old log, use --now latest."
        )
    return _most_left_out(result)


def _most_left_out(result: "SiteResult") -> str:
    reason, _ = result.left_out.most_common(1)[0]
    return f"Every URL was left out, most as '{reason}'. {remedy(reason)}"
