"""Queues what a run changed, and delivers what is queued. A failed delivery is only a warning."""

import secrets
from collections.abc import Callable
from functools import partial

from emit.core.columns import in_delta
from emit.core.reasons import reasons_with
from emit.core.sql import one_of
from emit.core.workspace import Relation
from emit.decide.changes import Change, Changes
from emit.decide.proof import UNPROVEN
from emit.inspect.rules import rules_in_force
from emit.job import Run, SiteRun, warning_only
from emit.publish.publisher import WORLD_READABLE
from emit.store.catalog import Catalog
from emit.store.outbox import RESEND_SEC, Outbox, Target, backed_off
from emit.store.state import Manifest
from logpipe.errors import Failure, describe
from logpipe.files import replace_file
from logpipe.reasons import Reason, Trait
from logpipe.settings.schema import Site

INDEXNOW = "IndexNow"
_SEARCH_CONSOLE = "Search Console"
_MAX_BATCH = 10_000
_MIN_BATCH = 100
_MAX_BATCHES_PER_RUN = 20
_ANNOUNCED = reasons_with(Trait.ANNOUNCED)
_WHILE_DOWN = (Reason.EXPIRED, Reason.NO_CONTENT, Reason.CATCH_ALL, Reason.NOT_A_PAGE)
_BY_RULE = (Reason.ROBOTS, Reason.DISALLOW, Reason.NOT_INCLUDED)
_IS_BACK = f"""old_reason IN {_ANNOUNCED}
    OR {one_of("old_reason", _WHILE_DOWN + _BY_RULE)}"""
_NOT_NOTIFIED = "Search engines were not notified."


def is_notifying(site: Site) -> bool:
    return site.ping and site.publish


def announce(job: SiteRun, decided: Relation, changes: Changes, *, sitemap_changed: bool) -> None:
    """Queue the changed URLs, and take out of the queue those that `decided` now hides."""
    site, work = job.site, job.work
    if not is_notifying(site):
        return
    outbox = Outbox(job.catalog)
    with job.catalog.transaction():
        if site.indexnow_endpoint:
            queued = work.load("queued", "url VARCHAR", (f"{url}\n" for url in outbox.queued()))
            hidden = f"""SELECT url FROM {queued} JOIN {decided} USING (url)
                WHERE reason NOT IN {_ANNOUNCED} OR ({UNPROVEN} AND reason IS NOT NULL)"""
            changed = f"""SELECT url FROM {changes.rows}
                WHERE ({in_delta(site, job.now)} AND (is_news OR (change = '{Change.ADDED}'
                        AND ({_IS_BACK}) IS NOT true)))
                    OR is_lost"""
            outbox.withdraw(url for (url,) in work.stream(hidden))
            outbox.queue((url for (url,) in work.stream(changed)), job.now)
        for name in _index_targets(site):
            if sitemap_changed or name not in outbox.targets():
                outbox.save(outbox.target(name)._replace(is_owed=True))


def deliver(run: Run, site: Site, catalog: Catalog, now: int, *, is_uploaded: bool = False) -> int:
    """Send what is queued, and return how many URLs IndexNow took."""
    if site.upload_url and not is_uploaded:  # An engine would find old files, and no key.
        return 0
    if not is_notifying(site) or not site.wwwroot or not catalog.last.generated_at:
        return 0
    from emit.publish.notify import engines  # httpx is slow to import.

    def attempt(target: Target, send: Callable[[], None]) -> bool:
        try:
            send()
        except engines.Refused as refusal:
            problem, wait_sec = str(refusal), refusal.retry_after_sec
        except Exception as error:  # Such as an unusable proxy in the environment.
            problem, wait_sec = f"was not told ({describe(error)}).", 0
        else:
            return True
        outbox.save(backed_off(target, problem, now=now, retry_after_sec=wait_sec))
        run.progress.warn(f"{target.name} {problem} It will be tried again later.")
        return False

    sent, outbox = 0, Outbox(catalog)
    index_url = f"{site.base_url}/{site.sitemap_name}.xml"
    with warning_only(run, _NOT_NOTIFIED, (Failure, OSError)):
        for target in map(outbox.target, _index_targets(site)):
            send = partial(engines.ping, target.name, index_url, now)
            if target.name == _SEARCH_CONSOLE and site.search_console_key_file:
                key_file = site.search_console_key_file
                send = partial(engines.submit_to_search_console, site, key_file, index_url, now)
            if target.is_owed and target.retry_at <= now and attempt(target, send):
                outbox.save(Target(target.name, retry_at=now + RESEND_SEC))
        if site.indexnow_endpoint and (key := published_key(run, site, catalog)):
            for _ in range(_MAX_BATCHES_PER_RUN):
                target = outbox.target(INDEXNOW)
                # 422 can mean too many URLs, so each failure halves the batch.
                urls = outbox.ready(max(_MIN_BATCH, _MAX_BATCH >> target.failures), now)
                if not urls or target.retry_at > now or _has_unapplied_rules(site, catalog):
                    break
                send = partial(engines.submit_urls, site, site.indexnow_endpoint, key, urls, now)
                if not attempt(target, send):
                    break
                outbox.mark_sent(urls, now)
                outbox.save(Target(INDEXNOW))
                sent += len(urls)
    return sent


def next_delivery_at(site: Site, catalog: Catalog) -> int | None:
    """Return the time before which `deliver` sends nothing, or None if nothing is owed."""
    if not is_notifying(site):
        return None
    outbox = Outbox(catalog)
    owed = [one for one in map(outbox.target, _index_targets(site)) if one.is_owed]
    if site.indexnow_endpoint and outbox.queued():
        owed.append(outbox.target(INDEXNOW))
    return min((target.retry_at for target in owed), default=None)


def _has_unapplied_rules(site: Site, catalog: Catalog) -> bool:
    """Whether the rules have changed since the last generation, and so may hide a queued URL."""
    return rules_in_force(site, catalog).digest != catalog.last.rules_digest


def _index_targets(site: Site) -> list[str]:
    return [*site.ping_urls, *([_SEARCH_CONSOLE] if site.search_console_key_file else [])]


def published_key(run: Run, site: Site, catalog: Catalog) -> str | None:
    wwwroot = site.wwwroot
    # Without a lasting DataDir nothing ever counts as changed, and each run would add a key.
    if not (is_notifying(site) and site.indexnow_endpoint and wwwroot and run.settings.data_dir):
        return None
    key = catalog.manifest.indexnow_key or secrets.token_hex(16)
    catalog.change(Manifest, indexnow_key=key)
    if wwwroot.is_dir() and not (wwwroot / f"{key}.txt").exists():
        replace_file(wwwroot / f"{key}.txt", [key.encode()], mode=WORLD_READABLE)
    return key
