"""The site's links between pages, and each page's distance from the home page."""

from emit.core.workspace import Workspace
from emit.decide.links import ONWARD
from emit.traffic.merge import INDEX_FILE, PATH, QUERY, folded
from logpipe.reasons import Reason

_MAX_DEPTH = 100
_FORWARD_DOUBLINGS = 3  # A chain of eight is followed to its end.
# Pages whose links a visitor can click, though they are not listed.
_PUBLIC = tuple(map(str, (Reason.DUPLICATE, Reason.NOINDEX, Reason.FEW_VISITS, Reason.EXPIRED)))
_IS_PUBLIC = f"coalesce(reason IN {_PUBLIC}, true)"
HOME = "coalesce((SELECT next FROM forwards WHERE url = '/'), '/')"


def show_hyperlinks(work: Workspace, urls: str, *, ignore_case: bool) -> None:
    """From `inspected` and catalog rows, make:

    - `anchors` (source, written): each link as a page holds it.
    - `ends` (written, target): the page that a link leads to, after redirects, canonicals and
      dropped parameters.
    - `nodes` (id, url) and `hyperlinks` (source, target): the graph. Links outnumber pages a
      hundredfold, so they are pairs of ids, which are the URLs' hashes.
    """
    holders = f"""SELECT url, {ONWARD} AS onward FROM inspected
        SEMI JOIN (FROM {urls} WHERE {_IS_PUBLIC}) USING (url)
        WHERE finding IS DISTINCT FROM '{Reason.REDIRECT}'"""
    written = "unnest(string_split(onward, ' ')) AS written"
    work.table("ends", f"SELECT DISTINCT written FROM (SELECT {written} FROM ({holders}))")
    _find_forwards(work, urls, ignore_case=ignore_case)
    work.table(
        "ends",
        """SELECT written, coalesce(next, written) AS target
        FROM ends LEFT JOIN forwards ON url = written""",
    )
    work.view(
        "anchors",
        f"""SELECT hash(coalesce(next, url)) AS source, {written}
        FROM ({holders}) LEFT JOIN forwards USING (url)""",
    )
    # In two steps, since reading the links and grouping them may each need most of the memory.
    work.table("hyperlinks", "SELECT source, hash(written) AS link FROM anchors")
    work.table(
        "hyperlinks",
        """SELECT DISTINCT source, target FROM hyperlinks
        JOIN (SELECT hash(written) AS link, hash(target) AS target FROM ends) USING (link)
        WHERE source <> target""",
    )
    work.table(
        "nodes",
        f"""SELECT hash(url) AS id, url FROM (
            SELECT target AS url FROM ends UNION SELECT {HOME}
            UNION SELECT coalesce(next, url) FROM ({holders}) LEFT JOIN forwards USING (url)
        )""",
    )


def _find_forwards(work: Workspace, urls: str, *, ignore_case: bool) -> None:
    """Make the table `forwards` (url, next), for the URLs that stand for another."""
    # /item?id=9 may be gone while /item is not.
    work.table(
        "forwards",
        f"""SELECT url, if(finding = '{Reason.REDIRECT}', location, page) AS next
        FROM {urls} LEFT JOIN inspected USING (url)
        WHERE next IS NOT NULL AND reason IS DISTINCT FROM '{Reason.GONE}'""",
    )
    # Of a link that nobody has followed, nothing says where it leads, and a log does not name a
    # redirect's target. Parameters are taken not to matter, and /a, /a/ and /a/index.html as one.
    stem = rf"rtrim(regexp_replace({PATH}, '{INDEX_FILE}', '\1'), '/')"
    if ignore_case:
        _forward_other_spellings(work, urls)
        stem = folded(stem)
    work.run(f"""INSERT INTO forwards
        WITH open AS (
            SELECT url, {PATH} AS path, {stem} AS stem
            FROM (SELECT written AS url FROM ends UNION SELECT next FROM forwards UNION SELECT '/')
            ANTI JOIN forwards USING (url)
            ANTI JOIN (
                FROM {urls} WHERE reason IS DISTINCT FROM '{Reason.REDIRECT}' OR contains(url, '?')
            ) USING (url)
        ), pages AS (
            SELECT {stem} AS stem, url AS page FROM {urls}
            WHERE {_IS_PUBLIC} AND NOT contains(url, '?')
        )
        SELECT url, coalesce(min(page) FILTER (page = path), min(page), path) AS next
        FROM open LEFT JOIN pages USING (stem)
        ANTI JOIN (SELECT url AS path FROM {urls} WHERE reason = '{Reason.GONE}') USING (path)
        GROUP BY url, path HAVING next <> url""")
    for _ in range(_FORWARD_DOUBLINGS):
        work.table(
            "forwards",
            """SELECT one.url, coalesce(two.next, one.next) AS next
            FROM forwards AS one LEFT JOIN forwards AS two ON two.url = one.next""",
        )


def _forward_other_spellings(work: Workspace, urls: str) -> None:
    """A link in any case leads to the one spelling that the catalog keeps."""
    work.run(f"""INSERT INTO forwards
        WITH spellings AS (
            SELECT {folded(PATH)} AS folded, min({PATH}) AS spelling FROM {urls} GROUP BY folded
        )
        SELECT url, spelling || {QUERY} AS next
        FROM (SELECT written AS url FROM ends UNION SELECT next FROM forwards)
        ANTI JOIN {urls} USING (url) JOIN spellings ON folded = {folded(PATH)}
        WHERE next <> url""")


def measure_depths(work: Workspace, *, ignore_case: bool) -> None:
    """Make the table `depths` (url, depth) from `resolved`: the fewest clicks to each page."""
    work.table("standing", "SELECT url, page, reason FROM resolved")
    show_hyperlinks(work, "standing", ignore_case=ignore_case)
    work.table("reached", f"SELECT hash({HOME}) AS id, 0 AS depth")
    for depth in range(_MAX_DEPTH):
        if not work.value(f"""INSERT INTO reached
            SELECT DISTINCT target, {depth + 1} FROM hyperlinks
            SEMI JOIN (FROM reached WHERE depth = {depth}) AS here ON here.id = source
            ANTI JOIN reached ON reached.id = target"""):
            break
    work.table("depths", "SELECT url, depth FROM reached JOIN nodes USING (id)")
