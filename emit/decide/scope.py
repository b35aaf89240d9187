"""Narrows an evaluation to some URLs and all that bears on them."""

from emit.decide.evaluation import Evaluation
from emit.traffic.merge import INDEX_FILE, folded


class Scope:
    """From here on the view `previous` holds only the rows in scope."""

    def __init__(self, evaluation: Evaluation, urls: str) -> None:
        self._work = work = evaluation.work
        self._ignore_case = evaluation.catalog.state.ignore_case
        self.holds = f"{self._family('url')} IN (FROM scope)"
        work.table("scope", f"SELECT DISTINCT {self._family('url')} AS family FROM ({urls})")
        evaluation.catalog.show(work, "whole")
        work.table("duplicates", "SELECT url, page FROM whole WHERE page IS NOT NULL")
        # The pages that these URLs stand for, then everything else that stands for those pages.
        for known, found in (("url", "page"), ("page", "url")):
            work.run(f"""INSERT INTO scope SELECT {self._family(found)} FROM duplicates
                WHERE {self._family(known)} IN (FROM scope) EXCEPT FROM scope""")
        work.table("in_scope", f"FROM whole WHERE {self.holds if self else 'false'}")
        work.view("previous", "FROM in_scope")

    def __bool__(self) -> bool:
        return bool(self._work.value("SELECT count(*) FROM scope"))

    def only_inside(self, rows: str) -> str:
        """A canonical outside the scope was decided without its own traffic: its old row stands."""
        self._work.table("concluded", rows)
        outside = f"SELECT url FROM concluded WHERE NOT {self.holds}"
        known = f"SELECT url FROM whole WHERE url IN ({outside})"
        return f"FROM concluded ANTI JOIN ({known}) USING (url)"

    def _family(self, column: str) -> str:
        """What a URL shares with its query variants, and an index file with its folder."""
        path = f"split_part({column}, '?', 1)"
        folder = f"regexp_replace({path}, '{INDEX_FILE}', '\\1')"
        family = f"if(contains({column}, '.'), {folder}, {path})"
        return folded(family) if self._ignore_case else family
