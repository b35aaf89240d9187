"""Takes back edits that turn out to be the site's.

Behind a page cache a new notice reaches the pages one by one, and the witnesses may still lack it.
Its first pages then seem edited. What gives it away is that they all changed in just the same way.
"""

from emit.core.sql import literal
from emit.core.workspace import Relation, Workspace
from emit.inspect.lastmod import UNDO_SEC, without_last_edit
from emit.inspect.model.learn import learn_shared_edit
from emit.inspect.model.site import SiteModel
from emit.store.inspections import INSPECTIONS, PageRecord


def retract_shared_edits(
    work: Workspace, inspected: Relation, model: SiteModel, now: int
) -> list[PageRecord]:
    """Teach the model the edits that many pages share, and return those pages without them."""
    is_recent = f"last_edit IS NOT NULL AND changed_at > {now - UNDO_SEC}"
    edits = work.rows(f"""SELECT last_edit, count(DISTINCT signature) FILTER ({is_recent}) AS alike,
            mode(layout), sum(count(outline)) OVER ()
        FROM {inspected} GROUP BY last_edit QUALIFY alike > 0""")
    shared = ", ".join(literal(edit[0]) for edit in edits if learn_shared_edit(model, *edit))
    if not shared:
        return []
    rows = work.rows(f"""SELECT {INSPECTIONS.names} FROM {inspected}
        WHERE {is_recent} AND last_edit IN ({shared})""")
    return [without_last_edit(PageRecord._make(row)) for row in rows]
