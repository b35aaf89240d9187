"""Gives the page what it needs to answer for any URL, even one whose row it does not hold."""

import re
import zlib
from collections import defaultdict
from functools import cache
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

from emit.core.remedies import REMEDIES, template
from emit.core.workspace import Workspace
from emit.decide.proof import MAY_BE_SECRET
from emit.report.build import Report
from emit.store.catalog import Table
from logpipe.rules.content import ASSET_EXTENSIONS
from logpipe.rules.paths import ALL_WORDS, excluded_by_path
from logpipe.rules.query import REMOVED_NAMES

# Each URL adds eight bytes to the page.
MAX_CHECKSUMS = 200_000
_SEPARATOR = re.compile("%(2F|3F|26|3D|25)")


def lookup_data(work: Workspace, report: Report) -> dict[str, Any]:
    """Return the data for lookup.js."""
    site, everything = report.result.site, report.lists["all"]
    knows_all = everything.is_whole or everything.total <= MAX_CHECKSUMS
    return {
        "hosts": [site.key, *dict(site.aliases)],
        "basePath": site.base_path,
        "ignoresCase": report.catalog.log.ignore_case,
        "remedies": {key: template(key) for key in REMEDIES},
        "removedNames": REMOVED_NAMES.expression,
        "fileExtensions": sorted(ASSET_EXTENSIONS),
        "firstWords": _built_in_words("/{}/any"),
        "lastWords": _built_in_words("/any/{}/"),
        "isRefused": bool(report.catalog.file(Table.REFUSED)),
        "knowsAll": knows_all,
        "checksums": _checksums(work, report) if knows_all and not everything.is_whole else {},
    }


@cache
def _built_in_words(path: str) -> dict[str, str]:
    """Return the words that get such a path left out by a built-in rule, each with the reason."""
    found = ((word, excluded_by_path(path.format(word))) for word in sorted(ALL_WORDS))
    return {word: exclusion[0] for word, exclusion in found if exclusion}


def _checksums(work: Workspace, report: Report) -> dict[str, str]:
    """Return the CRC-32 of each URL in hex, joined by its finding, which is empty if it is listed.

    A URL that may be a secret is left out, since a checksum would help to guess it.
    """
    found, ignores_case = defaultdict(list), report.catalog.log.ignore_case
    query = f"""SELECT url, coalesce(finding, '') FROM {report.lists["all"].sheet.rows}
        WHERE {MAY_BE_SECRET} IS NOT true"""
    for url, finding in work.stream(query):
        text = normalize("NFC", unquote(_SEPARATOR.sub(r"%25\1", url)))  # As lookup.js does.
        text = text.lower() if ignores_case else text
        found[finding].append(f"{zlib.crc32(text.encode()):08x}")
    return {finding: "".join(sorted(sums)) for finding, sums in found.items()}
