"""Formats an audit's findings as text or as CSV."""

from collections.abc import Iterator

from emit.report.spreadsheet import inert
from emit.report.summary import counted
from emit.tools.audit.run import Audit

_EXAMPLES = 5


def for_people(audit: Audit, *, with_examples: bool) -> Iterator[str]:
    entries, files = audit.reading.entries, audit.reading.files
    findings = sum(audit.counts.values())
    unchecked = sum(one.entries for one in audit.unchecked)
    yield (
        f"{audit.job.site.base_url}: {entries:,} {'entry' if entries == 1 else 'entries'} in "
        f"{counted(files, 'file')}, {counted(findings, 'finding')}, {unchecked:,} unchecked"
    )
    for kind, count in audit.counts.items():
        yield f"{count:>9,}  {kind}. {kind.remedy}"
        if with_examples:
            for finding in audit.findings(kind, _EXAMPLES):
                yield f"{'':11}{finding.url}  ({finding.detail})"
            if count > _EXAMPLES:
                yield f"{'':11}and {count - _EXAMPLES:,} more; --csv lists all"
    for why, count, example in audit.unchecked:
        yield f"{count:>9,}  unchecked: {why}"
        yield f"{'':11}{'such as ' * (count > 1)}{example}"
    yield from audit.limits


def csv_rows(audit: Audit) -> Iterator[tuple[str, ...]]:
    yield "kind", "url", "detail", "remedy", "visits"
    for kind in audit.counts:
        for _, url, detail, visits in audit.findings(kind):
            yield kind, inert(url), inert(detail), kind.remedy, str(visits)
