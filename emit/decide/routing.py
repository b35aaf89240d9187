"""From `traffic` and `inspected` to the view `resolved`: each URL is listed, or has its reason.

Nearly every URL stands for itself. The few that don't (query variants, duplicates, index files) are
kept in small side tables, so the large one is only ever scanned, never regrouped.
"""

from emit.core.workspace import Workspace
from emit.decide.rulings import rule_on
from emit.traffic.merge import COLUMNS, INDEX_FILE, KIND, LAST_STATUS
from logpipe.reasons import Reason
from logpipe.rules.content import Kind
from logpipe.rules.site import SiteRules

# The URL's own latest answer, if that withdraws it. An error wins a tie within one second.
WITHDRAWN = f"""CASE
    WHEN gone_at >= greatest(ok_at, denied_at, 0) THEN '{Reason.GONE}'
    WHEN denied_at >= coalesce(ok_at, 0) THEN '{Reason.DENIED}'
    WHEN {KIND} = '{Kind.NOINDEX}' THEN '{Reason.NOINDEX}' END"""
_NOT_OK = f"""CASE
    WHEN {LAST_STATUS} BETWEEN 300 AND 399 AND {LAST_STATUS} <> 304 THEN '{Reason.REDIRECT}'
    WHEN ok_at IS NULL AND answered IS NOT NULL THEN '{Reason.NEVER_OK}'
    ELSE '{Reason.EXPIRED}' END"""
_FINDING = f"nullif(finding, '{Reason.UNCONFIRMED}')"
_MAX_HOPS = 8


class Routing:
    def __init__(self, work: Workspace, rules: SiteRules, now: int) -> None:
        self._work = work
        self._rules = rules
        self._now = now
        self._since = max(1, now - rules.site.visit_timeout_sec)
        rule_on(work, rules, "ruled", "traffic")

    def route(self) -> None:
        self._lend_variants()
        self._add_unvisited()
        self._show_candidates()
        self._follow_canonicals()
        self._show_resolved()

    def _lend_variants(self) -> None:
        """A variant is a URL with parameters that nothing has shown to matter.

        It speaks for its page only while it answers with a page itself.
        """
        self._work.table(
            "variants",
            f"""SELECT url, page, ok_at, typed, visits, crawls, named, coalesce({WITHDRAWN}, CASE
                WHEN rule IN ('{Reason.ASSET}', '{Reason.NOT_A_PAGE}') THEN rule
                WHEN coalesce(ok_at, 0) < {self._since} AND named IS NULL THEN {_NOT_OK} END,
                {_FINDING}) AS refusal
            FROM ruled JOIN traffic USING (url) LEFT JOIN inspected USING (url)
            WHERE page IS NOT NULL AND canonical IS NULL
                AND url NOT IN (SELECT canonical FROM inspected WHERE contains(canonical, '?'))""",
        )
        self._work.table(
            "lent",
            """SELECT page AS url, max(ok_at) AS lent_at, max(typed) AS lent_typed,
                sum(visits)::BIGINT AS lent_visits, sum(crawls)::BIGINT AS lent_crawls,
                max(named) AS lent_named
            FROM variants WHERE refusal IS NULL GROUP BY page""",
        )

    def _add_unvisited(self) -> None:
        """Pages that are known only through their variants, or as a canonical."""
        work = self._work
        work.table("links", "SELECT url, canonical FROM inspected WHERE canonical <> url")
        work.table(
            "unvisited",
            """WITH RECURSIVE known(url) AS (
                SELECT url FROM lent
                UNION SELECT canonical FROM links SEMI JOIN traffic USING (url)
                UNION SELECT canonical FROM links JOIN known USING (url)
            )
            SELECT url, lent_typed AS typed, NULL::BIGINT AS named
            FROM known LEFT JOIN lent USING (url) ANTI JOIN traffic USING (url)""",
        )
        rule_on(work, self._rules, "ruled_too", "unvisited")

    def _show_candidates(self) -> None:
        """`objection` is all that speaks against the URL itself."""
        self._work.view(
            "candidates",
            f"""SELECT url, {COLUMNS}, variants.page, refusal, canonical, location, finding,
                by_origin, checked_at, due_at, lastmod, evidence, changed_at AS edited_at,
                greatest(named, lent_named) AS own_named, watched_from, edits,
                if(own_named IS NULL, greatest(ok_at, lent_at), {self._now}) AS own_alive_at,
                coalesce(visits, 0) + coalesce(lent_visits, 0) AS own_visits,
                coalesce(crawls, 0) + coalesce(lent_crawls, 0) AS own_crawls,
                coalesce(rule, {WITHDRAWN}) AS bar,
                if(variants.page IS NULL, coalesce(bar, {_FINDING}),
                    coalesce(refusal, '{Reason.DUPLICATE}')) AS objection
            FROM (FROM traffic UNION ALL BY NAME SELECT url FROM unvisited)
            LEFT JOIN (SELECT url, rule FROM ruled UNION ALL SELECT url, rule FROM ruled_too)
                USING (url)
            LEFT JOIN (SELECT url, page, refusal FROM variants) AS variants USING (url)
            LEFT JOIN lent USING (url) LEFT JOIN inspected USING (url)""",
        )

    def _follow_canonicals(self) -> None:
        """Make `hops`: each duplicate, with every page that its canonicals lead to."""
        work, alive = self._work, f"own_alive_at >= {self._since}"
        work.table(
            "edges",
            f"""SELECT url, own_alive_at, own_visits, own_crawls, own_named,
                canonical IS NULL AS is_guess,
                coalesce(canonical, regexp_replace(url, '{INDEX_FILE}', '\\1\\2')) AS target
            FROM candidates WHERE objection IS NULL AND coalesce(canonical <> url,
                contains(url, '.') AND {alive} AND regexp_matches(url, '{INDEX_FILE}'))""",
        )
        # An index file merges only into a live folder. A canonical that redirects back is a slip.
        work.table(
            "edges",
            f"""SELECT edges.*, there.objection AS target_objection
            FROM edges JOIN candidates AS there ON there.url = target
            WHERE there.location IS DISTINCT FROM edges.url AND (NOT is_guess OR (
                there.objection IS NULL AND there.{alive}
                AND there.canonical IS DISTINCT FROM edges.url))""",
        )
        walk = f"""WITH RECURSIVE walk AS (
            SELECT *, 1 AS depth FROM edges
            UNION ALL
            SELECT walk.* REPLACE (next.target AS target, next.target_objection AS target_objection,
                depth + 1 AS depth)
            FROM walk JOIN edges AS next ON next.url = walk.target WHERE depth < {_MAX_HOPS}
        )"""
        # Canonicals in a loop contradict each other, and are ignored.
        work.run(f"DELETE FROM edges WHERE url IN ({walk} SELECT url FROM walk WHERE target = url)")
        work.table("hops", f"{walk} FROM walk")

    def _show_resolved(self) -> None:
        site = self._rules.site
        is_confirmed = "by_origin AND finding IS NULL" if site.origin else "true"
        self._work.view(
            "resolved",
            f"""SELECT url, {COLUMNS}, coalesce(target, page) AS page, canonical, finding,
                checked_at, due_at, lastmod, evidence, edited_at, watched_from, edits,
                greatest(own_named, more_named) AS page_named,
                candidates.page IS NOT NULL AS is_variant,
                greatest(own_alive_at, more_alive_at) AS alive_at,
                coalesce(alive_at, 0) >= {self._since} AS is_alive,
                is_alive AND bar IS NULL AS is_fetchable,
                own_visits + coalesce(more_visits, 0) AS page_visits,
                own_crawls + coalesce(more_crawls, 0) AS page_crawls,
                coalesce(objection, CASE
                    WHEN NOT is_alive THEN {_NOT_OK}
                    WHEN target_objection IS NOT NULL THEN '{Reason.CANONICAL_OUT}'
                    WHEN target IS NOT NULL THEN '{Reason.DUPLICATE}'
                    WHEN NOT coalesce({is_confirmed}, false) THEN '{Reason.UNCONFIRMED}'
                    WHEN greatest(page_visits + page_crawls, 1) < {site.min_visits}
                        AND page_named IS NULL THEN '{Reason.FEW_VISITS}' END) AS reason
            FROM candidates
            LEFT JOIN (
                SELECT DISTINCT ON (url) url, target, target_objection FROM hops
                ORDER BY url, depth DESC
            ) USING (url)
            LEFT JOIN (
                SELECT target AS url, max(own_alive_at) AS more_alive_at,
                    max(own_named) AS more_named,
                    sum(own_visits)::BIGINT AS more_visits, sum(own_crawls)::BIGINT AS more_crawls
                FROM hops GROUP BY target
            ) USING (url)""",
        )
