"""Finds folders that only act on another's pages, as /bin/diff/X does on /bin/view/X."""

from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from logpipe.rules.applications import ACTIONS, VIEWS

_MIN_NAMES = 3
_MAX_FOLDERS = 200
# With only `view` on its side, a folder must repeat this share of that one's names.
_MIRRORED_SHARE = 0.8
_VIEW = f"^((?:/[^/]+){{0,3}}/)({'|'.join(sorted(VIEWS))})/."


def find_actions(work: Workspace, traffic: Relation) -> dict[str, str]:
    """Return each such folder, with the one that shows the pages.

    Languages, versions and towns mirror each other too, so one side must have a customary name.
    """
    is_view = " OR ".join(f"contains(url, '/{word}/')" for word in sorted(VIEWS))
    views = work.table(
        "views",
        f"""SELECT regexp_extract(url, '{_VIEW}', 1) AS parent,
            regexp_extract(url, '{_VIEW}', 2) AS main
        FROM {traffic} WHERE ({is_view}) AND ok_at IS NOT NULL
        GROUP BY ALL HAVING count(*) >= {_MIN_NAMES} AND main <> ''
        ORDER BY count(*) DESC, parent LIMIT 8""",
    )
    if not work.count(views):
        return {}
    rows = work.rows(f"""WITH pages AS (
            SELECT DISTINCT parent, main, split_part({PATH}[length(parent) + 1:], '/', 1) AS folder,
                {PATH}[length(parent) + length(folder) + 2:] AS name
            FROM {traffic} JOIN {views} ON starts_with(url, parent) WHERE ok_at IS NOT NULL
        )
        SELECT parent, main, folder, count(*), count(shown.name),
            count(*) FILTER (regexp_matches(pages.name, '[A-Za-z%]'))
        FROM pages LEFT JOIN (SELECT parent, main, name FROM pages WHERE folder = main) AS shown
            USING (parent, main, name)
        WHERE folder <> main AND pages.name <> '' GROUP BY ALL
        ORDER BY count(shown.name) DESC, parent, folder LIMIT {_MAX_FOLDERS}""")
    found = {}
    for parent, main, folder, names, mirrored, worded in rows:
        # Numbers repeat by chance.
        is_mirror = min(mirrored, worded) >= _MIN_NAMES and mirrored >= _MIRRORED_SHARE * names
        if folder not in VIEWS and (is_mirror or (folder in ACTIONS and mirrored)):
            found[f"{parent}{folder}/"] = f"{parent}{main}/"
    # Beside folders that are known to be actions, a customary name is enough.
    return found | {
        f"{parent}{folder}/": f"{parent}{main}/"
        for parent, main, folder, *_ in rows
        if folder in ACTIONS and parent != "/" and f"{parent}{main}/" in found.values()
    }
