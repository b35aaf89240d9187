"""Refuses a sudden loss of URLs where no lasting DataDir can hold them for a while. Pure."""

from collections import Counter

from emit.decide.hold import MIN_GUARDED_URLS, is_over_limit
from logpipe.errors import Failure
from logpipe.settings.schema import Site


def refuse_collapse(site: Site, before: int, after: int, left_out: Counter[str]) -> None:
    if before >= MIN_GUARDED_URLS and is_over_limit(site.max_loss_percent, before, after):
        reasons = ", ".join(f"{count:,} '{reason}'" for reason, count in left_out.most_common(2))
        raise Failure(
            f"The sitemap would fall from {before:,} URLs to {after:,}, a loss of more than "
            f"MaxLossPercent={site.max_loss_percent}, so the old one stays. "
            + (f"Left out most: {reasons}. " if reasons else "")
            + "Check that traffic still reaches the ring. If the loss is right, run emit --force."
        )
