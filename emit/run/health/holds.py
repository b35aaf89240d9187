"""Finds a site's holds: an outage or a large loss, during which its pages stay listed."""

import time
from collections.abc import Iterator

from emit.core.columns import LISTED
from emit.core.problem import Problem
from emit.core.workspace import Relation, Workspace
from emit.decide.hold import is_over_limit
from emit.store.catalog import Catalog
from logpipe.rules.agents import OWN_NAME
from logpipe.settings.schema import Site


def hold_alerts(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> Iterator[Problem]:
    """Yield an alert for an open outage, and one for the rows of `urls` that are held."""
    if outage := catalog.origin.open_outage:
        cause = (
            f"The home page and the site's other main pages all fail ('{outage.trouble}'), so the "
            "sitemap is left as it was before this outage."
        )
        what = (
            f"that the site is up, and that it does not block the user agent {OWN_NAME}"
            if site.origin
            else ("that the site is up")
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
            f"The sitemap would fall from {listed:,} URLs to {listed - count:,}{limit}, because "
            "many pages have had no recent visit. They stay listed for now."
        )
        yield Problem(
            "hold", cause, _remedy("that your access log is still being read", until), since
        )


def _remedy(what: str, until: int) -> str:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(until))
    return (
        f"Check {what}. If the pages should really be removed, run `traffic-sitemap emit "
        f"--force`, or wait until {when}."
    )
