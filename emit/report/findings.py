"""Chooses the remedy for each URL that is left out. The report and `explain` both ask here."""

from emit.core.columns import LISTED, STATUS
from emit.core.facts import SiteFacts
from emit.core.remedies import Finding
from emit.core.sql import PATH, one_of
from emit.core.workspace import Relation, Workspace
from emit.decide.missing import MANGLED, outside_scans
from emit.decide.proof import UNPROVEN
from emit.report.moves import IS_ASKED_IN_VAIN, find_moves
from emit.store.catalog import Catalog
from emit.store.inspections import read_inspections
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason
from logpipe.rules.content import ASSET_EXTENSIONS

_WAS_A_PAGE = "(ok_at IS NOT NULL OR was_public OR page_visits > 0)"
_IS_FILE = one_of("reason", (Reason.ASSET, Reason.PDF, Reason.NOT_A_PAGE))
_FILE_NAME = rf"(?i)\.(?:{'|'.join(sorted(ASSET_EXTENSIONS))})$"
# Names that are asked for without any link to them.
_GUESSED = "|".join(
    (
        # By scanners: secrets, backups, and the files that give away a program's version.
        r"/\.|/(?:web-inf|meta-inf|node_modules|wp-includes|wp-content/(?:plugins|themes))/",
        r"\.(?:env|ini|conf|cfg|config|properties|ya?ml|toml|log|lock|pem|key|p12|pfx|axd|inc)$",
        r"\.(?:sql|db|sqlite|mdb|dump|bak|old|orig|swp|tmp)(?:\.\w+)?$",
        r"/(?:backups?|config|credentials|secrets?|composer|package|wlwmanifest)[./]",
        r"^/[^/]*\.(?:zip|rar|7z|tar|t?gz|bz2|json)$",
        # By browsers and crawlers, on every site.
        r"^/(?:apple-touch-icon[^/]*|favicon\.\w+|browserconfig\.xml|sitemap[^/]*|[\w-]+\.txt)$",
    )
)
_MANY_REQUESTS = 10  # Installers and download scripts are no browsers, but they keep asking.


def with_findings(work: Workspace, catalog: Catalog, urls: Relation, rows: str) -> str:
    """Add two columns to `rows`, which are some of the site's `urls`.

    `finding` is the key of the URL's remedy, and `leads_to` the URL that the remedy speaks of.
    """
    targets = _find_targets(work, catalog, urls, rows)
    is_gone = f"reason = '{Reason.GONE}'"
    return f"""SELECT * EXCLUDE (target, how), coalesce(target, page) AS leads_to, CASE
            WHEN {LISTED} THEN NULL
            WHEN target IS NOT NULL THEN how
            WHEN {_is_missing_file(catalog.get(SiteFacts))} THEN '{Finding.MISSING_FILE}'
            WHEN {is_gone} AND {_WAS_A_PAGE} THEN reason
            WHEN in_404 THEN '{Finding.NEVER_THERE}'
            WHEN {is_gone} OR ({STATUS.number} IN {GONE_STATUSES} AND NOT {_WAS_A_PAGE})
                THEN '{Finding.NOT_THERE}'
            ELSE reason END AS finding
        FROM ({rows}) LEFT JOIN ({targets}) USING (url)"""


def _find_targets(work: Workspace, catalog: Catalog, urls: Relation, rows: str) -> str:
    """Query (url, target, how) for moved pages and fetched redirects. `how` is a Finding."""
    is_redirect = f"reason = '{Reason.REDIRECT}'"
    if not work.value(f"SELECT count(*) FROM ({rows}) WHERE {is_redirect} OR {IS_ASKED_IN_VAIN}"):
        return "SELECT NULL::VARCHAR AS url, NULL::VARCHAR AS target, NULL::VARCHAR AS how"
    inspected = read_inspections(work, catalog)
    # A redirect may carry a secret, so its target is named only if the report shows that anyway.
    redirects = f"""SELECT source AS url, url AS target,
            if(reason = '{Reason.GONE}', '{Finding.BROKEN_REDIRECT}', '{Finding.KNOWN_REDIRECT}')
                AS how
        FROM (
            SELECT url AS source, location AS url FROM {inspected}
            SEMI JOIN (FROM {urls} WHERE {is_redirect}) USING (url)
        ) JOIN {urls} USING (url) WHERE NOT {UNPROVEN}"""
    moves = f"SELECT *, '{Finding.MOVED}' FROM {find_moves(work, urls, inspected)}"
    return f"FROM {work.table('targets', f'{redirects} UNION ALL {moves}')}"


def _is_missing_file(facts: SiteFacts) -> str:
    """SQL for an image, a download or another file that is wanted but missing."""
    # A file with a query, such as font.woff?v=3, is left out for its own 404.
    is_file = f"""CASE WHEN {_IS_FILE} THEN true
        WHEN reason = '{Reason.GONE}' AND page IS NOT NULL
        THEN regexp_matches({PATH}, '{_FILE_NAME}') END"""
    is_wanted = f"""search_at IS NOT NULL OR failures >= {_MANY_REQUESTS}
        OR (person_at IS NOT NULL AND {outside_scans("person_at", facts)})"""
    is_guessed = f"regexp_matches(lower({PATH}), '{_GUESSED}|(?i){MANGLED}')"
    # CASE keeps the patterns away from all but the few rows that need them.
    return f"""CASE WHEN {STATUS.number} IN {GONE_STATUSES} AND failures > 0 THEN
        CASE WHEN {is_file}
        THEN ok_at IS NOT NULL OR (({is_wanted}) AND NOT {is_guessed}) END END"""
