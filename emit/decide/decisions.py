"""Gives every URL a listing or a reason, from its traffic and what is known of its page."""

from dataclasses import dataclass, replace

from emit.core.columns import LISTED
from emit.core.outage import Outage
from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.decide.outages import excused_by_outage
from emit.decide.proof import UNPROVEN, Evidence, find_proofs, require_proofs
from emit.decide.routing import Routed, route
from emit.decide.wanted import choose_wanted, sample_families
from logpipe.rules.site import SiteRules


@dataclass(frozen=True, slots=True)
class Inputs:
    """What is to be decided on. Inspection changes none of it."""

    rules: SiteRules
    now: int
    traffic: Relation  # one row for each URL
    ruled: Relation  # what `apply_rules` made of the traffic
    own_sitemap: Relation  # the URLs that the site's own sitemap names
    previous: Relation  # the catalog's rows for these URLs
    others: Relation | None = None  # its rows for the rest of the site, if there is a rest


@dataclass(frozen=True, slots=True)
class Decisions:
    inputs: Inputs
    inspected: Relation
    routed: Routed
    proofs: Relation | None  # of the whole site's URLs with an id
    wanted: Relation  # the URLs that are worth fetching, now or later
    waiting: Relation | None  # those of them that wait for the result of their family's sample
    fetchable: Relation  # url, hits and is_listed of the wanted URLs of the whole site

    @property
    def resolved(self) -> Relation:
        """Each URL with its `reason`, which is null if it is listed."""
        return self.routed.resolved


def decide(
    work: Workspace,
    inputs: Inputs,
    inspected: Relation,
    outage: Outage | None = None,
    *,
    spot_checks: int = 0,
) -> Decisions:
    """Decide on every URL. Of each family that was junk so far, `spot_checks` URLs are wanted."""
    rules, traffic, ruled = inputs.rules, inputs.traffic, inputs.ruled
    has_origin, waiting = rules.site.origin is not None, None
    excused = excused_by_outage(work, outage, inputs.previous, traffic)
    routed = route(work, rules, traffic, ruled, inspected, now=inputs.now, excused=excused)
    evidence = Evidence(inspected, inputs.own_sitemap, inputs.others)
    proofs = find_proofs(work, rules, routed.resolved, routed.ruled, evidence)
    resolved = require_proofs(work, rules, routed.resolved, proofs)
    wanted = choose_wanted(work, resolved, ruled, inspected, with_variants=has_origin)
    if has_origin:
        resolved, wanted, waiting = sample_families(
            work, resolved, wanted, inspected, spot_checks=spot_checks
        )
    routed, fetchable = (
        replace(routed, resolved=resolved),
        _fetchable(work, inputs, resolved, wanted),
    )
    return Decisions(inputs, inspected, routed, proofs, wanted, waiting, fetchable)


def _fetchable(work: Workspace, inputs: Inputs, resolved: Relation, wanted: Relation) -> Relation:
    """Return the pages that may serve as control pages. Having been public once is not enough."""
    site, hits = inputs.rules.site, "page_visits + page_crawls AS hits"
    pages = f"""SELECT url, {hits},
            url IN (SELECT url FROM {inputs.previous} WHERE {LISTED}) AS is_listed
        FROM {resolved} SEMI JOIN {wanted} USING (url)"""
    if inputs.others:
        pages += f""" UNION ALL SELECT url, {hits}, {LISTED} FROM {inputs.others}
            WHERE {"inspect_at IS NOT NULL" if site.origin else LISTED} AND NOT {UNPROVEN}"""
    if site.origin and not inputs.rules.exclusion(site.base_path):  # It needs no visit.
        pages += f" UNION ALL SELECT {literal(site.base_path)}, 0, false"
    return work.view("fetchable", pages)


def are_links_read(work: Workspace, decisions: Decisions, *, is_inspected: bool) -> bool:
    """Whether every listed page has been read. Until then, a missing link may still be found."""
    others = decisions.inputs.others
    return is_inspected and not (
        others and decisions.proofs and work.count(others, f"{LISTED} AND inspect_at = 0")
    )
