"""The list of images, downloads and other files that are asked for, and are not there."""

from emit.core.columns import STATUS
from emit.core.facts import SiteFacts
from emit.core.sql import PATH
from emit.decide.missing import MANGLED, outside_scans
from emit.report.lists import Group, Listing
from emit.report.urls import OF_ERRORS
from logpipe.collect.screen import GONE_STATUSES
from logpipe.reasons import Reason
from logpipe.rules.content import ASSET_EXTENSIONS

_FILES = f"('{Reason.ASSET}', '{Reason.PDF}', '{Reason.NOT_A_PAGE}')"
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


def missing_files(facts: SiteFacts) -> Listing:
    """Return a list for the sheet of URLs."""
    # A file with a query, such as font.woff?v=3, is left out for its own 404.
    is_file = f"""CASE WHEN reason IN {_FILES} THEN true
        WHEN reason = '{Reason.GONE}' AND page IS NOT NULL
        THEN regexp_matches({PATH}, '{_FILE_NAME}') END"""
    is_wanted = f"""search_at IS NOT NULL OR failures >= {_MANY_REQUESTS}
        OR (person_at IS NOT NULL AND {outside_scans("person_at", facts)})"""
    is_guessed = f"regexp_matches(lower({PATH}), '{_GUESSED}|(?i){MANGLED}')"
    # CASE keeps the patterns away from all but the few rows that need them.
    where = f"""CASE WHEN {STATUS.number} IN {GONE_STATUSES} AND failures > 0 THEN
        CASE WHEN {is_file}
        THEN ok_at IS NOT NULL OR (({is_wanted}) AND NOT {is_guessed}) END END"""
    return Listing(
        "missing-files",
        "Missing files",
        where,
        "Restore each file, redirect it to the one that replaces it, or correct what links to it.",
        group=Group.PAGES,
        shows=OF_ERRORS,
        noun="file",
        is_task=True,
    )
