"""Sums visits into the view `traffic`: what the log says of each URL of one site.

Every column is a sum or a maximum, so the order of input doesn't matter and traffic can be merged
again with more traffic. "The latest value" is a maximum too, of the time and the value packed into
one integer, which also spills to disk where a string would not.
"""

from emit.core.slices import choose_cuts, cut_up
from emit.core.workspace import Workspace, literal, parquet
from logpipe.collect.screen import GONE_STATUSES, OK_STATUSES
from logpipe.rules.agents import Agent
from logpipe.rules.content import INDEX_FILES, Kind

# Within one second, a later kind in this list wins: the more careful one.
_KINDS = [str(kind) for kind in (Kind.PAGE, Kind.DOCUMENT, Kind.OTHER, Kind.NOINDEX)]
KIND = f"coalesce({_KINDS}[typed % 8], '')"
LAST_STATUS = "answered % 1000"
VALIDATOR = "validated & 2147483647"
PATH = "split_part(url, '?', 1)"
QUERY = f"url[length({PATH}) + 1:]"  # With its question mark.
INDEX_FILE = rf"(?i)^([^?]*/)(?:{'|'.join(sorted(INDEX_FILES)).replace('.', '[.]')})(\?.*)?$"

_OK = f"status IN {OK_STATUSES}"
# A 403 to some bot is usually a firewall's opinion of the bot, not of the page.
_DENIED = f"status = 401 OR (status = 403 AND agent <> '{Agent.BOT}')"
_MAXIMA = {
    "ok_at": f"if({_OK}, last_seen, NULL)",
    "gone_at": f"if(status IN {GONE_STATUSES}, last_seen, NULL)",
    "denied_at": f"if({_DENIED}, last_seen, NULL)",
    "search_at": f"if(agent = '{Agent.SEARCH}', last_seen, NULL)",
    "person_at": f"if(agent = '{Agent.PERSON}', last_seen, NULL)",
    "answered": "last_seen * 1000 + status",
    "typed": f"if(kind = '', NULL, last_seen * 8 + list_position({_KINDS}, kind))",
    "validated": "if(validator > 0, last_seen * 2147483648 + validator, NULL)",
}
_SUMS = {"visits": f"agent = '{Agent.PERSON}'", "crawls": f"agent <> '{Agent.PERSON}'"}
# What other sources say of the URL: see emit/pages/sources/named.py.
_NAMED = ("named", "named_lastmod")
MAXIMA = ", ".join(_MAXIMA)
COLUMNS = ", ".join([*_MAXIMA, *_SUMS, *_NAMED])
MERGED = ", ".join(
    f"sum({c})::BIGINT AS {c}" if c in _SUMS else f"max({c}) AS {c}" for c in COLUMNS.split(", ")
)


def visits_as_traffic(stored_names: set[str], since: int) -> str:
    """A query for each visit row in the columns of `traffic`."""
    maxima = (f"{value} AS {name}" for name, value in _MAXIMA.items())
    sums = (
        f"if({_OK} AND last_seen >= {since} AND {who}, hits, 0) AS {name}"
        for name, who in _SUMS.items()
    )
    unnamed = (f"NULL::BIGINT AS {name}" for name in _NAMED)
    names = ", ".join(map(literal, stored_names)) or "NULL"
    return f"""SELECT url, {", ".join([*maxima, *sums, *unnamed])} FROM visits
        WHERE status > 0 AND site IN ({names})"""


def remembered_traffic(since: int) -> str:
    """A query for what the last run knew from the side lane, which a flood may have emptied.

    Without it, a page told by its query would drop out, and a withdrawn one would come back.
    """
    return f"""SELECT url, {MAXIMA}, 0 AS visits, 0 AS crawls FROM previous WHERE ok_at >= {since}
        AND (greatest(gone_at, denied_at) >= ok_at OR {KIND} = '{Kind.OTHER}'
            OR (contains(url, '?') AND (reason IS NULL OR contains(page, '?'))))"""


def merge_traffic(work: Workspace, queries: list[str], *, ignore_case: bool) -> None:
    everything = " UNION ALL BY NAME ".join(f"({query})" for query in queries)
    work.cuts = choose_cuts(work, everything)
    slices = (
        f"SELECT url, {MERGED} FROM ({one}) GROUP BY url ORDER BY url"
        for one in cut_up(work, everything)
    )
    # Files leave the memory to the joins. The order carries over to the catalog, near enough
    # for a URL to be found there by the bounds of its row groups.
    work.view("traffic", f"FROM {parquet(*map(work.parquet, slices))}")
    if ignore_case:
        merged = work.parquet(
            # A default document is spelt as its folder is, so that it can merge into that.
            f"""WITH spellings AS (
                SELECT {PATH} AS path, {folded("path")} AS folded, sum(visits + crawls) AS hits
                FROM traffic GROUP BY path
            ), commonest AS (
                SELECT DISTINCT ON (folded) folded, path,
                    regexp_extract(path, '{INDEX_FILE}', 1) AS folder
                FROM spellings ORDER BY folded, hits DESC, path DESC
            ), respelt AS (
                SELECT spellings.path AS seen,
                    coalesce(home.path || own.path[length(own.folder) + 1:], own.path) AS chosen
                FROM spellings JOIN commonest AS own USING (folded)
                LEFT JOIN commonest AS home ON home.folded = {folded("own.folder")}
            )
            SELECT chosen || url[length(seen) + 1:] AS url, {MERGED}
            FROM traffic JOIN respelt ON seen = {PATH} GROUP BY ALL""",
        )
        work.view("traffic", f"FROM {parquet(merged)}")


def folded(path: str) -> str:
    """SQL for what the spellings of one path have in common on IIS.

    Both cases, since in either alone the Kelvin sign or a dotless i would pass for a plain letter,
    and its 404 would withdraw a page.
    """
    text = f"coalesce(try(url_decode({path})), {path})"
    return f"(lower({text}) || upper({text}))"
