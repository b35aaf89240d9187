"""Says what is being held, and why."""

import time
from collections.abc import Iterator

from emit.core.alert import Alert
from emit.core.catalog import Catalog
from emit.core.columns import LISTED
from emit.core.workspace import Relation, Workspace
from emit.decide.hold import is_over_limit
from logpipe.errors import printable
from logpipe.reasons import Reason
from logpipe.settings.schema import Site


def hold_alerts(work: Workspace, catalog: Catalog, site: Site, urls: Relation) -> Iterator[Alert]:
    for one in catalog.state.open_incidents:
        where = f" under {printable(one.scope)}" if one.scope else ""
        cause = (
            f"About {one.pages:,} pages{where} have turned bad together ('{one.trouble}'), such as "
            f"{printable(min(one.examples), 200)}, so they stay as they were published."
        )
        yield Alert(one.since, cause, _remedy("the site", one.since + site.incident_hold_sec))
    held = work.rows(f"""SELECT held_as, count(*), min(held_since), max(held_until) FROM {urls}
        WHERE held_as IS NOT NULL GROUP BY held_as ORDER BY held_as""")
    for reason, count, since, until in held:
        listed = work.count(urls, LISTED)
        is_over = is_over_limit(site.max_loss_percent, listed, listed - count)
        limit = f", a loss of more than MaxLossPercent={site.max_loss_percent}" if is_over else ""
        cause = (
            f"The sitemap would fall from {listed:,} URLs to {listed - count:,}{limit}, "
            f"so the pages left out as '{reason}' stay."
        )
        what = "that traffic still reaches the ring" if reason == Reason.EXPIRED else "the site"
        yield Alert(since, cause, _remedy(what, until))


def _remedy(what: str, until: int) -> str:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(until))
    return f"Check {what}. If the change is meant, run emit --force, or wait until {when}."
