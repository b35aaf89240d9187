"""Reads a site's sources into lists in the catalog, which stand while a source fails."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from emit.core.columns import SOURCE_LIST
from emit.core.run import SiteRun
from emit.core.workspace import Relation
from emit.pages.lastmod import EARLIEST_CREDIBLE
from emit.pages.locate import Locator
from emit.pages.model.marks import digest as digest_of
from emit.pages.sources.named import Named, Source, is_newly_named, named_by
from logpipe.errors import Failure, describe, printable
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts


@dataclass(slots=True)
class Gathered:
    traffic: list[Relation] = field(default_factory=list)
    discarded: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def gather(job: SiteRun, rules: SiteRules, sources: Iterable[Source]) -> Gathered:
    """Read each source. Raises if one fails that has no last good list to stand in for it."""
    gathered, catalog, in_use = Gathered(), job.catalog, set()
    for source in sources:
        stored = catalog.source_list(digest_of(ascii([source.kind, source.place]).encode()))
        in_use.add(stored)
        job.run.progress.stage(f"Reading {printable(source.place, 60)}")
        try:
            gathered.discarded += _read(job, rules, source, stored)
        except (Failure, OSError) as error:
            if not stored.exists():
                raise Failure(describe(error)) from error
            gathered.problems.append(f"{describe(error)} Its last good list stands.")
        rows = f"SELECT *, 0 AS visits, 0 AS crawls FROM ({SOURCE_LIST.read(stored)})"
        gathered.traffic.append(job.work.view("source", rows))
    for file in set(catalog.folder.glob(catalog.source_list("*").name)) - in_use:
        file.unlink()
    return gathered


def _read(job: SiteRun, rules: SiteRules, source: Source, stored: Path) -> Counter[str]:
    work, discarded = job.work, Counter[str]()
    locator = Locator(rules.site, Hosts(work.settings))
    lines = _cleaned(source, locator, rules, discarded, int(time.time()))
    found = work.load("found", "url VARCHAR, lastmod BIGINT", lines)
    query = f"SELECT url, max(lastmod) AS named_lastmod FROM {found} GROUP BY url"
    is_new = "false"
    if stored.exists():
        before = f"SELECT url, named_by AS was FROM ({SOURCE_LIST.read(stored)})"
        query = f"({query}) LEFT JOIN ({before}) USING (url)"
        is_new = f"was IS NULL OR {is_newly_named('was')}"
    rows = f"SELECT url, {named_by(source.kind, is_new)} AS named_by, named_lastmod FROM ({query})"
    job.catalog.save_table(work.parquet(SOURCE_LIST.to_store(rows)), stored)
    work.drop(found)
    return discarded


def _cleaned(
    source: Source, locator: Locator, rules: SiteRules, discarded: Counter[str], now: int
) -> Iterator[str]:
    elsewhere: Named | None = None
    total = 0
    for named in source.read():
        total += 1
        target = locator.resolve(named.loc, "/")
        if target is None or isinstance(target, Reason):
            elsewhere = elsewhere or named
            discarded[Reason.OTHER_HOST] += 1
        elif isinstance(cleaned := rules.clean(target), Reason):
            discarded[cleaned] += 1
        else:
            is_credible = EARLIEST_CREDIBLE <= (named.lastmod or 0) <= now
            yield f"{cleaned[0]}\t{named.lastmod if is_credible else ''}\n"
    if elsewhere and total == discarded[Reason.OTHER_HOST]:
        raise Failure(
            f"{source.place}: none of its URLs is on {rules.site.url}; the first is "
            f"{printable(elsewhere.loc, 100)}. Correct SiteUrl, or add that host to Aliases."
        )
