"""Lists a page for each value of a Solr facet."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from emit.inspect.origin import Origin
from emit.sources.fetch import SourceFetcher
from emit.sources.source import SourceEntry, shown
from logpipe.errors import Failure, printable
from logpipe.settings.schema import Site

# The header is where Solr says that a result is partial.
_FIXED = {"wt": "json", "rows": "0", "omitHeader": "false"}
_DEFAULTS = {"facet": "true", "facet.limit": "-1", "facet.mincount": "1"}
_DEFAULT_BUCKETS = 10
# As a segment of a path, these would name another page.
_NO_PAGE = (None, "", ".", "..")


def read_solr(
    query: str, template: str, site: Site, origin: Origin | None, scratch: Path
) -> Iterator[SourceEntry]:
    place = shown(query)
    with (
        closing(SourceFetcher(site, origin, query, scratch)) as fetcher,
        fetcher.get(_with_facet_defaults(query), place) as answer,
    ):
        try:
            body = json.load(answer.body, parse_float=str)
        except (ValueError, RecursionError):
            body = None
        if isinstance(body, dict) and (error := body.get("error")):
            said = error.get("msg", answer.status) if isinstance(error, dict) else error
            raise Failure(f"{place}: Solr says '{printable(str(said), 300)}'. Correct SolrQuery.")
        answer.require_ok()
    for value in facet_values(body, place, has_limit="limit" in query):
        yield SourceEntry(template.replace("{value}", quote(value, safe="", errors="replace")))


def _with_facet_defaults(query: str) -> str:
    address, _, written = query.partition("?")
    given = parse_qsl(written, keep_blank_values=True, errors="surrogateescape")
    pairs = [pair for pair in given if pair[0] not in _FIXED]
    pairs += [pair for pair in (_DEFAULTS | _FIXED).items() if pair[0] not in dict(pairs)]
    return f"{address}?{urlencode(pairs, errors='surrogateescape')}"


def facet_values(body: Any, place: str, *, has_limit: bool) -> list[str]:
    try:
        if body.get("responseHeader", {}).get("partialResults"):
            raise Failure(
                f"{place}: Solr's results are partial. Check its shards, or raise timeAllowed."
            )
        facet = _only_facet(body, place)
        if _has_buckets(facet) and len(facet["buckets"]) == _DEFAULT_BUCKETS and not has_limit:
            raise Failure(
                f"{place}: Solr stops at {_DEFAULT_BUCKETS} buckets. Add limit:-1 to json.facet."
            )
        return [
            value if isinstance(value, str) else json.dumps(value)
            for value, count in _counts(facet)
            if value not in _NO_PAGE and count > 0
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Failure(
            f"{place}: the answer is not Solr's JSON. Name a handler such as /solr/CORE/select."
        ) from None


def _only_facet(body: Any, place: str) -> Any:
    facets = [
        *body.get("facet_counts", {}).get("facet_fields", {}).items(),
        *(pair for pair in body.get("facets", {}).items() if _has_buckets(pair[1])),
    ]
    if not facets:
        raise Failure(f"{place}: the answer has no facet. Add q=*:*&facet.field=NAME to SolrQuery.")
    if len(facets) > 1:
        names = printable(", ".join(name for name, _ in facets), 200)
        raise Failure(f"{place}: the answer has several facets ({names}). Ask for one.")
    return facets[0][1]


def _has_buckets(facet: Any) -> bool:
    return isinstance(facet, dict) and isinstance(facet.get("buckets"), list)


def _counts(facet: Any) -> Iterator[tuple[Any, Any]]:
    """Yield (value, count) from the JSON Facet API, or from a list in any style of json.nl."""
    if _has_buckets(facet):
        yield from ((bucket["val"], bucket["count"]) for bucket in facet["buckets"])
    elif isinstance(facet, dict):  # map
        yield from facet.items()
    elif not any(isinstance(item, list | dict) for item in facet):
        # flat, unless it is arrmap's bare count of the documents without a value
        if len(facet) != 1:
            yield from zip(facet[::2], facet[1::2], strict=True)
    else:
        for item in facet:
            if isinstance(item, list):  # arrarr
                yield item[0], item[1]
            elif isinstance(item, dict):  # arrmap, else arrntv
                yield from item.items() if len(item) == 1 else [(item["name"], item["value"])]
