"""Finds a site's holds: an outage or a large loss, during which its pages stay listed."""

import time
from collections.abc import Iterator

from emit.core.columns import LISTED
from emit.core.problem import Problem
from emit.core.workspace import Relation, Workspace
from emit.decide.hold import is_over_limit
from emit.store.catalog import Catalog
from logpipe.reasons import Reason
from logpipe.rules.agents import OWN_NAME
from logpipe.settings.schema import Site


def hold_alerts(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> Iterator[Problem]:
    """Yield an alert for an open outage, and one for the rows of `urls` that are held."""
    if outage := catalog.origin.open_outage:
        cause = (
            f"The home page and the site's other main pages all fail ('{outage.trouble}'), so the "
            "sitemap stays as it was published."
        )
        what = (
            f"the site, and that it lets the user agent {OWN_NAME} in"
            if site.origin
            else "the site"
        )
        until = outage.since + site.incident_hold_sec
        yield Problem("hold", cause, _remedy(what, until), outage.since)
    count, since, until = work.rows(f"""SELECT count(*), min(held_since), max(held_until)
        FROM {urls} WHERE held_as IS NOT NULL""")[0]
    if count:
        listed = work.count(urls, LISTED)
        is_over = is_over_limit(site.max_loss_percent, listed, listed - count)
        limit = f", a loss of more than MaxLossPercent={site.max_loss_percent}" if is_over else ""
        cause = (
            f"The sitemap would fall from {listed:,} URLs to {listed - count:,}{limit}, "
            f"so the pages left out as '{Reason.EXPIRED}' stay."
        )
        yield Problem("hold", cause, _remedy("that traffic still reaches the ring", until), since)


def _remedy(what: str, until: int) -> str:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(until))
    return f"Check {what}. If the change is meant, run emit --force, or wait until {when}."
