"""Refuses to publish a sitemap that has suddenly lost too many URLs. Pure."""

from collections import Counter

from logpipe.errors import Failure
from logpipe.settings.schema import Site

# For a smaller site, losing half of its pages can be normal.
_MIN_GUARDED_URLS = 100


def refuse_collapse(site: Site, before: int, after: int, left_out: Counter[str]) -> None:
    if before >= _MIN_GUARDED_URLS and (before - after) * 100 > before * site.max_loss_percent:
        reasons = ", ".join(f"{count:,} '{reason}'" for reason, count in left_out.most_common(2))
        raise Failure(
            f"The sitemap would fall from {before:,} URLs to {after:,}, a loss of more than "
            f"MaxLossPercent={site.max_loss_percent}, so the old one stays. "
            + (f"Left out most: {reasons}. " if reasons else "")
            + "Check that traffic still reaches the ring. If the loss is right, run emit --force."
        )
